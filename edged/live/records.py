"""The rows of the ledger. They are frozen: a change is made in the ledger first, then in memory."""

from dataclasses import dataclass
from pathlib import Path, PurePath

from edged.core.types import RunInfo


@dataclass(frozen=True)
class RunRecord:
    id: int
    folder: PurePath  # below the output folder
    stem: str  # in the names of its files
    run_id: str = ""
    provisional: bool = False  # the folder was inferred from a file in MinKNOW's temporary tree
    info: RunInfo | None = None  # None after a rebuild, until its signal is seen again
    model: str = ""  # every model that has called part of it, with commas between
    reads: int = 0  # called, whether published yet or not
    bases: int = 0
    pass_reads: int = 0
    pass_bases: int = 0
    skipped_reads: int = 0
    repeated_reads: int = 0
    published_reads: int = 0
    published_files: int = 0
    next_batch: int = 0
    summary_bytes: int = 0
    active_seconds: float = 0.0  # since its first call, while a daemon was running


@dataclass(frozen=True)
class FileRecord:
    id: int
    path: Path
    fingerprint: str = ""  # size and time when it was last surveyed
    identity: str = ""
    closed: bool = False
    fault: str = ""  # empty, incomplete, unreadable or damaged
    reason: str = ""
    retry_at_start: bool = False  # a crash may have been the machine's fault, not the file's


@dataclass(frozen=True)
class PartRecord:
    """The reads of one run in one file."""

    id: int
    file: int
    run: int
    info: RunInfo
    reads: int = 0
    samples: int = 0
    end_row: int = 0
    next_row: int = 0  # every read of the part before this row has been dealt with
    settled_reads: int = 0
    settled_samples: int = 0
    damaged_reads: int = 0
    first_damage: str = ""
