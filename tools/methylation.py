#!/usr/bin/env python3
"""Measure the demo's 5mCG model on simulated reads: accuracy a site, the methylated fraction, cost.

Needs edlib. Run as `python -m tools.methylation`.
"""

import argparse
import re
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import edlib  # type: ignore[import-not-found]
import numpy as np
from numpy.typing import NDArray

from edged.analysis.edit_distance import identity
from edged.analysis.modifications import ModificationCaller
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.core.types import SIMULATED_FLOW_CELL, Call, Read, RunInfo
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.networks.modification_choice import choose_modification_models
from edged.networks.store import ModelStore
from edged.simulate import signal

RUN = RunInfo(signal.SAMPLE_RATE_HERTZ, flow_cell_product_code=SIMULATED_FLOW_CELL)
_PICOAMPS_A_COUNT = 0.18
_C, _G = 1, 2


@dataclass(frozen=True)
class Molecule:
    read: Read
    sequence: str
    methylated: NDArray[np.bool_]  # for each base

    def truth_of(self, sequence: str) -> NDArray[np.bool_]:
        """For each base of a call, whether it aligns to a methylated cytosine."""
        cigar = edlib.align(sequence, self.sequence, task="path")["cigar"]
        runs = re.findall(r"(\d+)(\D)", cigar)
        columns = np.array(list("".join(int(count) * kind for count, kind in runs)))
        methylated = np.zeros(len(columns), np.bool_)
        methylated[columns != "I"] = self.methylated
        return np.compress(columns != "D", methylated)


def molecule(
    length: int, fraction: float, random: np.random.Generator, extra_sites: int = 0
) -> Molecule:
    """Random bases, each of whose CG is methylated with the probability `fraction`."""
    bases = signal.random_bases(length, random)
    extra = random.integers(length - 1, size=extra_sites)
    bases[extra], bases[extra + 1] = _C, _G
    is_site = np.append((bases[:-1] == _C) & (bases[1:] == _G), False)
    methylated = is_site & (random.random(length) < fraction)
    picoamps = signal.squiggle(bases, random, methylated).picoamps
    raw = np.rint(picoamps / _PICOAMPS_A_COUNT).astype(np.int16)
    read = Read(random.bytes(8).hex(), raw, RUN, 0.0, _PICOAMPS_A_COUNT)
    return Molecule(read, signal.spell(bases), methylated)


def demo_basecaller(store: ModelStore) -> Basecaller:
    model = ModelChooser(DEMO_MODEL, store).choose(RUN)
    return Basecaller(open_engine(model, store, EngineOptions("cpu:1")))


def basecall(basecaller: Basecaller, molecules: list[Molecule]) -> list[Call]:
    calls = basecaller.call(each.read for each in molecules)
    return [call for call in calls if isinstance(call, Call)]


def verdicts(
    molecules: list[Molecule], calls: list[Call]
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For every called CG: whether it is called methylated, and whether it is."""
    called, true = [], []
    for each, call in zip(molecules, calls, strict=True):
        (found,) = call.modifications
        called.append(found.likelihoods[:, 0] >= 128)
        true.append(each.truth_of(call.sequence)[found.positions])
    return np.concatenate(called), np.concatenate(true)


def measure(store: ModelStore, reads: int) -> None:
    with closing(demo_basecaller(store)) as basecaller:
        models = choose_modification_models(["5mCG"], basecaller.engine.model, store)
        modifier = ModificationCaller(models, store, "cpu:1")
        random = np.random.default_rng(1)  # training uses the seed 0
        basecall(basecaller, [molecule(1000, 0, random)])  # loads the decoder
        print("methylated  called  sites  accuracy  identity  CPU time against basecalling")
        for fraction in (0, 0.2, 0.5, 0.8, 1):
            molecules = [molecule(1000, fraction, random) for _ in range(reads)]
            start = time.process_time()
            calls = basecall(basecaller, molecules)
            middle = time.process_time()
            calls = modifier.annotate(calls)
            cost = (time.process_time() - middle) / (middle - start)
            called, true = verdicts(molecules, calls)
            pairs = list(zip(calls, molecules, strict=True))
            identities = [identity(call.sequence, each.sequence) for call, each in pairs]
            sites = sum(each.sequence.count("CG") for each in molecules)
            methylated = sum(each.methylated.sum() for each in molecules) / sites
            print(
                f"{methylated:10.1%} {called.mean():7.1%} {len(called):6d} "
                f"{np.mean(called == true):9.1%} {np.mean(identities):9.2%} {cost:6.0%}"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reads", type=int, default=40, help="of 1,000 bases, for each fraction")
    reads = parser.parse_args().reads
    with tempfile.TemporaryDirectory() as scratch:
        measure(ModelStore(Path(scratch)), reads)


if __name__ == "__main__":
    main()
