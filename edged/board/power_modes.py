"""nvpmodel's power modes. Their numbers differ between boards, so they go by name."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from edged.board.sysfs import text
from edged.core.errors import EdgedError, UsageError


@dataclass
class PowerMode:
    number: int
    name: str
    gpu_hertz: float = math.inf
    # Which parts of the GPU are powered. These are fixed at boot.
    gating: dict[str, str] = field(default_factory=dict)


class PowerModes:
    def __init__(self, root: Path) -> None:
        self._status = root / "var/lib/nvpmodel/status"
        self.modes: list[PowerMode] = []
        with suppress(OSError):
            self.modes = _parse((root / "etc/nvpmodel.conf").read_text(errors="replace"))

    def current(self) -> PowerMode | None:
        found = re.search("pmode:([0-9]+)", text(self._status) or "")
        return next((mode for mode in self.modes if found and mode.number == int(found[1])), None)

    def named(self, name: str) -> PowerMode:
        for mode in self.modes:
            if name.upper().removeprefix("MODE_") == mode.name.upper().removeprefix("MODE_"):
                return mode
        names = ", ".join(mode.name for mode in self.modes) or "none, as it has no nvpmodel"
        raise UsageError(f"There is no power mode {name!r}. This board's modes are: {names}.")

    def without_reboot(self) -> list[PowerMode]:
        """Slowest first. None at all if the current mode is unknown."""
        current = self.current()
        reachable = (mode for mode in self.modes if current and mode.gating == current.gating)
        return sorted(reachable, key=lambda mode: mode.gpu_hertz)

    def reachable(self, name: str) -> PowerMode:
        if (mode := self.named(name)) not in self.without_reboot():
            raise EdgedError(
                f"The power mode {mode.name} needs a reboot, which would end a run, so it is not "
                f"set. Between runs, use: sudo nvpmodel -m {mode.number}"
            )
        return mode


def _parse(config: str) -> list[PowerMode]:
    modes: list[PowerMode] = []
    mode = None
    for line in (line.partition("#")[0].strip() for line in config.splitlines()):
        if line.startswith("<"):
            found = re.match(r"<\s*POWER_MODEL\s+ID=([0-9]{1,4})\s+NAME=([^\s>]+)", line)
            if mode := found and PowerMode(int(found[1]), found[2]):
                modes.append(mode)
        elif mode and len(words := line.split()) == 3:
            if words[1].endswith("PG_MASK"):
                mode.gating[words[1]] = words[2]
            elif words[0] in ("GPU", "GPU_GPC") and words[1] == "MAX_FREQ" and words[2].isdecimal():
                mode.gpu_hertz = int(words[2])
    return modes
