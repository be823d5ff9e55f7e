"""Accounts for every file that was ever seen, and for the runs in them."""

import bisect
import hashlib
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from edged.core.errors import DamagedInputError, EdgedError, IncompleteInputError
from edged.core.text import counted
from edged.core.types import RunInfo
from edged.live.final_summary import FinalSummary
from edged.live.ledger import OutputSet
from edged.live.messages import Called, Extent, Surveyed
from edged.live.records import FileRecord, PartRecord, RunRecord
from edged.live.run_book import RunBook
from edged.live.stored_calls import NOT_STORED
from edged.live.tracked import DAMAGED, INCOMPLETE, UNREADABLE, File, Part, Run, Unit
from edged.live.watcher import Picture, Sighting
from edged.output.layout import run_folder, run_stem

_OPEN_FILE_POLL_SECONDS = 0.5
_RETRY_SECONDS = 5
_ABANDONED_AFTER_RUN_SECONDS = 30


class Inventory:
    """If the ledger fails under any method, the inventory must be loaded afresh."""

    def __init__(self, ledger: OutputSet, abandoned_after_seconds: float) -> None:
        self._ledger, self._abandoned_after_seconds = ledger, abandoned_after_seconds
        now = time.monotonic()
        self.book = RunBook(ledger, self._note_change)
        self.runs = {record.id: self.book.load(record, now) for record in ledger.load(RunRecord)}
        by_id = {record.id: File(record, changed_at=now) for record in ledger.load(FileRecord)}
        self.files = {str(file.record.path): file for file in by_id.values()}
        self._by_identity: dict[str, set[File]] = defaultdict(set)
        for file in by_id.values():
            self._by_identity[file.record.identity].add(file)
        for record in ledger.load(PartRecord):
            self._attach(Part(record, by_id[record.file], self.runs[record.run]))
        self.unsettled: dict[File, None] = {}  # those that will need another survey, in order
        self._endings: list[FinalSummary] = []
        self.revision = 0  # rises whenever something shown may have changed

    def see(self, picture: Picture, now: float) -> None:
        self.revision += 1
        self._endings = list(picture.endings.values())
        for run in self.runs.values():
            self._find_ending(run)
        gone = [f for path, f in self.files.items() if f.sighting and path not in picture.files]
        for file in gone:
            file.sighting, file.changed_at = None, now
            self.unsettled.pop(file, None)
            self.rewind(file)
        news = []
        for path, sighting in picture.files.items():
            file = self.files.get(path) or self.files.setdefault(
                path, File(FileRecord(0, Path(path)))
            )
            if file.sighting != sighting:
                file.sighting, file.changed_at = sighting, now
                self._note_arrival(file, sighting, now)
                if file.changed or self._may_yet_change(file):
                    news.append((sighting.modified_nanoseconds, file))
        # The newest are surveyed first, so that a live run is found before the backlog.
        self.unsettled.update((file, None) for _, file in sorted(news, key=lambda new: new[0]))
        for file in [file for file in self.files.values() if file.sighting is None]:
            if not file.parts or self._has_successor(file):
                self._forget(file)

    def next_survey(self, now: float) -> File | None:
        for file in reversed(self.unsettled):
            growing = file.changed or (not file.record.closed and not file.record.fault)
            pause = _OPEN_FILE_POLL_SECONDS if growing or file.suspect else _RETRY_SECONDS
            if now - file.surveyed_at >= pause:
                return file
        return None

    def surveyed(self, file: File, sighting: Sighting, result: Surveyed, now: float) -> None:
        """`sighting` is from before the survey, so a change during it leads to another."""
        old = file.record
        with self._ledger.transaction():
            if not file.parts:
                self._inherit(file, result.identity)
            # Only a file that was open is known to have kept its rows. In any other, each read
            # is looked up again.
            grown = file.record.identity == result.identity and not file.record.closed
            if not grown or file.retry:
                self._drop_parts(file)
            fault, retry_at_start = (
                DAMAGED if result.damage else "",
                old.retry_at_start and bool(file.parts),
            )
            self._save(
                file,
                FileRecord(
                    old.id,
                    old.path,
                    sighting.fingerprint,
                    result.identity,
                    result.closed,
                    fault,
                    result.damage,
                    retry_at_start,
                ),
            )
            for info, extent in result.extents.items():
                if self._extend(file, sighting, info, extent):
                    file.changed_at = now
                    self._note_arrival(file, None if grown else sighting, now)
        self._after_survey(file, now)

    def survey_failed(self, file: File, sighting: Sighting, error: EdgedError, now: float) -> None:
        fault = INCOMPLETE if isinstance(error, IncompleteInputError) else UNREADABLE
        self.rewind(file)
        record = replace(file.record, fingerprint=sighting.fingerprint, reason=str(error))
        if isinstance(error, DamagedInputError):
            self.condemn(file, record)
        else:
            self._save(file, replace(record, fault=fault))
        self._after_survey(file, now)

    def condemn(self, file: File, record: FileRecord) -> None:
        """Nothing more is taken from the file until it changes."""
        with self._ledger.transaction():
            self._drop_parts(file)
            self._save(file, replace(record, fault=DAMAGED))
        file.retry = False
        if not file.changed:
            self.unsettled.pop(file, None)

    def retry_at_next_start(self, file: File) -> None:
        self._save(file, replace(file.record, retry_at_start=True))

    def retry(self, file: File) -> None:
        """Every read in the file is looked up again, and those that are not known are called."""
        file.retry, file.listing_blame, file.crashing_reads = True, 0, 0
        self.unsettled[file] = None
        self.revision += 1

    def give_second_chances(self) -> None:
        """Before the first picture."""
        for file in self.files.values():
            file.retry = file.record.retry_at_start

    def commit(self, unit: Unit, result: Called, now: float) -> None:
        """In one transaction: the calls, their ids, the counters and the place in the file."""
        part, run = unit.part, unit.part.run
        is_stored = all(parcel.calls for parcel in result.parcels)
        record = replace(
            run.record,
            skipped_reads=run.record.skipped_reads + result.skipped,
            repeated_reads=run.record.repeated_reads + unit.reads - len(unit.entries),
            stored_bytes=run.record.stored_bytes if is_stored else NOT_STORED,
        )
        place = replace(
            part.record,
            next_row=unit.end_row,
            settled_reads=part.record.settled_reads + unit.reads,
            settled_samples=part.record.settled_samples + unit.samples,
            damaged_reads=part.record.damaged_reads + len(result.damage),
            first_damage=part.record.first_damage or next(iter(result.damage), ""),
        )
        with self._ledger.transaction():
            self._ledger.add_reads(result.settled_ids)
            self.book.stage(run, record, result.parcels, now)
            part.record = self._ledger.save(place)
        if part.drained:
            run.queue.remove(part)

    def doubt(self, file: File) -> None:
        """Reading it failed; most likely it is being moved."""
        self.rewind(file)
        if file.sighting:
            file.suspect = True
            self.unsettled[file] = None

    @staticmethod
    def rewind(file: File) -> None:
        """Back to what is committed. Results still to come for the file are ignored."""
        for part in file.parts:
            part.units.clear()
            part.listed.clear()
            part.listed_to_row = part.record.next_row

    def _note_change(self) -> None:
        self.revision += 1

    def _after_survey(self, file: File, now: float) -> None:
        file.surveyed_at, file.suspect, file.retry = now, False, False
        if self._is_abandoned(file, now):
            saved = counted(sum(part.record.reads for part in file.parts), "read")
            reason = (
                f"{file.record.path} was never finished: its writer stopped, or it is a copy that "
                f"was cut short. {saved} could be salvaged. If you have a whole copy, put it there."
            )
            self._save(file, replace(file.record, fault=DAMAGED, reason=reason))
        self.unsettled.pop(file, None)
        if file.changed or self._may_yet_change(file):
            self.unsettled[file] = None

    @staticmethod
    def _may_yet_change(file: File) -> bool:
        """Without a change that the watcher would see: in hidden files, or in permissions."""
        fault = file.record.fault
        return fault in (INCOMPLETE, UNREADABLE) or (not fault and not file.record.closed)

    def _is_abandoned(self, file: File, now: float) -> bool:
        if not self._may_yet_change(file) or file.record.fault == UNREADABLE or file.changed:
            return False
        if file.record.fault and not file.drained:
            return False
        run_is_over = any(part.run.ending for part in file.parts) or any(
            file.record.path.parent.parent == ending.folder for ending in self._endings
        )
        patience = _ABANDONED_AFTER_RUN_SECONDS if run_is_over else self._abandoned_after_seconds
        return now - file.changed_at >= min(patience, self._abandoned_after_seconds)

    def _extend(self, file: File, sighting: Sighting, info: RunInfo, extent: Extent) -> bool:
        part = next((part for part in file.parts if part.record.info == info), None)
        if part is None:
            run = self._run_for(info, file.record.path.relative_to(sighting.root))
            part = Part(PartRecord(0, file.record.id, run.record.id, info), file, run)
        elif part.record.end_row >= extent.end_row:
            return False
        reads, samples, end_row = extent
        part.run.inflow.add(time.monotonic(), samples - part.record.samples)
        part.record = self._ledger.save(
            replace(part.record, reads=reads, samples=samples, end_row=end_row)
        )
        self._attach(part)
        self.revision += 1
        return True

    def _attach(self, part: Part) -> None:
        if part not in part.run.parts:
            part.run.parts.add(part)
            part.file.parts.append(part)
            part.listed_to_row = part.record.next_row
        if not part.drained and part not in part.run.queue:
            bisect.insort(part.run.queue, part, key=Part.order)

    def _drop_parts(self, file: File) -> None:
        self.rewind(file)
        for part in file.parts:
            self._ledger.delete(part.record)
            part.run.parts.discard(part)
            if part in part.run.queue:
                part.run.queue.remove(part)
            self.revision += 1
        file.parts = []

    def _inherit(self, file: File, identity: str) -> None:
        """A file that was moved is still one file. If it was open, work carries on inside it."""
        moved = [other for other in self._by_identity[identity] if other.sighting is None]
        for other in moved if identity else ():
            if not file.parts and not other.record.closed:
                self._save(file, replace(file.record, identity=identity, closed=False))
                file.parts, other.parts = other.parts, []
                for part in file.parts:
                    part.file = file
                    part.record = self._ledger.save(replace(part.record, file=file.record.id))
            self._forget(other)

    def _has_successor(self, file: File) -> bool:
        twins = self._by_identity[file.record.identity] if file.record.identity else ()
        return any(other.sighting and other.record.closed for other in twins)

    def _forget(self, file: File) -> None:
        self._drop_parts(file)
        if file.record.id:
            self._ledger.delete(file.record)
        self._by_identity[file.record.identity].discard(file)
        del self.files[str(file.record.path)]

    def _save(self, file: File, record: FileRecord) -> None:
        record = replace(record, id=file.record.id)
        if record != file.record or not record.id:
            self._by_identity[file.record.identity].discard(file)
            file.record = self._ledger.save(record)
            self._by_identity[record.identity].add(file)
            self.revision += 1

    def _run_for(self, info: RunInfo, below_watched: Path) -> Run:
        folder, temporary = run_folder(below_watched)
        same = [run for run in self.runs.values() if run.record.run_id == info.run_id]
        # A run's files move out of the temporary tree, but its output stays in one place.
        fitting = [run for run in same if run.record.folder == folder] or [
            run for run in reversed(same) if temporary or run.record.provisional
        ]
        stem = run_stem(info)
        here = {run.record.stem: run for run in self.runs.values() if run.record.folder == folder}
        if not fitting and stem in here:
            if here[stem].record.run_id:  # another run, whose ids start alike
                stem += "-" + hashlib.sha256(info.run_id.encode()).hexdigest()[:8]
            fitting = [here[stem]] if stem in here else []
        run = fitting[0] if fitting else Run(RunRecord(0, folder, stem, provisional=temporary))
        if run.record.info is None:
            run.record = self._ledger.save(replace(run.record, run_id=info.run_id, info=info))
            self.runs[run.record.id] = run
            self._find_ending(run)
        return run

    def _find_ending(self, run: Run) -> None:
        if info := run.record.info:
            run.ending = next((ending for ending in self._endings if ending.ends(info)), None)

    @staticmethod
    def _note_arrival(file: File, sighting: Sighting | None, now: float) -> None:
        # The wall clock is only a hint here: if it is wrong, runs take turns as equals.
        age = max(0.0, time.time() - sighting.modified_nanoseconds / 1e9) if sighting else 0.0
        for part in file.parts:
            part.run.last_arrival_at = max(part.run.last_arrival_at, now - age)
