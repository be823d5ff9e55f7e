"""What one core can feed a GPU: the speed of every stage but the network and the decoder."""

import argparse
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import NDArray

from edged.basecall.caller import Basecaller
from edged.basecall.engine import Engine, open_engine
from edged.basecall.on_cpu import Decoded
from edged.basecall.options import EngineOptions
from edged.basecall.stopwatch import Stopwatch
from edged.core.settings import Publishing
from edged.core.types import Skip
from edged.live.ledger import Ledger, OutputSet
from edged.live.parcels import pack
from edged.live.run_analysis import RunAnalysis
from edged.live.tally import with_parcels
from edged.networks.store import ModelStore
from edged.pipeline.stages import call_reads
from edged.reads.formats import open_signal_file
from edged.reads.signal_file import Entry
from tools.bench_speed import repeat_reads

STAGES = ("read", "scale", "chunk", "stitch", "compress", "ledger")
TASK_SAMPLES = 8_000_000  # one transaction: a second and a half of two MinIONs
_KEY_SAMPLES = 64


class Recording:
    """Takes batches as a GPU does. The CPU calls each chunk once, and its answer is kept."""

    fixed_shape, batch_chunks, lanes = True, 512, 2

    def __init__(self, engine: Engine) -> None:
        self._engine, self.model, self.chunking = engine, engine.model, engine.chunking
        self._answers: dict[bytes, Decoded] = {}

    def call(
        self, signal: NDArray[np.float32], steps: Sequence[int], stopwatch: Stopwatch
    ) -> list[Decoded]:
        keys = [chunk[:_KEY_SAMPLES].tobytes() for chunk in signal]
        new = [row for row, key in enumerate(keys) if key not in self._answers]
        for start in range(0, len(new), self._engine.batch_chunks):
            rows = new[start : start + self._engine.batch_chunks]
            answers = self._engine.call(signal[rows], [steps[row] for row in rows], stopwatch)
            self._answers.update(zip((keys[row] for row in rows), answers, strict=True))
        return [self._answers[key] for key in keys]


def tasks(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    task: list[Entry] = []
    samples = 0
    for entry in entries:
        task.append(entry)
        if (samples := samples + entry.samples) >= TASK_SAMPLES:
            yield task
            task, samples = [], 0
    if task:
        yield task


def call_into_ledger(path: Path, basecaller: Basecaller, ledger: OutputSet, run: int) -> None:
    """The steps that the daemon and its worker take for each task."""
    stage, statistics = basecaller.stopwatch.stage, b""
    with closing(open_signal_file(path)) as file:
        with stage("read"):
            listed = list(tasks(file.entries()))
        for task in listed:
            with stage("ledger"):
                new = [entry for entry in task if not ledger.knows(entry.read_id)]
            with stage("read"):
                reads = [file.read(entry) for entry in new]
            outcomes = call_reads(basecaller, reads)
            calls = [call for parts in outcomes if not isinstance(parts, Skip) for call in parts]
            with stage("compress"):
                parcels = pack(calls, Publishing(), untrimmed={call: call for call in calls})
            with stage("ledger"), ledger.transaction():
                ledger.add_reads(read.read_id for read in reads)
                summaries = [parcel.summary for parcel in parcels]
                statistics, _ = with_parcels(statistics, {}, RunAnalysis(), summaries)
                ledger.save_statistics(run, statistics)
                for parcel in parcels:
                    ledger.stage(run, parcel)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="of one run")
    parser.add_argument("--samples", type=int, default=200_000_000, help="to repeat the reads to")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, closing(Ledger(Path(scratch))) as ledger:
        store, repeated = ModelStore(Path(scratch, "models")), Path(scratch, "reads.pod5")
        samples = repeat_reads(arguments.reads, repeated, arguments.samples)
        engine = open_engine(store.add(arguments.model), store, EngineOptions("cpu"))
        recording = cast(Engine, Recording(engine))
        output = ledger.add_set("bench")
        query = "INSERT INTO runs (output_set) VALUES (?)"
        run = ledger.connection.execute(query, [output.id]).lastrowid or 0
        with closing(Basecaller(recording)) as basecaller:
            call_into_ledger(arguments.reads, basecaller, output, run)

        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # new threads inherit it
        with closing(Basecaller(recording)) as basecaller:
            started, spent_before = time.monotonic(), time.process_time()
            call_into_ledger(repeated, basecaller, output, run)
            elapsed, spent = time.monotonic() - started, time.process_time() - spent_before

    seconds = {name: basecaller.stopwatch.seconds[name] for name in STAGES}
    seconds["between stages"] = spent - sum(seconds.values())
    seconds |= {"all, processor time": spent, "all, by the clock": elapsed}
    print(f"{samples:,} samples on one core\n{'':20} ns a sample  million samples/s")
    for name, value in seconds.items():
        print(f"{name:20} {value / samples * 1e9:11.2f} {samples / value / 1e6:18.1f}")


if __name__ == "__main__":
    main()
