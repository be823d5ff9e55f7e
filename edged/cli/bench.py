"""edged bench"""

import json
import os
import tempfile
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from edged.basecall.options import EngineOptions
from edged.cli import arguments
from edged.core.devices import parse_device
from edged.core.errors import EdgedError, ModelError
from edged.core.types import MINION_SAMPLES_PER_SECOND
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.output.fastq import fastq_with_tags
from edged.reads.formats import find_signal_files

_STAGES = ("read", "scale", "chunk", "network", "decode", "stitch", "write")


def bench(
    model: Annotated[str, typer.Argument(help=arguments.MODEL_HELP)] = DEMO_MODEL,
    data: Annotated[
        Path | None, typer.Argument(help=f"{arguments.DATA_HELP} Default: simulated reads.")
    ] = None,
    device: arguments.Device = "auto",
    recursive: arguments.Recursive = False,
    seconds: Annotated[float, typer.Option(min=0, help="Repeat the data for this long.")] = 5,
    chunksize: arguments.ChunkSize = None,
    overlap: arguments.Overlap = None,
    batchsize: arguments.BatchSize = 0,
    precision: arguments.PrecisionOption = arguments.Precision.AUTO,
    models_directory: arguments.ModelsDirectory = None,
    as_json: arguments.Json = False,
) -> None:
    """Measure the speed of basecalling, and the share of each stage."""
    parse_device(device)
    chooser = ModelChooser(model, arguments.open_store(models_directory))
    options = EngineOptions(device, precision.value, chunksize, overlap, batchsize or None)
    with tempfile.TemporaryDirectory() as scratch:
        if data is None:
            from edged.simulate.library import Library
            from edged.simulate.pod5_writer import write_pod5

            chooser.fixed = chooser.fixed or chooser.best_of(chooser.store.installed())
            if not chooser.fixed:
                raise ModelError(f"No model is installed for {model}. See `edged models list`.")
            paths = [write_pod5(Path(scratch) / "simulated.pod5", Library(0, 4000).reads(40))]
        else:
            paths = find_signal_files(data, recursive)
        result = _measure(paths, chooser, options, seconds, warn=data is not None)
    print(json.dumps(result) if as_json else _table(result))
    if result["problems"]:
        raise typer.Exit(1)


def _measure(
    paths: list[Path], chooser: ModelChooser, options: EngineOptions, seconds: float, warn: bool
) -> dict[str, Any]:
    from edged.pipeline.batch import BatchJob

    job = BatchJob(paths, chooser, options, warn_of_mismatch=warn)
    started = time.monotonic()
    with Path(os.devnull).open("w") as sink:
        while not job.tally.reads or time.monotonic() - started < seconds:
            for call in job.calls():
                with job.stopwatch.stage("write"):
                    sink.write(fastq_with_tags(call))
            if not job.tally.reads:
                raise EdgedError("No read could be called, so there is nothing to measure.")
            if job.tally.problems:  # another pass would only report them again
                break
    rate = job.tally.samples / (time.monotonic() - started)
    spent = job.stopwatch.seconds
    return {
        "model": ", ".join(engine.model.name for engine in job.engines),
        "provider": job.engines[0].provider,
        "precision": job.engines[0].precision,
        "lanes": job.engines[0].lanes,
        "simulated": any(group.run.simulated for group in job.read_groups),
        "samples": job.tally.samples,
        "samples_per_second": round(rate),
        "minions": round(rate / MINION_SAMPLES_PER_SECOND, 3),
        "stage_shares": {name: round(spent[name] / sum(spent.values()), 4) for name in _STAGES},
        "problems": job.tally.problems,
    }


def _table(result: dict[str, Any]) -> str:
    rows = {
        "model": result["model"],
        "device": f"{result['provider']}, {result['precision']}, {result['lanes']} lanes",
        "signal": f"{result['samples']:,} {'simulated' if result['simulated'] else 'real'} samples",
        "speed": f"{result['samples_per_second']:,} samples/s",
        "MinIONs": f"{result['minions']} full MinIONs, at {MINION_SAMPLES_PER_SECOND:,}/s each",
        **{f"  {name}": f"{share:6.1%}" for name, share in result["stage_shares"].items()},
    }
    return "\n".join(f"{name:10} {value}" for name, value in rows.items())
