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

from edged.networks.source import load_source
from edged.reads.formats import open_signal_file
from edged.simulate.pod5_writer import Pod5Writer
from tools.measure import Cost, cost
from tools.peak import measure_peak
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


class Bench:
    """Each method is one comparison, whose two sides take turns."""

    def __init__(self, model: Path, source: Path, scratch: Path, rounds: int) -> None:
        self._model, self._source, self._scratch, self._rounds = model, source, scratch, rounds
        # Converts the model and compiles the decoder.
        basecaller(model, self._repeated(source, "first", 1)[0])
        self._reads, self._samples = self._repeated(source, "long", SAMPLES)

    def over_baseline(self, command: str) -> None:
        peak, ratios, rates = measure_peak(), [], []
        for _ in range(self._rounds):
            printed = subprocess.run(shlex.split(command), capture_output=True, check=True)
            baseline = json.loads(printed.stdout)["samples_per_second"]
            rates.append(self._samples / basecaller(self._model, self._reads).seconds)
            ratios.append(rates[-1] / baseline)
            print(f"samples/s: baseline {baseline:,}, basecaller {rates[-1]:,.0f}", flush=True)
        _summarise("basecaller over baseline", ratios)
        ceiling = peak.samples_per_second(load_source(self._model).config.architecture)
        print(
            f"peak, billion multiply-adds/s: float32 {peak.float32 / 1e9:.0f}, int8 "
            f"{peak.int8 / 1e9:.0f}; at which the network would take {ceiling:,.0f} samples/s"
        )
        _summarise("basecaller over peak", [rate / ceiling for rate in rates])

    def short_over_long(self, source: Path) -> None:
        inputs = self._repeated(source, "short", SAMPLES), (self._reads, self._samples)
        ratios = []
        for _ in range(self._rounds):
            short, long = (count / basecaller(self._model, path).seconds for path, count in inputs)
            ratios.append(short / long)
            print(f"samples/s: short reads {short:,.0f}, long reads {long:,.0f}", flush=True)
        _summarise("short over long reads", ratios)

    def run_over_basecaller(self) -> None:
        ratios = []
        for number in range(self._rounds):
            batch = basecaller(self._model, self._reads)
            with closing(Rig(self._scratch / str(number), self._model, SETTINGS)) as rig:
                os.link(self._reads, rig.watch / self._reads.name)
                live = cost(rig.start("--until-idle", "--device", "cpu").process)
            ratios.append(batch.seconds / live.seconds)
            print(
                f"samples/s: basecaller {self._samples / batch.seconds:,.0f}, "
                f"run {self._samples / live.seconds:,.0f}; peak MB: basecaller "
                f"{batch.peak_megabytes:.0f}, run {live.peak_megabytes:.0f}",
                flush=True,
            )
        _summarise("run over basecaller", ratios)

    def memory(self) -> None:
        for samples in (SAMPLES // 2, 5 * SAMPLES):
            reads, count = self._repeated(self._source, str(samples), samples)
            peak = basecaller(self._model, reads).peak_megabytes
            print(f"peak memory on {count:,} samples: {peak:.0f} MB", flush=True)

    def _repeated(self, source: Path, name: str, least_samples: int) -> tuple[Path, int]:
        target = self._scratch / f"{name}.pod5"
        return target, repeat_reads(source, target, least_samples)


def _summarise(name: str, ratios: list[float]) -> None:
    median = statistics.median(ratios)
    print(f"{name}, median: {median:.2f} ({min(ratios):.2f} to {max(ratios):.2f})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="repeated to 15 million samples")
    parser.add_argument(
        "baseline", nargs="?", help="a command that prints JSON with samples_per_second"
    )
    parser.add_argument("--short-reads", type=Path, help="amplicons, repeated likewise")
    parser.add_argument("--only", choices=["baseline", "short", "run", "memory"])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    only = arguments.only
    if only == "baseline" and not arguments.baseline:
        parser.error("--only baseline needs the baseline's command")
    if only == "short" and not arguments.short_reads:
        parser.error("--only short needs --short-reads")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGED_MODELS"] = f"{scratch}/models"
        bench = Bench(arguments.model, arguments.reads, Path(scratch), arguments.rounds)
        if arguments.baseline and only in (None, "baseline"):
            bench.over_baseline(arguments.baseline)
        if arguments.short_reads and only in (None, "short"):
            bench.short_over_long(arguments.short_reads)
        if only in (None, "run"):
            bench.run_over_basecaller()
        if only in (None, "memory"):
            bench.memory()


if __name__ == "__main__":
    main()
