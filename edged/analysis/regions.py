"""The regions of a BED file. A primer scheme stands for its amplicons."""

import csv
import difflib
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from edged.analysis.user_text import open_text
from edged.core.errors import UsageError
from edged.core.text import printable
from edged.core.types import Alignment

MOST_REGIONS = 20_000
_MOST_CHARACTERS = 16_000_000
_NO_REGION = re.compile(r'"?(#|(track|browser)\s+\D|sep=.$)', re.IGNORECASE)
_POSITION = re.compile(r"([0-9]{1,12})(\.0+)?")
_PRIMER = re.compile(r"(.+)[_-](LEFT|RIGHT|PROBE)([_-].*|[0-9]*)", re.IGNORECASE)


@dataclass(frozen=True)
class Region:
    contig: str
    start: int  # from 0, and half open
    end: int
    name: str
    strand: str = "."  # +, - or either


class RegionIndex:
    def __init__(self, regions: Iterable[Region]) -> None:
        # Sorted starts and ends, by contig and by whether they count for reverse alignments.
        self._edges: dict[tuple[str, bool], tuple[list[int], list[int]]] = {}
        for region in regions:
            for is_reverse in {"+": [False], "-": [True]}.get(region.strand, [False, True]):
                starts, ends = self._edges.setdefault((region.contig, is_reverse), ([], []))
                starts.append(region.start)
                ends.append(region.end)
        for starts, ends in self._edges.values():
            starts.sort()
            ends.sort()

    def with_hits(self, alignment: Alignment) -> Alignment:
        starts, ends = self._edges.get((alignment.contig, alignment.is_reverse), ([], []))
        hits = bisect_left(starts, alignment.end) - bisect_right(ends, alignment.start)
        return replace(alignment, region_hits=hits)


def read_regions(path: Path, contigs: Mapping[str, int]) -> list[Region]:
    by_line: dict[int, Region] = {}
    for line, cells in _rows(path):
        if not by_line and len(cells) >= 3 and all(map(_is_heading, cells[1:3])):
            continue
        try:
            if len(by_line) == MOST_REGIONS:
                raise ValueError(f"there are over {MOST_REGIONS:,} regions. Give fewer.")
            by_line[line] = _region(cells, contigs)
        except ValueError as error:
            raise UsageError(f"{path}, line {line}: {error}") from None
    if not by_line:
        raise UsageError(f"{path}, line 1: the file has no region. Give a BED file.")
    if 2 * sum(bool(_PRIMER.fullmatch(each.name)) for each in by_line.values()) > len(by_line):
        return list(_amplicons(path, by_line, contigs))
    return list(by_line.values())


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    with open_text(path) as file:
        text = file.text.read(_MOST_CHARACTERS + 1)
    if len(text) > _MOST_CHARACTERS:
        raise UsageError(f"{path} is larger than 16 MB. Give at most {MOST_REGIONS:,} regions.")
    for line, row in enumerate(text.split("\n"), 1):
        row = row.replace("\ufeff", "").replace("\0", "?").strip()[:10_000]
        if row.strip('\t;," ') and not _NO_REGION.match(row):
            yield line, _cells(row)


def _cells(row: str) -> list[str]:
    """Names may hold any separator, so the one that is meant is the one that gives positions."""
    readings = [
        [cell.strip() for cell in next(csv.reader([row], delimiter=each, skipinitialspace=True))]
        for each in "\t;,"
    ]
    if len(readings[0]) < 3:  # else an empty cell would shift the others
        readings.append(row.split())
    wide = [cells for cells in readings if len(cells) >= 3] or readings
    return next((cells for cells in wide if cells[1:2] and _POSITION.fullmatch(cells[1])), wide[0])


def _is_heading(cell: str) -> bool:
    return bool(re.search("start|end|stop|from|to$", cell, re.IGNORECASE))


def _region(cells: list[str], contigs: Mapping[str, int]) -> Region:
    if len(cells) < 3:
        raise ValueError("a region needs a contig, a start and an end. Separate them with tabs.")
    contig, start, end = cells[0], _position(cells[1]), _position(cells[2])
    if contig not in contigs:
        like = difflib.get_close_matches(contig[:200], list(contigs)[:1000], 3) or list(contigs)[:3]
        raise ValueError(
            f"the reference has no sequence {contig[:60]!r}. Use its names, such as "
            f"{', '.join(like)}."
        )
    if start >= end:
        raise ValueError(f"the start, {start}, is not before the end, {end}. Correct them.")
    if end > contigs[contig]:
        raise ValueError(
            f"the end, {end}, is beyond the {contigs[contig]} bases of {contig}. Check that the "
            "file was made for this reference."
        )
    name, _, strand = [*cells[3:], "", "", ""][:3]
    if name in ("", "."):
        name = f"{contig}:{start + 1}-{end}"
    return Region(
        contig, start, end, printable(name)[:200], strand if strand in ("+", "-") else "."
    )


def _position(cell: str) -> int:
    found = _POSITION.fullmatch(cell)
    if not found or found[2] == ".000":  # which may be thousands
        raise ValueError(f"{cell[:60]!r} is not a position. Give a whole number from 0, in digits.")
    return int(found[1])


def _amplicons(
    path: Path, primers: dict[int, Region], contigs: Mapping[str, int]
) -> Iterator[Region]:
    """What lies between the innermost primers: only there do reads show the sample."""
    amplicons: dict[tuple[str, str], tuple[int, dict[str, list[Region]]]] = {}
    for line, primer in primers.items():
        found = _PRIMER.fullmatch(primer.name)
        if not found:
            raise UsageError(
                f"{path}, line {line}: this is a primer scheme, but {primer.name} is neither a "
                "_LEFT nor a _RIGHT primer. Correct the name, or remove the line."
            )
        _, sides = amplicons.setdefault((primer.contig, found[1]), (line, {}))
        sides.setdefault(found[2].upper(), []).append(primer)
    for (contig, name), (line, sides) in amplicons.items():
        for missing in {"LEFT", "RIGHT"} - sides.keys():
            raise UsageError(
                f"{path}, line {line}: {name} has no {missing} primer. Add it, or remove the line."
            )
        start = max(primer.end for primer in sides["LEFT"])
        end = min(primer.start for primer in sides["RIGHT"])
        if start < end:
            yield Region(contig, start, end, name)
        elif max(p.end for p in sides["RIGHT"]) < min(p.start for p in sides["LEFT"]):
            # It crosses the origin of a circular genome.
            parts = (start, contigs[contig], f"{name}_a"), (0, end, f"{name}_b")
            yield from (Region(contig, *part) for part in parts if part[0] < part[1])
        else:
            raise UsageError(
                f"{path}, line {line}: the primers of {name} overlap. Correct their positions."
            )
