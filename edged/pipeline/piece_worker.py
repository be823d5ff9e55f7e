"""A worker's side of a spread job: calls pieces, in a process of edged's own or one of Dask's."""

import os
import threading
import traceback
from collections.abc import Iterator
from contextlib import closing

from edged.basecall.caller import Basecaller
from edged.basecall.options import EngineOptions
from edged.core.errors import (
    DamagedInputError,
    DeviceError,
    EdgedError,
    ModelError,
    UnreadyInputError,
    cause,
)
from edged.core.types import Call, Read
from edged.networks.store import Model, ModelStore
from edged.pipeline import encoding
from edged.pipeline.child import Parent
from edged.pipeline.pieces import Outcome, Piece, Recipe, Stretch
from edged.pipeline.tuned import Opened, limit_threads, open_tuned
from edged.reads.formats import open_signal_file

# One engine for the process, kept from piece to piece. Pieces come model by model.
_kept: dict[tuple[Model, EngineOptions], tuple[Opened, Basecaller]] = {}
_opening = threading.Lock()


def call_piece(piece: Piece, recipe: Recipe, most_threads: int) -> Outcome | EdgedError:
    """Several threads may call at once. An error says that this worker is unfit, not the piece."""
    outcome = Outcome()
    try:
        opened, basecaller = _engine(piece.model, recipe, most_threads)
        outcome.engine, outcome.warnings = opened.description, opened.engine.warnings
        calls = _kept_calls(basecaller, piece, recipe, outcome)
        outcome.records = encoding.records(recipe.kind, recipe.header, calls, recipe.emit_moves)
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


def _engine(model: Model, recipe: Recipe, most_threads: int) -> tuple[Opened, Basecaller]:
    with _opening:
        if found := _kept.get((model, recipe.options)):
            return found
        release()
        store = ModelStore(recipe.store)
        try:
            store.verify(model)
        except ModelError:
            raise ModelError(
                f"It cannot read {model.name} in {store.root}. Give a --models-directory on the "
                "shared storage."
            ) from None
        opened = open_tuned(model, store, recipe.options, recipe.board_root)
        limit_threads(opened.engine, recipe.options.device, most_threads)
        found = _kept[model, recipe.options] = opened, Basecaller(opened.engine)
        return found


def _kept_calls(
    basecaller: Basecaller, piece: Piece, recipe: Recipe, outcome: Outcome
) -> Iterator[Call]:
    reads = (read for stretch in piece.stretches for read in _reads(stretch, piece, outcome))
    for result in basecaller.call(reads):
        outcome.tally.count(result)
        if isinstance(result, Call):
            if result.mean_quality >= recipe.least_quality:
                yield result
            else:
                outcome.tally.dropped += 1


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
