"""edged basecaller"""

import logging
import shlex
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edged.basecall.chunks import Chunking
from edged.basecall.options import EngineOptions
from edged.cli import arguments
from edged.cli.destination import destination
from edged.cli.terminal import amount, progress_bar
from edged.core.devices import parse_device
from edged.core.errors import UsageError
from edged.core.text import counted
from edged.core.types import Call
from edged.networks.choice import ModelChooser
from edged.output.sam import sam_header
from edged.pipeline.encoding import write_calls as write_calls
from edged.reads.formats import find_signal_files

if TYPE_CHECKING:
    from edged.pipeline.backlog import Tally
    from edged.pipeline.batch import BatchJob
    from edged.pipeline.pieces import Recipe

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
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."),
    ] = None,
    board_root: arguments.BoardRoot = None,
) -> None:
    """Call finished files, with Dorado's flags. Writes BAM to standard output."""
    if emit_fastq and emit_sam:
        raise UsageError("--emit-fastq and --emit-sam exclude each other. Give one of them.")
    parse_device(device)
    paths = find_signal_files(data, recursive)
    chooser = ModelChooser(model, arguments.open_store(models_directory))
    on_screen = output_dir is None and sys.stdout.isatty()
    kind = "fastq" if emit_fastq else "sam" if emit_sam or on_screen else "bam"

    options = EngineOptions(device, precision.value, chunksize, overlap, batchsize or None)
    root = arguments.board_root(board_root)

    # What follows is slow to import, so it comes after the quick refusals.
    from edged.pipeline.backlog import Backlog
    from edged.pipeline.hardware import find_devices
    from edged.pipeline.pieces import Recipe

    def recipe_for(backlog: Backlog) -> Recipe:
        if backlog.tally.problems and not backlog.models:
            raise typer.Exit(1)
        for each in backlog.models:  # a mistake here is the user's, and not a worker's
            Chunking.for_model(each.config, chunksize, overlap)
        header = sam_header(backlog.read_groups, shlex.join(["edged", *sys.argv[1:]]))
        return Recipe(chooser.store.root, options, kind, header, emit_moves, min_qscore, root)

    if cluster is None and len(devices := list(find_devices(device))) == 1:
        from edged.pipeline.batch import BatchJob

        job = BatchJob(paths, chooser, options, board_root=root)
        started = time.monotonic()
        _call_here(job, recipe_for(job), output_dir)
        return _report(job.tally, job.tally.samples / (time.monotonic() - started), min_qscore)

    from edged.cli.spread import spread
    from edged.pipeline.cluster import ClusterWorkers, connect
    from edged.pipeline.local_workers import LocalWorkers

    with ExitStack() as ending:
        client = None if cluster is None else ending.enter_context(closing(connect(cluster)))
        backlog = Backlog(paths, chooser)
        recipe, started = recipe_for(backlog), time.monotonic()
        workers = ClusterWorkers(client, recipe) if client else LocalWorkers(devices, recipe)
        ending.callback(workers.close)
        resumed_samples = spread(backlog, recipe, workers, output_dir)
    rate = (backlog.tally.samples - resumed_samples) / (time.monotonic() - started)
    return _report(backlog.tally, rate, min_qscore)


def _call_here(job: "BatchJob", recipe: "Recipe", folder: Path | None) -> None:
    total_samples, done_samples = job.total_samples, 0

    def advance(samples: int) -> None:
        nonlocal done_samples
        done_samples += samples
        show(done_samples, total_samples)

    def kept_calls() -> Iterator[Call]:
        for call in job.calls(advance):
            if call.mean_quality >= recipe.least_quality:
                yield call
            else:
                job.tally.dropped += 1

    with destination(folder, recipe.kind) as file, progress_bar("Basecalling", "samples") as show:
        write_calls(file, recipe.kind, recipe.header, kept_calls(), recipe.emit_moves)


def _report(tally: "Tally", samples_per_second: float, least_quality: float) -> None:
    rate = amount(samples_per_second, "samples")
    log.info("Called %s, %s, at %s/s", counted(tally.reads, "read"), amount(tally.bases, "b"), rate)
    for reason, count in tally.skipped.items():
        log.info("Skipped %s: %s", counted(count, "read"), reason)
    if tally.dropped:
        log.info("Dropped %s below quality %g", counted(tally.dropped, "read"), least_quality)
    if tally.problems:
        log.info("Part of the input was not called: %s above", counted(tally.problems, "error"))
        raise typer.Exit(1)
