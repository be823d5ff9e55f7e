"""Lets adaptive sampling's batches go before those of other processes on the same kind of device.

The claim is a lock on a file, so the kernel lifts it however its holder ends.
"""

import errno
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edged.basecall.providers import CPU

# After the longest wait the others have a turn. A claimant that is overloaded or frozen therefore
# leaves them a tenth of the time, and never makes a worker seem hung.
_MOST_WAIT_SECONDS, _TURN_SECONDS = 1.8, 0.2
_LOOK_SECONDS = 0.005
_NICENESS = 15  # ten more than the service has, which leaves such a thread a tenth of a shared core


class RightOfWay:
    def __init__(self, folder: Path, provider: str) -> None:
        self._path = folder / f"adaptive-{'cpu' if provider == CPU else 'gpu'}.lock"
        self._is_cpu, self._turn_ends_at = provider == CPU, 0.0

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Each process locks a byte of its own, so claimants never wait for each other."""
        with self._path.open("ab") as file:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, os.getpid())
            yield

    def give_way(self) -> None:
        deadline = time.monotonic() + _MOST_WAIT_SECONDS
        while (now := time.monotonic()) >= self._turn_ends_at and self.is_claimed:
            if self._is_cpu:
                _lower_own_priority()
            if now >= deadline:
                self._turn_ends_at = now + _TURN_SECONDS
                return
            time.sleep(_LOOK_SECONDS)

    @property
    def is_claimed(self) -> bool:
        """By another process."""
        with suppress(OSError), self._path.open("rb") as file:
            try:
                os.lockf(file.fileno(), os.F_TEST, 0)
            except OSError as error:
                return error.errno in (errno.EACCES, errno.EAGAIN)
        return False


def _lower_own_priority() -> None:
    """Of this thread, and for good. A batch that has begun then gives way as well."""
    with suppress(OSError):
        if os.getpriority(os.PRIO_PROCESS, thread := threading.get_native_id()) < _NICENESS:
            os.setpriority(os.PRIO_PROCESS, thread, _NICENESS)
