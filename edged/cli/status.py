"""edged status"""

import http.client
import json
import urllib.request
from typing import Annotated, Any

import typer

from edged.cli import arguments
from edged.cli.terminal import amount
from edged.core.errors import EdgedError, cause
from edged.core.text import counted, printable

_NO_ANSWER = (OSError, ValueError, KeyError, TypeError, http.client.HTTPException)


def status(
    state: arguments.State = None,
    config: arguments.Config = None,
    port: arguments.Port = None,
    every_file: Annotated[
        bool, typer.Option("--all", help="List files that are done too.")
    ] = False,
    as_json: arguments.Json = False,
) -> None:
    """Show the runs, and every file's fate. Reads the ledger if no daemon is running."""
    from edged.live.offline import read_accounts
    from edged.live.state_folder import announced_url

    state = arguments.state_folder(state, config)
    url = f"http://127.0.0.1:{port}" if port else announced_url(state)
    report = None
    try:
        report = _ask(url) if url else None
    except _NO_ANSWER as error:
        if port:
            raise EdgedError(
                f"No daemon answers at {url}: {cause(error)}. Start it, or give its --state."
            ) from error
    if report is None:
        accounts = read_accounts(state)
        report = {
            "state": "stopped",
            **accounts.totals,
            "alerts": [alert._asdict() for alert in accounts.shown_alerts()],
            "file_list": [file._asdict() for file in accounts.files],
        }
    print(json.dumps(report) if as_json else "\n".join(map(printable, _lines(report, every_file))))


def _ask(url: str) -> dict[str, Any]:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def get(route: str) -> dict[str, Any]:
        with opener.open(f"{url}/api/v1/{route}", timeout=5) as response:
            return dict(json.load(response))

    report: dict[str, Any] = get("status") | {"file_list": []}
    while page := get(f"files?offset={len(report['file_list'])}")["files"]:
        report["file_list"] += page
    return report


def _board_lines(board: dict[str, Any], governor: dict[str, Any]) -> list[str]:
    units = {"watts": "W", "celsius": "°C"}
    known = [f"{board[name]:.1f} {unit}" for name, unit in units.items() if board[name] is not None]
    if battery := board["battery"]:
        hours = f", {battery['hours_left']:.1f} h left" if battery["hours_left"] else ""
        known.append(f"battery {battery['percent']:.0f}%{hours}")
    unknown = "the readings are stale" if board["stale"] else "no sensors"
    label = " (simulated)" if board["simulated"] else ""
    return [f"Board{label}: {', '.join(known) or unknown}", f"Governor: {governor['reason']}"]


def _lines(report: dict[str, Any], every_file: bool) -> list[str]:
    lines = [f"State: {report['state']}"]
    if report.get("provider"):
        lines[0] += f", {amount(report['samples_per_second'], 'samples')}/s on {report['provider']}"
    lines += [
        f"Called: {report['reads']:,} reads, {report['bases']:,} bases "
        f"({report['published_reads']:,} reads published)",
        f"Not called: {report['skipped_reads']:,} too short or flat, "
        f"{report['repeated_reads']:,} repeated, {report['backlog_samples']:,} samples waiting",
    ]
    if board := report.get("board"):
        lines += _board_lines(board, report["governor"])
    if adaptive := report.get("adaptive"):
        lag = f" The lag is {seconds:.2f} s." if (seconds := adaptive["lag_seconds"]) else ""
        label = " (simulated)" if adaptive["simulated"] else ""
        lines.append(f"Adaptive sampling{label}: {adaptive['state']}. {adaptive['message']}{lag}")
    for run in report["runs"]:
        label = " (simulated)" if run["simulated"] else ""
        lines.append(f"Run {run['name']}{label}: {run['state']}, {counted(run['reads'], 'read')}")
        if goal := run.get("goal"):
            short = f"; short: {', '.join(goal['short'])}" if goal["short"] else ""
            lines.append(f"  {goal['met']} of {goal['samples']} at {goal['wanted']}{short}")
    lines.append(
        "Files: " + ", ".join(f"{n} {name}" for name, n in sorted(report["files"].items()))
    )
    reasons = set()
    for file in report["file_list"]:
        if every_file or file["state"] != "done":
            lines.append(f"  {file['state']:8}{file['path']}")
            lines += [f"{'':10}{file['reason']}"] if file["reason"] else []
            reasons.add(file["reason"])
    alerts = (alert for alert in report["alerts"] if alert["message"] not in reasons)
    return lines + [f"{alert['level']}: {alert['message']}" for alert in alerts]
