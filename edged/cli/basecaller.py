"""edged basecaller"""

import logging
import os
import shlex
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from edged.basecall.options import EngineOptions
from edged.cli import arguments
from edged.cli.terminal import amount, progress_bar
from edged.core import durable
from edged.core.devices import parse_device
from edged.core.errors import EdgedError, UsageError, cause
from edged.core.text import counted
from edged.core.types import Call
from edged.networks.choice import ModelChooser
from edged.output.bam import write_bam
from edged.output.fastq import fastq_with_tags
from edged.output.sam import sam_header, sam_record
from edged.reads.formats import find_signal_files

log = logging.getLogger(__name__)


def basecaller(
    model: Annotated[str, typer.Argument(help=arguments.MODEL_HELP)],
    data: Annotated[Path, typer.Argument(help=arguments.DATA_HELP)],
    device: arguments.Device = "auto",
    recursive: arguments.Recursive = False,
    emit_fastq: Annotated[bool, typer.Option("--emit-fastq", help="Write FASTQ.")] = False,
    emit_sam: Annotated[bool, typer.Option("--emit-sam", help="Write SAM.")] = False,
    emit_moves: Annotated[bool, typer.Option("--emit-moves", help="Add the mv tag.")] = False,
    output_dir: Annotated[
        Path | None, typer.Option("--output-dir", "-o", help="Write a new file in this folder.")
    ] = None,
    chunksize: arguments.ChunkSize = None,
    overlap: arguments.Overlap = None,
    batchsize: arguments.BatchSize = 0,
    min_qscore: Annotated[float, typer.Option(min=0, help="Drop reads of lower quality.")] = 0,
    no_trim: Annotated[
        bool, typer.Option("--no-trim", help="Keep adapters and primers, as edged always does.")
    ] = False,
    precision: arguments.PrecisionOption = arguments.Precision.AUTO,
    models_directory: arguments.ModelsDirectory = None,
) -> None:
    """Call finished files, with Dorado's flags. Writes BAM to standard output."""
    if emit_fastq and emit_sam:
        raise UsageError("--emit-fastq and --emit-sam exclude each other. Give one of them.")
    parse_device(device)
    paths = find_signal_files(data, recursive)
    chooser = ModelChooser(model, arguments.open_store(models_directory))
    on_screen = output_dir is None and sys.stdout.isatty()
    kind = "fastq" if emit_fastq else "sam" if emit_sam or on_screen else "bam"

    from edged.pipeline.batch import BatchJob  # slow to import, so after the quick refusals

    options = EngineOptions(device, precision.value, chunksize, overlap, batchsize or None)
    job = BatchJob(paths, chooser, options)
    tally, total_samples, done_samples, dropped = job.tally, job.total_samples, 0, 0
    if tally.problems and not job.engines:
        raise typer.Exit(1)

    def advance(samples: int) -> None:
        nonlocal done_samples
        done_samples += samples
        show(done_samples, total_samples)

    def kept_calls() -> Iterator[Call]:
        nonlocal dropped
        for call in job.calls(advance):
            if call.mean_quality >= min_qscore:
                yield call
            else:
                dropped += 1

    started = time.monotonic()
    header = sam_header(job.read_groups, shlex.join(["edged", *sys.argv[1:]]))
    with _destination(output_dir, kind) as file, progress_bar("Basecalling", "samples") as show:
        write_calls(file, kind, header, kept_calls(), emit_moves)

    rate = amount(tally.samples / (time.monotonic() - started), "samples")
    log.info("Called %s, %s, at %s/s", counted(tally.reads, "read"), amount(tally.bases, "b"), rate)
    for reason, count in tally.skipped.items():
        log.info("Skipped %s: %s", counted(count, "read"), reason)
    if dropped:
        log.info("Dropped %s below quality %g", counted(dropped, "read"), min_qscore)
    if tally.problems:
        log.info("Part of the input was not called: %s above", counted(tally.problems, "error"))
        raise typer.Exit(1)


def write_calls(file: BinaryIO, kind: str, header: str, calls: Iterable[Call], moves: bool) -> None:
    if kind == "bam":
        write_bam(file, header, (sam_record(call, moves) for call in calls))
    elif kind == "sam":
        file.write(header.encode())
        file.writelines(sam_record(call, moves).encode() for call in calls)
    else:
        file.writelines(fastq_with_tags(call, moves).encode() for call in calls)
    file.flush()


@contextmanager
def _destination(folder: Path | None, kind: str) -> Iterator[BinaryIO]:
    """Standard output, or a file that takes its name only when it is complete."""
    try:
        if folder is None:
            # A descriptor of our own, so that nothing is left to flush at exit if this fails.
            with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as file:
                yield file
            return
        folder.mkdir(parents=True, exist_ok=True)
        hidden = folder / f".calls.{os.getpid()}.part"
        try:
            with hidden.open("wb") as file:
                yield file
            durable.sync(hidden)
            stem = time.strftime("calls_%Y-%m-%d_T%H-%M-%S", time.gmtime())
            target, copy = folder / f"{stem}.{kind}", 1
            while target.exists():
                copy += 1
                target = folder / f"{stem}_{copy}.{kind}"
            hidden.rename(target)
            log.info("Wrote %s", target)
        finally:
            hidden.unlink(missing_ok=True)
    except BrokenPipeError:
        raise typer.Exit(1) from None  # the reader, such as `head`, has had enough
    except OSError as error:
        raise EdgedError(
            f"{folder or 'Standard output'} cannot be written: {cause(error)}. "
            "Make room, or choose another place."
        ) from error
