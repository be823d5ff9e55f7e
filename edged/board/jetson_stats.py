"""Readings from jetson-stats while its service answers. Nothing here ever waits for it."""

import importlib.util
import json
import logging
import math
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from edged.board.reading import Reading, is_real_temperature, total_watts

_FRESH_SECONDS = 3
_PATIENCE_SECONDS = 15
_RETRY_SECONDS = 300

log = logging.getLogger(__name__)


class JetsonStats:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._start_at = 0.0 if importlib.util.find_spec("jtop") else math.inf
        self._heard_at = 0.0
        self._unfinished = b""
        self._latest: dict[str, Any] = {}
        self._problem = ""

    def improve(self, reading: Reading, now: float) -> Reading:
        """Trip points and throttling are not in jetson-stats, so sysfs is always the base."""
        self._listen(now)
        if not self._latest or now - self._heard_at > _FRESH_SECONDS:
            return reading
        values = {name: value for name, value in self._latest.items() if value not in (None, {})}
        if "rails_watts" in values:
            # A rail that only sysfs knows may be the input rail, as on Thor with release 4.
            rails = values["rails_watts"] = {**reading.rails_watts, **values["rails_watts"]}
            values["watts"] = total_watts(rails)
        zones = values.pop("zones_celsius", {})
        zones = {name: c for name, c in zones.items() if is_real_temperature(name, c)}
        return replace(
            reading, source="jetson-stats", zones_celsius=zones or reading.zones_celsius, **values
        )

    def close(self) -> None:
        if process := self._process:
            self._process, self._latest = None, {}
            process.kill()
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=1)

    def _listen(self, now: float) -> None:
        if self._process is None:
            if now >= self._start_at:
                self._start(now)
            return
        assert self._process.stdout
        with suppress(BlockingIOError):
            self._unfinished += os.read(self._process.stdout.fileno(), 1 << 16)
        *lines, self._unfinished = self._unfinished.split(b"\n")
        for line in lines:
            if line.startswith(b'{"'):  # the library prints messages of its own too
                self._latest, self._heard_at = json.loads(line), now
        silent = now - self._heard_at > _PATIENCE_SECONDS
        if problem := self._latest.get("problem") or (silent and "it does not answer"):
            if problem != self._problem:
                log.info("Reading the sensors without jetson-stats: %s", problem)
            self._problem, self._start_at = problem, now + _RETRY_SECONDS
            self.close()

    def _start(self, now: float) -> None:
        program = Path(__file__).with_name("jtop_bridge.py").read_text()
        self._process = subprocess.Popen(
            [sys.executable, "-c", program],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        assert self._process.stdout
        os.set_blocking(self._process.stdout.fileno(), False)
        self._heard_at, self._unfinished = now, b""
