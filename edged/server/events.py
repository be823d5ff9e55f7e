"""The status as server-sent events."""

import json
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from flask import Response

from edged.core.errors import BusyError
from edged.server.guard import Visitor

# Each stream holds a thread. The board's own and the others' are counted apart.
MOST_STREAMS = 16
_MOST_STREAMS_A_CLIENT = 4
_PERIOD_SECONDS = 1
_LIFE_SECONDS = 600  # so that a client that has stopped reading gives its place up


class Streams:
    def __init__(self, status: Callable[[], dict[str, Any]]) -> None:
        self._status = status
        self._lock = threading.Lock()
        self._open = Counter[bool | Visitor]()
        self._event, self._made_at = b"", -float(_PERIOD_SECONDS)

    def open(self, visitor: Visitor, is_admitted: Callable[[Visitor], bool]) -> Response:
        counted: list[bool | Visitor] = [visitor.on_board, visitor]
        most_own = MOST_STREAMS if visitor.on_board else _MOST_STREAMS_A_CLIENT
        with self._lock:
            if self._open[visitor.on_board] >= MOST_STREAMS or self._open[visitor] >= most_own:
                raise BusyError("Too many streams are open. Close a page, or ask for the status.")
            self._open.update(counted)

        def events() -> Iterator[bytes]:
            ends_at = time.monotonic() + _LIFE_SECONDS
            yield b"retry: 500\n\n"
            while (now := time.monotonic()) < ends_at and is_admitted(visitor):
                yield self._latest(now)
                time.sleep(_PERIOD_SECONDS - now % _PERIOD_SECONDS)  # all streams wake together

        def release() -> None:
            with self._lock:
                self._open -= Counter(counted)

        response = Response(events(), mimetype="text/event-stream")
        response.call_on_close(release)
        return response

    def _latest(self, now: float) -> bytes:
        with self._lock:
            if now - self._made_at > _PERIOD_SECONDS / 10:
                self._event = f"event: status\ndata: {json.dumps(self._status())}\n\n".encode()
                self._made_at = now
            return self._event
