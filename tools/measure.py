"""Time and memory of a process and all its children."""

import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float


def family(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    return []


def resident_megabytes(pid: int) -> float:
    """Libraries that the processes share are counted in each, so this errs high."""
    total = 0
    for process in family(pid):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total / 1e6


def cost(process: "subprocess.Popen[bytes] | None") -> Cost:
    """Of a process that has just been started, to its successful end."""
    assert process
    started, peak = time.monotonic(), 0.0
    while process.poll() is None:
        peak = max(peak, resident_megabytes(process.pid))
        with suppress(subprocess.TimeoutExpired):
            process.wait(0.2)
    assert process.returncode == 0, f"{process.args!r} failed"
    return Cost(time.monotonic() - started, peak)
