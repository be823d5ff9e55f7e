"""The short-lived process that converts a model and builds its engine, which can take minutes."""

from edged.basecall.engine import open_engine
from edged.core.errors import EdgedError
from edged.live.child import Parent
from edged.live.messages import Failed, Prepare, Prepared
from edged.networks.store import ModelStore


def main() -> None:
    parent = Parent()
    request = parent.receive()
    assert isinstance(request, Prepare)
    try:
        engine = open_engine(request.model, ModelStore(request.store), request.options)
        parent.send(Prepared(request.model, engine.provider, engine.precision, engine.warnings))
    except EdgedError as error:
        parent.send(Failed(error, model=request.model))
