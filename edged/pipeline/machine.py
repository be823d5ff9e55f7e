"""What a measured speed is true of: the board, its power mode, and the software."""

import os
import platform
import re
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from edged.board.power_modes import PowerModes
from edged.board.sysfs import text
from edged.networks.store import GRAPH_VERSION


def board_name(root: Path) -> str:
    """A PC goes by its processor."""
    return text(root / "proc/device-tree/model") or _processor_name()


def power_mode(root: Path) -> str | None:
    return mode.name if (mode := PowerModes(root).current()) else None


def software(root: Path) -> dict[str, str]:
    versions = {**_packages(), "graph version": str(GRAPH_VERSION)}
    release = text(root / "etc/nv_tegra_release") or ""
    if found := re.search(r"R([0-9]+).*?REVISION: ([0-9.]+)", release):
        versions["Jetson Linux"] = f"{found[1]}.{found[2]}"
    return versions


def cores() -> int:
    return len(os.sched_getaffinity(0))


@cache
def _processor_name() -> str:
    with suppress(OSError), Path("/proc/cpuinfo").open(errors="replace") as lines:
        for line in lines:
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()


@cache
def _packages() -> dict[str, str]:
    """From their metadata, because the daemon's main process loads no runtime."""
    versions = {}
    for name in ("onnxruntime", "onnxruntime-gpu", "cupy-cuda12x", "cupy-cuda13x"):
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions
