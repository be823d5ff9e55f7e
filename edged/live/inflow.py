"""How fast a run's signal arrives."""

from collections import deque

_WINDOW_SECONDS = 600
_LEAST_SECONDS = 30
_GRAIN_SECONDS = 10  # arrivals this close together count as one


class Inflow:
    def __init__(self) -> None:
        self._totals: deque[tuple[float, int]] = deque()  # monotonic time, samples by then
        self._grain_ends_at = 0.0

    def add(self, now: float, samples: int) -> None:
        total = samples + (self._totals[-1][1] if self._totals else 0)
        if self._totals and now < self._grain_ends_at:
            self._totals.pop()
        else:
            self._grain_ends_at = now + _GRAIN_SECONDS
        self._totals.append((now, total))
        while len(self._totals) > 2 and now - self._totals[1][0] > _WINDOW_SECONDS:
            self._totals.popleft()

    def samples_per_second(self, now: float) -> float | None:
        """What was there at first is not counted, since nobody saw how long it took to come."""
        if len(self._totals) < 2:
            return None
        (start, before), (end, after) = self._totals[0], self._totals[-1]
        # Silence counts once it is longer than the usual wait, which may be an hour.
        usual_seconds = (end - start) / (len(self._totals) - 1)
        seconds = max(end, now - usual_seconds) - start
        return (after - before) / seconds if end - start >= _LEAST_SECONDS else None
