"""What the API gives about the board."""

from pydantic import Field

from edged.board.history import RECENT_SECONDS
from edged.core.settings import Profile
from edged.server.schema_bases import Answer


class HistoryQuery(Answer):
    since: int = Field(default=0, ge=0, le=10**10)


class ChartQuery(Answer):
    seconds: int = Field(default=RECENT_SECONDS, ge=60, le=7 * 86_400)


class Battery(Answer):
    percent: float
    discharging: bool
    counted: bool
    """An estimate from the capacity that was entered."""
    reserve_percent: float
    hours_left: float | None
    hours_to_reserve: float | None
    outlasts_work: bool | None


class Board(Answer):
    source: str
    model: str | None
    simulated: bool
    stale: bool
    watts: float | None
    watts_cover: str
    rails_watts: dict[str, float]
    celsius: float | None
    zones_celsius: dict[str, float]
    throttle_celsius: float | None
    throttling: bool | None
    gpu_percent: float | None
    gpu_megahertz: float | None
    fan_percent: float | None
    fan_rpm: float | None
    memory_available_bytes: int | None
    memory_total_bytes: int | None
    disk_free_bytes: int | None
    power_mode: str | None
    battery: Battery | None


class Governor(Answer):
    profile: Profile
    pace: float
    action: str
    cause: str
    reason: str


class _Moment(Answer):
    seconds: float
    """Counted while edged runs."""
    clock: int


class Point(_Moment):
    watts: float | None
    celsius: float | None
    gpu_percent: float | None
    battery_percent: float | None
    pace: float | None


class Decision(_Moment):
    action: str
    reason: str


class History(Answer):
    seconds: int
    points: list[Point]
    decisions: list[Decision]


class Chart(Answer):
    """Means, oldest first. The last bin ends at `seconds`."""

    seconds: int
    bin_seconds: float
    watts: list[float | None]
    celsius: list[float | None]
    gpu_percent: list[float | None]
    battery_percent: list[float | None]
    pace: list[float | None]
    decisions: list[Decision]
