"""What limits a cluster of 8 and of 20 GPUs. The GPUs are SIMULATED.

The scheduler, the worker processes, the dispatcher and the output file are real. A worker reads
and calls nothing: it waits for as long as a piece would take, and returns as many bytes.
"""

import argparse
import os
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil

from edged.basecall.options import EngineOptions
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.networks.store import Model, ModelStore
from edged.pipeline.backlog import Backlog
from edged.pipeline.cluster import ClusterWorkers, connect
from edged.pipeline.dispatch import Dispatch
from edged.pipeline.journal import Journal
from edged.pipeline.pieces import Piece, Recipe
from edged.simulate.library import Library
from edged.simulate.pod5_writer import write_pod5
from tools.dask_rig import DaskRig

PIECE_SAMPLES = 100_000_000
RATES = (300e6, 60e6, 15e6)  # samples a second for each GPU, like fast, hac and sup
# Of the NA12878 reads, and of their calls.
POD5_BYTES_A_SAMPLE, BAM_BYTES_A_SAMPLE, SAMPLES_A_READ = 0.69, 0.078, 129_000
SECONDS = 8
# Twenty idle workers would otherwise spend a core on watching themselves.
QUIET = {
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
}

SIMULATED_GPU = f"""
import random, time, types
import edged.pipeline
from edged.pipeline.backlog import Tally
from edged.pipeline.pieces import Outcome
records = random.randbytes({int(PIECE_SAMPLES * BAM_BYTES_A_SAMPLE)})
def call_piece(piece, recipe, threads):
    time.sleep({PIECE_SAMPLES} / float(recipe.header))
    return Outcome(records, Tally(samples={PIECE_SAMPLES}))
edged.pipeline.piece_worker = types.SimpleNamespace(call_piece=call_piece, release=lambda: None)
"""


def one_job(client: Any, dask: DaskRig, root: Path, model: Model, gpus: int, rate: float) -> str:
    recipe = Recipe(root, EngineOptions(), "bam", header=str(rate))  # the header carries the rate
    pieces = [Piece(model, frozenset(), ())] * 10_000
    with closing(ClusterWorkers(client, replace(recipe, header="inf"))) as workers:
        list(Dispatch(pieces[:gpus], workers).outcomes())  # each has ended its earlier work
    processes = psutil.Process(), psutil.Process(dask.scheduler.pid)
    loads = [process.cpu_percent() for process in processes]  # from now
    started, writing_seconds = time.monotonic(), 0.0
    with (
        closing(ClusterWorkers(client, recipe)) as workers,
        closing(Journal(root, "simulated", b"")) as journal,
    ):
        for outcome in Dispatch(pieces, workers).outcomes():
            writing_seconds -= time.monotonic()
            journal.append(outcome)
            writing_seconds += time.monotonic()
            # The workers finish in rounds, so only whole ones are timed.
            if not journal.pieces % gpus and (seconds := time.monotonic() - started) >= SECONDS:
                break
        loads = [process.cpu_percent() for process in processes]
        journal.path.unlink()
    reached = journal.tally.samples / seconds
    return (
        f"| {gpus} | {rate / 1e6:.0f} | {reached / 1e6:,.0f} | {reached / gpus / rate:.0%} "
        f"| {loads[0]:.0f}% | {loads[1]:.0f}% | {writing_seconds / seconds:.0%} "
        f"| {gpus * rate * POD5_BYTES_A_SAMPLE * 8 / 1e9:.1f} |"
    )


def listing_rate(root: Path, chooser: ModelChooser) -> float:
    """Reads a second, for the list that the client makes before it hands out any work."""
    path = write_pod5(root / "reads.pod5", Library(0, 100).reads(2000))
    Backlog([path], chooser)
    started = time.monotonic()
    for _ in range(50):
        Backlog([path], chooser)
    return 50 * 2000 / (time.monotonic() - started)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(DaskRig(root := Path(scratch))) as dask:
        chooser = ModelChooser(DEMO_MODEL, ModelStore(root / "models"))
        assert chooser.fixed
        reads_rate = listing_rate(root, chooser)
        (root / "sitecustomize.py").write_text(SIMULATED_GPU)
        paths = os.pathsep.join(filter(None, [scratch, os.environ.get("PYTHONPATH")]))
        print("SIMULATED fixed-rate GPUs; rates in millions of samples a second")
        print("| GPUs | Each | All | Of the ideal | Client | Scheduler | Writing | Input, Gbit/s |")
        with closing(connect(dask.address)) as client:
            for gpus in (8, 20):
                for _ in range(gpus - len(client.nthreads())):
                    dask.add_worker(env={**os.environ, **QUIET, "PYTHONPATH": paths})
                dask.wait_for_workers(gpus)
                for rate in RATES:
                    print(one_job(client, dask, root, chooser.fixed, gpus, rate), flush=True)
    print(
        f"Listing, before the work begins: {reads_rate:,.0f} reads/s, which is "
        f"{reads_rate * SAMPLES_A_READ / 1e6:,.0f} million samples/s of long reads"
    )


if __name__ == "__main__":
    main()
