"""Edit distance. edlib would do, but it has no wheel for aarch64."""

import numpy as np
from numpy.typing import NDArray

from edged.core.compiled import kernel


def edit_distance(first: str, second: str) -> int:
    """End to end, in time proportional to the product of the lengths."""
    return _distance(*(np.frombuffer(text.encode(), np.uint8) for text in (first, second)))


def identity(call: str, truth: str) -> float:
    """A lower bound on matches over alignment columns."""
    return 1 - edit_distance(call, truth) / max(len(call), len(truth), 1)


@kernel
def _distance(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> int:
    row = np.arange(len(second) + 1)
    for i in range(len(first)):
        diagonal, row[0] = row[0], i + 1
        for j in range(len(second)):
            best = min(diagonal + (first[i] != second[j]), row[j] + 1, row[j + 1] + 1)
            diagonal, row[j + 1] = row[j + 1], best
    return int(row[-1])
