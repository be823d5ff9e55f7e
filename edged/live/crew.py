"""All the devices as one: builds their engines, and hands each task to one that is free."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from edged.basecall.providers import CPU
from edged.core.devices import Device, cpu_devices, parse_device
from edged.core.errors import DeviceError
from edged.core.settings import Settings
from edged.live.child import Child, Post
from edged.live.messages import Failed, Prepared
from edged.live.scouting import Scouting
from edged.live.station import TASKS_AT_ONCE, Station
from edged.live.station import EngineState as EngineState
from edged.live.tracked import Run, packing_for
from edged.networks.store import Model
from edged.pipeline.hardware import name_devices
from edged.pipeline.tunings import ON_CPU, TuningError, Tunings
from edged.reads.signal_file import Entry

_FAILURES_BEFORE_LOST = 3

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DeviceStatus:
    name: str
    provider: str | None
    state: str  # starting, idle, busy or lost
    samples: int  # called since edged started


class Crew:
    def __init__(self, settings: Settings, scratch: Path, post: Post) -> None:
        self._settings, self._scratch, self._post = settings, scratch, post
        self._request = parse_device(settings.device)
        self._tunings = Tunings(settings.models_directory, settings.board_root)
        self._tuning_problems: dict[Model, list[str]] = {}
        self._wanted_at: dict[Model, float] = {}
        self.stations: list[Station] = []
        self._reserve: Station | None = None  # the CPU, for what none of several GPUs can run
        self.builder: Child | None = None  # one at a time, since a build can take gigabytes
        self._scouting: Scouting | None = None
        if self._request.kind != "cpu":
            self._scouting = Scouting(settings.board_root, scratch, post, self._enlist)
        elif self._request.names_workers and self._request.cpu_workers > 1:
            self._add(dict.fromkeys(cpu_devices(self._request.cpu_workers), ON_CPU))
        else:
            self._enlist([])

    @property
    def children(self) -> list[Child]:
        scout = self._scouting and self._scouting.child
        return [c for c in (*(s.worker for s in self._everyone), self.builder, scout) if c]

    @property
    def worker(self) -> Child | None:
        """The first device's."""
        return self.stations[0].worker if self.stations else None

    @property
    def worker_died_at(self) -> float:
        return max((station.worker_died_at for station in self._everyone), default=-math.inf)

    @property
    def tasks(self) -> int:
        return sum(len(station.tasks) for station in self._everyone)

    @property
    def models_at_work(self) -> set[Model]:
        return {task.model for station in self._everyone for task in station.tasks.values()}

    @property
    def has_room(self) -> bool:
        return any(len(station.tasks) < TASKS_AT_ONCE for station in self._everyone)

    @property
    def engines(self) -> dict[Model, EngineState]:
        """Each model's state on the device that is furthest with it."""
        return {model: self._state(model) for model in self._wanted_at}

    @property
    def provider(self) -> str | None:
        working = sorted(self._everyone, key=lambda station: _condition(station) == "lost")
        return next((station.provider for station in working if station.provider), None)

    @property
    def devices(self) -> list[DeviceStatus]:
        return [
            DeviceStatus(
                station.device.name, station.provider, _condition(station), station.samples
            )
            for station in self._everyone
        ]

    @property
    def warnings(self) -> list[str]:
        """Whatever `engines` does not tell."""
        engines = self.engines
        texts = [text for problems in self._tuning_problems.values() for text in problems]
        for station in self._everyone:
            texts += station.warnings
            for model, state in station.engines.items():
                texts += state.built.warnings if state.built else ()
                if state.error and not engines[model].error:
                    lost = f"The device {station.device.name} is lost for {model.name}"
                    texts.append(f"{lost}, and others do its work. {state.error}")
        told = {text for state in engines.values() if state.built for text in state.built.warnings}
        return [text for text in dict.fromkeys(texts) if text not in told]

    def build(self, model: Model) -> EngineState:
        """Asks for the model's engines. Call it again to learn how that is going."""
        self._wanted_at.setdefault(model, 0.0)
        for station in self._suited(model):
            if station.needs_building(model) and self.builder is None:
                hear = partial(self._from_builder, station, model)
                variables = station.device.variables
                self.builder = Child("builder", self._scratch, self._post, hear, variables)
                self.builder.send(station.preparation(model))
        return self._state(model)

    def load(self, model: Model) -> EngineState:
        self._wanted_at[model] = time.monotonic()
        self.build(model)
        for station in self._suited(model):
            if model in station.engines:
                station.load(model)
        return self._state(model)

    def free_station(self, model: Model) -> Station | None:
        """A device takes a task only when it has room, so a faster one takes more of them."""
        free = (s for s in self._everyone if s.has_loaded(model) and len(s.tasks) < TASKS_AT_ONCE)
        return min(free, key=lambda station: (len(station.tasks), station.failures), default=None)

    def call(
        self,
        path: Path,
        entries: list[Entry],
        model: Model,
        answer: Callable[[object], None],
        run: Run | None = None,
        published_parts: dict[str, set[str]] | None = None,
    ) -> None:
        """On `free_station`. `answer` gets Progress, and at last Called, Failed or Died."""
        station = self.free_station(model)
        assert station
        packing = packing_for(run, self._settings.publishing) if run else None
        station.call(path, entries, model, answer, packing, published_parts)

    def tuned_speed(self, model: Model) -> float | None:
        """Samples a second of all working devices together, if `edged tune` measured each kind."""
        working = [station for station in self.stations if _condition(station) != "lost"]
        if self._request.kind == "cpu":  # its processes share the cores, and were tuned as one
            asked = [(ON_CPU, replace(self.stations[0].options, device=self._settings.device))]
        else:
            asked = [(ON_CPU if s.provider == CPU else s.processor, s.options) for s in working]
        self._tuning_problems[model] = []
        try:
            found = [self._tunings.find(model, *question) for question in asked]
        except TuningError as error:
            self._tuning_problems[model].append(str(error))
            return None
        speeds = [tuned.samples_per_second if tuned else None for tuned in found]
        return sum(filter(None, speeds)) if speeds and all(speeds) else None

    def supervise(self, now: float) -> None:
        if self._scouting:
            self._scouting.supervise(now)
        for station in self.stations:
            self._rest_if_failing(station)
        reserve = self._reserve
        if reserve and reserve.engines and not reserve.tasks:
            needed = (reserve in self._suited(model) for model in reserve.engines)
            if not any(needed) and self.builder is None:
                reserve.stop(None)
                reserve.engines.clear()
        for station in self._everyone:
            station.supervise(now)

    @property
    def _everyone(self) -> list[Station]:
        reserve = self._reserve
        return [*self.stations, reserve] if reserve and reserve.engines else self.stations

    def _suited(self, model: Model) -> list[Station]:
        failed = (model in s.engines and s.engines[model].error for s in self.stations)
        return [*self.stations, self._reserve] if self._reserve and all(failed) else self.stations

    def _state(self, model: Model) -> EngineState:
        states = (station.engines.get(model, EngineState()) for station in self._suited(model))
        best = max(states, key=lambda s: (s.loaded, not s.error, bool(s.built)), default=None)
        return replace(best or EngineState(), wanted_at=self._wanted_at[model])

    def _enlist(self, gpu_names: list[str]) -> None:
        devices = name_devices(self._settings.device, gpu_names)
        on_gpus = ON_CPU not in devices.values()
        if on_gpus:
            for station in [s for s in self.stations if s.processor == ON_CPU]:
                self.stations.remove(station)
                station.stop(Failed(DeviceError("A GPU has taken its place.")))
        if on_gpus or not self.stations:
            self._add(devices)
        if len(self.stations) > 1 and self._request.kind == "auto" and not self._reserve:
            self._reserve = self._station(Device("cpu", "cpu"), ON_CPU)

    def _add(self, devices: dict[Device, str]) -> None:
        known = {station.device for station in self.stations}
        for station in self.stations:  # the hardware has changed, so a lost device may be back
            for state in station.engines.values():
                state.failed_at = -math.inf
        for device, processor in devices.items():
            if device not in known:
                self.stations.append(self._station(device, processor))
                if processor != ON_CPU:
                    log.info("Found %s: %s", device.name, processor)
        for station in self.stations:
            station.alone = len(self.stations) == 1

    def _station(self, device: Device, processor: str) -> Station:
        return Station(device, processor, self._settings, self._scratch, self._post)

    def _from_builder(self, station: Station, model: Model, message: object) -> None:
        assert self.builder
        self.builder.stop()
        self.builder = None
        station.hear_builder(model, message)
        if isinstance(message, Prepared) and station.engines[model].built:
            # Devices of one kind share what was converted and cached. Each worker proves its own.
            for other in self.stations:
                fresh = other.needs_building(model) and not other.engines[model].error
                same_drops = other.options.dropped_providers == station.options.dropped_providers
                if fresh and same_drops and other.processor == station.processor:
                    other.hear_builder(model, message)

    def _rest_if_failing(self, station: Station) -> None:
        """A worker that keeps dying where another does not has its device to blame, not a read."""
        if station.worker or station.failures < _FAILURES_BEFORE_LOST:
            return
        for model, state in station.engines.items():
            if state.built and any(s.has_loaded(model) and not s.failures for s in self.stations):
                station.give_up(model, DeviceError("Its worker keeps stopping. Look at the log."))


def _condition(station: Station) -> str:
    states = station.engines.values()
    if station.tasks:
        return "busy"
    if states and all(state.error for state in states):
        return "lost"
    return "idle" if station.worker and not any(state.loading for state in states) else "starting"
