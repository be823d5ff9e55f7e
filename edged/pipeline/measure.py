"""Measures speed and power. Each device runs in a fresh process, which may crash or be stopped."""

import math
import queue
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU
from edged.board.sensors import Sensors
from edged.core.devices import Device
from edged.core.errors import DeviceError, EdgedError
from edged.pipeline.backlog import Backlog, Tally
from edged.pipeline.child import Child, Died
from edged.pipeline.tunings import Setting

READY, GO = "ready", "go"
_SENSOR_SECONDS = 0.2
_MOST_READINGS = 100_000


class OutOfTimeError(EdgedError):
    """A measurement was stopped at its deadline."""


@dataclass(frozen=True)
class Request:
    backlog: Backlog  # its paths are absolute
    options: EngineOptions
    seconds: float | None  # None measures no speed
    warm_up_seconds: float = 0.0
    whole_pass: bool = False  # go on until all of the data has been called
    check: bool = False  # also return the bases of the first reads
    setting: Setting | None = None
    tuning_root: Path | None = None  # the board's, if its tuning is to be used


@dataclass
class Result:
    """Of one device."""

    provider: str = ""
    precision: str = ""
    batch_chunks: int = 0
    chunk_samples: int = 0
    lanes: int = 0
    tuned: bool = False
    warm_up_seconds: float = 0.0
    samples: int = 0  # these three are without the warm-up
    seconds: float = 0.0
    stage_seconds: Counter[str] = field(default_factory=Counter)
    spans: list[tuple[float, float]] = field(default_factory=list)  # of the monotonic clock
    tally: Tally = field(default_factory=Tally)  # with the warm-up
    sequences: list[str] = field(default_factory=list)
    qualities: str = ""  # of all those sequences
    warnings: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def samples_per_second(self) -> float:
        return self.samples / self.seconds


@dataclass(frozen=True)
class Measurement:
    results: list[Result]
    watts: float | None
    watts_cover: str | None

    @property
    def samples_per_second(self) -> float:
        return sum(result.samples_per_second for result in self.results)


def measure(
    request: Request, devices: list[Device], sensors: Sensors, deadline: float = math.inf
) -> Measurement:
    """The devices work at the same time, once the last of them has its engine."""
    posted: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()  # two messages a child
    ready: set[Device] = set()
    results: dict[Device, Result] = {}
    children: dict[Device, Child] = {}
    readings: list[tuple[float, float]] = []

    def hear(device: Device, message: object) -> None:
        if isinstance(message, Result):
            results[device] = message
            children[device].stop()
        elif isinstance(message, EdgedError):
            raise message
        elif isinstance(message, Died):
            raise DeviceError(
                f"The measurement on {device.name} stopped ({message.how}). "
                "Try a smaller batch size, or another device."
            )
        else:
            ready.add(device)
            for child in children.values() if len(ready) == len(devices) else ():
                child.send(GO)

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as ending:
        for device in devices:
            handle = partial(hear, device)
            child = Child("trial", Path(scratch), posted.put, handle, device.variables)
            children[device] = child
            ending.callback(child.wait, 5)  # so that its memory is free for the next
            ending.callback(child.stop)
            child.send(replace(request, options=replace(request.options, device=device.argument)))
        while len(results) < len(devices):
            if (now := time.monotonic()) >= deadline:
                raise OutOfTimeError("the time ran out")
            reading = sensors.read(now)
            if reading.watts:
                readings.append((now, reading.watts))
            if len(readings) > _MOST_READINGS:
                del readings[::2]
            with suppress(queue.Empty):
                posted.get(timeout=_SENSOR_SECONDS)()

    ordered = [results[device] for device in devices]
    spans = [span for result in ordered for span in result.spans]
    during = [watts for at, watts in readings if any(start <= at <= end for start, end in spans)]
    # A PC meters only its GPUs, which says nothing about work on its CPU.
    if not during or (reading.watts_cover == "GPU" and ordered[0].provider == CPU):
        return Measurement(ordered, None, None)
    return Measurement(ordered, statistics.fmean(during), reading.watts_cover)
