"""The memory of minimap2's index for a random genome, and the speed of aligning to it.

python -m tools.bench_alignment [MEGABASES] [--spliced]
"""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from edged.analysis.alignment import Aligner
from edged.simulate.signal import random_bases, spell

READ_BASES, READS, CONTIG_BASES = 4000, 200, 1_000_000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("megabases", type=int, nargs="?", default=20)
    parser.add_argument("--spliced", action="store_true")
    options = parser.parse_args()
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "genome.fa")).open("w") as file:
            for number in range(options.megabases):
                contig = random_bases(CONTIG_BASES, random)
                file.write(f">{number}\n{spell(contig)}\n")
        before_bytes, started = psutil.Process().memory_info().rss, time.process_time()
        aligner = Aligner(path, options.spliced)
    seconds, bases = time.process_time() - started, options.megabases * CONTIG_BASES
    peak_bytes = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_bytes
    print(f"Index: {peak_bytes / bases:.1f} bytes a base at its peak, {seconds:.1f} s of CPU time")

    reads = []
    for start in random.integers(0, CONTIG_BASES - READ_BASES, READS):
        read = contig[start : start + READ_BASES].copy()
        read[random.random(READ_BASES) < 0.04] = 0  # 3% of bases change, and 2% go missing
        reads.append(spell(read[random.random(READ_BASES) >= 0.02]))
    started = time.process_time()
    mapped = sum(bool(aligner.align(read)) for read in reads)
    rate = sum(map(len, reads)) / (time.process_time() - started)
    print(f"Aligning: {rate / 1e6:.1f} Mb/s on one core; {mapped} of {READS} simulated reads map")


if __name__ == "__main__":
    main()
