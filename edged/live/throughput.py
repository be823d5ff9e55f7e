"""How fast the workers are: for the screen, and to size each device's tasks."""

import math
import time
from collections import defaultdict, deque
from collections.abc import Collection

from edged.networks.store import Model

_WINDOW_SECONDS = 5
_MEMORY_SECONDS = 120  # of work, over which a model's speed is averaged
_LEAST_SECONDS = 5
# A task is the most that a power cut wastes, and the longest that a new read waits for its turn.
_TASK_SECONDS = 1.5
_FIRST_TASK_SAMPLES = 200_000
_TASK_SAMPLES = range(20_000, 32_000_000)


class Throughput:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, int]] = deque()
        self._totals: dict[Model, list[float]] = defaultdict(lambda: [0.0, 0.0])
        self.task_share = 1.0  # the governor's
        self._task_samples: dict[tuple[Model, str], int] = {}

    def spend(self, models: Collection[Model], seconds: float) -> None:
        """The workers had tasks for these models. Those that ran together share the time."""
        for model in models:
            totals = self._totals[model]
            kept = math.exp(-seconds / _MEMORY_SECONDS)
            totals[:] = kept * totals[0], kept * totals[1] + seconds / len(models)

    def speed(self, model: Model) -> float | None:
        """Samples for each second of work, once there has been enough work to tell."""
        samples, seconds = self._totals[model]
        return samples / seconds if seconds >= _LEAST_SECONDS and samples else None

    def add(self, model: Model, samples: int) -> None:
        self._totals[model][0] += samples
        self._recent.append((time.monotonic(), samples))

    def samples_per_second(self, now: float) -> float:
        while self._recent and now - self._recent[0][0] > _WINDOW_SECONDS:
            self._recent.popleft()
        return sum(samples for _, samples in self._recent) / _WINDOW_SECONDS

    def unit_samples(self, model: Model, device: str = "") -> int:
        return int(self._task_samples.get((model, device), _FIRST_TASK_SAMPLES) * self.task_share)

    def learn(self, model: Model, samples: int, seconds: float, device: str = "") -> None:
        current = self.unit_samples(model, device)
        if 2 * samples >= current:  # a small task's time is mostly overhead
            wanted = min(
                samples / max(seconds, 0.01) * _TASK_SECONDS, 3 * current / self.task_share
            )
            self._task_samples[model, device] = int(
                min(max(wanted, _TASK_SAMPLES.start), _TASK_SAMPLES.stop)
            )
