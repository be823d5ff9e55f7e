"""The real daemon over HTTP. A client that is not on the board connects from 127.0.0.2."""

import http.client
import json
import re
import socket
from contextlib import ExitStack, closing, suppress
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest

from edged.core.settings import load_settings
from edged.server import pairing
from edged.server.app import create_app
from edged.server.events import MOST_STREAMS
from edged.server.serve import MOST_CONNECTIONS
from tests.support import arrive, need, simulated
from tools.rig import wait_for

ELSEWHERE = "127.0.0.2"


class Client:
    """Holds every answer to the OpenAPI document, and notes which routes have answered."""

    def __init__(self, url, source="127.0.0.1", headers=None):
        self.port, self.source, self.headers = urlsplit(url).port, source, headers or {}
        self.document, self.answered = None, set()

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, 30, (self.source, 0))

    def send(self, request, body=None, headers=None):
        method, path = request.split()
        content = body if isinstance(body, bytes | None) else json.dumps(body)
        headers = {"Content-Type": "application/json", **self.headers, **(headers or {})}
        connection = self.connect()
        connection.request(method, path if path[0] == "/" else f"/api/v1/{path}", content, headers)
        return connection.getresponse()

    def __call__(self, request, body=None, expect=200, headers=None):
        with closing(self.send(request, body, headers)) as response:
            is_json = response.headers["Content-Type"] == "application/json"
            answer = json.load(response) if is_json else response.readline()
        assert response.status == expect, answer
        if expect != 200:
            return answer["error"]
        if self.document:
            self.conform(*request.split(), response.headers.get_content_type(), answer)
        return answer

    def conform(self, method, path, media_type, answer):
        path = (path if path[0] == "/" else f"/api/v1/{path}").partition("?")[0]
        paths = self.document["paths"]
        (template,) = (each for each in paths if re.fullmatch(re.sub("{.*?}", "[^/]+", each), path))
        described = paths[template][method.lower()]["responses"]["200"]["content"][media_type]
        need("jsonschema").validate(
            answer, described.get("schema", {}) | {"components": self.document["components"]}
        )
        self.answered.add((method.lower(), template))


def operations(document):
    return {(method, path) for path, methods in document["paths"].items() for method in methods}


def test_the_document_lists_exactly_the_routes(tmp_path):
    controls = Mock()
    controls.choices.given = load_settings(None, {"watch": ["w"], "output": "o", "state": tmp_path})
    app = create_app(Mock(), Mock(), dict, controls, Mock())
    document = app.test_client().get("/api/v1/openapi.json").json
    need("openapi_spec_validator").validate(document)
    assert operations(document) == {
        (method.lower(), re.sub(r"<(\w+:)?(\w+)>", r"{\2}", rule.rule))
        for rule in app.url_map.iter_rules()
        if rule.endpoint not in ("dashboard", "static")
        for method in rule.methods - {"HEAD", "OPTIONS"}
    }


def test_every_route_answers_as_the_document_says(field):
    arrive(field.watch / "a.pod5", simulated(5))
    (field.watch / "broken.pod5").write_text("not signal")
    ask = Client(
        field.start("--host", ELSEWHERE, "--kit-name", "SQK-NBD114-24", "--goal-megabases", 1).url
    )
    document = ask("GET openapi.json")
    for schema in document["components"]["schemas"].values():
        schema["additionalProperties"] = False  # so that no field goes undescribed
    ask.document = document
    ask("PATCH choices", {"capacity_watt_hours": 50})
    field.wait(
        lambda status: status["reads"] == 5 and status["new_alerts"] and status["board"]["battery"]
    )
    for route in (
        *(
            "openapi.json",
            "session",
            "status",
            "events",
            "alerts",
            "files?limit=1",
            "setup",
            "runs",
        ),
        *("runs/1", "runs/1/report.json", "runs/1/report.html", "board/history", "board/chart"),
        *(
            "kits",
            "runs/1/samples",
            "runs/1/samples/unclassified",
            "adaptive",
            "models",
            "drives",
            "network",
            "/healthz",
            "/metrics",
        ),
    ):
        ask(f"GET {route}")

    ask(f"POST alerts/{ask('GET alerts')['alerts'][0]['id']}/acknowledge")
    assert ask("GET status")["new_alerts"] == 0
    (broken,), (done,) = (ask(f"GET files?state={state}")["files"] for state in ("damaged", "done"))
    ask(f"POST files/{broken['id']}/retry")
    assert "nothing to try" in ask(f"POST files/{done['id']}/retry", expect=409)
    assert ask("POST runs/1/find-files", {"kind": "reference"})["paths"] == []
    ask("PATCH runs/1/analysis", {"goal_megabases": 2})
    ask("POST battery", {"percent": 80})
    ask("POST clock", {"epoch_seconds": 1_800_000_000})
    assert ask("POST drives/sda1/find-models")["paths"] == ["holiday.zip", "models/field_fast@v2"]
    ask("POST models/import", {"drive": "sda1", "path": "models/field_fast@v2"})
    assert "under way" in ask("POST drives/sda1/eject", expect=409)
    ask("POST job/cancel")
    field.wait(lambda status: status["job"]["state"] == "cancelled")
    ask("POST runs/1/export", {"drive": "sda1"})
    wait_for(lambda: ask("GET status")["job"]["state"] == "done")
    ask("POST drives/sda1/eject")
    ask("PUT network", {"enabled": True})
    ask("POST clients", {"code": ask("POST invitation")["code"]})
    ask("DELETE invitation")
    ask(f"DELETE clients/{ask('GET network')['clients'][0]['id']}")
    ask("POST power-off")
    assert ask.answered == operations(document)

    for request, body, status, message in (
        ("GET files?limit=-1", None, 400, "limit must be"),
        ("GET runs/99", None, 404, "no run 99"),
        ("GET nothing", None, 404, "not found"),
        ("GET power-off", None, 405, "not allowed"),
        ("GET /static/../edged/__init__.py", None, 404, "not found"),
        ("PATCH choices", {"paused": "no"}, 400, "paused must be"),
        ("PATCH choices", {"model": "/etc"}, 400, "no model '/etc'"),
        ("PATCH choices", {"network": True}, 400, "no field network"),
        ("PATCH choices", b'{"capacity_watt_hours": NaN}', 400, "capacity_watt_hours must be"),
        ("PATCH choices", b"[" * 60_000, 400, "not valid JSON"),
        ("POST models/import", {"drive": "sda1", "path": "../../etc"}, 404, "no model at"),
        ("POST runs/1/export", {"drive": "../sda1"}, 404, "no USB drive"),
        ("PATCH runs/1/analysis", {"kit": "SQK-NBD14-24"}, 400, "Did you mean"),
        ("PATCH runs/1/analysis", {"goal_depth": 5}, 400, "needs a reference"),
        ("PATCH runs/1/analysis", {"regions": {"drive": None, "path": "/etc/hosts"}}, 404, "Pick"),
        ("PUT network", {"enabled": False}, 409, "setting `host`"),
    ):
        assert message in ask(request, body, status)
    assert "Too Large" in ask("PATCH choices", b"", 413, {"Content-Length": "70000"})
    assert "Send JSON" in ask("PATCH choices", {}, 415, {"Content-Type": "text/plain"})


def test_strangers_and_other_sites_are_kept_out_and_cannot_crowd_the_board(rig):
    rig.config.write_text('host_names = ["Tent.example"]')
    board = Client(url := rig.start("--host", ELSEWHERE).url)
    stranger = Client(url, ELSEWHERE)
    for method, path in operations(board("GET openapi.json")):
        if path not in ("/api/v1/session", "/api/v1/clients"):
            stranger(f"{method.upper()} {re.sub('{.*?}', '1', path)}", expect=401)
    assert "script-src 'self';" in stranger.send("GET /").headers["Content-Security-Policy"]
    for host in ("rebound.example", "localhost.example", "203.0.113.9", "a@localhost", ""):
        assert "does not go by that name" in board("GET status", None, 403, {"Host": host})
    board("GET status", headers={"Host": "tent.example:80"})
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ):
        assert "other sites" in board("PATCH choices", {"paused": True}, 403, headers)
    board("GET status", None, 401, {"X-Forwarded-For": "203.0.113.9"})
    assert not board("GET status")["choices"]["paused"]

    code = board("POST invitation")["code"]
    for _ in range(5):
        stranger("POST clients", {"code": "wrong"}, 403)
    stranger("POST clients", {"code": code}, 429)
    token = Client(url, "127.0.0.3")("POST clients", {"code": code})["token"]
    assert "was used" in Client(url, "127.0.0.3")("POST clients", {"code": code}, 403)
    assert token not in (rig.state / "clients.json").read_text()
    phone = Client(url, ELSEWHERE, {"Authorization": f"Bearer {token}"})
    phone("POST invitation", expect=403)

    with ExitStack() as stack:
        streams = [stack.enter_context(closing(phone.send("GET events"))) for _ in range(5)]
        assert [stream.status for stream in streams] == [200] * 4 + [503]
        for source in (ELSEWHERE, "127.0.0.1"):
            for _ in range(5 * MOST_CONNECTIONS):
                address = ("127.0.0.1", board.port)
                stalled = stack.enter_context(socket.create_connection(address, 30, (source, 0)))
                with suppress(ConnectionError):
                    stalled.send(b"GET / HTTP/1.1\r\nHost: local")
        own = [
            stack.enter_context(closing(board.send("GET events"))) for _ in range(MOST_STREAMS + 1)
        ]
        assert [stream.status for stream in own] == [200] * MOST_STREAMS + [503]
        phone("GET status")
        board(f"DELETE clients/{board('GET network')['clients'][0]['id']}")
        assert b"event: status" in streams[0].read()  # which returns only when the stream ends
    phone("GET status", expect=401)


def test_a_code_expires_and_many_addresses_share_one_allowance(tmp_path, monkeypatch):
    door = pairing.Pairing(tmp_path)
    token = door.pair(door.invite(), "Phone", "a")
    assert pairing.Pairing(tmp_path).client(token).name == "Phone"
    code = door.invite()
    for address in range(20):
        with pytest.raises(pairing.Forbidden, match="not the code"):
            door.pair("\ud800", "Guesser", str(address))
    with pytest.raises(pairing.TooManyRequests):
        door.pair(code, "Phone", "b")
    monkeypatch.setattr(pairing, "CODE_SECONDS", -1)
    with pytest.raises(pairing.Forbidden, match="expired"):
        door.pair(door.invite(), "Phone", "b")
