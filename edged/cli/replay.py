"""edged replay"""

import logging
from pathlib import Path
from typing import Annotated

import typer

from edged.cli import arguments
from edged.cli.terminal import progress_bar, stop_on_signals
from edged.core.errors import EdgedError, cause
from edged.core.text import counted
from edged.core.types import Read
from edged.reads.formats import find_signal_files, sound_reads

log = logging.getLogger(__name__)


def replay(
    data: Annotated[Path, typer.Argument(help=arguments.DATA_HELP)],
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where MinKNOW would write.")],
    speed: Annotated[float, typer.Option(min=0, help="Times real time; 0 is flat out.")] = 1,
    channels: Annotated[int, typer.Option(min=1, max=3000, help="Pores busy at once.")] = 512,
    file_seconds: Annotated[
        float, typer.Option(min=0, help="Sequencing time after which a file is closed.")
    ] = 3600,
    flush_reads: Annotated[
        int, typer.Option(min=1, max=10_000, help="Reads between flushes of the open file.")
    ] = 10,
    recursive: arguments.Recursive = False,
) -> None:
    """Play recorded reads into a folder as MinKNOW would, to rehearse with."""
    paths = find_signal_files(data, recursive)

    from edged.simulate.sequencer import Pace, play

    problems = played = 0
    stop = stop_on_signals()

    def note(error: EdgedError) -> None:
        nonlocal problems
        problems += 1
        log.error("%s", error)

    def count(read: Read) -> None:
        nonlocal played
        played += 1
        show(played, None)

    reads = (read for path in paths for read in sound_reads(path, note))
    try:
        with progress_bar("Replaying", "reads") as show:
            play(reads, folder, Pace(channels, speed, file_seconds, flush_reads), stop, count)
    except (OSError, RuntimeError) as error:  # the POD5 library raises the second for the first
        raise EdgedError(
            f"{folder} cannot be written: {cause(error)}. Make room, or choose another folder."
        ) from error
    log.info("Played %s into %s", counted(played, "read"), folder)
    raise typer.Exit(1 if problems else 0)
