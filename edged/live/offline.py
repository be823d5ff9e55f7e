"""The accounts from the ledger alone, for when no daemon is running."""

import math
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from edged.core.errors import EdgedError, cause
from edged.live.accounts import Accounts, take_accounts
from edged.live.inventory import Inventory
from edged.live.ledger import FILE_NAME, Ledger
from edged.live.watcher import Sighting


def read_accounts(state: Path) -> Accounts:
    if not (state / FILE_NAME).is_file():
        raise EdgedError(
            f"No daemon is running, and {state} holds no ledger. Start `edged run`, or give the "
            "--state that it uses."
        )
    try:
        with closing(Ledger(state, read_only=True)) as ledger:
            output_set = ledger.latest_set()
            inventory = Inventory(output_set, math.inf) if output_set else None
    except sqlite3.Error as error:
        raise EdgedError(
            f"{state / FILE_NAME} cannot be read: {cause(error)}. If it is corrupt, `edged run` "
            "rebuilds it from the output."
        ) from error
    # The files are taken to be as the daemon last saw them.
    for file in inventory.files.values() if inventory else ():
        size_bytes, modified_nanoseconds = map(int, file.record.fingerprint.split(":"))
        file.sighting = Sighting(file.record.path.parent, size_bytes, modified_nanoseconds)
    return take_accounts(inventory, time.monotonic())
