"""A worker's side of a spread job: calls pieces, in a process of edged's own or one of Dask's."""

import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import closing
from typing import NamedTuple

from edged.analysis.alignment import release_idle_index
from edged.analysis.analyser import Analyser
from edged.analysis.modifications import ModificationCaller
from edged.analysis.reference import stamp
from edged.basecall.caller import Basecaller
from edged.core.errors import (
    DamagedInputError,
    DeviceError,
    EdgedError,
    ModelError,
    UnreadyInputError,
    cause,
)
from edged.core.types import Read, RunInfo
from edged.networks.store import ModelStore
from edged.pipeline import encoding
from edged.pipeline.child import Parent
from edged.pipeline.finishing import finished_calls
from edged.pipeline.keeping import kept_calls
from edged.pipeline.pieces import Outcome, Piece, Recipe, Stretch
from edged.pipeline.tuned import Opened, limit_threads, open_tuned
from edged.reads.formats import open_signal_file


class _Equipment(NamedTuple):
    opened: Opened
    basecaller: Basecaller
    modifier: ModificationCaller | None
    analysers: dict[RunInfo, Analyser]


# One set for the process, kept from piece to piece. Pieces come model by model.
_kept: dict[object, _Equipment] = {}
_opening = threading.Lock()


def call_piece(piece: Piece, recipe: Recipe, most_threads: int) -> Outcome | EdgedError:
    """Several threads may call at once. An error says that this worker is unfit, not the piece."""
    outcome = Outcome()
    try:
        opened, basecaller, modifier, analysers = _equipment(piece, recipe, most_threads)
        outcome.engine = opened.description
        outcome.warnings = opened.engine.warnings + (modifier.warnings if modifier else [])
        counter = recipe.new_counter() if recipe.new_counter else None
        reads = (read for stretch in piece.stretches for read in _reads(stretch, piece, outcome))
        calls = finished_calls(basecaller, reads, modifier, analysers, outcome.tally)
        calls = kept_calls(calls, recipe.least_quality, outcome.tally, counter)
        kind, header, moves = recipe.kind, recipe.header, recipe.emit_moves
        if recipe.by_barcode:
            for records in encoding.records_by_alias(kind, header, calls, moves):
                outcome.extend(Outcome(records_by_alias=records))
        else:
            outcome.records = encoding.records(kind, header, calls, moves)
        if counter:
            outcome.sample_counts.append(counter.stored())
    except OSError as error:
        return EdgedError(f"Its temporary folder cannot be written: {cause(error)}. Make room.")
    except EdgedError as error:
        if isinstance(error, DeviceError):
            release()
        return error.with_traceback(None)
    return outcome


def release() -> None:
    """Frees the device once the pieces under way have ended."""
    _kept.clear()
    release_idle_index()


def _equipment(piece: Piece, recipe: Recipe, most_threads: int) -> _Equipment:
    model, options = piece.model, recipe.options
    modification_models = recipe.modification_models.get(model, ())
    key = model, piece.runs, options, modification_models, recipe.plan, recipe.plan_stamps
    with _opening:
        if found := _kept.get(key):
            return found
        _kept.clear()
        store = ModelStore(recipe.store)
        try:
            store.verify(model)
        except ModelError:
            raise ModelError(
                f"It cannot read {model.name} in {store.root}. Give a --models-directory on the "
                "shared storage."
            ) from None
        for path, size_bytes, _ in recipe.plan_stamps:
            if stamp(path)[0] != size_bytes:  # a copy on the worker has a time of its own
                raise EdgedError(
                    f"It sees another {path}, or none. Every worker needs the same file there."
                )
        analysers = {run: Analyser(recipe.plan, run, model.config.is_rna) for run in piece.runs}
        opened = open_tuned(model, store, options, recipe.board_root)
        limit_threads(opened.engine, options.device, most_threads)
        modifier = None
        if modification_models:
            modifier = ModificationCaller(modification_models, store, options.device)
        found = _kept[key] = _Equipment(opened, Basecaller(opened.engine), modifier, analysers)
        return found


def _reads(stretch: Stretch, piece: Piece, outcome: Outcome) -> Iterator[Read]:
    try:
        with closing(open_signal_file(stretch.path)) as file:
            for entry in file.entries(stretch.first_row):
                if entry.row >= stretch.end_row:
                    return
                if entry.run in piece.runs:
                    try:
                        yield file.read(entry)
                    except DamagedInputError as error:
                        outcome.problems.append(str(error))
                if entry.row + 1 == stretch.end_row and not stretch.is_last:
                    return
    except (DamagedInputError, UnreadyInputError) as error:
        outcome.problems.append(str(error))
        if isinstance(error, UnreadyInputError):
            outcome.unseen.append(stretch.path)


def main() -> None:
    parent = Parent()

    def answer(number: int, piece: Piece, recipe: Recipe, most_threads: int) -> None:
        try:
            parent.send((number, call_piece(piece, recipe, most_threads)))
        except BaseException:
            # A thread that ended quietly would look like a hang. The parent replaces us.
            traceback.print_exc()
            os._exit(1)

    while True:
        request = parent.receive()
        assert isinstance(request, tuple)
        threading.Thread(target=answer, args=request, daemon=True).start()
