"""Tells which of a kit's barcodes a read carries."""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.analysis.kits import Kit, Mask, reverse_complement
from edged.analysis.matching import WORD_BASES, Letters, Match, Panel, Pattern, least

_SLACK_BASES = 4  # by which gaps in the flanks may have moved the barcode
_LEAST_CUT_FLANK_SCORE = 0.6
# Short flanks reach that score by chance, so the barcode between them must be there too.
_LEAST_CUT_BARCODE_SCORE = 0.65
_LEAST_DISTINCT_FLANK_BASES = 16  # fewer turn up inside reads by chance
_NO_END = (-1.0, 0.0, -1.0)


class Verdict(NamedTuple):
    barcode_index: int
    variant: str
    evidence: tuple[float, ...]  # as in Barcode
    start: int  # of the bases between the barcodes
    end: int


class _Sighting(NamedTuple):
    """The likeliest place for a barcode at one end of a read."""

    site: "_Site"
    match: Match
    flank_score: float
    penalties: NDArray[np.int64]  # of every barcode there
    bases_outside: int  # between it and the read's end


class _Site:
    """A mask as it is read at a strand's front or rear."""

    def __init__(self, mask: Mask, at_rear: bool, kit: Kit) -> None:
        self.at_rear, scoring = at_rear, kit.scoring
        front = "" if kit.garbled_front else mask.front
        barcode_bases = len(mask.barcodes[0])
        self._flank_bases = len(front) + len(mask.rear)
        self._flanks = Pattern(front + "N" * barcode_bases + mask.rear)
        room = WORD_BASES - barcode_bases
        left = min(scoring.flank_left_pad, len(mask.front), room // 2)
        right = min(scoring.flank_right_pad, len(mask.rear), room - left)
        self._unpadded = len(front) - left, len(mask.rear) - right
        before, after = mask.front[len(mask.front) - left :], mask.rear[:right]
        self.barcodes = Panel([before + barcode + after for barcode in mask.barcodes])
        self._window = scoring.rear_barcode_window if at_rear else scoring.front_barcode_window

    def sight(self, letters: Letters) -> _Sighting:
        bases = len(letters)
        match = self._flanks.find(
            letters, *((bases - self._window, bases) if self.at_rear else (0, self._window))
        )
        start, end = match.start + self._unpadded[0], match.end - self._unpadded[1]
        # Where the read lacks part of a flank, one edge of the match says little.
        start, end = min(start, end - self.barcodes.length), max(end, start + self.barcodes.length)
        around = letters[max(start - _SLACK_BASES, 0) : end + _SLACK_BASES]
        return _Sighting(
            self,
            match,
            1 - match.edits / self._flank_bases,
            self.barcodes.least_edits(around),
            bases - match.end if self.at_rear else match.start,
        )

    def flank_score_in(self, letters: Letters) -> float:
        if self._flank_bases < _LEAST_DISTINCT_FLANK_BASES:
            return -math.inf
        return 1 - self._flanks.least_edits(letters) / self._flank_bases


class Demultiplexer:
    def __init__(self, kit: Kit, both_ends: bool) -> None:
        self._scoring, self._both_ends = kit.scoring, both_ends
        self._variants: dict[str, list[_Site]] = {}
        if not kit.double_ended:
            self._variants["n/a"] = [_Site(kit.masks[0], kit.rear_only, kit)]
        elif kit.masks[0] == kit.masks[1]:
            self._variants["n/a"] = _both_sites(kit, *kit.masks)
        else:  # a read starts with either mask, depending on its strand
            self._variants["var1"] = _both_sites(kit, *kit.masks)
            self._variants["var2"] = _both_sites(kit, *reversed(kit.masks))
        self._front_bases = 0 if kit.rear_only else kit.scoring.front_barcode_window
        has_rear = kit.rear_only or kit.double_ended
        self._rear_bases = kit.scoring.rear_barcode_window if has_rear else 0

    def classify(self, letters: Letters) -> Verdict | None:
        variants = {
            name: [site.sight(letters) for site in sites] for name, sites in self._variants.items()
        }
        penalties = reduce(
            np.minimum, (end.penalties for ends in variants.values() for end in ends)
        )
        index = int(penalties.argmin())
        penalty, *next_best = np.sort(penalties)[:2].tolist()
        lead = next_best[0] - penalty if next_best else None
        variant, ends = min(variants.items(), key=lambda item: _rank(item[1], index))
        best = min(ends, key=lambda end: (end.penalties[index], -end.flank_score))
        if (
            self._stands_out(penalty, best.flank_score, lead)
            and self._ends_agree(ends, best, index)
            and not self._has_flanks_inside(letters)
        ):
            return _verdict(index, variant, ends, best, len(letters))
        return None

    def _stands_out(self, penalty: int, flank_score: float, lead: int | None) -> bool:
        """`lead` is over the runner-up, of which a kit of one barcode has none."""
        scoring = self._scoring
        close = penalty == 0 or (
            penalty <= scoring.max_barcode_penalty and flank_score >= scoring.min_flank_score
        )
        if lead is None:
            return close
        needed = scoring.min_barcode_penalty_dist if close else scoring.min_separation_only_dist
        return lead >= max(min(needed, scoring.min_separation_only_dist), 1)

    def _ends_agree(self, ends: list[_Sighting], best: _Sighting, index: int) -> bool:
        most = self._scoring.max_barcode_penalty
        near_an_end = False
        for end in ends:
            penalty = int(end.penalties[index])
            if least(end.penalties) <= min(most, penalty - 1):  # another barcode: a chimera
                return False
            if self._both_ends and len(ends) == 2 and penalty > most:
                return False
            if end is best or penalty <= most:
                near_an_end |= end.bases_outside <= self._scoring.barcode_end_proximity
        return near_an_end

    def _has_flanks_inside(self, letters: Letters) -> bool:
        """Then the read is of two molecules, perhaps from two samples."""
        middle = letters[self._front_bases : max(len(letters) - self._rear_bases, 0)]
        return any(
            site.flank_score_in(middle) >= self._scoring.midstrand_flank_score
            for sites in self._variants.values()
            for site in sites
        )


def _both_sites(kit: Kit, front: Mask, rear: Mask) -> list[_Site]:
    opposite = Mask(
        reverse_complement(rear.rear),
        tuple(map(reverse_complement, rear.barcodes)),
        reverse_complement(rear.front),
    )
    return [_Site(front, False, kit), _Site(opposite, True, kit)]


def _rank(ends: list[_Sighting], index: int) -> tuple[int, int]:
    return min(end.penalties[index] for end in ends), sum(end.match.edits for end in ends)


def _verdict(
    index: int, variant: str, ends: list[_Sighting], best: _Sighting, bases: int
) -> Verdict:
    start, end, front, rear, best_score = 0, bases, _NO_END, _NO_END, 0.0
    for sighting in ends:
        match = sighting.match
        score = 1 - int(sighting.penalties[index]) / sighting.site.barcodes.length
        best_score = score if sighting is best else best_score
        is_there = sighting is best or (
            sighting.flank_score > _LEAST_CUT_FLANK_SCORE and score > _LEAST_CUT_BARCODE_SCORE
        )
        span = match.end - 1 - match.start  # Dorado's tag gives the last base, and the way to it
        if sighting.site.at_rear:
            rear, end = (match.end - 1, span, score), match.start if is_there else bases
        else:
            front, start = (match.start, span, score), match.end if is_there else 0
    return Verdict(index, variant, (best_score, *front, *rear), start, end)
