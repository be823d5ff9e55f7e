"""A simulated board: a chip on a heat sink, hardware throttling, and a battery.

The figures are invented, to resemble an Orin in a closed case with too little air.
"""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from edged.board.reading import Reading, Supply


@dataclass(frozen=True)
class BoardDesign:
    ambient_celsius: float = 25.0
    daily_swing_celsius: float = 0.0  # the night is this much colder
    idle_watts: float = 5.0
    work_watts: float = 20.0
    chip_celsius_a_watt: float = 0.5
    chip_seconds: float = 5.0
    sink_celsius_a_watt: float = 2.9
    sink_seconds: float = 200.0
    throttle_celsius: float = 99.0
    battery_watt_hours: float | None = None
    battery_reports: bool = True  # a power bank does not
    # The battery's converter loses a fixed amount, and a share that grows with the load.
    converter_watts: float = 0.4
    converter_loss_a_watt: float = 0.004


class SimulatedBoard:
    def __init__(self, design: BoardDesign) -> None:
        self.design = design
        self.seconds = self.work_seconds = self.used_watt_hours = 0.0
        self.watts = design.idle_watts
        self.throttling, self._load = False, 0.0
        self._chip_rise = self._sink_rise = 0.0
        self._noise = random.Random(0)

    @property
    def celsius(self) -> float:
        night = (1 - math.cos(2 * math.pi * self.seconds / 86_400)) / 2
        ambient = self.design.ambient_celsius - self.design.daily_swing_celsius * night
        return ambient + self._sink_rise + self._chip_rise

    @property
    def battery_percent(self) -> float:
        return max(
            0.0, 100 * (1 - self.used_watt_hours / (self.design.battery_watt_hours or math.inf))
        )

    def advance(self, seconds: float, load: float) -> float:
        """Returns the seconds of full-speed work that were done."""
        design = self.design
        self.throttling = self.celsius >= design.throttle_celsius - 2 * self.throttling
        speed = (0.4 if self.throttling else 1.0) * load
        self._load, self.watts = load, design.idle_watts + design.work_watts * speed
        chip, sink = (
            self.watts * design.chip_celsius_a_watt,
            self.watts * design.sink_celsius_a_watt,
        )
        self._chip_rise = chip + (self._chip_rise - chip) * math.exp(-seconds / design.chip_seconds)
        self._sink_rise = sink + (self._sink_rise - sink) * math.exp(-seconds / design.sink_seconds)
        lost_watts = design.converter_watts + self.watts * (
            0.05 + design.converter_loss_a_watt * self.watts
        )
        self.used_watt_hours += (self.watts + lost_watts) * seconds / 3600
        self.seconds += seconds
        self.work_seconds += speed * seconds
        return speed * seconds

    def reading(self) -> Reading:
        watts = self.watts * self._noise.gauss(1, 0.02)
        reports = self.design.battery_watt_hours and self.design.battery_reports
        return Reading(
            source="simulated",
            model="Simulated board",
            watts=watts,
            rails_watts={"VDD_IN": watts},
            zones_celsius={"tj-thermal": self.celsius + self._noise.gauss(0, 0.15)},
            throttle_celsius=self.design.throttle_celsius,
            throttling=self.throttling,
            gpu_percent=100.0 * self._load,
            supply=Supply(math.ceil(self.battery_percent), True) if reports else None,
        )


class SimulatedSensors:
    """The board in real time, loaded for as long as the daemon's worker is."""

    def __init__(self, design: BoardDesign, busy_seconds: Callable[[], float]) -> None:
        self._board, self._busy_seconds = SimulatedBoard(design), busy_seconds
        self._counted_seconds = 0.0
        self._read_at: float | None = None

    def read(self, now: float) -> Reading:
        seconds, total = now - (self._read_at or now), self._busy_seconds()
        load = min(1.0, (total - self._counted_seconds) / seconds) if seconds else 0.0
        self._board.advance(seconds, load)
        self._read_at, self._counted_seconds = now, total
        return self._board.reading()

    def close(self) -> None:
        """There is nothing to release."""
