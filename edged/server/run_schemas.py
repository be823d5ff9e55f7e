"""What the API gives about runs and files."""

from typing import Literal

from pydantic import Field

from edged.server.adaptive_schemas import AdaptiveFigures
from edged.server.sample_schemas import Goal, Samples
from edged.server.schema_bases import Answer

MOST_FILES_A_PAGE = 1000
FileState = Literal["done", "waiting", "damaged"]


class FileQuery(Answer):
    state: FileState | None = None
    offset: int = Field(default=0, ge=0, le=10**9)
    limit: int = Field(default=MOST_FILES_A_PAGE, ge=0, le=MOST_FILES_A_PAGE)


class Counters(Answer):
    reads: int
    bases: int
    pass_reads: int
    pass_bases: int
    published_reads: int
    skipped_reads: int
    repeated_reads: int
    backlog_samples: int
    simulated: bool


class Run(Counters):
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
    adaptive: AdaptiveFigures | None
    files: FileCounts
    problems: list[Problem]
