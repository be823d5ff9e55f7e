"""Searches for a model's best setting on one device, changing one value at a time."""

import logging
import statistics
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from edged.analysis.edit_distance import edit_distance
from edged.basecall.options import EngineOptions
from edged.board.sensors import Sensors
from edged.core.devices import Device, parse_device
from edged.core.errors import DeviceError
from edged.pipeline.backlog import Backlog
from edged.pipeline.benchmark import is_simulated
from edged.pipeline.measure import Measurement, OutOfTimeError, Request, measure
from edged.pipeline.tunings import MOST_BATCH_CHUNKS, ON_CPU, Setting, variants

_GAIN = 1.03  # a smaller one is within the noise, and the earlier setting stays
_TRIALS_A_BUDGET = 20
_MOST_TRIAL_SECONDS = 8
_WARM_UP_SHARE = 0.25
# Rounding changes the bases that a model is unsure of, so the differences allowed are a share of
# the errors that float32 expects of itself. A real model is unsure of all simulated signal.
_SHARE_OF_ERRORS, _SHARE_OF_ERRORS_IF_SIMULATED = 1 / 3, 0.6
_LEAST_DIFFERENCES = 0.003

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trial:
    setting: Setting
    samples_per_second: int | None = None
    samples_per_joule: float | None = None
    identity: float | None = None  # of its calls to those of float32 on the CPU
    rejection: str = ""

    def __str__(self) -> str:
        parts = [
            self.samples_per_second and f"{self.samples_per_second:,} samples/s",
            self.samples_per_joule and f"{self.samples_per_joule:,.0f} samples/J",
            self.identity and f"identity {self.identity:.2%}",
            self.rejection and f"rejected: {self.rejection}",
        ]
        return f"{self.setting}: {', '.join(map(str, filter(None, parts)))}"


@dataclass(frozen=True)
class Goal:
    name: str  # speed or energy
    least_identity: float | None  # None goes by how sure the model is of the reads
    seconds: float
    trial_seconds: float | None = None

    def score(self, trial: Trial) -> float:
        figure = trial.samples_per_joule if self.name == "energy" else trial.samples_per_second
        return 0 if trial.rejection else figure or 0


class Search:
    def __init__(
        self, backlog: Backlog, options: EngineOptions, device: Device, goal: Goal, sensors: Sensors
    ) -> None:
        self._backlog, self._options, self._device = backlog, options, device
        self._goal, self._sensors = goal, sensors
        self._deadline = time.monotonic() + goal.seconds
        self._reference: list[str] = []
        self._least_identity = 1.0
        self._trials: list[Trial] = []
        self.best: Trial | None = None
        self.chunk_samples = 0
        self.problems: dict[str, None] = {}  # with the data
        self.finished = False  # within its time

    @property
    def ranking(self) -> list[Trial]:
        return sorted(self._trials, key=lambda t: (t is not self.best, -self._goal.score(t)))

    def run(self, processor: str) -> None:
        """A value that the options give is not searched."""
        options, request = self._options, parse_device(self._device.argument)
        workers = request.cpu_workers if request.names_workers else None
        try:
            self._call_reference()
            for provider, precision in variants(processor):
                if request.kind in ("auto", provider) and options.precision in ("auto", precision):
                    self._try(Setting(provider, precision, options.batch_chunks, workers))
            if self.best and not options.batch_chunks:
                self._climb("batch_chunks", *_around(self.best.setting.batch_chunks or 1))
            if self.best and not workers:
                now = self.best.setting.workers or 1
                fewer = dict.fromkeys(filter(None, [3 * now // 4, now // 2, now // 4]))
                self._climb("workers", fewer, [] if processor == ON_CPU else [now + 1, now + 2])
            self.finished = True
        except OutOfTimeError:
            return

    def _call_reference(self) -> None:
        exact = Request(self._backlog, self._options, None, setting=Setting("cpu", "float32"))
        (result,) = self._measure(exact, Device("cpu", "cpu")).results
        expected_errors = statistics.fmean(10 ** ((33 - q) / 10) for q in result.qualities.encode())
        share = _SHARE_OF_ERRORS_IF_SIMULATED if is_simulated(self._backlog) else _SHARE_OF_ERRORS
        fitting = 1 - max(_LEAST_DIFFERENCES, share * expected_errors)
        given = self._goal.least_identity
        self._reference, self._least_identity = (
            result.sequences,
            fitting if given is None else given,
        )

    def _climb(self, name: str, *directions: Iterable[int]) -> None:
        """Follows the first direction that gains, for as long as it does."""
        start = self.best
        for values in directions:
            for value in values:
                assert self.best
                if not self._try(replace(self.best.setting, **{name: value})):  # type: ignore[arg-type]
                    break
            if self.best is not start:
                return

    def _try(self, setting: Setting) -> bool:
        fitting = min(self._goal.seconds / _TRIALS_A_BUDGET, _MOST_TRIAL_SECONDS)
        seconds = self._goal.trial_seconds or fitting
        request = Request(
            self._backlog, self._options, seconds, _WARM_UP_SHARE * seconds, setting=setting
        )
        try:
            trial = self._judge(setting, self._measure(request, self._device))
        except DeviceError as error:
            trial = Trial(setting, rejection=str(error))
        log.info("%s", trial)
        self._trials.append(trial)
        if self._goal.score(trial) > (_GAIN * self._goal.score(self.best) if self.best else 0):
            self.best = trial
        return self.best is trial

    def _measure(self, request: Request, device: Device) -> Measurement:
        if time.monotonic() + (request.seconds or 0) >= self._deadline:
            raise OutOfTimeError("the time ran out")
        return measure(replace(request, check=True), [device], self._sensors, self._deadline)

    def _judge(self, setting: Setting, measurement: Measurement) -> Trial:
        (result,), watts = measurement.results, measurement.watts
        self.chunk_samples = result.chunk_samples
        self.problems |= dict.fromkeys(result.problems)
        pairs = list(zip(result.sequences, self._reference, strict=True))
        errors = sum(edit_distance(*pair) for pair in pairs)
        identity = 1 - errors / sum(max(map(len, pair)) for pair in pairs)
        rejection = ""
        if identity < self._least_identity:
            rejection = f"its identity is under {self._least_identity:.2%}"
        elif self._goal.name == "energy" and not watts:
            rejection = "the power sensor gave no reading"
        return Trial(
            replace(setting, batch_chunks=result.batch_chunks, workers=result.lanes),
            max(1, round(result.samples_per_second)),
            watts and round(result.samples_per_second / watts, 1),
            round(identity, 5),
            rejection,
        )


def _around(batch_chunks: int) -> tuple[Iterator[int], Iterator[int]]:
    """Halves and doubles. The smaller come first, as they leave more memory to MinKNOW."""
    smaller = (batch_chunks >> step for step in range(1, batch_chunks.bit_length()))
    larger = (batch_chunks << step for step in range(1, MOST_BATCH_CHUNKS.bit_length()))
    return smaller, (value for value in larger if value <= MOST_BATCH_CHUNKS)
