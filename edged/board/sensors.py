"""All of a machine's sensors as one reading, and the thread that takes it every second."""

import logging
import shutil
import threading
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Protocol

import psutil

from edged.board.jetson import JetsonSensors, is_jetson
from edged.board.jetson_stats import JetsonStats
from edged.board.pc import Nvml, read_pc
from edged.board.reading import Reading
from edged.board.supply import Supplies

PERIOD_SECONDS = 1
STALE_SECONDS = 5
_SEARCH_SECONDS = 60
_PC_PERIOD_SECONDS = 4  # psutil searches for its sensors anew at every call

log = logging.getLogger(__name__)


class Sensors(Protocol):
    def read(self, now: float) -> Reading: ...

    def close(self) -> None: ...


class MachineSensors:
    def __init__(self, root: Path, disk: Path) -> None:
        self._root, self._disk = root, disk
        self._is_board = root != Path("/") or is_jetson(root)
        self._search_at = self._pc_due_at = 0.0
        self._stats = JetsonStats()
        self._nvml: Nvml | None = None

    def read(self, now: float) -> Reading:
        if now >= self._search_at:
            self._search_at = now + _SEARCH_SECONDS
            self._jetson, self._supplies = JetsonSensors(self._root), Supplies(self._root)
            if self._nvml is None and self._root == Path("/"):
                self._nvml = Nvml()
        memory, free_bytes = psutil.virtual_memory(), None
        with suppress(OSError):
            free_bytes = shutil.disk_usage(self._disk).free
        return replace(
            self._read_board(now) if self._is_board else self._read_pc(now),
            supply=self._supplies.read(),
            memory_available_bytes=memory.available,
            memory_total_bytes=memory.total,
            disk_free_bytes=free_bytes,
        )

    def close(self) -> None:
        self._stats.close()

    def _read_board(self, now: float) -> Reading:
        reading = self._stats.improve(self._jetson.read(), now)
        if reading.gpu_percent is None and self._nvml:
            return replace(reading, gpu_percent=self._nvml.load_percent())
        return reading

    def _read_pc(self, now: float) -> Reading:
        if now >= self._pc_due_at:
            self._pc, self._pc_due_at = read_pc(), now + _PC_PERIOD_SECONDS
        return self._nvml.add_to(self._pc) if self._nvml else self._pc


class Sampler:
    """A sensor that hangs or raises stops only this thread, and its reading goes stale."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self._stop = threading.Event()
        self.latest: tuple[float, Reading] | None = None  # with its monotonic time

    def start(self) -> None:
        threading.Thread(target=self._run, name="sensors", daemon=True).start()

    def stop(self) -> None:
        self._stop.set()

    def _run(self) -> None:
        failing = False
        while not self._stop.is_set():
            try:
                now = time.monotonic()
                self.latest, failing = (now, self._sensors.read(now)), False
            except Exception as error:
                if not failing:
                    log.warning("The sensors cannot be read: %r", error)
                failing = True
            self._stop.wait(PERIOD_SECONDS)
        self._sensors.close()
