"""The process that runs the network."""

import os
import threading
import time
import traceback

from edged.basecall.caller import Basecaller
from edged.core.errors import DamagedInputError, EdgedError
from edged.core.types import Call, Read
from edged.live.builder import prepare
from edged.live.child import Parent
from edged.live.indexer import IDLE_SECONDS
from edged.live.messages import Called, CallReads, Failed, Prepare, Progress, Unload
from edged.live.parcels import pack
from edged.networks.store import Model
from edged.reads.open_files import OpenFiles

_REPORT_SECONDS = 0.25


class Worker:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._basecallers: dict[Model, Basecaller] = {}
        self._files = OpenFiles()
        self._files_lock = threading.Lock()

    def load(self, request: Prepare) -> None:
        try:
            engine, prepared = prepare(request)
        except EdgedError as error:
            self._parent.send(Failed(error, model=request.model))
            return
        self._basecallers[request.model] = Basecaller(engine)
        self._parent.send(prepared)

    def unload(self, model: Model) -> None:
        self._basecallers.pop(model).close()

    def call(self, request: CallReads) -> None:
        try:
            self._parent.send(self._call(request))
        except EdgedError as error:
            self._parent.send(Failed(error, request.task, request.model))
        except BaseException:
            # A thread that ended quietly would look like a hang. The parent replaces us.
            traceback.print_exc()
            os._exit(1)

    def rest(self) -> None:
        with self._files_lock:
            self._files.close()

    def _call(self, request: CallReads) -> Called:
        result = Called(request.task)
        reads: list[Read] = []
        with self._files_lock:
            file = self._files.get(request.path)
            for entry in request.entries:
                try:
                    reads.append(file.read(entry))
                except DamagedInputError as error:
                    result.damage.append(str(error))

        unreported_samples, reported = 0, time.monotonic()

        def report(samples: int) -> None:
            nonlocal unreported_samples, reported
            unreported_samples += samples
            if time.monotonic() - reported >= _REPORT_SECONDS:
                self._parent.send(Progress(request.task, unreported_samples))
                unreported_samples, reported = 0, time.monotonic()

        outcomes = self._basecallers[request.model].call(reads, report)
        calls = [outcome for outcome in outcomes if isinstance(outcome, Call)]
        self._parent.send(Progress(request.task, unreported_samples))
        result.parcels = pack(calls, request.publishing)
        result.settled_ids = [read.read_id for read in reads]
        result.skipped = len(reads) - len(calls)
        return result


def main() -> None:
    parent = Parent()
    worker = Worker(parent)
    import edged.reads.pod5_tail  # noqa: F401 (so that the first read does not wait for it)

    while True:
        request = parent.receive(IDLE_SECONDS)
        if isinstance(request, Prepare):
            worker.load(request)
        elif isinstance(request, Unload):
            worker.unload(request.model)
        elif isinstance(request, CallReads):
            # The parent sends only a few at a time. They overlap, which keeps the lanes full.
            threading.Thread(target=worker.call, args=[request], daemon=True).start()
        else:
            worker.rest()
