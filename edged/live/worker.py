"""The process that runs the network."""

import os
import threading
import time
import traceback
from collections.abc import Callable

from edged.analysis.modifications import ModificationCaller
from edged.basecall.caller import Basecaller
from edged.basecall.providers import CPU
from edged.basecall.right_of_way import RightOfWay
from edged.core.errors import DamagedInputError, EdgedError
from edged.core.types import Call, Read, Skip
from edged.live.analyst import analysed_parcels, analyser_for
from edged.live.builder import prepare
from edged.live.child import Parent
from edged.live.indexer import IDLE_SECONDS
from edged.live.messages import Called, CallReads, Failed, Packing, Prepare, Progress, Unload
from edged.networks.modification_choice import choose_modification_models
from edged.networks.store import Model, ModelStore
from edged.pipeline.stages import call_reads
from edged.reads.open_files import OpenFiles

_REPORT_SECONDS = 0.25


class Worker:
    def __init__(self, parent: Parent) -> None:
        self._parent = parent
        self._basecallers: dict[Model, Basecaller] = {}
        self._loaded: dict[Model, Prepare] = {}
        self._modifiers: dict[tuple[Model, tuple[str, ...]], ModificationCaller] = {}
        self._modifiers_lock = threading.Lock()
        self._files = OpenFiles()
        self._files_lock = threading.Lock()

    def load(self, request: Prepare) -> None:
        try:
            engine, prepared = prepare(request)
        except EdgedError as error:
            self._parent.send(Failed(error, model=request.model))
            return
        self._basecallers[request.model] = Basecaller(
            engine, None, _giving_way(request, engine.provider)
        )
        self._loaded[request.model] = request
        self._parent.send(prepared)

    def unload(self, model: Model) -> None:
        self._basecallers.pop(model).close()
        with self._modifiers_lock:
            self._modifiers = {
                key: each for key, each in self._modifiers.items() if key[0] != model
            }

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
        result, packing = Called(request.task), request.packing or Packing(request.publishing)
        analyser = analyser_for(
            packing.plan,
            request.entries[0].run,
            request.model.config.is_rna,
            lambda is_indexing: self._parent.send(Progress(request.task, 0, is_indexing)),
        )
        modifier = self._modifier(request.model, packing.modified_bases)
        result.warnings = modifier.warnings if modifier else []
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

        calls: list[Call] = []
        outcomes = call_reads(self._basecallers[request.model], reads, modifier, report)
        for read, outcome in zip(reads, outcomes, strict=True):
            if isinstance(outcome, Skip):
                result.skipped += 1
            elif published := request.published_parts.get(read.read_id):
                calls += (c for c in outcome if c.parent_id and c.read.read_id not in published)
            else:
                calls += outcome
        self._parent.send(Progress(request.task, unreported_samples))
        result.parcels = analysed_parcels(calls, analyser, packing, request.keep_calls)
        result.skipped += len(calls) - sum(parcel.reads for parcel in result.parcels)
        result.settled_ids = [read.read_id for read in reads]
        return result

    def _modifier(self, model: Model, names: tuple[str, ...]) -> ModificationCaller | None:
        with self._modifiers_lock:
            if names and (model, names) not in self._modifiers:
                loaded, provider = self._loaded[model], self._basecallers[model].engine.provider
                store, device = (
                    ModelStore(loaded.store),
                    "cpu" if provider == CPU else loaded.options.device,
                )
                models = choose_modification_models(names, model, store)
                modifier = self._modifiers[model, names] = ModificationCaller(models, store, device)
                for network in modifier.networks:
                    network.before_batch = _giving_way(loaded, network.provider)
            return self._modifiers.get((model, names))


def _giving_way(request: Prepare, provider: str) -> Callable[[], None]:
    return RightOfWay(request.state, provider).give_way if request.state else lambda: None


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
