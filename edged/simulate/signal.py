"""Simulated pore current for a DNA sequence.

The pore is invented. It resembles no real one, so a model trained on it cannot call real reads.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

SAMPLE_RATE_HERTZ = 5000
BASES_PER_SECOND = 400
MEAN_PICOAMPS = 90.0
SPREAD_PICOAMPS = 20.0
NOISE_PICOAMPS = 1.8
SHORTEST_DWELL_SAMPLES = 5

# What A, C, G and T (columns) add to the current from each of five places in the pore (rows).
_PICOAMPS_BY_PLACE = np.array(
    [
        [0.6, -0.6, 0.2, -0.2],
        [-2.0, 6.0, -6.0, 2.0],
        [-24.0, -8.0, 8.0, 24.0],
        [9.0, -9.0, -3.0, 3.0],
        [-0.3, 0.9, 0.3, -0.9],
    ]
)
# What a methyl group on a cytosine adds from each of those places.
_METHYL_PICOAMPS_BY_PLACE = np.array([0.0, 1.5, 3.0, -1.5, 0.0])
_CYTOSINE = 1
_LETTERS = np.frombuffer(b"ACGT", np.uint8)


@dataclass(frozen=True)
class Squiggle:
    picoamps: NDArray[np.float32]
    base_starts: NDArray[np.int64]  # the sample at which each base reaches the pore's centre


def random_bases(count: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """Bases as codes: A, C, G, T = 0, 1, 2, 3."""
    return random.integers(0, 4, count, dtype=np.uint8)


def spell(bases: NDArray[np.uint8]) -> str:
    return _LETTERS[bases].tobytes().decode()


def base_picoamps(bases: NDArray[np.uint8]) -> NDArray[np.float64]:
    """How far from the mean the current lies while each base is at the pore's centre."""
    padded = np.pad(bases, len(_PICOAMPS_BY_PLACE) // 2, mode="edge")
    levels = np.zeros(len(bases))
    for place, effects in enumerate(_PICOAMPS_BY_PLACE):
        levels += effects[padded[place : place + len(bases)]]
    return levels


def squiggle(
    bases: NDArray[np.uint8],
    random: np.random.Generator,
    methylated: NDArray[np.bool_] | None = None,
) -> Squiggle:
    """`methylated` has a flag for each base, and counts only where the base is C."""
    levels = base_picoamps(bases)
    if methylated is not None:
        marks = np.pad(methylated & (bases == _CYTOSINE), len(_PICOAMPS_BY_PLACE) // 2)
        levels += np.correlate(marks, _METHYL_PICOAMPS_BY_PLACE)
    # No two pores are alike: each read has a gain and an offset of its own.
    levels = levels * random.normal(1, 0.015) + random.normal(MEAN_PICOAMPS, 0.5)

    spare_samples = SAMPLE_RATE_HERTZ / BASES_PER_SECOND - SHORTEST_DWELL_SAMPLES
    waits = np.rint(random.gamma(3, spare_samples / 3, len(bases))).astype(np.int64)
    dwells = SHORTEST_DWELL_SAMPLES + waits
    current = np.repeat(levels, dwells) + random.normal(0, NOISE_PICOAMPS, dwells.sum())
    return Squiggle(current.astype(np.float32), np.cumsum(dwells) - dwells)
