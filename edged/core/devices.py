"""The DEVICE argument, and the worker processes that it stands for."""

import os
import re
from dataclasses import dataclass

from edged.core.errors import UsageError

MOST_CPU_WORKERS = 256
# Each process holds a runtime of its own, so further CPU workers are threads within these.
_MOST_CPU_PROCESSES = 4


@dataclass(frozen=True)
class DeviceRequest:
    kind: str  # auto, cpu, cuda or tensorrt
    cpu_workers: int
    gpu_indices: tuple[int, ...] | None = None  # None means every GPU
    names_workers: bool = False  # else `cpu_workers` is the number of cores


@dataclass(frozen=True)
class Device:
    """What one worker process runs on."""

    name: str
    argument: str  # its own DEVICE
    gpu_index: int | None = None

    @property
    def variables(self) -> dict[str, str]:
        """For the worker's environment: its GPU is the only one that it sees."""
        if self.gpu_index is None:
            return {}
        allowed = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        own = allowed[self.gpu_index] if any(allowed) else str(self.gpu_index)
        return {"CUDA_VISIBLE_DEVICES": own.strip()}


def parse_device(text: str) -> DeviceRequest:
    kind, colon, detail = text.strip().lower().partition(":")
    cores = len(os.sched_getaffinity(0))
    if kind in ("auto", "cpu") and not colon:
        return DeviceRequest(kind, cores)
    if kind == "cpu" and re.fullmatch("[0-9]{1,3}", detail) and 0 < int(detail) <= MOST_CPU_WORKERS:
        return DeviceRequest(kind, int(detail), names_workers=True)
    if kind in ("cuda", "tensorrt"):
        if not colon or detail == "all":
            return DeviceRequest(kind, cores)
        if re.fullmatch("[0-9]{1,3}(,[0-9]{1,3})*", detail):
            return DeviceRequest(kind, cores, tuple(sorted(set(map(int, detail.split(","))))))
    raise UsageError(
        f"Unknown device {text!r}. Use auto, cpu, cpu:WORKERS (1 to {MOST_CPU_WORKERS}), "
        "cuda or tensorrt; the last two may end in :N,M or :all."
    )


def gpu_devices(text: str, gpu_count: int) -> list[Device]:
    """One for each GPU that is asked for. None if any is absent: the engine says which."""
    request = parse_device(text)
    indices = request.gpu_indices or range(gpu_count)
    if request.kind == "cpu" or max(indices, default=0) >= gpu_count:
        return []
    return [Device(f"gpu {index}", request.kind, index) for index in indices]


def cpu_devices(workers: int) -> list[Device]:
    count = min(workers, _MOST_CPU_PROCESSES)
    threads = (len(range(index, workers, count)) for index in range(count))
    return [Device(f"cpu {index}", f"cpu:{share}") for index, share in enumerate(threads)]
