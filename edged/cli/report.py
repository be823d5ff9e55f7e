"""edged report"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from edged.cli import arguments
from edged.core.errors import EdgedError, UsageError, cause


def report(
    run: Annotated[
        str | None, typer.Argument(help="A sample's name, or part of a run's. Default: every run.")
    ] = None,
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The folder to write in. Default: this one.")
    ] = Path(),
    state: arguments.State = None,
    config: arguments.Config = None,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print a line of JSON for each run, and write nothing.")
    ] = False,
) -> None:
    """Write a run's report as HTML and JSON. The daemon need not be running."""
    from edged.core import durable
    from edged.live.offline import read_reports
    from edged.report import document

    state = arguments.state_folder(state, config)
    if not (reports := read_reports(state)):
        raise EdgedError(f"The ledger in {state} has no runs yet. Wait for one, or check --state.")
    chosen = _matching(reports, run) if run else reports
    if as_json:
        sys.stdout.buffer.writelines(map(document.as_json, chosen))
        return
    try:
        for each in chosen:
            # The same run may have been called from two folders.
            is_twin = [other["run"]["name"] for other in chosen].count(each["run"]["name"]) > 1
            folder = output / each["run"]["folder"] if is_twin else output
            durable.make_folder(folder)
            print(*document.write_report(each, folder), sep="\n")
    except OSError as error:
        raise EdgedError(
            f"The report cannot be written in {output}: {cause(error)}. Choose another --output."
        ) from error


def _matching(reports: list[dict[str, Any]], wanted: str) -> list[dict[str, Any]]:
    runs, text = [each["run"] for each in reports], wanted.lower()
    found = [run for run in runs if text == (run["sample_id"] or "").lower()] or [
        run for run in runs if text in run["name"].lower() or run["run_id"].lower().startswith(text)
    ]
    if not found:
        names = [f"{run['name']} ({run['sample_id'] or 'no sample name'})" for run in runs]
        raise UsageError(f"No run is called {wanted!r}. These are in the ledger:", details=names)
    return [each for each in reports if each["run"] in found]
