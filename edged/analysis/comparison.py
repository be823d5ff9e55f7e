"""How closely two basecallers agree on the same reads."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from edged.analysis.call_files import Record, read_records
from edged.analysis.pairwise import Pairing, pair_bases
from edged.analysis.splitting import child_id
from edged.basecall.quality import mean_quality
from edged.core.errors import UsageError

MOST_BASES = 200_000_000  # of ours, held in memory with as many of theirs

_NAMED_PARTS = 4
_WORST_READS = 5

Parts = dict[str, Record]  # of one read, by their own ids


def compare_calls(ours: Path, theirs: Path, most_reads: int) -> dict[str, Any]:
    """Of the first `most_reads` reads that both have. The keys are those of `--json`."""
    reads, our_parts, their_parts = _matched(ours, theirs, most_reads)
    if not our_parts:
        raise UsageError(
            f"{theirs} has none of the {reads['only_edged']:,} reads that edged called. "
            "Give both the same signal."
        )
    tally = _Tally()
    for parent, parts in our_parts.items():
        for pair in _pairs(parts, their_parts[parent]):
            tally.add(*pair)
    unlike = sum(len(parts) != len(their_parts[parent]) for parent, parts in our_parts.items())
    return {
        "reads": {**reads, "compared": len(our_parts), "split_differently": unlike},
        "edged": _totals(our_parts),
        "dorado": _totals(their_parts),
        "identity": tally.identity(),
        "barcodes": tally.barcodes(),
        "modified_bases": tally.modified_bases(),
    }


def _matched(
    ours: Path, theirs: Path, most_reads: int
) -> tuple[dict[str, int], dict[str, Parts], dict[str, Parts]]:
    """Either side may be a whole run, so of most reads only a hash is kept."""
    their_keys = np.unique(np.fromiter((hash(r.parent_id) for r in read_records(theirs)), np.int64))
    is_shared = np.zeros(len(their_keys), np.bool_)
    our_parts: dict[str, Parts] = defaultdict(dict)
    parents, only_ours, bases = {}, set(), 0
    for record in read_records(ours):
        parent = record.parent_id
        # Dorado's FASTQ does not name parents, but a part's id follows from its parent's.
        names = [parent, record.read_id, *(child_id(parent, part) for part in range(_NAMED_PARTS))]
        keys = np.array([hash(name) for name in names])
        places = their_keys.searchsorted(keys)
        places = places[their_keys.searchsorted(keys, "right") > places]
        is_shared[places] = True
        if not len(places):
            only_ours.add(hash(parent))
        elif parent in our_parts or (len(our_parts) < most_reads and bases < MOST_BASES):
            our_parts[parent][record.read_id] = record
            parents.update(dict.fromkeys(names, parent))
            bases += len(record.sequence)
    their_parts: dict[str, Parts] = defaultdict(dict)
    for record in read_records(theirs):
        if record.parent_id in parents:
            their_parts[parents[record.parent_id]][record.read_id] = record
    counts = {"only_edged": len(only_ours), "only_dorado": int((~is_shared).sum())}
    return counts, our_parts, their_parts


def _pairs(ours: Parts, theirs: Parts) -> Iterator[tuple[Record, Record, Pairing]]:
    """Each part of the side that split more, with the part of the other that it matches best."""
    rows = [
        [(one, other, pair_bases(one.sequence, other.sequence)) for other in theirs.values()]
        for one in ours.values()
    ]
    for choices in rows if len(ours) >= len(theirs) else zip(*rows, strict=True):
        yield max(choices, key=lambda pair: len(pair[2].first) / max(pair[2].columns, 1))


def _totals(reads: dict[str, Parts]) -> dict[str, float | None]:
    records = [record for parts in reads.values() for record in parts.values()]
    # Worked out anew, because the callers' own tags leave out different bases.
    qualities = [
        mean_quality(np.frombuffer(record.qualities.encode(), np.uint8), 0)
        for record in records
        if record.qualities
    ]
    return {
        "calls": len(records),
        "bases": sum(len(record.sequence) for record in records),
        "median_length": median(len(record.sequence) for record in records),
        "median_quality": median(qualities) if qualities else None,
    }


class _Tally:
    def __init__(self) -> None:
        self._identities: list[tuple[float, str]] = []
        self._matches = self._columns = self._unshared = 0
        self._barcodes: Counter[tuple[str | None, str | None]] = Counter()
        self._sites: Counter[str] = Counter()
        self._sums: dict[str, Any] = defaultdict(float)

    def add(self, ours: Record, theirs: Record, pairing: Pairing) -> None:
        self._identities.append((len(pairing.first) / max(pairing.columns, 1), ours.read_id))
        self._matches += len(pairing.first)
        self._columns += pairing.columns
        self._unshared += pairing.unshared
        self._barcodes[ours.barcode, theirs.barcode] += 1
        if "MM" not in ours.tags or "MM" not in theirs.tags:
            return
        our_kinds, their_kinds = ours.modifications(), theirs.modifications()
        for kind in our_kinds.keys() & their_kinds.keys():
            both = np.array([our_kinds[kind][pairing.first], their_kinds[kind][pairing.second]])
            both = both[:, ~np.isnan(both).any(axis=0)]
            here, there = both > 0.5
            self._sites[kind] += len(here)
            self._sums[kind] += np.sum([here == there, abs(both[0] - both[1]), here, there], 1, "d")

    def identity(self) -> dict[str, Any]:
        values = [identity for identity, _ in self._identities]
        worst = sorted(self._identities)[:_WORST_READS]
        return {
            "overall": self._matches / max(self._columns, 1),
            "median": median(values),
            "fifth_percentile": float(np.percentile(values, 5)),
            "unshared_bases": self._unshared,
            "lowest": [{"read_id": name, "identity": value} for value, name in worst if value < 1],
        }

    def barcodes(self) -> dict[str, int] | None:
        """None unless both sides classified something."""
        if not all(map(any, zip(*self._barcodes, strict=True))):
            return None
        counts = dict.fromkeys(("same", "different", "only_edged", "only_dorado", "neither"), 0)
        for (ours, theirs), count in self._barcodes.items():
            if ours and theirs:
                counts["same" if ours == theirs else "different"] += count
            else:
                counts["only_edged" if ours else "only_dorado" if theirs else "neither"] += count
        return counts

    def modified_bases(self) -> dict[str, dict[str, float]]:
        names = ("same_verdict", "mean_difference", "modified_edged", "modified_dorado")
        return {
            kind: {"sites": sites, **dict(zip(names, self._sums[kind] / sites, strict=True))}
            for kind, sites in sorted(self._sites.items())
            if sites
        }
