"""How full the disks are, and when the first of them will be full."""

import shutil
import threading
import time
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_PERIOD_SECONDS = 10
_WINDOW_SECONDS = 1800
_LEAST_SECONDS = 60
_FREED_BYTES = 100e6  # a rise of more is someone making room, and the trend starts again
_LONGEST_HOURS = 1000


class Disk(NamedTuple):
    folder: str
    free_bytes: int
    total_bytes: int
    hours_left: float | None  # None unless it is filling


class Trend:
    def __init__(self) -> None:
        self._points: deque[tuple[float, int]] = deque()

    def hours_left(self, now: float, free_bytes: int) -> float | None:
        if self._points and free_bytes - self._points[-1][1] > _FREED_BYTES:
            self._points.clear()
        self._points.append((now, free_bytes))
        while now - self._points[0][0] > _WINDOW_SECONDS:
            self._points.popleft()
        seconds, used_bytes = now - self._points[0][0], self._points[0][1] - free_bytes
        if seconds < _LEAST_SECONDS or used_bytes <= 0:
            return None
        hours = free_bytes / used_bytes * seconds / 3600
        return round(max(hours, 0.01), 2) if hours < _LONGEST_HOURS else None


class DiskWatch:
    """On a thread of its own, because a network mount can hang."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders
        self._trends: dict[int, Trend] = defaultdict(Trend)
        self._stop = threading.Event()
        self._latest: tuple[float, Disk | None] = (0.0, None)

    def start(self) -> None:
        threading.Thread(target=self._run, name="disks", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def tightest(self, now: float) -> Disk | None:
        read_at, disk = self._latest
        return disk if now - read_at < 3 * _PERIOD_SECONDS else None

    def _run(self) -> None:
        while not self._stop.is_set():
            now, disks = time.monotonic(), dict[int, Disk]()
            for folder in self._folders:
                with suppress(OSError):
                    if (device := folder.stat().st_dev) not in disks:
                        total, _, free = shutil.disk_usage(folder)
                        hours = self._trends[device].hours_left(now, free)
                        disks[device] = Disk(str(folder), free, total, hours)
            self._latest = (
                now,
                min(
                    (disk for disk in disks.values() if disk.total_bytes),
                    key=lambda disk: (disk.hours_left or _LONGEST_HOURS, disk.free_bytes),
                    default=None,
                ),
            )
            self._stop.wait(_PERIOD_SECONDS)
