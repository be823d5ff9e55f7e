"""The routes that only read. They take what the daemon has prepared, and never wait for it."""

import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from flask import Response, request

from edged.board.history import History
from edged.live import reports
from edged.live.bulletin import Bulletin
from edged.report import document
from edged.report.figures import figures
from edged.server import board_schemas, metrics, run_schemas, schemas
from edged.server.api import Api
from edged.server.board_chart import board_chart
from edged.server.events import Streams
from edged.server.guard import Guard

Json = dict[str, Any]
_STALLED_SECONDS = 30
_SETTLED_SECONDS = 15  # after the start, which has more pressing things to do
_MOST_ALERTS = 200
_RUNS_AN_EVENT = 8


def add_status_routes(
    api: Api, bulletin: Bulletin, status: Callable[[], Json], guard: Guard
) -> None:
    def brief_status() -> Json:
        whole = status()
        return whole | {"runs": _most_wanted_first(whole["runs"])[:_RUNS_AN_EVENT]}

    streams = Streams(brief_status)

    @api.route("GET /api/v1/status", schemas.Status)
    def get_status() -> Json:
        """The state, the counters, the board, the alerts and the runs."""
        return status()

    @api.route("GET /api/v1/events", "text/event-stream")
    def get_events() -> Response:
        """A `status` event each second. Its `runs` are the first eight of /api/v1/runs."""
        return streams.open(guard.identify(request), guard.is_admitted)

    @api.route("GET /api/v1/alerts", schemas.Alerts)
    def get_alerts() -> Json:
        """Up to 200 open alerts, with those that nobody has acknowledged first."""
        board = bulletin.alerts
        alerts = sorted(board.open, key=board.is_new, reverse=True)
        return {"total": len(alerts), "alerts": list(map(board.describe, alerts[:_MOST_ALERTS]))}

    @api.route("GET /api/v1/files", run_schemas.Files)
    def get_files(query: run_schemas.FileQuery) -> Json:
        """A page of the signal files, each with its fate."""
        matching = [file for file in bulletin.accounts.files if query.state in (None, file.state)]
        page = matching[query.offset : query.offset + query.limit]
        return {"total": len(matching), "files": [file._asdict() for file in page]}

    @api.route("GET /healthz", schemas.Liveness)
    def get_health() -> tuple[Json, int]:
        """The state, with 503 if it is `error` or `stalled`."""
        stalled = time.monotonic() - bulletin.updated_at > _STALLED_SECONDS
        state = "stalled" if stalled else bulletin.status["state"]
        return {"state": state}, 503 if state in ("stalled", "error") else 200

    @api.route("GET /metrics", "text/plain")
    def get_metrics() -> Response:
        """The status for Prometheus."""
        return Response(metrics.exposition(bulletin.status), content_type=metrics.CONTENT_TYPE)


def add_run_routes(api: Api, bulletin: Bulletin) -> None:
    preparing = threading.Timer(_SETTLED_SECONDS, document.prepare)
    preparing.daemon = True
    preparing.start()

    def report(run_id: int) -> Json:
        status = bulletin.status
        run = reports.find_run(status, run_id)
        return reports.report_of(
            run, bulletin.accounts, status["board"]["simulated"], bulletin.output
        )

    @api.route("GET /api/v1/runs", run_schemas.Runs)
    def get_runs() -> Json:
        """Every run in the output folder."""
        return {"runs": _most_wanted_first(bulletin.status["runs"])}

    @api.route("GET /api/v1/runs/<int:run_id>", run_schemas.RunDetail)
    def get_run(run_id: int) -> Json:
        """A run, with the numbers behind its plots."""
        run, stored = reports.find_run(bulletin.status, run_id), bulletin.accounts.statistics
        statistics = figures(stored.get(run_id, b""), run["flow_cell_product_code"] or "")
        return {"run": run, "statistics": statistics}

    @api.route("GET /api/v1/runs/<int:run_id>/report.json", run_schemas.Report)
    def get_report_json(run_id: int) -> Json:
        """The run's report, as it stands."""
        return report(run_id)

    @api.route("GET /api/v1/runs/<int:run_id>/report.html", "text/html")
    def get_report_html(run_id: int) -> Response:
        """The run's report, as one self-contained page."""
        made = report(run_id)
        response = Response(document.as_html(made), mimetype="text/html")
        response.headers.set(
            "Content-Disposition", "inline", filename=f"{document.file_stem(made)}.html"
        )
        response.headers["Content-Security-Policy"] = f"{document.POLICY}; frame-ancestors 'self'"
        return response


def add_board_routes(api: Api, history: History) -> None:
    @api.route("GET /api/v1/board/history", board_schemas.History)
    def get_history(query: board_schemas.HistoryQuery) -> Json:
        """A reading for each minute of up to a week, and the governor's decisions."""
        # A deque's copy is atomic, and the main thread may be appending.
        return {"seconds": round(history.seconds)} | {
            name: [row for row in series.copy() if row["seconds"] >= query.since]
            for name, series in history.series.items()
        }

    @api.route("GET /api/v1/board/chart", board_schemas.Chart)
    def get_board_chart(query: board_schemas.ChartQuery) -> Json:
        """The last `seconds` of the history, in at most 180 bins."""
        return board_chart(history, query.seconds)


def _most_wanted_first(runs: Iterable[Json]) -> list[Json]:
    def rank(run: Json) -> tuple[bool, bool, str, int]:
        return (
            run["live"],
            run["state"] in ("basecalling", "waiting"),
            run["started"] or "",
            run["id"],
        )

    return sorted(runs, key=rank, reverse=True)
