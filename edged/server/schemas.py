"""What the API takes and gives about the daemon itself."""

from typing import Annotated, Literal

from pydantic import Field

from edged.core.settings import Profile, Switch
from edged.live.choices import Theme
from edged.server.adaptive_schemas import AdaptiveStatus
from edged.server.board_schemas import Board, Governor
from edged.server.run_schemas import Counters, FileCounts, Run
from edged.server.schema_bases import Answer, PathText, Request, Short

Level = Literal["good", "neutral", "warning", "error"]


class ChoiceChange(Request):
    """Only the fields that are given change."""

    paused: bool = False
    profile: Profile = "balanced"
    model: PathText = "auto"
    capacity_watt_hours: float | None = Field(default=None, ge=1, le=100_000)
    theme: Theme = "dark"
    adaptive: Switch = "dry_run"
    adaptive_goal_depth: float | None = Field(default=None, gt=0, le=1e6)


class BatteryLevel(Request):
    percent: float = Field(ge=0, le=100)


class ClockChange(Request):
    epoch_seconds: int = Field(ge=1_700_000_000, lt=4_102_444_800)


class ExportRequest(Request):
    drive: Short
    with_signal: bool = False


class ImportRequest(Request):
    drive: Short
    path: PathText


class NetworkChange(Request):
    enabled: bool


class PairingRequest(Request):
    code: Short
    name: Annotated[str, Field(max_length=60)] = "A program"


class Failure(Answer):
    error: str


class Done(Answer):
    message: str


class Liveness(Answer):
    state: str


class Alert(Answer):
    id: str
    level: Literal["info", "warning", "error"]
    message: str
    acknowledged: bool


class Alerts(Answer):
    total: int
    alerts: list[Alert]


class Verdict(Answer):
    verdict: str
    level: Level
    reason: str


class Progress(Verdict):
    backlog_seconds: float | None
    """Of work, were sequencing to stop now."""
    inflow_samples_per_second: float | None
    capacity_samples_per_second: float | None


class Disk(Answer):
    """Of the disks in use, the one that will be full first."""

    folder: str
    free_bytes: int
    total_bytes: int
    hours_left: float | None


class Choices(Answer):
    paused: bool
    profile: Profile
    model: str
    capacity_watt_hours: float | None
    theme: Theme
    network: bool
    adaptive: Switch
    adaptive_goal_depth: float | None


class Job(Answer):
    id: int
    kind: Literal["export", "import"]
    drive: str
    state: Literal["running", "done", "failed", "cancelled"]
    message: str
    done_bytes: int
    total_bytes: int | None


class Device(Answer):
    name: str
    provider: str | None
    state: Literal["starting", "idle", "busy", "lost"]
    samples: int
    """Called since edged started."""


class SecondPass(Answer):
    output: str
    reads: int
    working: bool


class Demo(Answer):
    reads: int
    identity: float | None


class Status(Counters):
    state: Literal["starting", "idle", "basecalling", "paused", "error"]
    version: str
    clock: int
    """The board's, in seconds since 1970."""
    age_seconds: float
    """Since the daemon's main loop last brought this up to date."""
    provider: str | None
    devices: list[Device]
    samples_per_second: float
    work_hours_left: float | None
    progress: Progress
    health: Verdict
    board: Board
    governor: Governor
    disk: Disk | None
    files: FileCounts
    alerts: list[Alert]
    new_alerts: int
    runs: list[Run]
    watching: list[str]
    watched: list[str] | None
    """Those folders of `watching` that are there."""
    output: str
    second_pass: SecondPass | None
    choices: Choices
    adaptive: AdaptiveStatus | None
    """Null unless the settings name targets."""
    job: Job | None
    demo: Demo | None = None


class Check(Answer):
    name: str
    level: Level
    text: str


class Setup(Answer):
    checks: list[Check]


class Models(Answer):
    installed: list[str]
    choices: list[str]


class Drive(Answer):
    name: str
    label: str
    size_bytes: int
    mounted: bool
    free_bytes: int | None


class Drives(Answer):
    drives: list[Drive]


class Paths(Answer):
    paths: list[str]


class Session(Answer):
    on_board: bool
    paired: bool


class Client(Answer):
    id: str
    name: str
    paired_clock: int


class Network(Answer):
    enabled: bool
    fixed: bool
    """By the setting `host`, so that it cannot be switched off here."""
    clients: list[Client]


class Link(Answer):
    interface: str
    url: str
    qr_rows: list[str]
    """A 1 for each dark module."""


class Invitation(Answer):
    code: str
    seconds: int
    links: list[Link]


class Token(Answer):
    token: str
