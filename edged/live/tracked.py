"""Runs, files and their parts in memory: a ledger record, and what need not outlive the daemon."""

import math
from collections import Counter, deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from edged.core.settings import Publishing
from edged.core.text import counted, natural_order
from edged.live.final_summary import FinalSummary
from edged.live.inflow import Inflow
from edged.live.ledger import Staged
from edged.live.messages import Called, Packing
from edged.live.records import FileRecord, PartRecord, RunRecord
from edged.live.run_analysis import RunAnalysis
from edged.live.watcher import Sighting
from edged.reads.signal_file import Entry

DONE, WAITING, DAMAGED = "done", "waiting", "damaged"
INCOMPLETE, UNREADABLE = "incomplete", "unreadable"

# MinKNOW closes a file every hour, so a run that has been silent for longer is over.
_LIVE_SECONDS = 75 * 60


class Verdict(NamedTuple):
    state: str
    reason: str


@dataclass(eq=False)
class Unit:
    """A stretch of a part's rows that is committed as a whole."""

    part: "Part"
    entries: list[Entry] = field(default_factory=list)  # to be called
    reads: int = 0  # these two count repeats as well
    samples: int = 0
    end_row: int = 0
    alone: bool = False  # nothing else runs beside it, so a crash is its own
    reported_samples: int = 0
    result: Called | None = None


@dataclass(eq=False)
class Run:
    record: RunRecord
    staged: dict[str, Staged] = field(default_factory=dict)
    published_at: dict[str, float] = field(default_factory=dict)  # by stream; monotonic
    first_call_at: float | None = None
    last_arrival_at: float = -math.inf
    last_turn: int = 0
    bases_at_start: int = 0
    inflow: Inflow = field(default_factory=Inflow)
    parts: set["Part"] = field(default_factory=set)
    queue: list["Part"] = field(default_factory=list)  # those with work left, oldest first
    ending: FinalSummary | None = None
    statistics: bytes = b""  # as stored, which is a tenth of the size
    reported: str = ""  # the state and the reads that its last report shows
    analysis: RunAnalysis | None = None  # None until its signal is seen
    samples: dict[str, bytes] = field(default_factory=dict)  # as stored; replaced, never changed
    assessed: tuple[object, dict[str, Any]] | None = None  # the last assessment, and of what
    stream_reads: Counter[str] = field(default_factory=Counter)  # since the start
    held: str = ""  # why its analysis cannot be done
    retry_at: float = 0.0

    def is_live(self, now: float) -> bool:
        return self.ending is None and now - self.last_arrival_at < _LIVE_SECONDS

    def active_seconds(self, now: float) -> float:
        return 0.0 if self.first_call_at is None else now - self.first_call_at

    @property
    def name(self) -> str:
        return self.record.stem


def packing_for(run: Run, publishing: Publishing) -> Packing:
    analysis = run.analysis or RunAnalysis()
    if analysis.needs_bam:  # only BAM can hold alignments and modified bases
        publishing = publishing.model_copy(update={"formats": (*publishing.formats, "bam")})
    return Packing(publishing, analysis.plan, analysis.modified_bases, not analysis.is_plain)


@dataclass(eq=False)
class Part:
    record: PartRecord
    file: "File"
    run: Run
    listed: deque[Entry] = field(default_factory=deque)  # not yet in a unit
    listed_to_row: int = 0
    units: deque[Unit] = field(default_factory=deque)  # not yet committed, in order
    careful_to_row: int = 0  # a worker died somewhere before this row
    blame: int = 0  # on the next read
    blocked: str = ""  # why it has no model

    @property
    def drained(self) -> bool:
        return self.record.next_row >= self.record.end_row

    def order(self) -> list[tuple[int, str]]:
        return natural_order(self.file.record.path)


@dataclass(eq=False)
class File:
    record: FileRecord
    parts: list[Part] = field(default_factory=list)
    sighting: Sighting | None = None  # None if it is not there
    changed_at: float = 0.0
    surveyed_at: float = -math.inf
    suspect: bool = False  # reading it has just failed, so nothing is done until the next survey
    listing_blame: int = 0
    retry: bool = False  # an earlier daemon gave some of it up, and it gets another chance
    crashing_reads: int = 0  # in a row
    settled: tuple[object, object] | None = None  # once it is done: as what, and its account

    @property
    def changed(self) -> bool:
        if self.sighting is None:
            return False
        return self.retry or self.sighting.fingerprint != self.record.fingerprint

    @property
    def drained(self) -> bool:
        return all(part.drained for part in self.parts)

    @property
    def surveyed(self) -> bool:
        return self.surveyed_at > -math.inf

    @property
    def workable(self) -> bool:
        if self.sighting is None or self.suspect or self.record.fault in (INCOMPLETE, UNREADABLE):
            return False
        return not (self.changed and self.record.closed)  # its rows may be others now

    def verdict(self) -> Verdict:
        record = self.record
        if self.changed and (record.closed or not self.parts):
            return Verdict(WAITING, "It is about to be examined.")
        if record.fault == DAMAGED and self.drained:
            return Verdict(DAMAGED, record.reason)
        if self.sighting is None and not (self.drained and record.closed):
            return Verdict(
                WAITING,
                f"{record.path} disappeared before all of it was called. Put it back, or connect "
                "its disk again.",
            )
        if record.fault in (INCOMPLETE, UNREADABLE):
            return Verdict(WAITING, record.reason)
        if not self.drained:
            blocked = (part.blocked for part in self.parts if part.blocked and not part.drained)
            return Verdict(WAITING, next(blocked, "Its reads are being called, or are queued."))
        if not record.closed:
            return Verdict(WAITING, "It is still open. Its reads are called as they appear.")
        if damaged := [part.record for part in self.parts if part.record.damaged_reads]:
            lost = counted(sum(part.damaged_reads for part in damaged), "read")
            return Verdict(
                DAMAGED, f"{damaged[0].first_damage} In all, {lost} could not be called."
            )
        return Verdict(DONE, "")
