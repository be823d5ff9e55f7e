"""What the API takes and gives. Requests are checked against these; answers are, in the tests."""

from typing import Annotated, Literal

from pydantic import Field

from edged.board.history import RECENT_SECONDS
from edged.live.choices import Profile, Theme
from edged.server.sample_schemas import Goal, Samples
from edged.server.schema_bases import Answer, PathText, Request, Short

MOST_FILES_A_PAGE = 1000
Level = Literal["good", "neutral", "warning", "error"]
FileState = Literal["done", "waiting", "damaged"]


class FileQuery(Answer):
    state: FileState | None = None
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=MOST_FILES_A_PAGE, ge=0, le=MOST_FILES_A_PAGE)


class HistoryQuery(Answer):
    since: int = Field(default=0, ge=0, le=10**10)


class ChartQuery(Answer):
    seconds: int = Field(default=RECENT_SECONDS, ge=60, le=7 * 86_400)


class ChoiceChange(Request):
    """Only the fields that are given change."""

    paused: bool = False
    profile: Profile = "balanced"
    model: PathText = "auto"
    capacity_watt_hours: float | None = Field(default=None, ge=1, le=100_000)
    theme: Theme = "dark"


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


class _Counters(Answer):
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
    generation: int
    """1, and one more for each time that its calls were analysed again."""
    redone_share: float | None
    may_redo: bool
    goal: Goal | None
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


class Runs(Answer):
    runs: list[Run]
    """Those at work first, then the newest."""


class _Reads(Answer):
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


class Channels(Answer):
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


class Statistics(Answer):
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


class RunDetail(Answer):
    run: Run
    statistics: Statistics


class FileCounts(Answer):
    done: int
    waiting: int
    damaged: int


class Problem(Answer):
    path: str
    state: FileState
    reason: str


class File(Problem):
    id: int
    runs: list[int]
    reads: int
    settled_reads: int
    damaged_reads: int


class Files(Answer):
    total: int
    files: list[File]


class Report(RunDetail, Samples):
    format: int
    version: str
    made: str
    board_simulated: bool
    files: FileCounts
    problems: list[Problem]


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
