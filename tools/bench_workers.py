"""The daemon with two CPU workers over one, and its memory on a machine with many cores."""

import argparse
import os
import statistics
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from tools.bench_speed import SETTINGS, repeat_reads
from tools.measure import resident_megabytes
from tools.rig import Rig

SAMPLES = 40_000_000
RATE_SECONDS = 5  # the window of the status's samples_per_second
WINDOWS = 2
MANY_CORES = "import os; os.sched_getaffinity = lambda process: set(range(64))"


def steady(
    root: Path, model: Path, reads: Path, device: str, **options: Any
) -> tuple[float, float]:
    """Samples a second after a warm-up, and the most megabytes of all the processes."""
    with closing(Rig(root, model, SETTINGS)) as rig:
        os.link(reads, rig.watch / reads.name)
        rig.start("--device", device, **options).wait(lambda status: status["reads"])
        assert rig.process
        time.sleep(2)
        rates, sizes = [], []
        for _ in range(WINDOWS):
            time.sleep(RATE_SECONDS)
            status = rig.get()
            assert status["backlog_samples"], "this machine is too fast for so few samples"
            rates.append(status["samples_per_second"])
            sizes.append(resident_megabytes(rig.process.pid))
    return statistics.fmean(rates), max(sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="repeated to 40 million samples")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGED_MODELS"] = f"{scratch}/models"
        model, reads, ratios = arguments.model, Path(scratch, "reads.pod5"), []
        repeat_reads(arguments.reads, reads, SAMPLES)
        for number in range(arguments.rounds):
            one, two = (
                steady(Path(scratch, f"{number}-{count}"), model, reads, f"cpu:{count}")
                for count in (1, 2)
            )
            ratios.append(two[0] / one[0])
            print(
                f"one worker {one[0]:,.0f} samples/s, {one[1]:.0f} MB; two {two[0]:,.0f} "
                f"samples/s, {two[1]:.0f} MB; ratio {ratios[-1]:.2f}",
                flush=True,
            )
        if ratios:
            print(f"two workers over one, median: {statistics.median(ratios):.2f}", flush=True)

        Path(scratch, "sitecustomize.py").write_text(MANY_CORES)
        paths = os.pathsep.join(filter(None, [scratch, os.environ.get("PYTHONPATH")]))
        environment = {**os.environ, "PYTHONPATH": paths}
        _, megabytes = steady(Path(scratch, "many"), model, reads, "auto", env=environment)
        print(f"the default device, told that there are 64 cores: {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
