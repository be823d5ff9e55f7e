"""A Jetson's sensors through sysfs. Their numbering changes between boots, so all go by name."""

import re
from pathlib import Path

from edged.board.power_modes import PowerModes
from edged.board.reading import Reading, is_real_temperature, total_watts
from edged.board.sysfs import number, text

_THROTTLE_CELSIUS_BY_CHIP = {"tegra194": 90.0, "tegra234": 99.0, "tegra264": 109.0}
_NOTICE_CELSIUS = 70  # Orin's passive trip at this point only says that the surface is hot
_THROTTLING_DEVICE = re.compile(r"cpufreq-.*|devfreq-.*|.*-throttle-alert|thermal-(cpu|dev)freq.*")
_GPU_NODE = re.compile(r".*\.(gpu|gv11b|ga10b)|gpu-gpc-0")


def is_jetson(root: Path) -> bool:
    compatible = text(root / "proc/device-tree/compatible") or ""
    return "nvidia,tegra" in compatible or (root / "etc/nv_tegra_release").exists()


class JetsonSensors:
    """Finds the sensors once. Some appear late in a boot, so make a new one now and then."""

    def __init__(self, root: Path) -> None:
        self._model = text(root / "proc/device-tree/model")
        self._modes = PowerModes(root)
        self._rails: dict[str, tuple[Path, Path | None]] = {}  # mV and mA; or µW alone
        self._fan_pwm: Path | None = None
        self._fan_rpm: Path | None = None
        for pattern in ("sys/bus/i2c/devices/*/hwmon/hwmon*", "sys/class/hwmon/hwmon*"):
            for monitor in sorted(root.glob(pattern)):
                self._find_in_monitor(monitor)

        thermal = root / "sys/class/thermal"
        zones = {text(zone / "type") or zone.name: zone for zone in thermal.glob("thermal_zone*")}
        self._zones = {name: zone / "temp" for name, zone in sorted(zones.items())}
        self._throttle_celsius = _throttle_point(root, zones)
        self._throttles = [
            device / "cur_state"
            for device in thermal.glob("cooling_device*")
            if _THROTTLING_DEVICE.fullmatch(text(device / "type") or "")
        ]
        nodes = sorted((root / "sys/class/devfreq").glob("*"))
        gpu = next((node for node in nodes if _GPU_NODE.fullmatch(node.name)), None)
        self._gpu_load, self._gpu_hertz = gpu and gpu / "device/load", gpu and gpu / "cur_freq"

    def read(self) -> Reading:
        rails = {name: _rail_watts(*files) for name, files in self._rails.items()}
        zones = ((name, number(path, 1000)) for name, path in self._zones.items())
        states = [state for state in map(number, self._throttles) if state is not None]
        return Reading(
            source="sysfs",
            model=self._model,
            watts=total_watts(rails),
            rails_watts={name: watts for name, watts in rails.items() if watts is not None},
            zones_celsius={n: c for n, c in zones if c is not None and is_real_temperature(n, c)},
            throttle_celsius=self._throttle_celsius,
            throttling=any(states) if states else None,
            gpu_percent=number(self._gpu_load, 10),
            gpu_megahertz=number(self._gpu_hertz, 1e6),
            fan_percent=number(self._fan_pwm, 2.55),
            fan_rpm=number(self._fan_rpm),
            power_mode=mode.name if (mode := self._modes.current()) else None,
        )

    def _find_in_monitor(self, monitor: Path) -> None:
        name = text(monitor / "name") or ""
        if name == "ina3221":
            for channel in (1, 2, 3):  # channel 7 is a sum of shunt voltages
                label = text(monitor / f"in{channel}_label")
                if label and label != "NC":
                    files = monitor / f"in{channel}_input", monitor / f"curr{channel}_input"
                    self._rails.setdefault(label, files)
        elif name == "ina238":  # Thor's input
            self._rails.setdefault("VIN", (monitor / "power1_input", None))
        elif "fan" in name or "tach" in name:
            self._fan_pwm = self._fan_pwm or next(monitor.glob("pwm1"), None)
            speeds = (*monitor.glob("rpm"), *monitor.glob("fan1_input"))
            self._fan_rpm = self._fan_rpm or next(iter(speeds), None)


def _rail_watts(first: Path, milliamps: Path | None) -> float | None:
    if milliamps is None:
        return number(first, 1e6)
    volts, amps = number(first, 1000), number(milliamps, 1000)
    return None if volts is None or amps is None else max(0.0, volts * amps)


def _throttle_point(root: Path, zones: dict[str, Path]) -> float | None:
    trips = [
        celsius
        for name, zone in zones.items()
        for kind in zone.glob("trip_point_*_type")
        if text(kind) == "passive"
        and (celsius := number(kind.with_name(kind.name.replace("_type", "_temp")), 1000))
        and celsius > _NOTICE_CELSIUS
        and is_real_temperature(name, celsius)
    ]
    compatible = text(root / "proc/device-tree/compatible") or ""
    by_chip = [celsius for chip, celsius in _THROTTLE_CELSIUS_BY_CHIP.items() if chip in compatible]
    return min(trips or by_chip, default=None)
