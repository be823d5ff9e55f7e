"""The process that looks inside signal files, so that no file can crash or stall the daemon."""

import itertools
import time
from collections.abc import Iterator
from weakref import WeakKeyDictionary

from edged.core.errors import DamagedInputError, EdgedError
from edged.core.types import RunInfo
from edged.live.child import Parent
from edged.live.messages import Extent, Failed, Listed, ListReads, Progress, Survey, Surveyed
from edged.reads.open_files import OpenFiles
from edged.reads.signal_file import MOST_READ_SAMPLES, Entry, SignalFile

_PAGE_READS = 2000
IDLE_SECONDS = 10  # after which files are let go, so that their disk can be unmounted


class Indexer:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self.files = OpenFiles()
        # A growing file is counted from where the last count stopped.
        self._counted: WeakKeyDictionary[SignalFile, dict[RunInfo, Extent]] = WeakKeyDictionary()

    def survey(self, request: Survey) -> Surveyed:
        file = self.files.get(request.path)
        extents = self._counted.setdefault(file, {})
        damage = ""
        try:
            for entry in self._entries(file, max((e.end_row for e in extents.values()), default=0)):
                reads, samples, _ = extents.get(entry.run, Extent())
                extents[entry.run] = Extent(reads + 1, samples + entry.samples, entry.row + 1)
        except DamagedInputError as error:
            if not extents:
                raise
            damage = str(error)
        identity = file.identity or next((entry.read_id for entry in file.entries()), "")
        return Surveyed(identity, file.finished, extents, damage)

    def list_reads(self, request: ListReads) -> Listed:
        entries = self._entries(self.files.get(request.path), request.first_row)
        surveyed = itertools.islice(entries, request.end_row - request.first_row)
        wanted = (entry for entry in surveyed if entry.run == request.run)
        return Listed(list(itertools.islice(wanted, _PAGE_READS)))

    def _entries(self, file: SignalFile, first_row: int) -> Iterator[Entry]:
        reported = time.monotonic()
        for entry in file.entries(first_row):
            if time.monotonic() - reported > 0.5:
                reported = time.monotonic()
                self._parent.send(Progress(0, 0))
            # A corrupt length must not overflow the totals; the read itself is refused later.
            too_long = entry.samples > MOST_READ_SAMPLES
            yield entry._replace(samples=MOST_READ_SAMPLES + 1) if too_long else entry


def main() -> None:
    parent = Parent()
    indexer = Indexer(parent)
    import edged.reads.pod5_tail  # noqa: F401 (so that the first file does not wait for it)

    parent.send(Progress(0, 0))
    while True:
        request = parent.receive(IDLE_SECONDS)
        try:
            if isinstance(request, Survey):
                parent.send(indexer.survey(request))
            elif isinstance(request, ListReads):
                parent.send(indexer.list_reads(request))
            else:
                indexer.files.close()
        except EdgedError as error:
            parent.send(Failed(error))
