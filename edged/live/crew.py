"""The main process's side of the builder and the worker: keeps engines ready, replaces the dead."""

import itertools
import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT
from edged.core.errors import DeviceError, EdgedError
from edged.core.settings import Settings
from edged.live.child import Child, Post
from edged.live.messages import Called, CallReads, Died, Failed, Prepare, Prepared, Progress, Unload
from edged.networks.store import Model
from edged.reads.signal_file import Entry

_TASKS_AT_ONCE = 2  # one can be read and packed while the other is in the network
_RETRY_SECONDS = 30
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


class Crew:
    def __init__(self, settings: Settings, scratch: Path, post: Post) -> None:
        self._settings, self._scratch, self._post = settings, scratch, post
        tuning = settings.basecalling
        self._options = EngineOptions(
            settings.device,
            tuning.precision,
            tuning.chunk_samples,
            tuning.overlap_samples,
            tuning.batch_chunks,
        )
        self.engines: dict[Model, EngineState] = {}
        self.provider: str | None = None
        self.warnings: list[str] = []
        self.worker: Child | None = None
        self.builder: Child | None = None
        self._building: Model | None = None
        self._tasks: dict[int, _Task] = {}
        self._task_numbers = itertools.count(1)
        self._start_worker_at = 0.0
        self.worker_died_at = -math.inf

    @property
    def children(self) -> list[Child]:
        return [child for child in (self.worker, self.builder) if child]

    @property
    def tasks(self) -> int:
        return len(self._tasks)

    @property
    def models_at_work(self) -> set[Model]:
        return {task.model for task in self._tasks.values()}

    @property
    def has_room(self) -> bool:
        return len(self._tasks) < _TASKS_AT_ONCE

    def build(self, model: Model) -> EngineState:
        """Asks for the model's engine. Call it again to learn how that is going."""
        state = self.engines.setdefault(model, EngineState())
        resting = state.error and time.monotonic() - state.failed_at < _RETRY_SECONDS
        if not state.built and not resting and self.builder is None:
            self._building = model
            self.builder = Child("builder", self._scratch, self._post, self._from_builder)
            self.builder.send(Prepare(model, self._settings.models_directory, self._options))
        return state

    def load(self, model: Model) -> EngineState:
        state = self.build(model)
        state.wanted_at = time.monotonic()
        if state.built and self.worker and not state.loaded and not state.loading:
            state.loading = True
            options = self._options
            # The worker must not spend minutes on a provider that the builder saw fail.
            if options.device.lower() == "auto":
                device = {CPU: "cpu", CUDA: "cuda"}.get(state.built.provider, "tensorrt")
                options = replace(options, device=device)
            self.worker.send(Prepare(model, self._settings.models_directory, options))
        return state

    def call(
        self, path: Path, entries: list[Entry], model: Model, answer: Callable[[object], None]
    ) -> None:
        """`answer` gets Progress, and at last Called, Failed or Died."""
        assert self.worker
        number = next(self._task_numbers)
        self._tasks[number] = _Task(answer, time.monotonic(), model)
        self.worker.send(CallReads(number, path, entries, model, self._settings.publishing))

    def supervise(self, now: float) -> None:
        timeout = self._settings.basecalling.worker_timeout_seconds
        if self.worker is None:
            if now >= self._start_worker_at:
                self.worker = Child("worker", self._scratch, self._post, self._from_worker)
        elif any(now - task.heard_at > timeout for task in self._tasks.values()):
            self.worker.kill(f"it hung for {timeout:g} s")
        elif sum(state.loaded for state in self.engines.values()) > 1:
            # A tier that was tried and left would hold memory that MinKNOW may need.
            loaded = [model for model, state in self.engines.items() if state.loaded]
            oldest = min(loaded, key=lambda model: self.engines[model].wanted_at)
            unused = now - self.engines[oldest].wanted_at > _UNLOAD_SECONDS
            if unused and oldest not in self.models_at_work:
                self.engines[oldest].loaded = False
                self.worker.send(Unload(oldest))

    def _from_builder(self, message: object) -> None:
        assert self.builder
        assert self._building
        self.builder.stop()
        self.builder, state = None, self.engines[self._building]
        if isinstance(message, Prepared):
            state.built, self.provider = message, self.provider or message.provider
        elif isinstance(message, Failed):
            self._fail(self._building, message.error)
        elif isinstance(message, Died):
            self._blame(self._building, message)

    def _from_worker(self, message: object) -> None:
        if isinstance(message, Prepared):
            state = self.engines[message.model]
            state.loading, state.loaded, state.error, state.deaths = False, True, None, 0
            self.provider = message.provider
            if message.warnings:
                state.built = message
            log.info("%s on %s in %s", message.model.name, message.provider, message.precision)
        elif isinstance(message, Progress):
            self._tasks[message.task].heard_at = time.monotonic()
            self._tasks[message.task].answer(message)
        elif isinstance(message, Called):
            self._tasks.pop(message.task).answer(message)
        elif isinstance(message, Failed):
            if message.model and (message.task is None or isinstance(message.error, DeviceError)):
                self._fail(message.model, message.error)
            if message.task is not None:
                self._tasks.pop(message.task).answer(message)
                # A GPU's context stays broken after an error; only a new process has a new one.
                if isinstance(message.error, DeviceError) and self.worker:
                    self.worker.kill("its device failed")
        elif isinstance(message, Died):
            self._bury(message)

    def _bury(self, death: Died) -> None:
        now = time.monotonic()
        log.warning("The worker stopped (%s), and is being replaced.", death.how)
        was_ready = any(state.loaded for state in self.engines.values())
        self._start_worker_at = now if was_ready else now + 1
        self.worker = None
        self.worker_died_at = now
        for model, state in self.engines.items():
            if state.loading:
                self._blame(model, death)
            state.loading = state.loaded = False
        tasks, self._tasks = self._tasks, {}
        for task in tasks.values():
            task.answer(death)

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
        state, dropped = self.engines[model], self._options.dropped_providers
        # A builder that died cannot say which provider it had reached.
        untried = (name for name in (TENSORRT, CUDA) if name not in dropped and state.deaths)
        provider = state.built.provider if state.built else next(untried, CPU)
        state.built, state.loading, state.loaded = None, False, False
        if (
            isinstance(error, DeviceError)
            and self._options.device.lower() == "auto"
            and provider != CPU
        ):
            if provider not in dropped:
                self._options = replace(self._options, dropped_providers=(*dropped, provider))
                self.warnings.append(f"{provider} is dropped until edged restarts. {error}")
            state.deaths = 0
        else:
            state.error, state.failed_at = error, time.monotonic()
