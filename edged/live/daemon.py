"""The main loop. One thread owns all the state; other threads post functions to it."""

import logging
import queue
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edged.core.errors import StorageError
from edged.core.settings import Settings
from edged.live.accounts import Alert
from edged.live.bulletin import Bulletin
from edged.live.crew import Crew
from edged.live.indexing import Indexing
from edged.live.inventory import Inventory
from edged.live.ledger import OutputSet
from edged.live.publisher import LedgerBehindError, Publisher
from edged.live.run_models import RunModels
from edged.live.scheduler import Scheduler
from edged.live.session import Session
from edged.live.storage import Storage
from edged.live.throughput import Throughput
from edged.live.watcher import Picture, Watcher
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.networks.store import ModelStore

_TICK_SECONDS = 0.25
_STORAGE_CHECK_SECONDS = 1
_STORAGE_RETRY_SECONDS = 2
_WORKER_ALERT_SECONDS = 300
_STORAGE_FAULTS = (StorageError, LedgerBehindError, sqlite3.Error, OSError)

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, settings: Settings, scratch: Path, new_output: bool = False) -> None:
        self._settings = settings
        store = ModelStore(settings.models_directory)
        chooser = ModelChooser(settings.model, store)
        # Before any run has asked for a model, the demo's small one proves the device.
        self._first_model = chooser.fixed or ModelChooser(DEMO_MODEL, store).fixed
        self._preload = chooser.fixed is not None
        self._device_proven = False
        # Bounded by its senders: a child has a few tasks at most, the watcher one picture.
        self._posted: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        timeout_seconds = settings.basecalling.worker_timeout_seconds
        self._indexing = Indexing(scratch, self._posted.put, timeout_seconds)
        self._crew = Crew(settings, scratch, self._posted.put)
        self._models = RunModels(chooser)
        self._throughput = Throughput()
        self._watcher = Watcher(settings, self._posted.put, self._see)
        self._storage = Storage(settings, new_output)
        self._picture: Picture | None = None
        self._session: Session | None = None
        self._fault: StorageError | None = None  # needs the storage opened again
        self._full: StorageError | None = None  # passes when there is room
        self._storage_due_at = 0.0
        self._is_first_session = True
        self._stopping = False
        self.bulletin = Bulletin(settings)

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self._stopping = True
        self._posted.put(lambda: None)

    def run(self, until_idle: bool = False) -> int:
        """Returns the exit code."""
        try:
            self._watcher.start()
            self._supervise(time.monotonic())
            self._guarded(self._open_storage)
            if until_idle and self._fault:
                raise self._fault
            while not self._stopping and not (until_idle and self._is_idle()):
                self._turn()
            self._guarded(self._flush)
            self._report(time.monotonic(), force=True)
            failed = self.bulletin.accounts.failures or (self._picture and self._picture.problems)
            return int(until_idle and bool(failed or self._fault or not self._is_idle()))
        finally:
            self._watcher.stop()
            children = (self._crew.worker, self._crew.builder, self._indexing.child)
            for child in filter(None, children):
                child.stop()
                child.wait(1)
            self._storage.close()

    def _turn(self) -> None:
        hurried = self._session and self._session.scheduler.wants_step
        with suppress(queue.Empty):
            self._guarded(self._posted.get(timeout=0 if hurried else _TICK_SECONDS))
        # Whatever came during a slow write is heard before anyone is judged to have hung.
        for _ in range(self._posted.qsize()):
            self._guarded(self._posted.get())
        now = time.monotonic()
        self._supervise(now)
        if now >= self._storage_due_at:
            self._guarded(
                self._check_storage if self._session and not self._fault else self._open_storage
            )
        self._guarded(self._work)
        self._report(time.monotonic())

    def _supervise(self, now: float) -> None:
        self._indexing.supervise(now)
        self._crew.supervise(now)
        if self._first_model and (self._preload or not self._device_proven):
            engine = (self._crew.load if self._preload else self._crew.build)(self._first_model)
            if engine.error and not self._device_proven:
                raise engine.error
            self._device_proven |= engine.loaded if self._preload else engine.built is not None

    def _work(self) -> None:
        if self._session and self._picture:
            now, running = time.monotonic(), not (self._fault or self._full)
            if running:  # first, so that no work is started while publishing keeps failing
                self._session.publish_due(now)
            self._session.scheduler.step(now, may_call=running and self._device_proven)

    def _flush(self) -> None:
        if self._session and not self._fault:
            self._session.publish_due(time.monotonic(), everything=True)

    def _see(self, picture: Picture) -> None:
        self._picture = picture
        if self._session:
            self._session.inventory.see(picture, time.monotonic())

    def _open_storage(self) -> None:
        self._storage_due_at = time.monotonic() + _STORAGE_RETRY_SECONDS
        try:
            self._begin_session(*self._storage.open())
        except StorageError as error:
            self._fault = error
            if self._session is None and (known := self._storage.known_set()):
                self._begin_session(known, None)
        else:
            self._fault = None
            self._check_storage()

    def _check_storage(self) -> None:
        assert self._session
        assert self._session.publisher
        self._storage_due_at = time.monotonic() + _STORAGE_CHECK_SECONDS
        self._storage.folder.confirm(self._session.publisher.marker)
        roots = self._picture.roots.values() if self._picture else ()
        self._full = self._storage.folder.lack_of_room({device for device, _ in roots})

    def _begin_session(self, ledger: OutputSet, publisher: Publisher | None) -> None:
        self._end_session()
        inventory = Inventory(ledger, self._settings.watching.abandoned_after_seconds)
        if self._is_first_session:
            inventory.give_second_chances()
        self._is_first_session = False
        scheduler = Scheduler(
            ledger, inventory, self._indexing, self._crew, self._models, self._throughput
        )
        self._session = Session(self._settings, ledger, inventory, scheduler, publisher)
        if self._picture:
            inventory.see(self._picture, time.monotonic())

    def _end_session(self) -> None:
        self._session = None
        self._indexing.ignore_answer()
        self._crew.ignore_answers()

    def _guarded(self, action: Callable[[], None]) -> None:
        """After a storage fault nothing in memory is trusted: all is loaded as at a start."""
        try:
            action()
        except _STORAGE_FAULTS as error:
            self._end_session()
            self._fault = self._storage.digest(error)
            self._storage_due_at = time.monotonic() + (_STORAGE_RETRY_SECONDS if self._fault else 0)

    def _has_work(self) -> bool:
        if self._session is None:
            return False
        inventory, scheduler = self._session.inventory, self._session.scheduler
        return bool(self._crew.tasks) or any(map(scheduler.has_work, inventory.runs.values()))

    def _is_idle(self) -> bool:
        if not (self._session and self._picture and self._device_proven) or self._fault:
            return False
        inventory = self._session.inventory
        unexamined = (f for f in inventory.unsettled if f.changed or f.suspect or not f.surveyed)
        held_up = self._full and any(run.staged for run in inventory.runs.values())
        return not (self._has_work() or held_up or any(unexamined))

    def _report(self, now: float, force: bool = False) -> None:
        errors = [error for error in (self._fault, self._full) if error]
        alerts = [Alert("error", str(error)) for error in errors]
        if self._indexing.failed_starts >= 3:
            alerts.append(Alert("error", "The process that reads files cannot start. See the log."))
        warnings = [*(self._picture.problems if self._picture else ()), *self._storage.notices]
        warnings += self._models.warnings
        for engine in self._crew.engines.values():
            warnings += engine.built.warnings if engine.built else ()
        if self._crew.deaths and now - self._crew.deaths[-1][0] < _WORKER_ALERT_SECONDS:
            warnings.append("A worker stopped and was replaced. Its reads are called again.")
        alerts += [Alert("warning", warning) for warning in warnings]

        if errors:
            state = "paused"
        elif not (self._picture and self._device_proven):
            state = "starting"
        elif self._has_work():
            state = "basecalling"
        else:
            state = "error" if any(e.error for e in self._crew.engines.values()) else "idle"
        inventory = self._session.inventory if self._session and self._picture else None
        rate = self._throughput.samples_per_second(now)
        self.bulletin.update(now, state, self._crew.provider, rate, alerts, inventory, force)
