"""Decides what is looked at and called next, and commits the results in order."""

import itertools
import time
from collections.abc import Callable
from dataclasses import replace
from weakref import WeakKeyDictionary

from edged.core.errors import DamagedInputError, DeviceError, ModelError, StorageError, UsageError
from edged.core.types import RunInfo
from edged.live.crew import Crew
from edged.live.indexing import Indexing
from edged.live.inventory import Inventory
from edged.live.ledger import OutputSet
from edged.live.messages import Called, Died, Failed, Listed, ListReads, Progress, Survey, Surveyed
from edged.live.run_analysis import RunAnalysis
from edged.live.run_models import RunModels
from edged.live.station import Station
from edged.live.task_room import TaskRoom
from edged.live.throughput import Throughput
from edged.live.tracked import File, Part, Run, Unit
from edged.live.watcher import Sighting
from edged.networks.store import Model

_UNITS_UNCOMMITTED = 16  # of one part for each device, waiting behind a very long read
_REPEAT_UNITS_A_STEP = 5
_LOW_ON_ENTRIES = 500
_PARTS_LOOKED_AHEAD = 3

# A read or a file is given up when the blame for crashes reaches the limit. A kill from outside
# weighs little: it may be the kernel's answer to a huge read, but is more often someone's hand.
_BLAME_LIMIT, _BLAME_FOR_CRASH, _BLAME_FOR_KILL = 6, 3, 1
_CRASHING_READS_LIMIT = 2
_ANALYSIS_FAULTS = (ModelError, StorageError, UsageError)
_AGAIN = "It is tried again when the file changes or edged restarts."


class Scheduler:
    def __init__(
        self,
        ledger: OutputSet,
        inventory: Inventory,
        indexing: Indexing,
        crew: Crew,
        models: RunModels,
        throughput: Throughput,
        accepts: Callable[[Run], bool],
        guard: Callable[[Callable[[], None]], None],
        analysis_for: Callable[[RunInfo], RunAnalysis] = lambda run: RunAnalysis(),
    ) -> None:
        self._ledger, self._inventory = ledger, inventory
        self._indexing, self._crew, self._models = indexing, crew, models
        self._throughput, self._accepts = throughput, accepts
        self._guard, self._analysis_for = guard, analysis_for
        self.retired = False  # its session is over, and answers to it are ignored
        self._turns = itertools.count(1)
        self._listed_last = False
        self._running: set[Unit] = set()
        self._low_on_entries = _LOW_ON_ENTRIES
        self._excused: WeakKeyDictionary[Part, Died] = WeakKeyDictionary()
        self.wants_step = False  # there is more to do, and no message will say so

    def step(self, now: float, may_call: Callable[[], bool]) -> None:
        self.wants_step = False
        for _ in range(_REPEAT_UNITS_A_STEP):
            if not (self._crew.has_room and may_call() and self._start_unit(now)):
                break
        else:
            self.wants_step = True
        if self._indexing.free:
            # By turns, so that neither a long backlog nor a busy worker starves the other.
            jobs = [self._start_listing, self._start_survey]
            for job in jobs[::-1] if self._listed_last else jobs:
                if job(now):
                    self._listed_last = job == self._start_listing
                    break

    def has_work(self, run: Run) -> bool:
        workable = (part.file.workable and not part.blocked for part in run.queue)
        return not run.held and (run.record.is_redoing or (any(workable) and self._accepts(run)))

    def _answer(self, handle: Callable[..., None], *context: object) -> Callable[[object], None]:
        return lambda reply: None if self.retired else self._guard(lambda: handle(*context, reply))

    def _candidates(self, now: float) -> list[tuple[Part, Model]]:
        """The next few parts of each run. Live runs come first, and equals take turns."""
        found: list[tuple[Part, Model]] = []
        waiting = (run for run in self._inventory.runs.values() if run.queue and self._accepts(run))
        for run in sorted(waiting, key=lambda run: (not run.is_live(now), run.last_turn)):
            unsent = (p for p in run.queue if p.listed or p.listed_to_row < p.record.end_row)
            with_models = ((p, self._model_for(p, now)) for p in unsent if p.file.workable)
            usable = ((part, model) for part, model in with_models if model)
            found += itertools.islice(usable, _PARTS_LOOKED_AHEAD)
        return found

    def _model_for(self, part: Part, now: float) -> Model | None:
        run = part.run
        if run.analysis is None:
            self._inventory.book.set_analysis(run, self._analysis_for(part.record.info))
        assert run.analysis
        if now < run.retry_at:
            return None
        choice = self._models.choose(
            part.record.info, now, run.record.model, run.analysis.modified_bases
        )
        error = self._crew.load(choice).error if isinstance(choice, Model) else choice
        if part.blocked != (blocked := str(error or "")):
            part.blocked = blocked
            self._inventory.revision += 1
        return None if error or not isinstance(choice, Model) else choice

    def _start_survey(self, now: float) -> bool:
        file = self._inventory.next_survey(now)
        if file and file.sighting:
            self._indexing.ask(
                Survey(file.record.path), self._answer(self._surveyed, file, file.sighting)
            )
        return file is not None

    def _surveyed(self, file: File, sighting: Sighting, reply: object) -> None:
        if file.sighting is None:
            return
        if isinstance(reply, Surveyed):
            self._inventory.surveyed(file, sighting, reply, time.monotonic())
        elif isinstance(reply, Failed):
            self._inventory.survey_failed(file, sighting, reply.error, time.monotonic())
        elif isinstance(reply, Died):
            self._blame_file(file, sighting, reply)

    def _start_listing(self, now: float) -> bool:
        for part, _ in self._candidates(now):
            record = part.record
            if len(part.listed) < self._low_on_entries and part.listed_to_row < record.end_row:
                path = part.file.record.path
                request = ListReads(path, record.info, part.listed_to_row, record.end_row)
                self._indexing.ask(request, self._answer(self._listed, part, request))
                return True
        return False

    def _listed(self, part: Part, request: ListReads, reply: object) -> None:
        file = part.file
        if not file.sighting or part not in file.parts or part.listed_to_row != request.first_row:
            return
        if isinstance(reply, Listed) and reply.entries:
            part.listed.extend(reply.entries)
            part.listed_to_row = reply.entries[-1].row + 1
            file.listing_blame = 0
        elif isinstance(reply, Died):
            self._blame_file(file, file.sighting, reply)
        else:
            self._inventory.doubt(file)
            self._blame_file(file, file.sighting, Died("its reads could not be listed", True))

    def _blame_file(self, file: File, sighting: Sighting, death: Died) -> None:
        file.listing_blame += _BLAME_FOR_KILL if death.killed_from_outside else _BLAME_FOR_CRASH
        if file.listing_blame > _BLAME_LIMIT:
            self._isolate(file, sighting.fingerprint, death.how)

    def _isolate(self, file: File, fingerprint: str, how: str) -> None:
        reason = (
            f"{file.record.path} is set aside, because reading it keeps stopping a worker ({how}). "
            f"Copy it again from the sequencer. {_AGAIN}"
        )
        file.listing_blame = file.crashing_reads = 0
        record = replace(file.record, fingerprint=fingerprint, reason=reason, retry_at_start=True)
        self._inventory.condemn(file, record)

    def _start_unit(self, now: float) -> bool:
        if any(unit.alone for unit in self._running):
            return False
        for part, model in self._candidates(now):
            station = self._crew.free_station(model) if part.listed else None
            if not station or len(part.units) >= _UNITS_UNCOMMITTED * len(self._crew.stations):
                continue
            alone = part.listed[0].row < part.careful_to_row
            if alone and self._crew.tasks:
                return False
            unit = self._gather(part, self._room(model, station), alone)
            if not unit.reads:
                continue
            # Enough are listed ahead for every device to get a whole task.
            wanted_entries = (len(self._crew.stations) + 1) * len(unit.entries)
            self._low_on_entries = max(_LOW_ON_ENTRIES, wanted_entries)
            part.units.append(unit)
            part.run.last_turn = next(self._turns)
            if unit.entries:
                self._running.add(unit)
                answer = self._answer(self._answered, unit, model, station, now)
                published = self._ledger.published_parts(entry.read_id for entry in unit.entries)
                path = part.file.record.path
                self._crew.call(path, unit.entries, model, answer, part.run, published)
            else:
                unit.result = Called(0)
                self._commit(part)
            return True
        return False

    def _room(self, model: Model, station: Station) -> TaskRoom:
        built = station.engines[model].built
        assert built
        samples = self._throughput.unit_samples(model, station.device.name)
        return TaskRoom(samples, built.batch_chunks, built.fixed_chunking)

    def _gather(self, part: Part, room: TaskRoom, alone: bool) -> Unit:
        unit = Unit(part, alone=alone)
        uncommitted = {
            entry.read_id.lower()
            for run in self._inventory.runs.values()
            for queued in run.queue
            for other in queued.units
            for entry in other.entries
        }
        while part.listed and room.takes(part.listed[0].samples, unit.reads):
            entry = part.listed[0]
            # A second copy waits for the fate of the first, which may turn out to be corrupt.
            if entry.read_id and entry.read_id.lower() in uncommitted:
                break
            part.listed.popleft()
            unit.reads, unit.samples = unit.reads + 1, unit.samples + entry.samples
            unit.end_row = entry.row + 1
            if not entry.read_id or not self._ledger.knows(entry.read_id):
                unit.entries.append(entry)
                uncommitted.add(entry.read_id.lower())
                room.add(entry.samples)
                if alone:
                    break
        return unit

    def _answered(
        self, unit: Unit, model: Model, station: Station, started: float, reply: object
    ) -> None:
        if isinstance(reply, Progress):
            unit.reported_samples += reply.samples
            self._throughput.add(model, reply.samples)
            return
        self._running.discard(unit)
        part = unit.part
        if isinstance(reply, Died) and self._is_excused(unit, reply):
            if unit in part.units:
                self._inventory.rewind(part.file)
            return
        if unit not in part.units:  # its file was rewound meanwhile
            if isinstance(reply, Died):
                part.careful_to_row = max(part.careful_to_row, unit.end_row)
            return
        if isinstance(reply, Called):
            seconds = time.monotonic() - started
            self._throughput.learn(model, unit.reported_samples, seconds, station.device.name)
            unit.result, part.blame, part.file.crashing_reads, part.run.held = reply, 0, 0, ""
            self._commit(part)
        elif isinstance(reply, Died):
            self._blame_unit(unit, reply)
        elif isinstance(reply, Failed) and isinstance(reply.error, DeviceError):
            self._inventory.rewind(part.file)
        elif isinstance(reply, Failed) and isinstance(reply.error, _ANALYSIS_FAULTS):
            self._inventory.rewind(part.file)  # the run's analysis is at fault, and no read
            self._inventory.book.hold(part.run, str(reply.error))
        elif isinstance(reply, Failed):
            # Usually a rename under our feet. If it goes on, it is a bad sector.
            self._blame_unit(
                unit, Died(str(reply.error), not isinstance(reply.error, DamagedInputError))
            )
            self._inventory.doubt(part.file)

    def _is_excused(self, unit: Unit, death: Died) -> bool:
        """Looking for a read to blame idles all devices but one, so it waits for a second death."""
        several = len(self._crew.stations) > 1 and not unit.alone
        return several and self._excused.setdefault(unit.part, death) is death

    def _blame_unit(self, unit: Unit, death: Died) -> None:
        part, file = unit.part, unit.part.file
        part.careful_to_row = max(part.careful_to_row, unit.end_row)
        if unit.alone:
            part.blame += _BLAME_FOR_KILL if death.killed_from_outside else _BLAME_FOR_CRASH
        if part.blame < _BLAME_LIMIT:
            self._inventory.rewind(file)
            return
        part.blame = 0
        file.crashing_reads += 1
        if file.crashing_reads >= _CRASHING_READS_LIMIT:
            self._isolate(file, file.record.fingerprint, death.how)
            return
        message = (
            f"{file.record.path}: read {unit.entries[0].read_id} is left out, because it keeps "
            f"stopping a worker ({death.how}). {_AGAIN}"
        )
        self._inventory.retry_at_next_start(file)
        unit.result = Called(0, damage=[message])
        self._commit(part)

    def _commit(self, part: Part) -> None:
        while part.units and (result := part.units[0].result):
            self._excused.pop(part, None)
            self._inventory.commit(part.units.popleft(), result, time.monotonic())
