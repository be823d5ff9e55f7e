"""What the sampler is told, and what it says. Light to import."""

from dataclasses import dataclass, field
from typing import Any, Literal

from edged.core.settings import Switch

# waiting: there is no run. resting: its pores are being scanned, or it is paused.
State = Literal[
    "off", "starting", "waiting", "resting", "sampling", "suspended", "disconnected", "error"
]


@dataclass(frozen=True)
class Orders:
    switch: Switch
    goal_depth: float | None = None
    only_run: str = ""  # the protocol run to which `eject` is limited, if any
    held_by: str = ""  # why it must do nothing for now


@dataclass(frozen=True)
class Status:
    state: State
    message: str = ""
    protocol_run_id: str = ""  # only while connected to it
    is_ejecting: bool = False
    lag_seconds: float | None = None
    warnings: tuple[str, ...] = ()
    figures: dict[str, Any] | None = field(default=None, repr=False)  # of the latest run
