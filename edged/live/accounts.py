"""The inventory as the API and `edged status` show it."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from edged.core.text import counted, printable
from edged.core.types import iso_time
from edged.live.inventory import Inventory
from edged.live.run_analysis import RunAnalysis
from edged.live.stored_calls import NOT_STORED
from edged.live.tally import assessment
from edged.live.tracked import DAMAGED, DONE, INCOMPLETE, UNREADABLE, WAITING, File, Run

_FILE_ALERTS = 5
_MOVE_SECONDS = 3  # a file that has gone for less may be about to turn up elsewhere
_COUNTERS = (
    *("reads", "bases", "pass_reads", "pass_bases"),
    *("published_reads", "skipped_reads", "repeated_reads"),
)
_FACTS = (
    *("experiment_name", "sample_id", "flow_cell_id", "sample_rate_hertz"),
    *("flow_cell_product_code", "sequencing_kit", "position"),
)


class Alert(NamedTuple):
    level: str  # info, warning or error
    message: str


class FileAccount(NamedTuple):
    path: str
    state: str
    reason: str
    reads: int
    settled_reads: int  # called, skipped, repeated or damaged
    damaged_reads: int
    id: int = 0  # 0 until it has been examined
    runs: tuple[int, ...] = ()


class Analysed(NamedTuple):
    analysis: RunAnalysis
    samples: dict[str, bytes]
    assessment: dict[str, Any] | None


@dataclass
class Accounts:
    totals: dict[str, Any] = field(default_factory=dict)
    files: list[FileAccount] = field(default_factory=list)
    alerts: list[Alert] = field(default_factory=list)  # all of them, for the log
    failures: int = 0  # what makes --until-idle exit with 1
    statistics: dict[int, bytes] = field(default_factory=dict)  # by the run's id
    analysed: dict[int, Analysed] = field(default_factory=dict)

    def shown_alerts(self, goes_first: Callable[[Alert], bool] = bool) -> list[Alert]:
        shown = sorted(self.alerts, key=goes_first, reverse=True)[:_FILE_ALERTS]
        if more := len(self.alerts) - len(shown):
            shown.append(Alert("warning", f"{counted(more, 'more alert')}: see `edged status`."))
        return shown


def take_accounts(inventory: Inventory | None, now: float) -> Accounts:
    accounts = Accounts()
    runs = list(inventory.runs.values()) if inventory else []
    by_file = {file: _account(file) for file in inventory.files.values()} if inventory else {}
    described = [_describe(run, by_file, now) for run in runs]
    accounts.statistics = {run.record.id: run.statistics for run in runs}
    for run, description in zip(runs, described, strict=True):
        if analysis := run.analysis:
            is_over = not (run.is_live(now) or run.queue or run.record.is_redoing)
            found = assessment(run, is_over)
            accounts.analysed[run.record.id] = Analysed(analysis, run.samples, found)
            description["goal"] = found and found["goal"]
            for warning in filter(None, (analysis.notice, *(found["warnings"] if found else ()))):
                accounts.alerts.append(Alert("warning", f"{warning} (Run {run.name})"))
        blocked = (part.blocked for part in run.queue if part.blocked and part.file.sighting)
        for reason in dict.fromkeys(filter(None, (*blocked, run.held))):
            accounts.alerts.append(Alert("warning", f"Run {run.name} is waiting. {reason}"))
            accounts.failures += 1
    accounts.files = list(by_file.values())
    for file, account in by_file.items():
        if account.state != DONE and (level := _alert_level(file, account.state, now)):
            accounts.alerts.append(Alert(level, account.reason))
            accounts.failures += level == "error"
    accounts.alerts.sort(key=lambda alert: alert.level == "info")
    states = Counter(account.state for account in accounts.files)
    accounts.totals = {
        **{name: sum(run[name] for run in described) for name in (*_COUNTERS, "backlog_samples")},
        "files": {state: states[state] for state in (DONE, WAITING, DAMAGED)},
        "simulated": any(run["simulated"] for run in described),
        "runs": described,
    }
    return accounts


def _account(file: File) -> FileAccount:
    """Nearly all of a long run's files are done, and stay as they were last counted."""
    basis = (file.record, file.sighting, file.retry, file.parts[:1])
    if file.settled and file.settled[0] == basis:
        return cast(FileAccount, file.settled[1])
    parts = [part.record for part in file.parts]
    account = FileAccount(
        str(file.record.path),
        *file.verdict(),
        sum(part.reads for part in parts),
        sum(part.settled_reads for part in parts),
        sum(part.damaged_reads for part in parts),
        file.record.id,
        tuple(part.run for part in parts),
    )
    file.settled = (basis, account) if account.state == DONE else None
    return account


def _alert_level(file: File, state: str, now: float) -> str | None:
    if file.sighting is None:
        lost = state == WAITING and now - file.changed_at > _MOVE_SECONDS
        return "warning" if lost else None
    if state == DAMAGED:
        return "error"
    if file.changed:
        return None
    return {UNREADABLE: "error", INCOMPLETE: "info"}.get(file.record.fault)


def _describe(run: Run, by_file: dict[File, FileAccount], now: float) -> dict[str, Any]:
    record, info = run.record, run.record.info
    present = [part for part in run.queue if part.file.sighting]
    backlog = sum(part.record.samples - part.record.settled_samples for part in present)
    under_way = sum(unit.reported_samples for part in present for unit in part.units)
    states = Counter(by_file[file].state for file in {part.file for part in run.parts})
    start_milliseconds = info.acquisition_start_milliseconds if info else 0
    expected = run.ending.signal_files if run.ending else None
    if run.held or any(part.blocked for part in present):
        state = "waiting"
    elif present or record.is_redoing:
        state = "basecalling"
    elif run.ending and not states[WAITING] and not run.staged:
        state = "finished" if states[DONE] + states[DAMAGED] >= (expected or 0) else "missing files"
    elif run.reported == f"finished {record.reads}" and not states[WAITING]:
        state = "finished"  # its signal, and with it the final summary, is out of sight
    else:
        state = "idle"
    return {
        "id": record.id,
        "name": run.name,
        "run_id": record.run_id,
        "folder": printable(str(record.output_folder)),
        "generation": record.generation,
        "redone_share": round(record.redone_bytes / record.redo_bytes, 3)
        if record.is_redoing
        else None,
        "may_redo": record.stored_bytes != NOT_STORED,
        "goal": None,
        "state": state,
        "live": run.is_live(now),
        "ended": run.ending is not None,
        "simulated": bool(info and info.simulated),
        "model": record.model or None,
        "started": iso_time(start_milliseconds) if start_milliseconds else None,
        **{name: getattr(info, name) or None if info else None for name in _FACTS},
        **{name: getattr(record, name) for name in _COUNTERS},
        "inflow_samples_per_second": (rate := run.inflow.samples_per_second(now)) and round(rate),
        "published_files": record.published_files,
        "signal_files": sum(states.values()),
        "expected_signal_files": expected,
        "backlog_samples": max(0, backlog - under_way),
    }
