"""Serves the app from background threads."""

import errno
import ipaddress
import logging
import socket
import threading

from flask import Flask
from waitress.server import create_server

from edged.core.errors import UsageError, cause
from edged.core.settings import DEFAULT_PORT

log = logging.getLogger(__name__)


def serve(app: Flask, host: str, port: int | None) -> str:
    """Returns the dashboard's address. The server ends with the process."""
    try:
        listener = _listen(host, port)
    except (OSError, UnicodeError) as error:
        raise UsageError(
            f"The dashboard cannot listen on {host} port {port or DEFAULT_PORT}: {cause(error)}. "
            "Choose another --host or --port."
        ) from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        app, sockets=[listener], ident="edged", max_request_body_size=1 << 16, channel_timeout=30
    )
    threading.Thread(target=server.run, name="server", daemon=True).start()

    bound_host, bound_port = listener.getsockname()[:2]
    address = ipaddress.ip_address(bound_host)
    if not address.is_loopback:
        log.warning("The dashboard has no password: anyone who can reach %s can read it.", host)
    if address.is_unspecified:
        bound_host = "::1" if address.version == 6 else "127.0.0.1"
    return f"http://{f'[{bound_host}]' if address.version == 6 else bound_host}:{bound_port}"


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, DEFAULT_PORT if port is None else port), family=family)
    except OSError as error:
        if port is not None or error.errno != errno.EADDRINUSE:
            raise
        log.warning("Port %d is taken, so the dashboard uses another.", DEFAULT_PORT)
        return socket.create_server((host, 0), family=family)
