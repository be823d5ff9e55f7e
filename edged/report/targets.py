"""A reference's contigs and regions, laid end to end on one axis."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from edged.analysis.regions import Region
from edged.core.text import table_cell

BINS = 1000


class Targets:
    def __init__(self, contigs: Mapping[str, int], regions: Sequence[Region] = ()) -> None:
        self.contigs, self.regions = dict(contigs), list(regions)
        self.contig_edges = np.cumsum([0, *contigs.values()])
        self.total_bases = int(self.contig_edges[-1])
        offsets = dict(zip(contigs, self.contig_edges.tolist(), strict=False))
        self.offsets = {
            table_cell(name): offset for name, offset in offsets.items()
        }  # as in a summary
        bins = min(BINS, self.total_bases)
        self.bin_edges = np.linspace(0, self.total_bases, bins + 1).round().astype(np.int64)
        spans = [(offsets[r.contig] + r.start, offsets[r.contig] + r.end) for r in regions]
        self.region_spans = np.array(spans, np.int64).reshape(-1, 2)
        self.region_cores = _cores(self.region_spans)


def _cores(spans: NDArray[np.int64]) -> NDArray[np.int64]:
    """The part of each region that no other overlaps, or all of it if there is none.

    Tiled amplicons overlap, and a neighbour's reads would hide one that has dropped out.
    """
    order = np.lexsort((spans[:, 1], spans[:, 0]))
    starts, ends = spans[order].T
    cores = spans[order]
    cores[1:, 0] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
    cores[:-1, 1] = np.minimum(ends[:-1], starts[1:])
    cores = np.where(cores[:, :1] < cores[:, 1:], cores, spans[order])
    return cores[np.argsort(order)]


def covered_bases(spans: NDArray[np.int64], up_to: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many bases of the [n, 2] spans lie before each of the positions."""

    def beyond(points: NDArray[np.int64]) -> NDArray[np.int64]:
        points = np.sort(points)
        count = np.searchsorted(points, up_to)
        distances: NDArray[np.int64] = count * up_to - np.append(0, points.cumsum())[count]
        return distances

    return beyond(spans[:, 0]) - beyond(spans[:, 1])
