"""Where `basecaller` writes: standard output, or a file that takes its name only when complete."""

import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import typer

from edged.core import durable
from edged.core.errors import EdgedError, cause
from edged.core.text import counted
from edged.core.types import Call
from edged.pipeline import encoding
from edged.pipeline.parts import Parts

log = logging.getLogger(__name__)


@contextmanager
def destination(folder: Path | None, kind: str) -> Iterator[BinaryIO]:
    with writing(folder):
        if folder is None:
            # A descriptor of our own, so that nothing is left to flush at exit if this fails.
            with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as file:
                yield file
            return
        folder.mkdir(parents=True, exist_ok=True)
        parts = Parts(folder, str(os.getpid()), b"")
        hidden = parts.path("")
        try:
            with hidden.open("wb") as file:
                yield file
            durable.sync(hidden)
            target = hidden.rename(folder / parts.free_name(file_stem(), kind))
            durable.sync(folder)
            announce(folder, [target])
        finally:
            hidden.unlink(missing_ok=True)


def write_by_barcode(
    folder: Path, kind: str, header: str, calls: Iterable[Call], moves: bool
) -> None:
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        start, end = encoding.frame(kind, header)
        parts = Parts(folder, str(os.getpid()), start)
        try:
            for records in encoding.records_by_alias(kind, header, calls, moves):
                parts.append(records, sync=False)
            parts.finish(end)
            announce(folder, parts.give_name(parts.free_name(file_stem(), kind)))
        finally:
            parts.remove()


def file_stem() -> str:
    return time.strftime("calls_%Y-%m-%d_T%H-%M-%S", time.gmtime())


def announce(folder: Path, paths: list[Path]) -> None:
    if len(paths) == 1:
        log.info("Wrote %s", paths[0])
    else:
        log.info("Wrote %s in %s below %s", paths[0].name, counted(len(paths), "folder"), folder)


@contextmanager
def writing(folder: Path | None) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise typer.Exit(1) from None  # the reader, such as `head`, has had enough
    except OSError as error:
        raise EdgedError(
            f"{folder or 'Standard output'} cannot be written: {cause(error)}. "
            "Make room, or choose another place."
        ) from error
