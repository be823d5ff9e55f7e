"""The clients that may connect from elsewhere, and the short-lived code that lets one in."""

import hashlib
import secrets
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel
from werkzeug.exceptions import Forbidden, TooManyRequests

from edged.core import stored
from edged.core.errors import EdgedError, NotFoundError
from edged.core.text import printable

FILE_NAME = "clients.json"
CODE_SECONDS = 300
MOST_CLIENTS = 32
_CODE_DIGITS = 8
# A guesser has 20 tries in 100 million, and one address cannot use them all up.
_WRONG_CODES_AN_ADDRESS, _WRONG_CODES_IN_ALL = 5, 20


class Client(BaseModel):
    id: str
    name: str
    paired_clock: int


class _Stored(BaseModel):
    format: int = 1
    clients: dict[str, Client] = {}  # by the token's hash: the file gives no token away


@dataclass
class _Invitation:
    code: str
    ends_at: float
    wrong: Counter[str] = field(default_factory=Counter)  # by address


class Pairing:
    def __init__(self, state: Path) -> None:
        self._path = state / FILE_NAME
        self._clients = stored.load(self._path, _Stored).clients
        self._lock = threading.Lock()
        self._invitation: _Invitation | None = None

    @property
    def clients(self) -> list[Client]:
        return list(self._clients.values())

    def client(self, token: str) -> Client | None:
        return self._clients.get(_hash(token))

    def invite(self) -> str:
        """A code for one client. It replaces any earlier one."""
        if len(self._clients) >= MOST_CLIENTS:
            raise EdgedError(f"{MOST_CLIENTS} devices are paired, which is the most. Revoke one.")
        code = f"{secrets.randbelow(10**_CODE_DIGITS):0{_CODE_DIGITS}}"
        self._invitation = _Invitation(code, time.monotonic() + CODE_SECONDS)
        return code

    def withdraw(self) -> None:
        self._invitation = None

    def pair(self, code: str, name: str, address: str) -> str:
        """Returns the client's token."""
        again = "Make a new one on the board's screen, under Controls."
        with self._lock:
            invitation = self._invitation
            if invitation is None or time.monotonic() > invitation.ends_at:
                raise Forbidden(f"No code is on offer: it was used, or has expired. {again}")
            wrong = invitation.wrong
            if wrong[address] >= _WRONG_CODES_AN_ADDRESS or wrong.total() >= _WRONG_CODES_IN_ALL:
                raise TooManyRequests(f"Too many wrong codes were tried. {again}")
            if not secrets.compare_digest(_hash("".join(code.split())), _hash(invitation.code)):
                wrong[address] += 1
                raise Forbidden("That is not the code on the board's screen.")
            token = secrets.token_urlsafe(32)
            client = Client(
                id=secrets.token_hex(4), name=printable(name), paired_clock=int(time.time())
            )
            clients = self._clients | {_hash(token): client}
            stored.save(self._path, _Stored(clients=clients))
            self._clients, self._invitation = clients, None
        return token

    def revoke(self, client_id: str) -> None:
        with self._lock:
            others = {key: each for key, each in self._clients.items() if each.id != client_id}
            if others == self._clients:
                raise NotFoundError("There is no such device. It may have been revoked already.")
            self._clients = others  # first, so that a full disk cannot keep it in
            stored.save(self._path, _Stored(clients=others))


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
