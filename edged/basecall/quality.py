"""A read's mean quality."""

import math
import re

import numpy as np
from numpy.typing import NDArray

PHRED_OFFSET = 33

_ERROR_BY_CHARACTER = 10 ** (-(np.arange(256) - PHRED_OFFSET) / 10)
_LAST_TAIL = re.compile(".*(?<!A)(?=A{5})")  # ends where the last run of five or more A begins
_TAIL_SEARCH_BASES = 200


def call_quality(sequence: str, qualities: str, is_rna: bool, skipped_bases: int) -> float:
    """As Dorado's `qs`: DNA without its first bases, and RNA without its poly(A) tail."""
    values = np.frombuffer(qualities.encode(), np.uint8)
    if not is_rna:
        return mean_quality(values, skipped_bases)
    searched_from = max(0, len(sequence) - _TAIL_SEARCH_BASES)
    tail = _LAST_TAIL.match(sequence[searched_from:])
    return mean_quality(values[: (tail and searched_from + tail.end()) or None], 0)


def mean_quality(qualities: NDArray[np.uint8], skipped_bases: int) -> float:
    """The mean of the error rates, as a Phred score. The first bases are poor in every read."""
    counted = qualities[skipped_bases:] if len(qualities) > skipped_bases else qualities
    if not len(counted):
        return 0.0
    return min(max(-10 * math.log10(_ERROR_BY_CHARACTER[counted].mean()), 1.0), 50.0)
