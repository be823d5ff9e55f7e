"""The routes. They read what the daemon has prepared, and never wait for it."""

import time
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, abort, jsonify, request
from werkzeug.exceptions import HTTPException

from edged.board.history import History
from edged.core.locations import bundled
from edged.live.bulletin import Bulletin
from edged.live.tracked import DAMAGED, DONE, WAITING
from edged.server import metrics

MOST_FILES_A_PAGE = 1000
_STALLED_SECONDS = 30


def create_app(
    bulletin: Bulletin, history: History, extras: Callable[[], dict[str, Any]] = dict
) -> Flask:
    app = Flask(__name__, static_folder=bundled("web"), static_url_path="/static")

    @app.get("/")
    def dashboard() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/v1/status")
    def get_status() -> Response:
        return jsonify(bulletin.status | extras())

    @app.get("/api/v1/board/history")
    def get_history() -> Response:
        since = _whole_number("since", 0, 10**10)
        # A deque's copy is atomic, and the main thread may be appending.
        rows = {name: series.copy() for name, series in history.series.items()}
        return jsonify(
            seconds=round(history.seconds),
            **{
                name: [row for row in series if row["seconds"] >= since]
                for name, series in rows.items()
            },
        )

    @app.get("/healthz")
    def get_health() -> tuple[Response, int]:
        stalled = time.monotonic() - bulletin.updated_at > _STALLED_SECONDS
        state = "stalled" if stalled else bulletin.status["state"]
        return jsonify(state=state), 503 if state in ("stalled", "error") else 200

    @app.get("/metrics")
    def get_metrics() -> Response:
        return Response(metrics.exposition(bulletin.status), content_type=metrics.CONTENT_TYPE)

    @app.get("/api/v1/files")
    def get_files() -> Response:
        state = request.args.get("state")
        if state not in (None, DONE, WAITING, DAMAGED):
            abort(400, "state must be done, waiting or damaged.")
        offset = _whole_number("offset", 0, 10**9)
        limit = _whole_number("limit", MOST_FILES_A_PAGE, MOST_FILES_A_PAGE)
        matching = [file for file in bulletin.accounts.files if state in (None, file.state)]
        page = [file._asdict() for file in matching[offset : offset + limit]]
        return jsonify(total=len(matching), files=page)

    @app.errorhandler(HTTPException)
    def as_json(error: HTTPException) -> tuple[Response, int]:
        return jsonify(error=error.description), error.code or 500

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = "default-src 'self'; frame-ancestors 'none'"
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Cache-Control"] = "no-store"
        return response

    return app


def _whole_number(name: str, default: int, most: int) -> int:
    text = request.args.get(name, str(default))
    if not (text.isascii() and text.isdecimal() and len(text) < 12 and int(text) <= most):
        abort(400, f"{name} must be a whole number from 0 to {most}.")
    return int(text)
