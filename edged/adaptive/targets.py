"""The regions that are enriched or depleted, how deep each is covered, and which are dropped."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.analysis.plan import Plan
from edged.analysis.regions import Region
from edged.core.errors import UsageError
from edged.core.settings import Adaptive

_LEAST_BIN_BASES = 50
_BINS = 50_000  # over all targets, though each has at least one


class Span(NamedTuple):
    contig: str
    start: int  # from 0, and half open. It may overhang the contig
    end: int
    is_reverse: bool


def read_targets(settings: Adaptive) -> list[Region]:
    """Without a BED file, every contig is one."""
    if not settings.reference:
        raise UsageError("Adaptive sampling needs targets. Give a FASTA file with --reference.")
    contigs, regions = Plan("none", reference=settings.reference, regions=settings.bed_file).check()
    return regions or [Region(name, 0, bases, name) for name, bases in contigs.items()]


class Targets:
    def __init__(self, regions: Sequence[Region], breadth_percent: float = 90) -> None:
        self.regions = sorted(regions, key=lambda region: (region.contig, region.start, region.end))
        self.fingerprint = hashlib.sha256(repr(self.regions).encode()).hexdigest()
        self._breadth = breadth_percent / 100
        self._starts = np.array([region.start for region in self.regions])
        self._ends = np.array([region.end for region in self.regions])
        strands = np.array([region.strand for region in self.regions])
        self._takes = {False: strands != "-", True: strands != "+"}  # by whether a read is reverse
        self._by_contig = _slices(self.regions)

        lengths = self._ends - self._starts
        counts = np.maximum(1, lengths // max(_LEAST_BIN_BASES, lengths.sum() // _BINS))
        self._first_bins = np.append(0, counts.cumsum())
        owners = np.repeat(np.arange(len(counts)), counts)
        places = np.arange(len(owners)) - self._first_bins[owners]
        self._bin_starts, self._bin_ends = (
            self._starts[owners] + edge * lengths[owners] // counts[owners]
            for edge in (places, places + 1)
        )
        self.covered_bases = np.zeros(len(owners), np.int64)  # in each bin
        self.dropped = np.zeros(len(counts), np.bool_)
        self.goal_depth: float | None = None

    @property
    def are_all_dropped(self) -> bool:
        return bool(self.dropped.all())

    def touched_by(self, span: Span) -> list[int]:
        """The targets on the span's own strand, dropped or not, in the order of their starts."""
        among = self._by_contig.get(span.contig, slice(0, 0))
        overlap = (self._starts[among] < span.end) & (self._ends[among] > span.start)
        found: list[int] = (
            among.start + np.flatnonzero(overlap & self._takes[span.is_reverse][among])
        ).tolist()
        return found

    def cover(self, span: Span) -> int:
        """Counts a sequenced span. Returns how many of its bases lie in targets."""
        bases, reached = 0, span.start
        for index in self.touched_by(span):
            region, bins = self.regions[index], slice(*self._first_bins[index : index + 2])
            starts, ends = self._bin_starts[bins], self._bin_ends[bins]
            inside = np.minimum(ends, span.end) - np.maximum(starts, span.start)
            self.covered_bases[bins] += np.maximum(inside, 0)
            if self.goal_depth:
                deep = self.covered_bases[bins] >= self.goal_depth * (ends - starts)
                needed_bases = self._breadth * (region.end - region.start)
                self.dropped[index] = (ends - starts)[deep].sum() >= needed_bases
            end = min(span.end, region.end)
            bases += max(0, end - max(reached, region.start))  # targets may overlap
            reached = max(reached, end)
        return bases

    def aim_at(self, depth: float | None) -> None:
        """A higher goal, or none, brings dropped targets back."""
        self.goal_depth = depth
        self.dropped[:] = False
        if depth:
            widths = self._bin_ends - self._bin_starts
            deep_bases = self._sums(widths * (self.covered_bases >= depth * widths))
            self.dropped[:] = deep_bases >= self._breadth * (self._ends - self._starts)

    def depths(self) -> NDArray[np.float64]:
        depths: NDArray[np.float64] = self._sums(self.covered_bases) / (self._ends - self._starts)
        return depths

    def _sums(self, by_bin: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.add.reduceat(by_bin, self._first_bins[:-1])


def _slices(regions: Sequence[Region]) -> Mapping[str, slice]:
    found: dict[str, slice] = {}
    for index, region in enumerate(regions):
        first = found[region.contig].start if region.contig in found else index
        found[region.contig] = slice(first, index + 1)
    return found
