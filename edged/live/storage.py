"""Opens the ledger and the output folder together, and brings them into agreement."""

import logging
import sqlite3
from collections.abc import Callable

from edged.core import durable
from edged.core.errors import StorageError, UsageError, cause
from edged.core.settings import Settings
from edged.live.ledger import FILE_NAME, Ledger, OutputSet, is_corruption, set_aside
from edged.live.output_folder import OutputFolder
from edged.live.publisher import LedgerBehindError, Publisher
from edged.live.rebuild import rebuild
from edged.live.records import RunRecord
from edged.live.tally import recount

log = logging.getLogger(__name__)


class Storage:
    def __init__(
        self, settings: Settings, new_output: bool = False, alive: Callable[[], None] = lambda: None
    ) -> None:
        self._state = settings.state
        self._new_output, self._alive = new_output, alive
        self._has_been_open = False
        self._ledger: Ledger | None = None
        self.folder = OutputFolder(settings)
        self.notices: list[str] = []

    def open(self) -> tuple[OutputSet, Publisher]:
        """What a start does. It is also the way back from any fault."""
        for _ in range(3):
            try:
                return self._open()
            except (sqlite3.Error, OSError, LedgerBehindError) as error:
                if problem := self.digest(error):
                    raise problem from error
        raise StorageError(f"The ledger in {self._state} keeps getting corrupted. Check its disk.")

    def known_set(self) -> OutputSet | None:
        """What the ledger remembers of the output folder, even while that is away."""
        return self._ledger.set_at(self.folder.root) if self._ledger else None

    def digest(self, error: Exception) -> StorageError | None:
        """Deals with a fault. None if `open` can be tried again at once."""
        if isinstance(error, StorageError):
            return error
        if isinstance(error, OSError):
            return self.folder.unwritable(error)
        if isinstance(error, LedgerBehindError):
            self._notice(f"The ledger did not match {error}, and was rebuilt from the output.")
            try:
                if self._ledger and (stale := self.known_set()):
                    with self._ledger.transaction():
                        stale.forget()
            except sqlite3.Error as failure:
                self.digest(failure)
            return None
        assert isinstance(error, sqlite3.Error)
        self.close()
        if not is_corruption(error):
            return StorageError(
                f"The ledger {self._state / FILE_NAME} cannot be written ({cause(error)}), so work "
                "is paused. Make room on its disk, and work resumes by itself."
            )
        self._notice(
            f"The ledger was corrupt ({cause(error)}), and was rebuilt from the output. The old "
            f"one is kept as {set_aside(self._state)}."
        )
        return None

    def close(self) -> None:
        if self._ledger:
            self._ledger.close()
            self._ledger = None
        self.folder.unlock()

    def _open(self) -> tuple[OutputSet, Publisher]:
        durable.make_folder(self._state)
        ledger = self._ledger = self._ledger or Ledger(self._state)
        self.folder.unlock()
        marker = self.folder.marker()
        if marker is None:
            self._create_folder()
        self.folder.lock()
        was_marked, marker = marker is not None, marker or self.folder.mark()
        durable.sync(self.folder.root)  # the marker must outlast the ledger's record of it
        output_set = ledger.set_marked(marker)
        if output_set is None:
            if was_marked:
                log.info("Rebuilding the ledger from %s", self.folder.root)
            output_set = rebuild(ledger, self.folder.root, marker, was_marked, self._alive)
        with ledger.transaction():
            output_set.locate(self.folder.root)
        self._has_been_open = True
        publisher = Publisher(output_set, self.folder, marker, self._alive)
        for run in output_set.load(RunRecord):
            publisher.recover(run)
            if run.reads and not output_set.statistics(run.id)[0]:
                statistics, samples = recount(output_set, self.folder.root, run, self._alive)
                with ledger.transaction():
                    output_set.save_statistics(run.id, statistics)
                    output_set.save_samples(run.id, samples)
        return output_set, publisher

    def _create_folder(self) -> None:
        if self._has_been_open or (self.known_set() and not self._new_output):
            raise self.folder.vanished()
        try:
            durable.make_folder(self.folder.root)
            self.folder.lock()
        except OSError as error:
            raise UsageError(
                f"The output folder {self.folder.root} cannot be made: {cause(error)}. "
                "Choose another --output."
            ) from error

    def _notice(self, message: str) -> None:
        self.notices = [*self.notices[-2:], message]
