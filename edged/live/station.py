"""One device and its worker process: keeps the engines loaded, and replaces the dead."""

import itertools
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT
from edged.core.devices import Device
from edged.core.errors import DeviceError, EdgedError
from edged.core.settings import Settings
from edged.live.child import Child, Post
from edged.live.messages import (
    INDEXING_SECONDS,
    Called,
    CallReads,
    Died,
    Failed,
    Packing,
    Prepare,
    Prepared,
    Progress,
    Unload,
)
from edged.networks.store import Model
from edged.pipeline.tunings import KINDS
from edged.reads.signal_file import Entry

TASKS_AT_ONCE = 2  # one can be read and packed while the other is in the network
_RETRY_SECONDS, _MOST_RETRY_SECONDS = 30, 600
_WANTED_SECONDS = 5
_UNLOAD_SECONDS = 120
_DEATHS_BEFORE_ALERT = 3

log = logging.getLogger(__name__)


@dataclass
class EngineState:
    built: Prepared | None = None
    loading: bool = False
    loaded: bool = False
    error: EdgedError | None = None
    failed_at: float = 0.0
    deaths: int = 0  # in a row, while building or loading
    wanted_at: float = 0.0

    def is_wanted(self, now: float) -> bool:
        return now - self.wanted_at < _WANTED_SECONDS


@dataclass
class _Task:
    answer: Callable[[object], None]
    heard_at: float
    model: Model
    is_indexing: bool = False


class Station:
    def __init__(
        self, device: Device, processor: str, settings: Settings, scratch: Path, post: Post
    ) -> None:
        self.device, self.processor = device, processor
        self._settings, self._scratch, self._post = settings, scratch, post
        own = settings.basecalling
        self.options = EngineOptions(
            device.argument, own.precision, own.chunk_samples, own.overlap_samples, own.batch_chunks
        )
        self.alone = True  # among several GPUs, one that fails is lost and does not take the CPU
        self.engines: dict[Model, EngineState] = {}
        self.provider: str | None = None
        self.warnings: list[str] = []
        self.worker: Child | None = None
        self.tasks: dict[int, _Task] = {}
        self.samples = 0
        self.failures = 0  # since the last task that it finished
        self.worker_died_at = -math.inf
        self._task_numbers = itertools.count(1)
        self._start_worker_at = 0.0

    def has_loaded(self, model: Model) -> bool:
        return model in self.engines and self.engines[model].loaded

    def needs_building(self, model: Model) -> bool:
        state = self.engines.setdefault(model, EngineState())
        # While others do the work, a device that keeps failing is tried less and less often.
        factor = 1 if self.alone else max(1, self.failures)
        rest_seconds = min(factor * _RETRY_SECONDS, _MOST_RETRY_SECONDS)
        resting = state.error and time.monotonic() - state.failed_at < rest_seconds
        return not state.built and not resting

    def preparation(self, model: Model, options: EngineOptions | None = None) -> Prepare:
        settings = self._settings
        return Prepare(
            model,
            settings.models_directory,
            options or self.options,
            settings.board_root,
            settings.state,
        )

    def hear_builder(self, model: Model, message: object) -> None:
        if isinstance(message, Prepared):
            if message.provider == CPU and self.device.gpu_index is not None and not self.alone:
                self.give_up(model, DeviceError(" ".join(message.warnings) or "It has gone."))
            else:
                self.engines[model].built = message
                self.provider = self.provider or message.provider
        elif isinstance(message, Failed):
            self._fail(model, message.error)
        elif isinstance(message, Died):
            self._blame(model, message)

    def load(self, model: Model) -> None:
        state = self.engines[model]
        state.wanted_at = time.monotonic()
        if state.built and self.worker and not state.loaded and not state.loading:
            state.loading = True
            options = self.options
            # The worker must not spend minutes on a provider that the builder saw fail,
            if options.device.lower() == "auto":
                options = replace(options, device=KINDS[state.built.provider])
            # or on another TensorRT engine, because the free memory has changed since.
            if state.built.provider == TENSORRT:
                options = replace(options, batch_chunks=state.built.batch_chunks)
            self.worker.send(self.preparation(model, options))

    def call(
        self,
        path: Path,
        entries: list[Entry],
        model: Model,
        answer: Callable[[object], None],
        packing: Packing | None = None,
        published_parts: dict[str, set[str]] | None = None,
    ) -> None:
        assert self.worker
        number = next(self._task_numbers)
        self.tasks[number] = _Task(answer, time.monotonic(), model)
        extras = (packing, self._settings.analysis.keep_calls, published_parts or {})
        self.worker.send(
            CallReads(number, path, entries, model, self._settings.publishing, *extras)
        )

    def supervise(self, now: float) -> None:
        timeout = self._settings.basecalling.worker_timeout_seconds
        timeout += INDEXING_SECONDS * any(task.is_indexing for task in self.tasks.values())
        if self.worker is None:
            if now >= self._start_worker_at:
                variables = self.device.variables
                self.worker = Child("worker", self._scratch, self._post, self._hear, variables)
        elif any(now - task.heard_at > timeout for task in self.tasks.values()):
            self.worker.kill(f"it hung for {timeout:g} s")
        elif sum(state.loaded for state in self.engines.values()) > 1:
            # A tier that was tried and left would hold memory that MinKNOW may need.
            loaded = [model for model, state in self.engines.items() if state.loaded]
            oldest = min(loaded, key=lambda model: self.engines[model].wanted_at)
            unused = now - self.engines[oldest].wanted_at > _UNLOAD_SECONDS
            if unused and all(task.model != oldest for task in self.tasks.values()):
                self.engines[oldest].loaded = False
                self.worker.send(Unload(oldest))

    def give_up(self, model: Model, error: EdgedError) -> None:
        """For a while."""
        state = self.engines[model]
        state.built, state.loading, state.loaded = None, False, False
        state.error, state.failed_at = error, time.monotonic()
        self.failures += 1
        if not self.alone:  # it may be back by its next try, with all its providers
            self.options, self.warnings = replace(self.options, dropped_providers=()), []

    def stop(self, reply: object) -> None:
        """Ends the worker, whose tasks get `reply`."""
        if self.worker:
            self.worker.stop()
        self.worker = None
        for state in self.engines.values():
            state.loading = state.loaded = False
        tasks, self.tasks = self.tasks, {}
        for task in tasks.values():
            task.answer(reply)

    def _hear(self, message: object) -> None:
        if isinstance(message, Prepared):
            state = self.engines[message.model]
            state.loading, state.loaded, state.error, state.deaths = False, True, None, 0
            self.provider = message.provider
            earlier = state.built.warnings if state.built else []
            state.built = replace(message, warnings=[*dict.fromkeys(earlier + message.warnings)])
            log.info("%s (%s)", message.description, self.device.name)
        elif isinstance(message, Progress):
            self.samples += message.samples
            task = self.tasks[message.task]
            for each in self.tasks.values() if task.is_indexing else [task]:  # it held them all up
                each.heard_at = time.monotonic()
            task.is_indexing = message.is_indexing
            task.answer(message)
        elif isinstance(message, Called):
            self.failures = 0
            self.warnings += (text for text in message.warnings if text not in self.warnings)
            self.tasks.pop(message.task).answer(message)
        elif isinstance(message, Failed):
            broken = isinstance(message.error, DeviceError)
            if message.model and (message.task is None or broken):
                self._fail(message.model, message.error)
            if message.task is not None:
                self.tasks.pop(message.task).answer(message)
            # A GPU's context stays broken after an error; only a new process has a new one.
            if broken and message.task is not None:
                self._bury(Died("its device failed", killed_from_outside=False), message)
            elif broken and not any(state.loaded for state in self.engines.values()):
                self.stop(message)
        elif isinstance(message, Died):
            self.failures += bool(self.tasks) and not message.killed_from_outside
            self._bury(message, message)

    def _bury(self, death: Died, reply: object) -> None:
        now = time.monotonic()
        log.warning(
            "The worker on %s stopped (%s), and is being replaced.", self.device.name, death.how
        )
        was_ready = any(state.loaded for state in self.engines.values())
        self._start_worker_at = now if was_ready else now + 1
        self.worker_died_at = now
        for model, state in self.engines.items():
            if state.loading:
                self._blame(model, death)
        self.stop(reply)

    def _blame(self, model: Model, death: Died) -> None:
        state = self.engines[model]
        state.deaths += 1
        # A kill from outside is more often someone's hand than the model's doing.
        if state.deaths >= _DEATHS_BEFORE_ALERT * (3 if death.killed_from_outside else 1):
            error = DeviceError(
                f"Loading {model.name} keeps failing ({death.how}). Look at the log, and try "
                "another device or a smaller model."
            )
            self._fail(model, error)

    def _fail(self, model: Model, error: EdgedError) -> None:
        state, dropped = self.engines[model], self.options.dropped_providers
        # A builder that died cannot say which provider it had reached.
        untried = (name for name in (TENSORRT, CUDA) if name not in dropped and state.deaths)
        provider = state.built.provider if state.built else next(untried, CPU)
        has_next = provider == TENSORRT or (provider == CUDA and self.alone)
        if isinstance(error, DeviceError) and self.options.device.lower() == "auto" and has_next:
            if provider not in dropped:
                self.options = replace(self.options, dropped_providers=(*dropped, provider))
                where = "" if self.alone else f" on {self.device.name}"
                self.warnings.append(f"{provider} is dropped{where} until edged restarts. {error}")
            state.built, state.loading, state.loaded, state.deaths = None, False, False, 0
        else:
            self.give_up(model, error)
