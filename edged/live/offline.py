"""The accounts and the reports from the ledger alone, for when no daemon is running."""

import math
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from edged.board.history import History
from edged.core.errors import EdgedError, cause
from edged.live.accounts import Accounts, take_accounts
from edged.live.energy import EnergyMeter
from edged.live.inventory import Inventory
from edged.live.ledger import FILE_NAME, Ledger, OutputSet
from edged.live.reports import report_of
from edged.live.tally import recount
from edged.live.watcher import Sighting


def read_accounts(state: Path) -> Accounts:
    with _latest_set(state) as output_set:
        return _accounts(Inventory(output_set, math.inf) if output_set else None)


def read_reports(state: Path) -> list[dict[str, Any]]:
    with _latest_set(state) as output_set:
        if output_set is None:
            return []
        inventory, output = Inventory(output_set, math.inf), output_set.path()
        for run in inventory.runs.values():
            if not run.statistics:
                run.statistics, run.samples = recount(output_set, output, run.record)
    accounts, energy = _accounts(inventory), EnergyMeter(History(state).totals.get("runs", {}))
    runs = accounts.totals["runs"]
    return [report_of(run | energy.of(run["run_id"]), accounts, False, output) for run in runs]


@contextmanager
def _latest_set(state: Path) -> Iterator[OutputSet | None]:
    if not (state / FILE_NAME).is_file():
        raise EdgedError(
            f"No daemon is running, and {state} holds no ledger. Start `edged run`, or give the "
            "--state that it uses."
        )
    try:
        with closing(Ledger(state, read_only=True)) as ledger:
            ledger.connection.execute("BEGIN")  # one moment, though a daemon may be writing
            yield ledger.latest_set()
    except sqlite3.Error as error:
        raise EdgedError(
            f"{state / FILE_NAME} cannot be read: {cause(error)}. If it is corrupt, `edged run` "
            "rebuilds it from the output."
        ) from error


def _accounts(inventory: Inventory | None) -> Accounts:
    # The files are taken to be as the daemon last saw them.
    for file in inventory.files.values() if inventory else ():
        size_bytes, modified_nanoseconds = map(int, file.record.fingerprint.split(":"))
        file.sighting = Sighting(file.record.path.parent, size_bytes, modified_nanoseconds)
    return take_accounts(inventory, time.monotonic())
