"""Finds short sequences inside reads by infix edit distance, with Myers' bit-parallel method.

A column of the distance table is kept as two sets of bits, one for each base of the pattern:
where the distance rises from the row above, and where it falls.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.compiled import kernel

WORD_BASES = 64

Letters = NDArray[np.uint8]

_LETTER_BITS = 7  # the lowest three tell A, C, G, T and N apart
_ONE = np.uint64(1)


class Match(NamedTuple):
    edits: int
    start: int
    end: int


def letters_of(sequence: str) -> Letters:
    return np.frombuffer(sequence.encode(), np.uint8)


def least(values: NDArray[np.int32] | NDArray[np.int64]) -> int:
    """On a short array, several times quicker than `min`."""
    return int(values[values.argmin()])


class Pattern:
    """Of any length but 0. N matches every base."""

    def __init__(self, bases: str) -> None:
        self.length = len(bases)
        self._forward, self._backward = _words(bases), _words(bases[::-1])

    def find(self, letters: Letters, start: int, end: int) -> Match:
        """The best match within [start, end): the first of equals, at its widest."""
        start = max(start, 0)
        return Match(*_find(self._forward, self._backward, self.length, letters[start:end], start))

    def find_all(self, letters: Letters, start: int, most_edits: int) -> list[Match]:
        """One match for each stretch, from `start` on, where there are any."""
        distances = self._distances(letters[start:])
        if least(distances) > most_edits:
            return []
        ends = start + np.flatnonzero(distances <= most_edits)
        stretches = np.split(ends, np.flatnonzero(np.diff(ends) > self.length) + 1)
        reach = self.length + most_edits
        return [
            self.find(letters, max(int(each[0]) - reach, start), int(each[-1]))
            for each in stretches
        ]

    def least_edits(self, letters: Letters) -> int:
        return least(self._distances(letters))

    def _distances(self, letters: Letters) -> NDArray[np.int32]:
        return _distances(self._forward, self.length, letters, 0)


class Panel:
    """Many patterns of one length, up to a word, which are matched side by side."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self.length = len(patterns[0])
        self._words = np.hstack([_words(pattern) for pattern in patterns])

    def least_edits(self, letters: Letters) -> NDArray[np.int64]:
        return _least_edits(self._words, self.length, letters)


def _words(bases: str) -> NDArray[np.uint64]:
    """[letter, word]: the places in the pattern that each letter matches."""
    words = [[0] * -(-len(bases) // WORD_BASES) for _ in range(_LETTER_BITS + 1)]
    for place, base in enumerate(bases):
        for letter in "ACGTN" if base == "N" else base:
            words[ord(letter) & _LETTER_BITS][place // WORD_BASES] |= 1 << place % WORD_BASES
    return np.array(words, np.uint64)


@kernel
def _advance(
    matches: np.uint64, rises: np.uint64, falls: np.uint64, carry: int, last_row: np.uint64
) -> tuple[np.uint64, np.uint64, int]:
    """One word of the next column. A carry is the change along the row above or below it."""
    rise_in, fall_in = np.uint64(carry > 0), np.uint64(carry < 0)
    vertical = matches | falls
    matches |= fall_in
    horizontal = (((matches & rises) + rises) ^ rises) | matches
    grew, shrank = falls | ~(horizontal | rises), rises & horizontal
    change = np.int64(grew >> last_row & _ONE) - np.int64(shrank >> last_row & _ONE)
    grew, shrank = grew << _ONE | rise_in, shrank << _ONE | fall_in
    return shrank | ~(vertical | grew), grew & vertical, int(change)


@kernel
def _distances(
    words: NDArray[np.uint64], length: int, letters: Letters, skip_cost: int
) -> NDArray[np.int32]:
    """At [n], the edits of the best match that ends after n letters. Skipping leading letters
    costs 0 or 1 each."""
    last_word, last_row = words.shape[1] - 1, np.uint64((length - 1) % WORD_BASES)
    rise, fall = ~np.uint64(0), np.uint64(0)  # the last word, mostly the only one, has registers
    rises, falls = np.empty(last_word, np.uint64), np.empty(last_word, np.uint64)
    for word in range(last_word):
        rises[word], falls[word] = rise, fall
    distances = np.empty(len(letters) + 1, np.int32)
    distances[0] = distance = length
    for place in range(len(letters)):
        letter, carry = letters[place] & _LETTER_BITS, skip_cost
        for word in range(last_word):
            rises[word], falls[word], carry = _advance(
                words[letter, word], rises[word], falls[word], carry, np.uint64(WORD_BASES - 1)
            )
        rise, fall, carry = _advance(words[letter, last_word], rise, fall, carry, last_row)
        distance += carry
        distances[place + 1] = distance
    return distances


@kernel
def _find(
    forward: NDArray[np.uint64],
    backward: NDArray[np.uint64],
    length: int,
    letters: Letters,
    offset: int,
) -> tuple[int, int, int]:
    distances = _distances(forward, length, letters, 0)
    end = 0
    for place in range(1, len(distances)):
        if distances[place] < distances[end] + (place == end + 1):
            end = place
    edits = distances[end]
    before = np.empty(min(end, length + edits), np.uint8)
    for place in range(len(before)):
        before[place] = letters[end - 1 - place]
    distances = _distances(backward, length, before, 1)
    span = len(before)
    while distances[span] != edits:
        span -= 1
    return int(edits), offset + end - span, offset + end


@kernel
def _least_edits(words: NDArray[np.uint64], length: int, letters: Letters) -> NDArray[np.int64]:
    count, last_row = words.shape[1], np.uint64(length - 1)
    rises, falls = np.empty(count, np.uint64), np.empty(count, np.uint64)
    distances, lowest = np.empty(count, np.int64), np.empty(count, np.int64)
    for index in range(count):
        rises[index], falls[index] = ~np.uint64(0), np.uint64(0)
        distances[index] = lowest[index] = length
    for letter in letters:
        matches = words[letter & _LETTER_BITS]
        for index in range(count):
            rises[index], falls[index], change = _advance(
                matches[index], rises[index], falls[index], 0, last_row
            )
            distances[index] += change
            lowest[index] = min(lowest[index], distances[index])
    return lowest
