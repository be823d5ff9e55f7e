"""The main process's side of the scout: asks at the start, and when a GPU may have appeared."""

import logging
import time
from collections.abc import Callable
from pathlib import Path

from edged.live.child import Child, Post
from edged.live.messages import Died

_LOOK_SECONDS = 2
_PATIENCE_SECONDS = 60
_RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class Scouting:
    """`found` gets the GPUs' names."""

    def __init__(
        self, board_root: Path, scratch: Path, post: Post, found: Callable[[list[str]], None]
    ) -> None:
        self._folder, self._scratch, self._post = board_root / "dev", scratch, post
        self._found = found
        self._nodes: set[Path] | None = None
        self._due_at = 0.0
        self.child: Child | None = None

    def supervise(self, now: float) -> None:
        if now < self._due_at:
            return
        if self.child:
            self.child.kill(f"it hung for {_PATIENCE_SECONDS} s")
        # Asking the driver wakes the GPU, so it is asked only when its device files change.
        elif (nodes := set(self._folder.glob("nvidia[0-9]*"))) != self._nodes:
            self._nodes, self._due_at = nodes, now + _PATIENCE_SECONDS
            self.child = Child("scout", self._scratch, self._post, self._hear)
        else:
            self._due_at = now + _LOOK_SECONDS

    def _hear(self, message: object) -> None:
        assert self.child
        self.child.stop()
        self.child, self._due_at = None, 0.0
        if isinstance(message, Died):
            log.warning("The GPUs cannot be listed (%s). See `edged doctor`.", message.how)
            self._nodes, self._due_at = None, time.monotonic() + _RETRY_SECONDS
        self._found(message if isinstance(message, list) else [])
