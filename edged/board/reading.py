"""One look at the board's sensors. A value that is unknown is None, never 0."""

from collections.abc import Mapping
from dataclasses import dataclass, field

_INPUT_RAILS = ("VDD_IN", "VIN", "POM_5V_IN")
_INCLUDED_IN_OTHERS = ("VDDQ_VDD2_1V8AO",)  # AGX Orin feeds it from VIN_SYS_5V0


@dataclass(frozen=True)
class Supply:
    """A battery that reports on itself."""

    percent: float
    discharging: bool
    watt_hours: float | None = None  # that are left
    watts: float | None = None


@dataclass(frozen=True)
class Reading:
    source: str = "none"  # sysfs, jetson-stats, psutil or simulated
    model: str | None = None
    watts: float | None = None
    watts_cover: str = "board"  # on a PC only the GPU is metered
    rails_watts: Mapping[str, float] = field(default_factory=dict)
    zones_celsius: Mapping[str, float] = field(default_factory=dict)
    throttle_celsius: float | None = None
    throttling: bool | None = None
    gpu_percent: float | None = None
    gpu_megahertz: float | None = None
    fan_percent: float | None = None
    fan_rpm: float | None = None
    memory_available_bytes: int | None = None
    memory_total_bytes: int | None = None
    disk_free_bytes: int | None = None
    power_mode: str | None = None
    supply: Supply | None = None

    @property
    def celsius(self) -> float | None:
        return max(self.zones_celsius.values(), default=None)


def total_watts(rails: Mapping[str, float | None]) -> float | None:
    """The input rail where there is one, since it feeds all the others; else their sum.

    A rail that could not be read is None, and makes a sum that needs it unknown.
    """
    for name in _INPUT_RAILS:
        if name in rails:
            return rails[name]
    parts = [watts for name, watts in rails.items() if name not in _INCLUDED_IN_OTHERS]
    return sum(filter(None, parts)) if parts and None not in parts else None


def is_real_temperature(zone: str, celsius: float) -> bool:
    """A sleeping zone reads -256, and the PMIC's reads a constant 100 or 50."""
    return -60 < celsius < 150 and "pmic" not in zone.lower()
