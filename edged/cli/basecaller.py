"""edged basecaller"""

import logging
import shlex
import sys
import time
from collections.abc import Generator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edged.analysis.plan import Plan
from edged.analysis.reference import check_memory
from edged.basecall.chunks import Chunking
from edged.basecall.options import EngineOptions
from edged.cli import analysis_arguments, arguments
from edged.cli.destination import destination, write_by_barcode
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
    from edged.cli.sample_table import SampleTable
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
        Path | None,
        typer.Option(
            "--output-dir", "-o", help="Write a new file here, or in a folder for each barcode."
        ),
    ] = None,
    chunksize: arguments.ChunkSize = None,
    overlap: arguments.Overlap = None,
    batchsize: arguments.BatchSize = 0,
    min_qscore: Annotated[float, typer.Option(min=0, help="Drop reads of lower quality.")] = 0,
    no_trim: analysis_arguments.NoTrim = False,
    precision: arguments.PrecisionOption = arguments.Precision.AUTO,
    models_directory: arguments.ModelsDirectory = None,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Spread the work over this Dask scheduler's workers."),
    ] = None,
    board_root: arguments.BoardRoot = None,
    kit_name: analysis_arguments.KitName = None,
    barcode_both_ends: analysis_arguments.BarcodeBothEnds = False,
    barcode_arrangement: analysis_arguments.BarcodeArrangement = None,
    barcode_sequences: analysis_arguments.BarcodeSequences = None,
    sample_sheet: analysis_arguments.SampleSheet = None,
    reference: analysis_arguments.Reference = None,
    bed_file: analysis_arguments.BedFile = None,
    modified_bases: analysis_arguments.ModifiedBases = None,
    modified_bases_models: analysis_arguments.ModifiedBasesModels = None,
    # An option takes one value here, so Dorado's `--modified-bases 5mCG 6mA` leaves the rest over.
    more_names: Annotated[
        list[str] | None, typer.Argument(metavar="name", help="More for --modified-bases.")
    ] = None,
) -> None:
    """Call finished files, with Dorado's flags. Writes BAM to standard output."""
    if emit_fastq and emit_sam:
        raise UsageError("--emit-fastq and --emit-sam exclude each other. Give one of them.")
    if emit_fastq and reference:
        raise UsageError("FASTQ cannot hold alignments. Leave out --emit-fastq or --reference.")
    if more_names and not modified_bases:
        raise UsageError(f"{more_names[0]} is one argument too many. Give one file or folder.")
    parse_device(device)
    paths = find_signal_files(data, recursive)
    files = barcode_arrangement, barcode_sequences, sample_sheet, reference, bed_file
    arrangement, sequences, sheet, fasta, bed = (path and path.absolute() for path in files)
    plan = Plan(
        kit_name or "auto",
        arrangement,
        sequences,
        sheet,
        fasta,
        bed,
        barcode_both_ends,
        not no_trim,
    )
    contigs, regions = plan.check()
    model, names = analysis_arguments.split_model(model)
    names += [*(modified_bases or ()), *(more_names or ()), modified_bases_models or ""]
    modifications = analysis_arguments.modification_names(names)
    chooser = ModelChooser(model, arguments.open_store(models_directory))
    on_screen = output_dir is None and sys.stdout.isatty()
    kind = "fastq" if emit_fastq else "sam" if emit_sam or on_screen else "bam"

    options = EngineOptions(device, precision.value, chunksize, overlap, batchsize or None)
    root = arguments.board_root(board_root)

    # What follows is slow to import, so it comes after the quick refusals.
    from edged.cli.sample_table import SampleTable
    from edged.pipeline.backlog import Backlog
    from edged.pipeline.hardware import find_devices
    from edged.pipeline.pieces import Recipe

    def recipe_for(backlog: Backlog) -> Recipe:
        if backlog.tally.problems and not backlog.models:
            raise typer.Exit(1)
        for each in backlog.models:  # a mistake here is the user's, and not a worker's
            Chunking.for_model(each.config, chunksize, overlap)
        header = sam_header(backlog.read_groups, shlex.join(["edged", *sys.argv[1:]]), contigs)
        has_table = backlog.is_barcoded or contigs or modifications
        return Recipe(
            chooser.store.root,
            options,
            kind,
            header,
            emit_moves,
            min_qscore,
            root,
            plan=plan,
            plan_stamps=plan.stamps(),
            modification_models=backlog.modification_models,
            by_barcode=backlog.is_barcoded and output_dir is not None,
            new_counter=partial(SampleTable, contigs, regions) if has_table else None,
        )

    table = SampleTable(contigs, regions)
    if cluster is None and len(devices := list(find_devices(device))) == 1:
        from edged.pipeline.batch import BatchJob

        job = BatchJob(
            paths, chooser, options, board_root=root, plan=plan, modification_names=modifications
        )
        started = time.monotonic()
        _call_here(job, recipe_for(job), output_dir, table)
        rate = job.tally.samples / (time.monotonic() - started)
        return _report(job.tally, rate, min_qscore, table)

    from edged.cli.spread import spread
    from edged.pipeline.cluster import ClusterWorkers, connect
    from edged.pipeline.local_workers import LocalWorkers

    with ExitStack() as ending:
        client = None if cluster is None else ending.enter_context(closing(connect(cluster)))
        backlog = Backlog(paths, chooser, plan=plan, modification_names=modifications)
        if fasta and not client:
            is_spliced = any(each.config.is_rna for each in backlog.models)
            check_memory(fasta, sum(contigs.values()), is_spliced, indexes=len(devices))
        recipe, started = recipe_for(backlog), time.monotonic()
        workers = ClusterWorkers(client, recipe) if client else LocalWorkers(devices, recipe)
        ending.callback(workers.close)
        resumed_samples = spread(backlog, recipe, workers, output_dir, table)
    rate = (backlog.tally.samples - resumed_samples) / (time.monotonic() - started)
    return _report(backlog.tally, rate, min_qscore, table)


def _call_here(
    job: "BatchJob", recipe: "Recipe", folder: Path | None, table: "SampleTable"
) -> None:
    from edged.pipeline.keeping import kept_calls

    total_samples, done_samples = job.total_samples, 0

    def advance(samples: int) -> int:
        nonlocal done_samples
        done_samples += samples
        return done_samples

    kind, header, moves = recipe.kind, recipe.header, recipe.emit_moves
    counter = table if recipe.new_counter else None

    def calls() -> Generator[Call, None, None]:
        """The bar ends with the calls, before the files are named."""
        with progress_bar("Basecalling", "samples") as show:
            called = job.calls(lambda samples: show(advance(samples), total_samples))
            yield from kept_calls(called, recipe.least_quality, job.tally, counter)

    with closing(calls()) as kept:
        if folder and recipe.by_barcode:
            write_by_barcode(folder, kind, header, kept, moves)
        else:
            with destination(folder, kind) as file:
                write_calls(file, kind, header, kept, moves)


def _report(
    tally: "Tally", samples_per_second: float, least_quality: float, table: "SampleTable"
) -> None:
    rate = amount(samples_per_second, "samples")
    log.info("Called %s, %s, at %s/s", counted(tally.reads, "read"), amount(tally.bases, "b"), rate)
    for reason, count in tally.skipped.items():
        log.info("Skipped %s: %s", counted(count, "read"), reason)
    if tally.dropped:
        log.info("Dropped %s below quality %g", counted(tally.dropped, "read"), least_quality)
    for line in table.lines():
        log.info("%s", line)
    if tally.problems:
        log.info("Part of the input was not called: %s above", counted(tally.problems, "error"))
        raise typer.Exit(1)
