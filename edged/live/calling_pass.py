"""One pass over the watched files into one output folder, through any fault of its storage."""

import sqlite3
import time
from collections.abc import Callable

from edged.core.errors import StorageError
from edged.core.settings import Settings
from edged.live.inventory import Inventory
from edged.live.ledger import OutputSet
from edged.live.publisher import LedgerBehindError, Publisher
from edged.live.scheduler import Scheduler
from edged.live.session import Session
from edged.live.storage import Storage
from edged.live.tracked import Run
from edged.live.watcher import Picture

_CHECK_SECONDS = 1
_RETRY_SECONDS = 3
_FAULTS = (StorageError, LedgerBehindError, sqlite3.Error, OSError)

Guard = Callable[[Callable[[], None]], None]


class CallingPass:
    def __init__(
        self,
        settings: Settings,
        storage: Storage,
        make_scheduler: Callable[[OutputSet, Inventory, Guard], Scheduler],
    ) -> None:
        self._settings, self.storage, self._make_scheduler = settings, storage, make_scheduler
        self.picture: Picture | None = None
        self.session: Session | None = None
        self.fault: StorageError | None = None  # needs the storage opened again
        self._full: StorageError | None = None  # passes when there is room
        self._due_at = 0.0
        self._is_first_session = True

    @property
    def errors(self) -> list[StorageError]:
        return [error for error in (self.fault, self._full) if error]

    @property
    def runs(self) -> list[Run]:
        return list(self.session.inventory.runs.values()) if self.session else []

    @property
    def wants_step(self) -> bool:
        return self.session is not None and self.session.scheduler.wants_step

    def has_work(self, run: Run | None = None) -> bool:
        runs = [run] if run else self.runs
        return self.session is not None and any(map(self.session.scheduler.has_work, runs))

    @property
    def has_seen_all(self) -> bool:
        if not (self.session and self.picture) or self.fault:
            return False
        unsettled = self.session.inventory.unsettled
        return not any(file.changed or file.suspect or not file.surveyed for file in unsettled)

    def is_idle(self) -> bool:
        held_up = self._full and any(run.staged for run in self.runs)
        return self.has_seen_all and not (self.has_work() or held_up)

    def see(self, picture: Picture) -> None:
        self.picture = picture
        if session := self.session:
            self.guarded(lambda: session.inventory.see(picture, time.monotonic()))

    def mind_storage(self, now: float) -> None:
        if now >= self._due_at:
            self.guarded(self._check if self.session and not self.fault else self._open)

    def work(self, may_call: Callable[[], bool]) -> None:
        def step() -> None:
            if self.session and self.picture:
                now = time.monotonic()
                if not self.errors:  # first, so that no work starts while publishing keeps failing
                    self.session.publish_due(now)
                self.session.scheduler.step(now, lambda: not self.errors and may_call())
                if not self.errors:  # the step may have finished a file that ends in repeats
                    self.session.publish_due(now)

        self.guarded(step)

    def flush(self) -> None:
        if (session := self.session) and not self.fault:
            self.guarded(lambda: session.publish_due(time.monotonic(), everything=True))

    def guarded(self, action: Callable[[], None]) -> None:
        """After a storage fault nothing in memory is trusted: all is loaded as at a start."""
        try:
            action()
        except _FAULTS as error:
            self._end_session()
            self.fault = self.storage.digest(error)
            self._due_at = time.monotonic() + (_RETRY_SECONDS if self.fault else 0)

    def _open(self) -> None:
        self._due_at = time.monotonic() + _RETRY_SECONDS
        try:
            self._begin_session(*self.storage.open())
        except StorageError as error:
            self.fault = error
            if self.session is None and (known := self.storage.known_set()):
                self._begin_session(known, None)
        else:
            self.fault = None
            self._check()

    def _check(self) -> None:
        assert self.session
        assert self.session.publisher
        self._due_at = time.monotonic() + _CHECK_SECONDS
        self.storage.folder.confirm(self.session.publisher.marker)
        roots = self.picture.roots.values() if self.picture else ()
        self._full = self.storage.folder.lack_of_room({device for device, _ in roots})

    def _begin_session(self, ledger: OutputSet, publisher: Publisher | None) -> None:
        self._end_session()
        inventory = Inventory(ledger, self._settings.watching.abandoned_after_seconds)
        if self._is_first_session:
            inventory.give_second_chances()
        self._is_first_session = False
        scheduler = self._make_scheduler(ledger, inventory, self.guarded)
        self.session = Session(self._settings, ledger, inventory, scheduler, publisher)
        if self.picture:
            inventory.see(self.picture, time.monotonic())

    def _end_session(self) -> None:
        if self.session:
            self.session.scheduler.retired = True
        self.session = None
