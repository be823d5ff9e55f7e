"""The rows of the ledger. They are frozen: a change is made in the ledger first, then in memory."""

from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any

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
    generation: int = 1  # each new analysis of its calls is another, in a folder of its own
    stored_bytes: int = 0  # the committed length of its stored calls, or NOT_STORED
    redo_bytes: int = 0  # how many of those were there when this generation began
    redone_bytes: int = 0

    @property
    def output_folder(self) -> PurePath:
        return self.folder / f"analysis_{self.generation}" if self.generation > 1 else self.folder

    def next_generation(self) -> "RunRecord":
        """Batches go on being numbered, so that the stored calls stay in order."""
        counters = ("reads", "bases", "pass_reads", "pass_bases", "published_reads")
        zeros: dict[str, Any] = dict.fromkeys((*counters, "published_files", "summary_bytes"), 0)
        generation, stored_bytes = self.generation + 1, max(0, self.stored_bytes)
        return replace(
            self, generation=generation, redo_bytes=stored_bytes, redone_bytes=0, **zeros
        )

    @property
    def is_redoing(self) -> bool:
        return self.redone_bytes < self.redo_bytes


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
