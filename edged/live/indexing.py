"""The main process's side of the indexer or analyst: one request at a time; replaced if it dies."""

import time
from collections.abc import Callable
from pathlib import Path

from edged.live.child import Child, Post
from edged.live.messages import INDEXING_SECONDS, Died, ListReads, Progress, Reanalyse, Survey

_RESTART_PAUSE_SECONDS = 0.5


class Indexing:
    def __init__(
        self, scratch: Path, post: Post, timeout_seconds: float, role: str = "indexer"
    ) -> None:
        self._role = role
        self._scratch, self._post, self._timeout_seconds = scratch, post, timeout_seconds
        self.child: Child | None = None
        self._ready = False
        self._heard_at = 0.0
        self._answer: Callable[[object], None] | None = None
        self.failed_starts = 0

    @property
    def free(self) -> bool:
        return self._ready and self._answer is None

    def ask(
        self, request: Survey | ListReads | Reanalyse, answer: Callable[[object], None]
    ) -> None:
        """`answer` gets the reply, or Died."""
        assert self.child
        self._answer, self._heard_at = answer, time.monotonic()
        self.child.send(request)

    def supervise(self, now: float) -> None:
        if self.child is None:
            if now - self._heard_at >= min(self.failed_starts * _RESTART_PAUSE_SECONDS, 30):
                self.child = Child(self._role, self._scratch, self._post, self._handle)
        elif self._answer and now - self._heard_at > self._timeout_seconds:
            self.child.kill(f"it hung for {self._timeout_seconds:g} s")

    def _handle(self, message: object) -> None:
        self._heard_at = time.monotonic()
        if isinstance(message, Progress):
            self._ready, self.failed_starts = True, 0
            self._heard_at += INDEXING_SECONDS * message.is_indexing
            return
        if isinstance(message, Died):
            self.failed_starts += not self._ready
            self.child, self._ready = None, False
        answer, self._answer = self._answer, None
        if answer:
            answer(message)
