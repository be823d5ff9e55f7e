"""Whole-process speed and memory of `basecaller` and `run` on the CPU, beside a baseline."""

import argparse
import itertools
import json
import os
import shlex
import statistics
import subprocess
import tempfile
import uuid
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from edged.reads.formats import open_signal_file
from edged.simulate.pod5_writer import Pod5Writer
from tools.measure import Cost, cost
from tools.rig import EDGED, Rig

SAMPLES = 15_000_000
SETTINGS = "[basecalling]\nchunk_samples = 6000\noverlap_samples = 600\n"


def repeat_reads(source: Path, target: Path, least_samples: int) -> int:
    with closing(open_signal_file(source)) as file:
        reads = [file.read(entry) for entry in file.entries()]
    samples = 0
    with closing(Pod5Writer(target)) as writer:
        for number, read in enumerate(itertools.cycle(reads), 1):
            writer.add(replace(read, read_id=str(uuid.UUID(int=number))))
            if (samples := samples + len(read.signal)) >= least_samples:
                break
    return samples


def basecaller(model: Path, reads: Path) -> Cost:
    flags = ["-x", "cpu", "--emit-fastq", "--chunksize", "6000", "--overlap", "600"]
    command = [*EDGED, "basecaller", str(model), str(reads), *flags]
    return cost(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="repeated to 15 million samples")
    parser.add_argument("baseline", help="a command that prints JSON with samples_per_second")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGED_MODELS"] = f"{scratch}/models"
        reads = Path(scratch, "reads.pod5")
        repeat_reads(arguments.reads, reads, 1)
        basecaller(arguments.model, reads)  # converts the model and compiles the decoder
        reads.unlink()
        samples = repeat_reads(arguments.reads, reads, SAMPLES)

        over_baseline, run_share, peaks = [], [], []
        for number in range(arguments.rounds):
            printed = subprocess.run(
                shlex.split(arguments.baseline), capture_output=True, check=True
            )
            baseline = json.loads(printed.stdout)["samples_per_second"]
            batch = basecaller(arguments.model, reads)
            with closing(Rig(Path(scratch, str(number)), arguments.model, SETTINGS)) as rig:
                os.link(reads, rig.watch / reads.name)
                live = cost(rig.start("--until-idle", "--device", "cpu").process)
            over_baseline.append(samples / batch.seconds / baseline)
            run_share.append(batch.seconds / live.seconds)
            peaks.append(batch.peak_megabytes)
            print(
                f"samples/s: baseline {baseline:,}, basecaller {samples / batch.seconds:,.0f}, "
                f"run {samples / live.seconds:,.0f}; peak MB: basecaller "
                f"{batch.peak_megabytes:.0f}, run {live.peak_megabytes:.0f}",
                flush=True,
            )
        print(f"basecaller over baseline, median: {statistics.median(over_baseline):.2f}")
        print(f"run over basecaller, median: {statistics.median(run_share):.2f}", flush=True)

        reads.unlink()
        repeat_reads(arguments.reads, reads, 10 * SAMPLES)
        peak = basecaller(arguments.model, reads).peak_megabytes
        print(f"ten times the input: {peak:.0f} MB, {peak / statistics.median(peaks):.2f} times")


if __name__ == "__main__":
    main()
