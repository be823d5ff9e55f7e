"""The DEVICE argument."""

import os
import re
from dataclasses import dataclass

from edged.core.errors import UsageError

MOST_CPU_WORKERS = 256


@dataclass(frozen=True)
class DeviceRequest:
    kind: str  # auto, cpu, cuda or tensorrt
    cpu_workers: int
    gpu_indices: tuple[int, ...] | None = None  # None means every GPU


def parse_device(text: str) -> DeviceRequest:
    kind, colon, detail = text.strip().lower().partition(":")
    cores = len(os.sched_getaffinity(0))
    if kind in ("auto", "cpu") and not colon:
        return DeviceRequest(kind, cores)
    if kind == "cpu" and re.fullmatch("[0-9]{1,3}", detail) and 0 < int(detail) <= MOST_CPU_WORKERS:
        return DeviceRequest(kind, int(detail))
    if kind in ("cuda", "tensorrt"):
        if not colon or detail == "all":
            return DeviceRequest(kind, cores)
        if re.fullmatch("[0-9]{1,3}(,[0-9]{1,3})*", detail):
            return DeviceRequest(kind, cores, tuple(sorted(set(map(int, detail.split(","))))))
    raise UsageError(
        f"Unknown device {text!r}. Use auto, cpu, cpu:WORKERS (1 to {MOST_CPU_WORKERS}), "
        "cuda or tensorrt; the last two may end in :N,M or :all."
    )
