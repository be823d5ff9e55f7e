"""A read's mean quality."""

import math

import numpy as np
from numpy.typing import NDArray

PHRED_OFFSET = 33

_ERROR_BY_CHARACTER = 10 ** (-(np.arange(256) - PHRED_OFFSET) / 10)


def mean_quality(qualities: NDArray[np.uint8], skipped_bases: int) -> float:
    """The mean of the error rates, as a Phred score. The first bases are poor in every read."""
    counted = qualities[skipped_bases:] if len(qualities) > skipped_bases else qualities
    if not len(counted):
        return 0.0
    return min(max(-10 * math.log10(_ERROR_BY_CHARACTER[counted].mean()), 1.0), 50.0)
