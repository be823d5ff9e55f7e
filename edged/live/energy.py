"""Watt-hours for each run, and for each gigabase."""

from collections.abc import Collection

from edged.live.tracked import Run

_MOST_RUNS = 1000


class EnergyMeter:
    def __init__(self, totals: dict[str, list[float]]) -> None:
        self._totals = totals  # by run: watt-hours, and the bases called while they were metered
        self._bases_seen: dict[str, int] = {}
        self._active: list[Run] = []

    def add(self, active: Collection[Run], watts: float | None, seconds: float) -> None:
        """All of the board's power, idle included, is shared equally by the active runs."""
        # A run that has only just finished had part of this interval, and its last bases.
        runs = {run.record.run_id: run for run in (*self._active, *active)}
        self._active = list(active)
        for key, run in runs.items():
            bases = run.record.bases - self._bases_seen.get(key, run.bases_at_start)
            self._bases_seen[key] = run.record.bases
            if watts is not None:
                total = self._totals.setdefault(key, [0.0, 0])
                total[0] += watts * seconds / 3600 / len(runs)
                total[1] += 0 if run.record.is_redoing else max(0, bases)
        while len(self._totals) > _MOST_RUNS:
            del self._totals[next(iter(self._totals))]

    def of(self, run_id: str) -> dict[str, float | None]:
        watt_hours, bases = self._totals.get(run_id, (None, 0))
        return {
            "watt_hours": watt_hours and round(watt_hours, 5),
            "watt_hours_per_gigabase": round(1e9 * watt_hours / bases, 2)
            if watt_hours and bases
            else None,
        }
