"""A backlog cut into pieces, each of which any worker can call by itself."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from edged.analysis.plan import Plan
from edged.basecall.options import EngineOptions
from edged.core.types import RunInfo
from edged.networks.store import Model, ModificationModel
from edged.pipeline.backlog import Backlog, Tally
from edged.pipeline.keeping import SampleCounter

# Many pieces keep every worker busy to the end; large ones fill a GPU's batches.
_WANTED_PIECES = 200
_LEAST_SAMPLES, _MOST_SAMPLES = 250_000, 100_000_000


class Stretch(NamedTuple):
    path: Path
    first_row: int
    end_row: int
    is_last: bool  # of its file, so it is here that a corrupt end of the list is met


@dataclass(frozen=True)
class Piece:
    model: Model
    runs: frozenset[RunInfo]
    stretches: tuple[Stretch, ...]

    def halves(self) -> list["Piece"]:
        """None, if it is a single read."""
        parts = self.stretches
        if len(parts) == 1:
            whole = parts[0]
            if (middle := (whole.first_row + whole.end_row) // 2) == whole.first_row:
                return []
            parts = whole._replace(end_row=middle, is_last=False), whole._replace(first_row=middle)
        half = len(parts) // 2
        return [replace(self, stretches=parts[:half]), replace(self, stretches=parts[half:])]


@dataclass(frozen=True)
class Recipe:
    """How every piece of a job is called and encoded."""

    store: Path
    options: EngineOptions
    kind: str  # bam, sam or fastq
    header: str
    emit_moves: bool = False
    least_quality: float = 0
    board_root: Path = Path("/")
    plan: Plan = field(default_factory=Plan)  # with absolute paths
    plan_stamps: tuple[tuple[Path, int, int], ...] = ()
    modification_models: Mapping[Model, tuple[ModificationModel, ...]] = field(default_factory=dict)
    by_barcode: bool = False  # a file for each alias
    new_counter: Callable[[], SampleCounter] | None = None


@dataclass
class Outcome:
    records: bytes = b""  # as they stand in the output file
    tally: Tally = field(default_factory=Tally)
    problems: list[str] = field(default_factory=list)
    unseen: list[Path] = field(default_factory=list)  # files that the worker could not reach
    engine: str = ""
    warnings: list[str] = field(default_factory=list)
    records_by_alias: dict[str, bytes] = field(default_factory=dict)  # in place of `records`
    sample_counts: list[dict[str, str]] = field(default_factory=list)  # as counters store them

    @property
    def size_bytes(self) -> int:
        return len(self.records) + sum(map(len, self.records_by_alias.values()))

    def extend(self, other: "Outcome") -> None:
        self.records += other.records
        for alias, records in other.records_by_alias.items():
            self.records_by_alias[alias] = self.records_by_alias.get(alias, b"") + records
        self.sample_counts += other.sample_counts
        self.tally.add(other.tally)
        self.problems += other.problems


def cut(backlog: Backlog) -> list[Piece]:
    """In the order of `BatchJob`'s calls. The same files always give the same pieces."""
    size_samples = min(max(backlog.total_samples // _WANTED_PIECES, _LEAST_SAMPLES), _MOST_SAMPLES)
    pieces = []
    for model in backlog.models:
        runs, gathered, gathered_samples = backlog.runs_of(model), list[Stretch](), 0
        for path, by_run in backlog.samples.items():
            if runs.isdisjoint(by_run):
                continue
            rows, samples = backlog.rows[path], sum(by_run[run] for run in runs & by_run.keys())
            count = min(rows, max(1, math.floor(samples / size_samples)))
            for index in range(count):
                first_row, end_row = rows * index // count, rows * (index + 1) // count
                gathered.append(Stretch(path.absolute(), first_row, end_row, end_row == rows))
                gathered_samples += samples // count
                if gathered_samples >= size_samples or count > 1:
                    pieces.append(Piece(model, runs, tuple(gathered)))
                    gathered, gathered_samples = [], 0
        if gathered:
            pieces.append(Piece(model, runs, tuple(gathered)))
    return pieces
