"""The daemon's storage path on one thread and without workers, fed with calls made beforehand."""

import time
from functools import cache
from pathlib import Path

from edged.core.settings import Publishing, load_settings
from edged.core.types import Barcode, Call
from edged.live.accounts import take_accounts
from edged.live.inventory import Inventory
from edged.live.messages import Called, Extent, Surveyed
from edged.live.parcels import pack
from edged.live.run_files import stored_calls_path
from edged.live.session import Session
from edged.live.storage import Storage
from edged.live.stored_calls import NOT_STORED, decode, frames
from edged.live.tracked import Unit
from edged.live.watcher import Picture, Sighting
from edged.reads.signal_file import Entry
from edged.simulate.library import Library

BOTH_FORMATS = Publishing(formats=("fastq", "bam"))


@cache
def calls(count):
    """Simulated reads with their true sequences as calls. Every third fails, and has a barcode."""
    library = Library(0, 100)
    return [
        Call(
            read,
            "truth",
            sequence := library.truth[read.read_id],
            "5" * len(sequence),
            read.signal[::6].astype("uint8") % 2,
            *(6, 5.0 if number % 3 == 2 else 20.0, 10, len(read.signal), "pa", 90.0, 20.0),
            barcode=Barcode("kit", "barcode01", "well_1") if number % 3 == 2 else None,
        )
        for number, read in enumerate(library.reads(count))
    ]


class Desk:
    def __init__(self, root, calls, **publishing):
        folders = {name: root / name for name in ("output", "state")}
        self.settings = load_settings(
            None, {"watch": [root / "watch"], "publishing": publishing, **folders}
        )
        self.settings.state.mkdir(exist_ok=True)
        self.calls, self.storage = calls, Storage(self.settings)
        self.ledger, publisher = self.storage.open()
        self.inventory = Inventory(self.ledger, 900)
        self.session = Session(self.settings, self.ledger, self.inventory, self, publisher)

        path, sighting = str(root / "watch/run/pod5/a.pod5"), Sighting(Path(root / "watch"), 1, 1)
        self.inventory.see(Picture({path: sighting}), time.monotonic())
        if (file := self.inventory.files[path]).changed:
            extents = {calls[0].read.run: Extent(len(calls), len(calls), len(calls))}
            self.inventory.surveyed(file, sighting, Surveyed("a", True, extents), time.monotonic())
        (self.part,) = file.parts

    def has_work(self, run):
        return not self.part.drained

    def call(self, count, formats=BOTH_FORMATS):
        first = self.part.record.next_row
        if chosen := self.calls[first : first + count]:
            new = [call for call in chosen if not self.ledger.knows(call.read.read_id)]
            entries = [Entry(0, call.read.read_id, 1, call.read.run) for call in new]
            unit = Unit(self.part, entries, len(chosen), len(chosen), first + len(chosen))
            parcels = pack(new, formats, untrimmed={call: call for call in new})
            result = Called(0, parcels, [entry.read_id for entry in entries])
            self.inventory.commit(unit, result, time.monotonic())

    def publish(self):
        self.session.publish_due(time.monotonic(), everything=True)

    def finish(self, reads_a_batch=3):
        self.publish()
        while not self.part.drained:
            self.call(reads_a_batch)
            self.publish()
        self.storage.close()
        record = self.part.run.record
        if record.stored_bytes != NOT_STORED:
            with stored_calls_path(self.settings.output, record).open("rb") as file:
                stored = [
                    call.read.read_id for frame in frames(file) for call in decode(frame.body)
                ]
            assert sorted(stored) == sorted(call.read.read_id for call in self.calls)
        return take_accounts(self.inventory, 0).totals
