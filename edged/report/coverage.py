"""One sample's depth along the reference, by contig and by region."""

from functools import lru_cache
from typing import Any

import numpy as np

from edged.report.samples import SampleCounts
from edged.report.targets import BINS, Targets

_SKETCH_BINS = 100
_MOST_LISTED = 500


@lru_cache(maxsize=512)
def coverage_sketch(stored: bytes, targets: Targets) -> list[float]:
    depths = SampleCounts.load(stored).bin_depths(targets)
    if len(depths) == BINS:  # only a reference of fewer bases has fewer
        depths = depths.reshape(_SKETCH_BINS, -1).mean(axis=1)
    sketch: list[float] = depths.round(1).tolist()
    return sketch


def coverage(stored: bytes, targets: Targets) -> dict[str, Any]:
    """Of very many, the deepest contigs and the shallowest regions are the ones to know about."""
    counts, names = SampleCounts.load(stored), list(targets.contigs)
    by_contig, by_region = counts.contig_depths(targets), counts.region_depths(targets)
    dropouts = set(counts.dropouts(targets))
    return {
        "bases": targets.total_bases,
        "depths": counts.bin_depths(targets).round(2).tolist(),
        "contigs": [
            {
                "name": names[i],
                "start": int(targets.contig_edges[i]),
                "end": int(targets.contig_edges[i + 1]),
                "depth": round(float(by_contig[i]), 2),
            }
            for i in sorted(np.argsort(-by_contig, kind="stable")[:_MOST_LISTED].tolist())
        ],
        "regions": [
            {
                "name": targets.regions[i].name,
                **dict(zip(("start", "end"), targets.region_spans[i].tolist(), strict=True)),
                "depth": round(float(by_region[i]), 2),
                "dropped_out": targets.regions[i].name in dropouts,
            }
            for i in sorted(np.argsort(by_region, kind="stable")[:_MOST_LISTED].tolist())
        ],
    }
