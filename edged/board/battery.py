"""How much charge is left, and for how long: from the battery itself, or by counting down."""

import math
from collections import deque
from dataclasses import dataclass

from edged.board.reading import Reading, Supply
from edged.core.settings import Battery

_AVERAGE_SECONDS = 1200
_SLOPE_POINTS = 10


@dataclass(frozen=True)
class Charge:
    percent: float
    discharging: bool
    hours_left: float | None  # until empty, at the recent draw
    counted: bool  # an estimate from the capacity that the user entered


class Gauge:
    def __init__(self, settings: Battery, used_watt_hours: float = 0.0) -> None:
        self._settings = settings
        self.used_watt_hours = used_watt_hours  # of a battery that is counted down
        self._weighted_watts = self._weight = 0.0
        self._seconds = 0.0
        self._steps: deque[tuple[float, float]] = deque(maxlen=_SLOPE_POINTS)  # time, percent
        self._last_percent: float | None = None

    def set_percent(self, percent: float) -> None:
        self.used_watt_hours = (self._settings.capacity_watt_hours or 0) * (1 - percent / 100)

    def update(self, reading: Reading, seconds: float) -> Charge | None:
        """`seconds` have passed since the last reading."""
        settings, supply = self._settings, reading.supply
        self._seconds += seconds
        drawn = None
        if reading.watts is not None and reading.watts_cover == "board":
            drawn = (reading.watts + settings.other_watts) / settings.efficiency
        if supply:
            return self._measured(supply, supply.watts or drawn, seconds)
        average = self._average(drawn, seconds)
        if settings.capacity_watt_hours is None or average is None:
            return None
        # While the sensor is silent the battery drains all the same.
        self.used_watt_hours += (average if drawn is None else drawn) * seconds / 3600
        left = max(0.0, settings.capacity_watt_hours - self.used_watt_hours)
        hours = left / average if average else None
        return Charge(100 * left / settings.capacity_watt_hours, True, hours, counted=True)

    def _measured(self, supply: Supply, watts: float | None, seconds: float) -> Charge:
        if not supply.discharging:
            self._steps.clear()
            return Charge(supply.percent, False, None, counted=False)
        if self._last_percent is not None and supply.percent != self._last_percent:
            if supply.percent > self._last_percent:  # another battery
                self._steps.clear()
            else:
                self._steps.append((self._seconds, supply.percent))
        self._last_percent = supply.percent
        average, capacity = self._average(watts, seconds), self._settings.capacity_watt_hours
        left = supply.watt_hours or (capacity and capacity * supply.percent / 100)
        hours = None
        if left is not None and average:
            hours = left / average
        elif len(self._steps) > 1 and (elapsed := self._steps[-1][0] - self._steps[0][0]):
            hours = supply.percent * elapsed / (self._steps[0][1] - self._steps[-1][1]) / 3600
        return Charge(supply.percent, True, hours, counted=False)

    def _average(self, watts: float | None, seconds: float) -> float | None:
        if watts is not None:
            kept = math.exp(-seconds / _AVERAGE_SECONDS)
            self._weighted_watts = kept * self._weighted_watts + (1 - kept) * watts
            self._weight = kept * self._weight + (1 - kept)
        return self._weighted_watts / self._weight if self._weight else None
