"""Aligns two calls of one read, in time and memory that grow with its length alone.

Words that both calls have pin the alignment, and only the stretches between the pins
are aligned base by base. So the result may be a little worse than the best one, and never better.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.analysis.matching import Letters, letters_of
from edged.core.compiled import kernel

_WORD_BASES = 15
_PIN_SPACING_BASES = 16
_LONGEST_STRETCH_BASES = 2048

Positions = NDArray[np.int64]


class Pairing(NamedTuple):
    first: Positions  # of the bases that match
    second: Positions
    columns: int  # matches, mismatches and gaps
    unshared: int  # bases by which one call runs on past the other's ends


def pair_bases(first_call: str, second_call: str) -> Pairing:
    first, second = letters_of(first_call), letters_of(second_call)
    pins, lengths = _pins(first, second), np.array([len(first), len(second)])
    start, end = np.zeros(2, np.int64), lengths
    if len(pins):  # trimming moves the ends, which is no error of the call
        start, end = pins[0] - pins[0].min(), pins[-1] + (lengths - pins[-1]).min()
    corners = np.vstack([start, pins, end])
    # Long stretches without a pin, such as repeats, are cut evenly.
    pieces = 1 + np.diff(corners, axis=0).max(axis=1) // _LONGEST_STRETCH_BASES
    marks = np.concatenate([[0], np.cumsum(pieces)])
    every_mark = np.arange(marks[-1] + 1)
    tops, lefts = (np.interp(every_mark, marks, side).astype(np.int64) for side in corners.T)
    partners = np.full(len(first), -1, np.int64)
    scratch = np.empty((_LONGEST_STRETCH_BASES + 2) ** 2, np.uint16)
    _align(first, second, tops, lefts, partners, scratch)
    paired = np.flatnonzero(partners >= 0)
    matched = paired[first[paired] == second[partners[paired]]]
    spanned = int((end - start).sum())
    return Pairing(matched, partners[matched], spanned - len(paired), int(lengths.sum()) - spanned)


def _pins(first: Letters, second: Letters) -> Positions:
    """[pins, 2]: the longest chain of shared words that is in order in both calls."""
    (first_words, first_places), (second_words, second_places) = map(_words, (first, second))
    _, here, there = np.intersect1d(first_words, second_words, return_indices=True)
    shared = np.column_stack([first_places[here], second_places[there]])
    shared = shared[np.unique(shared[:, 0] // _PIN_SPACING_BASES, return_index=True)[1]]
    lowest_ends: list[int] = []  # of the chains of each length
    ranks = []
    for place in shared[:, 1].tolist():
        ranks.append(rank := bisect_left(lowest_ends, place))
        lowest_ends[rank : rank + 1] = [place]
    chain: list[int] = []
    for index in reversed(range(len(ranks))):
        if ranks[index] == len(lowest_ends) - 1 - len(chain):
            chain.append(index)
    return shared[chain[::-1]]


def _words(letters: Letters) -> tuple[Positions, Positions]:
    """Each word as a number, and where it first occurs."""
    digits = letters >> 1 & 3  # differs between A, C, G and T
    words = np.zeros(max(0, len(letters) - _WORD_BASES + 1), np.int64)
    for offset in range(_WORD_BASES):
        words = words << 2 | digits[offset : offset + len(words)]
    return np.unique(words, return_index=True)


@kernel
def _align(
    first: Letters,
    second: Letters,
    first_cuts: Positions,
    second_cuts: Positions,
    partners: Positions,
    edits: NDArray[np.uint16],
) -> None:
    """Notes, for each base of `first`, the base of `second` that it stands against."""
    for piece in range(len(first_cuts) - 1):
        top, left = first_cuts[piece], second_cuts[piece]
        rows, columns = first_cuts[piece + 1] - top, second_cuts[piece + 1] - left
        width = columns + 1
        for i in range(rows + 1):
            for j in range(width):
                cell, best = i * width + j, i + j
                if i and j:
                    best = edits[cell - width - 1] + (first[top + i - 1] != second[left + j - 1])
                    best = min(best, min(edits[cell - width], edits[cell - 1]) + 1)
                edits[cell] = best
        i, j = rows, columns
        while i and j:
            cell, differ = i * width + j, first[top + i - 1] != second[left + j - 1]
            if edits[cell] == edits[cell - width - 1] + differ:
                i, j = i - 1, j - 1
                partners[top + i] = left + j
            elif edits[cell] == edits[cell - width] + 1:
                i -= 1
            else:
                j -= 1
