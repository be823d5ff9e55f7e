"""A PC's sensors through psutil, and an NVIDIA GPU's through NVML."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import psutil

from edged.board.reading import Reading, is_real_temperature


class Nvml:
    """Also for Thor, whose GPU load is nowhere in sysfs."""

    def __init__(self) -> None:
        import pynvml

        self._library = pynvml
        self._gpus: list[Any] = []
        with suppress(pynvml.NVMLError):
            pynvml.nvmlInit()
            self._gpus = list(
                map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
            )

    def load_percent(self) -> float | None:
        loads = self._ask(lambda gpu: self._library.nvmlDeviceGetUtilizationRates(gpu).gpu)
        return sum(loads.values()) / len(loads) if loads else None

    def add_to(self, reading: Reading) -> Reading:
        nvml = self._library
        rails = self._ask(lambda gpu: nvml.nvmlDeviceGetPowerUsage(gpu) / 1000)
        zones = self._ask(lambda gpu: nvml.nvmlDeviceGetTemperature(gpu, nvml.NVML_TEMPERATURE_GPU))
        clocks = self._ask(lambda gpu: nvml.nvmlDeviceGetClockInfo(gpu, nvml.NVML_CLOCK_SM))
        return replace(
            reading,
            watts=sum(rails.values()) if rails else None,
            watts_cover="GPU",
            rails_watts=rails,
            zones_celsius={**reading.zones_celsius, **zones},
            gpu_percent=self.load_percent(),
            gpu_megahertz=max(clocks.values(), default=None),
        )

    def _ask(self, question: Callable[[Any], float]) -> dict[str, float]:
        answers = {}
        for index, gpu in enumerate(self._gpus):
            with suppress(self._library.NVMLError):
                answers[f"gpu{index}"] = float(question(gpu))
        return answers


def read_pc() -> Reading:
    """It names no throttle point: a PC's processors are built to run at theirs."""
    zones, fans = {}, []
    with suppress(OSError, TypeError, ValueError):  # psutil raises TypeError on a sleeping zone
        for chip, sensors in psutil.sensors_temperatures().items():
            for index, sensor in enumerate(sensors):
                if is_real_temperature(chip, sensor.current):
                    zones[f"{chip} {sensor.label or index}"] = sensor.current
    with suppress(OSError, TypeError, ValueError):
        fans = [fan.current for group in psutil.sensors_fans().values() for fan in group]
    return Reading(source="psutil", zones_celsius=zones, fan_rpm=max(fans, default=None))
