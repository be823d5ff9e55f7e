"""The reads that `bench` and `tune` work on."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edged.core.errors import EdgedError, ModelError
from edged.networks.choice import ModelChooser
from edged.pipeline.backlog import Backlog
from edged.reads.formats import find_signal_files


@contextmanager
def sample(
    model: str, chooser: ModelChooser, data: Path | None, recursive: bool
) -> Iterator[Backlog]:
    """The user's reads, or else simulated ones."""
    with tempfile.TemporaryDirectory() as scratch:
        if data is None:
            from edged.simulate.library import Library
            from edged.simulate.pod5_writer import write_pod5

            chooser.fixed = chooser.fixed or chooser.best_of(chooser.store.installed())
            if not chooser.fixed:
                raise ModelError(f"No model is installed for {model}. See `edged models list`.")
            paths = [write_pod5(Path(scratch) / "simulated.pod5", Library(0, 4000).reads(40))]
        else:
            paths = [path.absolute() for path in find_signal_files(data, recursive)]
        backlog = Backlog(paths, chooser, warn_of_mismatch=data is not None)
        if not backlog.models:
            raise EdgedError("No read could be called, so there is nothing to measure.")
        yield backlog
