"""How fast the worker is: for the screen, and to size its tasks."""

import time
from collections import deque

from edged.networks.store import Model

_WINDOW_SECONDS = 5
# A task is the most that a power cut wastes, and the longest that a new read waits for its turn.
_TASK_SECONDS = 1.5
_FIRST_TASK_SAMPLES = 200_000
_TASK_SAMPLES = range(20_000, 32_000_000)


class Throughput:
    def __init__(self) -> None:
        self._recent: deque[tuple[float, int]] = deque()
        self._task_samples: dict[Model, int] = {}

    def add(self, samples: int) -> None:
        self._recent.append((time.monotonic(), samples))

    def samples_per_second(self, now: float) -> float:
        while self._recent and now - self._recent[0][0] > _WINDOW_SECONDS:
            self._recent.popleft()
        return sum(samples for _, samples in self._recent) / _WINDOW_SECONDS

    def unit_samples(self, model: Model) -> int:
        return self._task_samples.get(model, _FIRST_TASK_SAMPLES)

    def learn(self, model: Model, samples: int, seconds: float) -> None:
        current = self.unit_samples(model)
        if 2 * samples >= current:  # a small task's time is mostly overhead
            wanted = min(samples / max(seconds, 0.01) * _TASK_SECONDS, 3 * current)
            self._task_samples[model] = int(
                min(max(wanted, _TASK_SAMPLES.start), _TASK_SAMPLES.stop)
            )
