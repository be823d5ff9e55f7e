"""The short-lived process that converts a model and builds its engine, which can take minutes."""

from edged.basecall.engine import Engine
from edged.core.errors import EdgedError
from edged.live.child import Parent
from edged.live.messages import Failed, Prepare, Prepared
from edged.networks.store import ModelStore
from edged.pipeline.tuned import MOST_LIVE_THREADS, limit_threads, open_tuned


def prepare(request: Prepare) -> tuple[Engine, Prepared]:
    store = ModelStore(request.store)
    opened = open_tuned(request.model, store, request.options, request.board_root)
    engine = opened.engine
    if not opened.tuned:
        limit_threads(engine, request.options.device, MOST_LIVE_THREADS)
    return engine, Prepared(
        request.model,
        engine.provider,
        engine.precision,
        engine.warnings,
        opened.description,
        engine.batch_chunks,
        engine.chunking if engine.fixed_shape else None,
    )


def main() -> None:
    parent = Parent()
    request = parent.receive()
    assert isinstance(request, Prepare)
    try:
        parent.send(prepare(request)[1])
    except EdgedError as error:
        parent.send(Failed(error, model=request.model))
