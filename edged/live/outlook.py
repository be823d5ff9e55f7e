"""The home screen's verdicts: is the work keeping up, and is the board well?"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

_CURRENT_SECONDS = 60  # a backlog that takes less is no backlog
_STALLED_SECONDS = 60
_LOW_MEMORY_SHARE = 0.05


class Verdict(NamedTuple):
    verdict: str
    level: str  # good, neutral, warning or error
    reason: str


@dataclass(frozen=True)
class Work:
    state: str
    backlog_samples: int = 0
    is_live: bool = False
    inflow: float | None = None  # samples a second, as is `capacity`
    capacity: float | None = None  # at the governor's pace
    held_by: str = ""  # why it is paused, or why a run waits
    slowed_by: str = ""
    preparing: bool = False  # an engine is being built or loaded
    silent_seconds: float = 0.0  # since the worker last made progress, while it had work

    @property
    def hours_left(self) -> float | None:
        """Until the backlog is gone, while signal keeps arriving."""
        if not self.backlog_samples:
            return 0.0
        gain = (self.capacity or 0) - (self.inflow or 0)
        return self.backlog_samples / gain / 3600 if gain > 0 else None

    @property
    def backlog_seconds(self) -> float | None:
        """Of work, were sequencing to stop now."""
        return self.backlog_samples / self.capacity if self.capacity else None


def progress(work: Work) -> Verdict:
    if work.state == "paused":
        return Verdict("paused", "warning", work.held_by)
    if work.state == "starting" or (work.preparing and not work.held_by):
        return Verdict("starting", "neutral", "Preparing the model. The first time takes minutes.")
    if work.held_by:
        return Verdict("waiting", "error", work.held_by)
    if work.silent_seconds > _STALLED_SECONDS:
        reason = "The basecaller has gone silent. It is replaced by itself, and no read is lost."
        return Verdict("stalled", "error", reason)
    if work.is_live and work.inflow and work.capacity and work.capacity < work.inflow:
        cause = work.slowed_by or "A faster model would help. No read is lost."
        reason = f"It calls {work.capacity / work.inflow:.0%} of what arrives. {cause}"
        if (work.backlog_seconds or 0) > _CURRENT_SECONDS:
            return Verdict("falling behind", "warning", reason)
    if not work.is_live and not work.backlog_samples:
        return Verdict("idle", "good", "Everything that has arrived is called.")
    if work.backlog_samples and work.backlog_seconds is None:
        return Verdict("calling", "neutral", "Measuring its speed.")
    if work.is_live and (work.backlog_seconds or 0) <= _CURRENT_SECONDS:
        return Verdict("keeping up", "good", "Reads are called as they arrive.")
    return Verdict("catching up", "good", work.slowed_by or "Working through stored signal.")


def health(board: Mapping[str, Any], governor: Mapping[str, Any]) -> Verdict:
    """From the `board` and the `governor` of the status."""
    if board["stale"]:
        return Verdict("unknown", "neutral", "The sensors are not answering.")
    if governor["cause"] == "heat" and governor["action"] == "pause":
        return Verdict("too hot", "error", "Give it shade and air.")
    if board["throttling"]:
        return Verdict("throttling", "error", "Give it shade and air.")
    available, total = board["memory_available_bytes"], board["memory_total_bytes"]
    if total and available < _LOW_MEMORY_SHARE * total:
        return Verdict("low memory", "warning", "Close other programs, or use a smaller model.")
    if governor["cause"] == "heat":
        return Verdict("hot", "warning", "Work is slowed. Shade and air would help.")
    if board["celsius"] is None:
        return Verdict("no sensors", "neutral", "This machine reports no temperature.")
    return Verdict("healthy", "good", "Nothing needs attention.")
