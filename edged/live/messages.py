"""What the main process and its children say to each other."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from edged.analysis.plan import Plan
from edged.basecall.chunks import Chunking
from edged.basecall.options import EngineOptions
from edged.core.errors import EdgedError
from edged.core.settings import Publishing
from edged.core.types import RunInfo
from edged.networks.store import Model
from edged.pipeline.child import Died as Died
from edged.reads.signal_file import Entry

INDEXING_SECONDS = 1800


class Extent(NamedTuple):
    """How much of one run a file holds."""

    reads: int = 0
    samples: int = 0
    end_row: int = 0


@dataclass(frozen=True)
class Survey:
    path: Path


@dataclass(frozen=True)
class Surveyed:
    identity: str
    closed: bool
    extents: dict[RunInfo, Extent]
    damage: str = ""  # why the list of reads ends early


@dataclass(frozen=True)
class ListReads:
    path: Path
    run: RunInfo
    first_row: int
    end_row: int


@dataclass(frozen=True)
class Listed:
    entries: list[Entry]


@dataclass(frozen=True)
class Prepare:
    """To the builder: convert a model and build its engine. To the worker: load that engine."""

    model: Model
    store: Path
    options: EngineOptions
    board_root: Path = Path("/")
    state: Path | None = None  # where adaptive sampling claims the right of way


@dataclass(frozen=True)
class Prepared:
    model: Model
    provider: str
    precision: str
    warnings: list[str]
    description: str = ""
    batch_chunks: int = 1
    fixed_chunking: Chunking | None = None  # on a GPU, where a batch costs the same full or not


@dataclass(frozen=True)
class Unload:
    model: Model


@dataclass(frozen=True)
class Packing:
    """How a run's calls are analysed and encoded."""

    publishing: Publishing
    plan: Plan = field(default_factory=Plan)
    modified_bases: tuple[str, ...] = ()
    analysed: bool = False  # its summary has the analysis's columns


@dataclass(frozen=True)
class CallReads:
    task: int
    path: Path
    entries: list[Entry]
    model: Model
    publishing: Publishing
    packing: Packing | None = None
    keep_calls: bool = False
    # By read: its parts that are in the output already, after the ledger was lost.
    published_parts: dict[str, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Reanalyse:
    path: Path  # of stored calls
    start: int
    end: int
    packing: Packing


@dataclass(frozen=True)
class Progress:
    task: int
    samples: int  # since the last report
    is_indexing: bool = False  # a reference, so that the process may be silent for long


@dataclass(frozen=True)
class Parcel:
    """Calls that belong in one file, encoded and ready to be joined with other parcels."""

    stream: str  # as in a BatchName
    model: str
    reads: int
    bases: int
    summary: bytes  # gzipped rows
    fastq: bytes = b""  # a gzip member
    sam_header: str = ""
    sam: bytes = b""  # gzipped records
    calls: bytes = b""  # untrimmed, as they are stored

    @property
    def size_bytes(self) -> int:
        return len(self.summary) + len(self.fastq) + len(self.sam) + len(self.calls)


@dataclass
class Called:
    task: int
    parcels: list[Parcel] = field(default_factory=list)
    settled_ids: list[str] = field(default_factory=list)  # called or skipped
    skipped: int = 0
    damage: list[str] = field(default_factory=list)  # a message for each corrupt read
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reanalysed:
    parcels: list[Parcel]
    end: int


@dataclass(frozen=True)
class Failed:
    error: EdgedError
    task: int | None = None
    model: Model | None = None
