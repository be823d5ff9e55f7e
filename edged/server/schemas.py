"""What the API takes and gives. Requests are checked against these; answers are, in the tests."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field

from edged.board.history import RECENT_SECONDS
from edged.live.choices import Profile, Theme

MOST_FILES_A_PAGE = 1000
Level = Literal["good", "neutral", "warning", "error"]
FileState = Literal["done", "waiting", "damaged"]
Short = Annotated[str, Field(max_length=200)]


class _Model(BaseModel):
    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, use_attribute_docstrings=True)


class _Request(_Model):
    model_config = ConfigDict(extra="forbid")


class FileQuery(_Model):
    state: FileState | None = None
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=MOST_FILES_A_PAGE, ge=0, le=MOST_FILES_A_PAGE)


class HistoryQuery(_Model):
    since: int = Field(default=0, ge=0, le=10**10)


class ChartQuery(_Model):
    seconds: int = Field(default=RECENT_SECONDS, ge=60, le=7 * 86_400)


class ChoiceChange(_Request):
    """Only the fields that are given change."""

    paused: bool = False
    profile: Profile = "balanced"
    model: Annotated[str, Field(max_length=4096)] = "auto"
    capacity_watt_hours: float | None = Field(default=None, ge=1, le=100_000)
    theme: Theme = "dark"


class BatteryLevel(_Request):
    percent: float = Field(ge=0, le=100)


class ClockChange(_Request):
    epoch_seconds: int = Field(ge=1_700_000_000, lt=4_102_444_800)


class ExportRequest(_Request):
    drive: Short
    with_signal: bool = False


class ImportRequest(_Request):
    drive: Short
    path: Annotated[str, Field(max_length=4096)]


class NetworkChange(_Request):
    enabled: bool


class PairingRequest(_Request):
    code: Short
    name: Annotated[str, Field(max_length=60)] = "A program"


class Failure(_Model):
    error: str


class Done(_Model):
    message: str


class Liveness(_Model):
    state: str


class Alert(_Model):
    id: str
    level: Literal["info", "warning", "error"]
    message: str
    acknowledged: bool


class Alerts(_Model):
    total: int
    alerts: list[Alert]


class _Counters(_Model):
    reads: int
    bases: int
    pass_reads: int
    pass_bases: int
    published_reads: int
    skipped_reads: int
    repeated_reads: int
    backlog_samples: int
    simulated: bool


class Run(_Counters):
    id: int
    name: str
    run_id: str
    folder: str
    state: Literal["waiting", "basecalling", "idle", "finished", "missing files"]
    live: bool
    ended: bool
    model: str | None
    started: str | None
    experiment_name: str | None
    sample_id: str | None
    flow_cell_id: str | None
    flow_cell_product_code: str | None
    sequencing_kit: str | None
    position: str | None
    sample_rate_hertz: int | None
    inflow_samples_per_second: float | None
    published_files: int
    signal_files: int
    expected_signal_files: int | None
    watt_hours: float | None
    watt_hours_per_gigabase: float | None


class Runs(_Model):
    runs: list[Run]
    """Those at work first, then the newest."""


class _Reads(_Model):
    pass_reads: list[int]
    fail_reads: list[int]


class _ReadsAndBases(_Reads):
    pass_bases: list[int]
    fail_bases: list[int]


class Timeline(_ReadsAndBases):
    """By the time from the run's start to a read's end."""

    bin_seconds: int
    mean_quality: list[float | None]
    mean_bases_per_second: list[float | None]


class Lengths(_ReadsAndBases):
    """The last bin holds all longer reads too."""

    bin_bases: int


class Qualities(_Reads):
    """The last bin holds all better reads too."""

    bin_quality: float


class Channels(_Model):
    """Each list starts with channel 1."""

    flow_cell: str
    columns: int
    rows: int
    silent_after_seconds: int
    column: list[int]
    row: list[int]
    reads: list[int]
    bases: list[int]
    active: list[bool]


class Statistics(_Model):
    reads: int
    seconds: float
    n50_bases: int | None
    pass_n50_bases: int | None
    median_bases: int | None
    longest_bases: int | None
    median_quality: float | None
    median_bases_per_second: float | None
    timeline: Timeline
    lengths: Lengths
    qualities: Qualities
    channels: Channels


class RunDetail(_Model):
    run: Run
    statistics: Statistics


class FileCounts(_Model):
    done: int
    waiting: int
    damaged: int


class Problem(_Model):
    path: str
    state: FileState
    reason: str


class File(Problem):
    id: int
    runs: list[int]
    reads: int
    settled_reads: int
    damaged_reads: int


class Files(_Model):
    total: int
    files: list[File]


class Report(RunDetail):
    format: int
    version: str
    made: str
    board_simulated: bool
    files: FileCounts
    problems: list[Problem]


class Battery(_Model):
    percent: float
    discharging: bool
    counted: bool
    """An estimate from the capacity that was entered."""
    reserve_percent: float
    hours_left: float | None
    hours_to_reserve: float | None
    outlasts_work: bool | None


class Board(_Model):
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


class Governor(_Model):
    profile: Profile
    pace: float
    action: str
    cause: str
    reason: str


class Verdict(_Model):
    verdict: str
    level: Level
    reason: str


class Progress(Verdict):
    backlog_seconds: float | None
    """Of work, were sequencing to stop now."""
    inflow_samples_per_second: float | None
    capacity_samples_per_second: float | None


class Disk(_Model):
    """Of the disks in use, the one that will be full first."""

    folder: str
    free_bytes: int
    total_bytes: int
    hours_left: float | None


class Choices(_Model):
    paused: bool
    profile: Profile
    model: str
    capacity_watt_hours: float | None
    theme: Theme
    network: bool


class Job(_Model):
    id: int
    kind: Literal["export", "import"]
    drive: str
    state: Literal["running", "done", "failed", "cancelled"]
    message: str
    done_bytes: int
    total_bytes: int | None


class Device(_Model):
    name: str
    provider: str | None
    state: Literal["starting", "idle", "busy", "lost"]
    samples: int
    """Called since edged started."""


class SecondPass(_Model):
    output: str
    reads: int
    working: bool


class Demo(_Model):
    reads: int
    identity: float | None


class Status(_Counters):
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
    job: Job | None
    demo: Demo | None = None


class _Moment(_Model):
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


class History(_Model):
    seconds: int
    points: list[Point]
    decisions: list[Decision]


class Chart(_Model):
    """Means, oldest first. The last bin ends at `seconds`."""

    seconds: int
    bin_seconds: float
    watts: list[float | None]
    celsius: list[float | None]
    gpu_percent: list[float | None]
    battery_percent: list[float | None]
    pace: list[float | None]
    decisions: list[Decision]


class Check(_Model):
    name: str
    level: Level
    text: str


class Setup(_Model):
    checks: list[Check]


class Models(_Model):
    installed: list[str]
    choices: list[str]


class Drive(_Model):
    name: str
    label: str
    size_bytes: int
    mounted: bool
    free_bytes: int | None


class Drives(_Model):
    drives: list[Drive]


class Paths(_Model):
    paths: list[str]


class Session(_Model):
    on_board: bool
    paired: bool


class Client(_Model):
    id: str
    name: str
    paired_clock: int


class Network(_Model):
    enabled: bool
    fixed: bool
    """By the setting `host`, so that it cannot be switched off here."""
    clients: list[Client]


class Link(_Model):
    interface: str
    url: str
    qr_rows: list[str]
    """A 1 for each dark module."""


class Invitation(_Model):
    code: str
    seconds: int
    links: list[Link]


class Token(_Model):
    token: str
