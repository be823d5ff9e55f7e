"""Serves the app from background threads: always on loopback, and on the network if asked to."""

import errno
import ipaddress
import json
import logging
import socket
import threading
from typing import Any, cast

import psutil
from flask import Flask
from waitress.channel import HTTPChannel
from waitress.server import create_server
from waitress.task import ErrorTask, ThreadedTaskDispatcher

from edged.core.errors import EdgedError, UsageError, cause
from edged.core.settings import DEFAULT_PORT
from edged.server.events import MOST_STREAMS
from edged.server.guard import BOARD_ADDRESSES

MOST_BODY_BYTES = 1 << 16
# For the board's own connections, and again for all others'. A connection holds at most one thread,
# so whatever the network does, some are left for the board's screen.
MOST_CONNECTIONS = 40
_THREADS = MOST_CONNECTIONS + MOST_STREAMS + 8

log = logging.getLogger(__name__)


def serve(app: Flask, host: str, port: int | None) -> str:
    """Returns the dashboard's address. The server ends with the process."""
    server = Server(host, port)
    server.start(app)
    return server.url


class Server:
    def __init__(self, host: str, port: int | None) -> None:
        try:
            self._listeners = [_listen(host, port)]
            bound_host, self._port = self._listeners[0].getsockname()[:2]
            address = ipaddress.ip_address(bound_host)
            loopback = BOARD_ADDRESSES[address.version == 6]
            if bound_host != loopback and not address.is_unspecified:
                self._listeners.append(_listen(loopback, self._port))
        except (OSError, UnicodeError) as error:
            raise UsageError(
                f"The dashboard cannot listen on {host} port {port or DEFAULT_PORT}: "
                f"{cause(error)}. Choose another --host or --port."
            ) from error
        self.url = _url(loopback, self._port)
        self.is_always_on_network = bound_host != loopback
        self._network = self._listeners[0] if self.is_always_on_network else None
        self._network_server: Any = None
        self._map: dict[int, Any] = {}
        self._threads = ThreadedTaskDispatcher()
        self._lock = threading.Lock()

    def start(self, app: Flask) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._app = app
        self._threads.set_thread_count(_THREADS)
        self._first, *_ = [self._serve(listener) for listener in self._listeners]
        threading.Thread(target=self._first.run, name="server", daemon=True).start()

    @property
    def is_on_network(self) -> bool:
        return self._network is not None

    def join_network(self) -> None:
        """On the next port, since loopback holds its own."""
        with self._lock:
            if self._network is None:
                try:
                    self._network = _listen("0.0.0.0", None, min(self._port + 1, 65535))
                except OSError as error:
                    raise EdgedError(f"The network cannot be joined: {cause(error)}.") from error
                self._network_server = self._serve(self._network)
                self._first.pull_trigger()

    def leave_network(self) -> None:
        with self._lock:
            server, self._network_server = self._network_server, None
            if server:
                self._network = None
                self._first.trigger.pull_trigger(lambda: _close(server))

    def network_urls(self) -> list[tuple[str, str]]:
        """Interface and address, with the one that a phone most likely shares first."""
        if self._network is None:
            return []
        host, port = self._network.getsockname()[:2]
        if not ipaddress.ip_address(host).is_unspecified:
            return [("network", _url(host, port))]
        states = psutil.net_if_stats()
        found = [
            (name, _url(each.address, port))
            for name, addresses in psutil.net_if_addrs().items()
            for each in addresses
            if each.family == self._network.family and name in states and states[name].isup
            if not each.address.startswith(("127.", "::1", "fe80"))
        ]
        return sorted(found, key=lambda pair: (not pair[0].startswith("wl"), pair[0][0] != "e"))

    def _serve(self, listener: socket.socket) -> Any:
        server: Any = create_server(
            self._app,
            map=self._map,
            _dispatcher=self._threads,
            sockets=[listener],
            ident="edged",
            max_request_body_size=MOST_BODY_BYTES,
            max_request_header_size=1 << 14,
            channel_timeout=30,
            cleanup_interval=5,
            connection_limit=4 * MOST_CONNECTIONS,  # never reached: it would stop the board's too
            asyncore_use_poll=True,
            clear_untrusted_proxy_headers=False,  # the guard needs to see them
            log_socket_errors=False,
        )
        server.channel_class = self._accept
        return server

    def _accept(
        self, server: Any, connection: socket.socket, address: Any, *rest: Any, **named: Any
    ) -> None:
        """When there is no room, the connection that has been idle for longest makes it."""
        on_board = address[0] in BOARD_ADDRESSES
        channels = (each for each in list(self._map.values()) if isinstance(each, _Channel))
        peers = [each for each in channels if (each.addr[0] in BOARD_ADDRESSES) == on_board]
        if len(peers) >= MOST_CONNECTIONS:
            if not (idle := [each for each in peers if not each.requests]):
                connection.close()
                return
            min(idle, key=lambda each: each.last_activity).handle_close()
        _Channel(server, connection, address, *rest, **named)


class _JsonErrorTask(ErrorTask):
    """For requests that waitress refuses before the app sees them."""

    def execute(self) -> None:
        error = cast(Any, self.request).error
        body = json.dumps({"error": f"{error.reason}: {error.body}."}).encode()
        self.status, self.content_length = f"{error.code} {error.reason}", len(body)
        self.response_headers = [("Content-Type", "application/json")]
        self.set_close_on_finish()
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _JsonErrorTask


def _close(server: Any) -> None:
    for channel in list(server.active_channels.values()):
        channel.handle_close()
    server.close()


def _url(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _listen(host: str, port: int | None, usual_port: int = DEFAULT_PORT) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, usual_port if port is None else port), family=family)
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise
        log.warning("Port %d is taken, so the dashboard uses another.", usual_port)
        return socket.create_server((host, 0), family=family)
