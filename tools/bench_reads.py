"""Splitting, trimming and 96 barcodes on one core: how right, how fast, and how costly."""

import argparse
import tempfile
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edged.analysis.kits import Kit, find_kit
from edged.analysis.splitting import split
from edged.analysis.tidying import Tidier
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.core.types import UNCLASSIFIED, Call, Read, RunInfo
from edged.networks.store import ModelStore
from edged.reads.formats import open_signal_file
from edged.simulate.signal import random_bases, spell

KITS = ("SQK-NBD114-96", "SQK-RBK114-96", "EXP-PBC096")
STRIDE = 6
STEPS_PER_BASE = 2


class Sorting(NamedTuple):
    assigned: float  # shares of the reads
    wrong: float
    reads_per_second: float


def with_errors(sequence: str, identity: float, random: np.random.Generator) -> str:
    """Substitutions, insertions and deletions in equal parts."""
    bases = list(sequence)
    for place in np.flatnonzero(random.random(len(bases)) > identity):
        other = "ACGT".replace(bases[place], "")[random.integers(3)]
        bases[place] = (other, bases[place] + other, "")[random.integers(3)]
    return "".join(bases)


def call_of(sequence: str, kit_name: str = "") -> Call:
    """A call of good quality, over a signal without a jump."""
    moves = np.tile(np.eye(STEPS_PER_BASE, dtype=np.uint8)[0], len(sequence))
    signal = np.full(10 + len(moves) * STRIDE, 500, np.int16)
    read = Read("simulated", signal, RunInfo(5000, sequencing_kit=kit_name), 0.0, 0.2)
    qualities = "5" * len(sequence)
    return Call(read, "none", sequence, qualities, moves, STRIDE, 20, 10, len(signal), "pa", 94, 24)


def sort_simulated(kit: Kit, count: int, identity: float, insert_bases: int = 1000) -> Sorting:
    random = np.random.default_rng(0)
    names = [kit.barcode_names[number % len(kit.barcode_names)] for number in range(count)]
    calls = []
    for name in names:
        before, after = kit.ends(name)
        lead, insert = (
            spell(random_bases(n, random)) for n in (int(random.integers(30)), insert_bases)
        )
        calls.append(
            call_of(with_errors(lead + before + insert + after, identity, random), kit.name)
        )
    tidied, seconds = timed(calls, kit)
    found = [call.barcode.name if call and call.barcode else "" for call in tidied]
    assigned = sum(name != UNCLASSIFIED for name in found)
    right = sum(name == truth for name, truth in zip(found, names, strict=True))
    return Sorting(assigned / count, (assigned - right) / count, count / seconds)


def timed(calls: Sequence[Call], kit: Kit) -> tuple[list[Call | None], float]:
    tidier = Tidier(calls[0].read.run, kit, None, both_ends=False, trim=True)
    tidier.tidy(calls[0])  # loads the kernels
    started = time.process_time()
    tidied = [tidier.tidy(part) for call in calls for part in split(call)]
    return tidied, time.process_time() - started


def basecalled(model: Path, path: Path) -> tuple[list[Call], float]:
    with closing(open_signal_file(path)) as file:
        reads = [file.read(entry) for entry in file.entries()]
    with tempfile.TemporaryDirectory() as scratch:
        store = ModelStore(Path(scratch))
        engine = open_engine(store.add(model), store, EngineOptions("cpu:1"))
        with closing(Basecaller(engine)) as basecaller:
            list(basecaller.call(reads[:2]))
            started = time.process_time()
            calls = [call for call in basecaller.call(reads) if isinstance(call, Call)]
            return calls, time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="real amplicons")
    parser.add_argument("--count", type=int, default=4800, help="of simulated reads for each kit")
    parser.add_argument("--identity", type=float, default=0.95)
    arguments = parser.parse_args()
    calls, calling_seconds = basecalled(arguments.model, arguments.reads)
    print(f"Basecalling {len(calls)} real reads took {calling_seconds:.2f} s of processor time")
    print(f"{'':14} {'real reads':^26} {'simulated, 1 kb':^29}")
    print(f"{'kit':14}   reads/s  of basecalling    reads/s  assigned    wrong")
    repeats = 20
    for kit in map(find_kit, KITS):
        run = replace(calls[0].read.run, sequencing_kit=kit.name)
        relabelled = [replace(call, read=replace(call.read, run=run)) for call in calls]
        seconds = timed(relabelled * repeats, kit)[1] / repeats
        simulated = sort_simulated(kit, arguments.count, arguments.identity)
        print(
            f"{kit.name:14} {len(calls) / seconds:9,.0f} {seconds / calling_seconds:15.1%} "
            f"{simulated.reads_per_second:10,.0f} {simulated.assigned:9.2%} {simulated.wrong:8.3%}"
        )


if __name__ == "__main__":
    main()
