"""Puts the page, the routes and the guard together."""

import logging
import time
from collections.abc import Callable
from functools import cache
from typing import Any

from flask import Flask, Response, jsonify, request
from werkzeug.exceptions import HTTPException, InternalServerError

from edged.board.history import History
from edged.core.errors import BusyError, EdgedError, NotFoundError, UsageError
from edged.core.locations import bundled
from edged.live.bulletin import Bulletin
from edged.live.controls import Controls
from edged.server import adaptive_schemas, run_schemas, schemas
from edged.server.api import Api
from edged.server.control_routes import add_control_routes, add_drive_routes
from edged.server.guard import Guard
from edged.server.pairing import Pairing
from edged.server.pairing_routes import add_pairing_routes
from edged.server.sample_routes import add_analysis_routes, add_sample_routes
from edged.server.serve import Server
from edged.server.status_routes import add_board_routes, add_run_routes, add_status_routes

MOST_FILES_A_PAGE = run_schemas.MOST_FILES_A_PAGE
_STATUS_CODES = {UsageError: 400, NotFoundError: 404, BusyError: 503}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; frame-src 'self'; base-uri 'none'; form-action 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def create_app(
    bulletin: Bulletin,
    history: History,
    extras: Callable[[], dict[str, Any]] = dict,
    controls: Controls | None = None,
    server: Server | None = None,
    adaptive_figures: Callable[[], dict[str, Any] | None] = lambda: None,
) -> Flask:
    """Without `controls` it only shows, and without `server` only to the board itself."""
    app = Flask(__name__, static_folder=bundled("web"), static_url_path="/static")
    app.json.sort_keys = False  # type: ignore[attr-defined]
    settings = controls.choices.given if controls else None
    pairing = Pairing(settings.state) if settings else None
    api = Api(app)
    guard = Guard(pairing, (settings.host, *settings.host_names) if settings else ())
    document = cache(api.document)

    def status() -> dict[str, Any]:
        job = controls.jobs.latest if controls else None
        return {
            **bulletin.status,
            "job": job and job.describe(),
            "clock": int(time.time()),
            "age_seconds": round(max(0.0, time.monotonic() - bulletin.updated_at), 1),
            **extras(),
        }

    @app.get("/")
    def dashboard() -> Response:
        return app.send_static_file("index.html")

    @api.route("GET /api/v1/openapi.json", "application/json")
    def get_openapi() -> dict[str, Any]:
        """This document."""
        return document()

    @api.route("GET /api/v1/session", schemas.Session, "anyone")
    def get_session() -> dict[str, bool]:
        """Who the daemon takes this client to be."""
        visitor = guard.identify(request)
        return {"on_board": visitor.on_board, "paired": guard.is_admitted(visitor)}

    @api.route("GET /api/v1/adaptive", adaptive_schemas.Adaptive)
    def get_adaptive() -> dict[str, Any]:
        """Adaptive sampling's state, and the figures of its latest run."""
        return {"status": bulletin.status["adaptive"], "figures": adaptive_figures()}

    add_status_routes(api, bulletin, status, guard)
    add_run_routes(api, bulletin)
    add_sample_routes(api, bulletin)
    add_board_routes(api, history)
    if controls and pairing:
        add_control_routes(api, controls, status)
        add_drive_routes(api, controls)
        add_analysis_routes(api, controls.runs)
        if server:
            add_pairing_routes(api, pairing, server, controls)

    app.before_request(lambda: guard.check(request, api.audience(request.endpoint)))
    app.after_request(_add_headers)
    app.register_error_handler(Exception, _as_json)
    return app


def _add_headers(response: Response) -> Response:
    for name, value in _HEADERS.items():
        response.headers.setdefault(name, value)
    response.headers["Cache-Control"] = "no-store"
    return response


def _as_json(error: Exception) -> Response:
    if isinstance(error, EdgedError):
        response = jsonify(error=str(error))
        response.status_code = _STATUS_CODES.get(type(error), 409)
        return response
    if not isinstance(error, HTTPException):
        logging.getLogger(__name__).error("%s failed", request.endpoint, exc_info=error)
        error = InternalServerError("edged has a fault here. Basecalling goes on; see its log.")
    response = jsonify(error=error.description)
    response.status_code = error.code or 500
    response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
    return response
