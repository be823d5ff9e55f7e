"""Decides who is asking, and turns away foreign names, other sites and unpaired clients."""

import ipaddress
import re
import socket
from collections.abc import Collection
from dataclasses import dataclass

import psutil
from flask import Request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from edged.server.api import Audience
from edged.server.pairing import Pairing

BOARD_ADDRESSES = ("127.0.0.1", "::1")
# A proxy on the board would make the whole network look like the board.
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Real-IP")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+?)\.?)(?::[0-9]{1,5})?")


@dataclass(frozen=True)
class Visitor:
    on_board: bool
    token: str = ""


class Guard:
    def __init__(self, pairing: Pairing | None, host_names: Collection[str] = ()) -> None:
        self._pairing = pairing
        machine = socket.gethostname()
        own = ("localhost", *BOARD_ADDRESSES, "0.0.0.0", machine, f"{machine}.local", *host_names)
        self._names = {name.lower() for name in own}

    def identify(self, request: Request) -> Visitor:
        proxied = any(header in request.headers for header in _PROXY_HEADERS)
        bearer = request.authorization and request.authorization.token
        token = bearer or request.cookies.get(cookie_name(request), "")
        return Visitor(request.remote_addr in BOARD_ADDRESSES and not proxied, token)

    def is_admitted(self, visitor: Visitor) -> bool:
        return visitor.on_board or bool(self._pairing and self._pairing.client(visitor.token))

    def check(self, request: Request, audience: Audience) -> None:
        host = request.headers.get("Host", "localhost").lower()
        # Another site can point a name of its own at the board, but not take one of the board's.
        if not self._is_own(host):
            raise Forbidden(
                "This board does not go by that name. Use its address, or add the name to the "
                "setting host_names."
            )
        origin = request.headers.get("Origin", f"http://{host}").lower()
        from_elsewhere = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        is_page = request.endpoint == "dashboard"  # a link may lead here from anywhere
        if not is_page and (from_elsewhere or origin not in (f"http://{host}", f"https://{host}")):
            raise Forbidden("Requests from other sites are refused. Open the dashboard itself.")
        visitor = self.identify(request)
        if audience != "anyone" and not self.is_admitted(visitor):
            raise Unauthorized(
                "This device is not paired. On the board's screen, open Controls, then Phones.",
                www_authenticate=WWWAuthenticate("bearer"),
            )
        if audience == "board" and not visitor.on_board:
            raise Forbidden("That can be done only on the board's own screen.")

    def _is_own(self, host: str) -> bool:
        if not (found := _HOST.fullmatch(host)):
            return False
        if (name := found[1] or found[2]) in self._names:
            return True
        try:
            address = ipaddress.ip_address(name)
        except ValueError:
            return False
        own = (each.address for group in psutil.net_if_addrs().values() for each in group)
        return address.is_loopback or any(str(address) == text.partition("%")[0] for text in own)


def cookie_name(request: Request) -> str:
    """Cookies ignore ports, and one machine may run two daemons."""
    return f"edged_{request.environ['SERVER_PORT']}"
