"""Each sample's reads, coverage, identity and modified bases, added up from summary rows."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from edged.analysis.regions import Region
from edged.core.types import Call
from edged.output import summary
from edged.report.targets import BINS, Targets, covered_bases
from edged.report.units import scaled

WHOLE_RUN = "all"  # the one sample of a run without barcodes
_DROPOUT_SHARE, _DROPOUT_LEAST_DEPTH = 0.05, 20  # of the sample's median region, and that median
_COUNTERS = ("counts", "modified", "sites", "contigs", "regions")


@dataclass
class SampleCounts:
    """All but `reads` and `bases` count passed reads, and their primary alignments."""

    counts: Counter[str] = field(default_factory=Counter)
    modified: Counter[str] = field(default_factory=Counter)  # these two by canonical base
    sites: Counter[str] = field(default_factory=Counter)
    # These three hold bases, by index. Contigs and regions may be many, and few of them covered.
    contigs: Counter[int] = field(default_factory=Counter)
    regions: Counter[int] = field(default_factory=Counter)
    bins: NDArray[np.int64] = field(default_factory=lambda: np.zeros(BINS, "<i8"))

    @classmethod
    def load(cls, stored: bytes) -> "SampleCounts":
        if not stored:
            return cls()
        text, _, bins = isal_zlib.decompress(stored).partition(b"\n")
        counters = (Counter(dict(zip(*pair, strict=True))) for pair in json.loads(text))
        parts: dict[str, Any] = dict(zip(_COUNTERS, counters, strict=True))
        return cls(**parts, bins=np.frombuffer(bins, "<i8").reshape(BINS))

    def stored(self) -> bytes:
        pairs = [
            [list(part), list(part.values())] for part in (getattr(self, n) for n in _COUNTERS)
        ]
        return bytes(isal_zlib.compress(json.dumps(pairs).encode() + b"\n" + self.bins.tobytes()))

    def bin_depths(self, targets: Targets) -> NDArray[np.float64]:
        widths = np.diff(targets.bin_edges)
        return self.bins[: len(widths)] / widths

    def contig_depths(self, targets: Targets) -> NDArray[np.float64]:
        return _depths(self.contigs, np.diff(targets.contig_edges))

    def region_depths(self, targets: Targets) -> NDArray[np.float64]:
        return _depths(self.regions, np.diff(targets.region_cores).ravel())

    def dropouts(self, targets: Targets) -> list[str]:
        depths = self.region_depths(targets)
        if not len(depths) or (usual := np.median(depths)) < _DROPOUT_LEAST_DEPTH:
            return []
        return [targets.regions[i].name for i in np.flatnonzero(depths < _DROPOUT_SHARE * usual)]

    def describe(self, targets: Targets) -> dict[str, Any]:
        counts, is_aligned = self.counts, bool(targets.total_bases)
        return {
            **{name: counts[name] for name in ("reads", "bases", "pass_reads", "pass_bases")},
            "mapped_reads": counts["mapped_reads"] if is_aligned else None,
            "identity": round(counts["matches"] / counts["columns"], 4)
            if counts["columns"]
            else None,
            "mean_depth": round(int(self.bins.sum()) / targets.total_bases, 2)
            if is_aligned
            else None,
            "modified_shares": {
                base: round(self.modified[base] / sites, 4)
                for base, sites in self.sites.items()
                if sites
            },
            "dropouts": self.dropouts(targets),
        }


class SampleTally:
    def __init__(self, contigs: Mapping[str, int], regions: Sequence[Region] = ()) -> None:
        self.targets = Targets(contigs, regions)
        self.samples: dict[str, SampleCounts] = defaultdict(SampleCounts)

    def add_calls(self, calls: Iterable[Call]) -> None:
        """Every call counts as passed."""
        rows = (summary.summary_row(call, True, analysed=True).encode() for call in calls)
        columns = summary.READ_COLUMNS + summary.ANALYSIS_COLUMNS
        for name, counts in count_rows(rows, columns, self.targets).items():
            add_into(self.samples[name], counts)


def add_into(total: SampleCounts, more: SampleCounts) -> SampleCounts:
    for name in _COUNTERS:
        getattr(total, name).update(getattr(more, name))
    total.bins = total.bins + more.bins
    return total


def count_rows(
    rows: Iterable[bytes], columns: Sequence[str], targets: Targets
) -> dict[str, SampleCounts]:
    """Rows may end before the analysis's columns. The header and torn lines are passed over."""
    samples: dict[str, SampleCounts] = defaultdict(SampleCounts)
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for line in rows:
        row = dict(zip(columns, line.decode(errors="replace").rstrip().split("\t"), strict=False))
        if not row.get("sequence_length_template", "").isdecimal():
            continue
        name = WHOLE_RUN if row.get("alias", "") in ("", summary.NOTHING) else row["alias"]
        sample, bases = samples[name], int(row["sequence_length_template"])
        sample.counts.update(reads=1, bases=bases)
        if row["passes_filtering"].upper() != "TRUE":
            continue
        sample.counts.update(pass_reads=1, pass_bases=bases)
        for base, modified, sites in summary.parse_modified_bases(row.get("modified_bases", "")):
            sample.modified[base] += modified
            sample.sites[base] += sites
        numbers = [
            row.get(f"alignment_{key}", "")
            for key in ("genome_start", "genome_end", "num_correct", "length")
        ]
        offset = targets.offsets.get(row.get("alignment_genome", ""))
        if offset is not None and all(map(str.isdecimal, numbers)):
            start, end, matches, aligned_columns = map(int, numbers)
            sample.counts.update(mapped_reads=1, matches=matches, columns=aligned_columns)
            spans[name].append((offset + start, offset + end))
    for name, found in spans.items():
        sample, array = samples[name], np.array(found)
        sample.bins[: len(targets.bin_edges) - 1] = np.diff(covered_bases(array, targets.bin_edges))
        for counter, edges in (
            (sample.contigs, targets.contig_edges),
            (sample.regions, targets.region_cores),
        ):
            bases_in = np.diff(covered_bases(array, edges)).ravel()
            touched = np.flatnonzero(bases_in)
            counter.update(dict(zip(touched.tolist(), bases_in[touched].tolist(), strict=True)))
    return samples


def table(tally: SampleTally) -> list[str]:
    """For a terminal."""
    lines = []
    for name, counts in sorted(tally.samples.items()):
        found = counts.describe(tally.targets)
        parts = [f"{name:14} {found['reads']:>10,} reads {scaled(found['bases'], 'b'):>8}"]
        if found["identity"]:
            mapped_share = found["mapped_reads"] / found["pass_reads"]
            parts.append(f"{mapped_share:.0%} mapped, identity {found['identity']:.1%}")
            parts.append(f"depth {found['mean_depth']:.1f}")
        parts += [
            f"{share:.1%} of {base} sites modified"
            for base, share in found["modified_shares"].items()
        ]
        if dropped := found["dropouts"]:
            parts.append(f"dropped out: {', '.join(dropped[:5])}{' and more' * (len(dropped) > 5)}")
        lines.append(", ".join(parts))
    return lines


def _depths(bases: Mapping[int, int], widths: NDArray[np.int64]) -> NDArray[np.float64]:
    dense = np.zeros(len(widths))
    dense[list(bases)] = list(bases.values())
    return dense / np.maximum(widths, 1)
