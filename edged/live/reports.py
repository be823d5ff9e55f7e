"""Makes a run's report, and puts it beside the calls when the run ends."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from edged.adaptive.tally import find_table
from edged.core.errors import NotFoundError, cause
from edged.live.accounts import Accounts, Alert, Analysed, FileAccount
from edged.live.bulletin import Bulletin
from edged.live.calling_pass import CallingPass
from edged.live.run_analysis import RunAnalysis
from edged.report.coverage import coverage, coverage_sketch
from edged.report.document import make_report, write_report


def find_run(status: Mapping[str, Any], run_id: int) -> dict[str, Any]:
    for run in status["runs"]:
        if run["id"] == run_id:
            return dict(run)
    raise NotFoundError(f"There is no run {run_id}. /api/v1/runs lists them.")


def files_of(run_id: int, accounts: Accounts) -> list[FileAccount]:
    """A file that cannot be read names no run, and is counted with those beside it."""
    folders = {file.path.rpartition("/")[0] for file in accounts.files if run_id in file.runs}
    return [
        file
        for file in accounts.files
        if run_id in file.runs or (not file.runs and file.path.rpartition("/")[0] in folders)
    ]


def samples_of(run_id: int, accounts: Accounts) -> dict[str, Any]:
    """The run's analysis and samples. A sample's `coverage` is its depth along the reference."""
    analysed = accounts.analysed.get(run_id) or Analysed(RunAnalysis(), {}, None)
    analysis, found = analysed.analysis, analysed.assessment or {}
    return {
        "analysis": analysis.describe(),
        "goal": found.get("goal"),
        "warnings": found.get("warnings", []),
        "samples": [
            sample
            | {
                "coverage": coverage_sketch(
                    analysed.samples.get(sample["name"], b""), analysis.targets
                )
            }
            for sample in found.get("samples", ())
        ],
    }


def coverage_of(run_id: int, name: str, accounts: Accounts) -> dict[str, Any]:
    analysed = accounts.analysed.get(run_id)
    if not analysed or name not in analysed.samples | analysed.analysis.roster:
        raise NotFoundError(f"The run has no sample {name!r}.")
    return coverage(analysed.samples.get(name, b""), analysed.analysis.targets)


def report_of(
    run: Mapping[str, Any], accounts: Accounts, board_is_simulated: bool, output: Path | None = None
) -> dict[str, Any]:
    """`output` is where adaptive sampling may have left figures."""
    sampled = output and find_table(output, run["run_id"])
    statistics = accounts.statistics.get(run["id"], b"")
    return make_report(
        run,
        statistics,
        files_of(run["id"], accounts),
        board_is_simulated,
        samples_of(run["id"], accounts),
        sampled[1].figures() if sampled else None,
    )


def write_due_report(calling_pass: CallingPass, bulletin: Bulletin, ending: bool) -> bool:
    """Of one run that is over and has changed since its last. `ending` takes all to be over."""
    session, status, accounts = calling_pass.session, bulletin.status, bulletin.accounts
    if not session or not session.publisher or calling_pass.errors:
        return False
    for described in status["runs"]:
        run = session.inventory.runs.get(described["id"])
        covers = f"{described['state']} {described['reads']}"
        if (
            not run
            or run.reported == covers
            or not 0 < run.record.reads == described["published_reads"]
        ):
            continue
        # A run without a final summary is over once it has been silent for long.
        seems_over = not described["live"] and described["state"] in ("idle", "missing files")
        if ending or described["state"] == "finished" or (seems_over and calling_pass.has_seen_all):
            folder = calling_pass.storage.folder.root / run.record.output_folder
            try:
                calling_pass.storage.folder.confirm(session.publisher.marker)
                if folder.is_dir():  # else the user has removed the run
                    simulated = status["board"]["simulated"]
                    write_report(report_of(described, accounts, simulated, bulletin.output), folder)
            except OSError as error:
                message = f"The report cannot be written in {folder}: {cause(error)}."
                bulletin.alerts.announce(
                    Alert("warning", f"{message} Make it with `edged report`.")
                )
            session.inventory.book.note_report(run, covers)
            return True
    return False
