"""What the API takes and gives about samples."""

from typing import Literal

from pydantic import Field

from edged.server.schema_bases import Answer, PathText, Request, Short

SampleState = Literal["met", "on course", "early", "short"]


class FileSearch(Request):
    kind: Literal["sample_sheet", "reference", "regions"]
    drive: Short | None = None


class ChosenFile(Request):
    """As find-files lists it."""

    drive: Short | None
    path: PathText


class AnalysisChange(Request):
    """Only the fields that are given change."""

    kit: Short = "auto"
    both_ends: bool = False
    sample_sheet: ChosenFile | None = None
    reference: ChosenFile | None = None
    regions: ChosenFile | None = None
    goal_depth: float | None = Field(default=None, gt=0, le=1e6)
    goal_breadth_percent: float = Field(default=90, gt=0, le=100)
    goal_megabases: float | None = Field(default=None, gt=0, le=1e6)
    goal_run_hours: float = Field(default=72, gt=0, le=1000)


class Kits(Answer):
    kits: list[str]


class Analysis(Answer):
    kit: str
    """As it was asked for: auto, none or a name."""
    kit_name: str | None
    both_ends: bool
    sample_sheet: str | None
    reference: str | None
    regions: str | None
    modified_bases: list[str]
    goal_depth: float | None
    goal_breadth_percent: float
    goal_megabases: float | None
    goal_run_hours: float


class Goal(Answer):
    wanted: str
    state: SampleState
    """That of the sample that is worst off."""
    samples: int
    met: int
    coming: int
    short: list[str]
    """The samples that will not get there."""
    seconds_left: int | None
    """Until all that are coming are there."""


class Sample(Answer):
    name: str
    barcode: str | None
    type: str
    role: Literal["sample", "blank", "other"]
    """Goals are for samples alone. Unclassified reads and stray barcodes are `other`."""
    reads: int
    bases: int
    pass_reads: int
    pass_bases: int
    mapped_reads: int | None
    identity: float | None
    mean_depth: float | None
    breadth: float | None
    """The share of the reference, or of its regions, that is at the goal's depth."""
    modified_shares: dict[str, float]
    dropouts: list[str]
    progress: float | None
    state: SampleState | None
    seconds_left: int | None
    coverage: list[float]


class Samples(Answer):
    analysis: Analysis
    goal: Goal | None
    warnings: list[str]
    samples: list[Sample]


class Contig(Answer):
    name: str
    start: int
    """With the contigs laid end to end."""
    end: int
    depth: float


class Region(Contig):
    dropped_out: bool


class Coverage(Answer):
    bases: int
    depths: list[float]
    contigs: list[Contig]
    regions: list[Region]
