"""Gives a call its barcode, and trims what the kit added to the insert."""

from dataclasses import replace
from typing import NamedTuple

from edged.analysis.cutting import cut
from edged.analysis.demultiplexing import Demultiplexer, Verdict
from edged.analysis.kits import Kit, adapters_of, primers_of, reverse_complement, widest
from edged.analysis.matching import Letters, Match, Pattern, letters_of
from edged.analysis.sample_sheet import Sample
from edged.core.types import Barcode, Call, RunInfo

_ADAPTER_WINDOW_BASES = 75
_PRIMER_WINDOW_BASES = 150
_BASES_FOR_EACH_EDIT = 5  # a score of 0.8


class _Addition(NamedTuple):
    """An adapter or a primer, as it is read at one end."""

    pattern: Pattern
    at_rear: bool
    window_bases: int
    strand: str  # that it is a sign of, if any

    def find(self, letters: Letters) -> Match | None:
        start = len(letters) - self.window_bases if self.at_rear else 0
        match = self.pattern.find(letters, start, start + self.window_bases)
        return match if match.edits * _BASES_FOR_EACH_EDIT <= self.pattern.length else None


class Tidier:
    """With samples, a read of any other barcode is unclassified."""

    def __init__(
        self,
        run: RunInfo,
        kit: Kit | None,
        samples: dict[str, Sample] | None,
        both_ends: bool,
        trim: bool,
    ) -> None:
        self._trim = trim
        self._additions = _additions(kit.name if kit else "", *run.sequencing_kit.split())
        self._sorter = _Sorter(kit, samples, both_ends) if kit else None

    def tidy(self, call: Call) -> Call | None:
        """A read that trimming would leave nothing of is kept whole."""
        if not self._sorter and not self._additions:
            return call
        letters = letters_of(call.sequence)
        barcode, verdict = self._sorter.sort(letters) if self._sorter else (None, None)
        start, end = (verdict.start, verdict.end) if verdict else (0, len(letters))
        strands = set()
        for addition in self._additions:
            if match := addition.find(letters):
                strands.add(addition.strand)
                if addition.at_rear:
                    end = min(end, match.start)
                else:
                    start = max(start, match.end)
        strand = "".join(strands)
        call = replace(call, barcode=barcode, primer_strand=strand if len(strand) == 1 else "")
        return (cut(call, start, end) or call) if self._trim else call


class _Sorter:
    def __init__(self, kit: Kit, samples: dict[str, Sample] | None, both_ends: bool) -> None:
        # Barcodes that should not be there compete too, or their reads go to the nearest sample.
        self._kit = replace(widest(kit), name=kit.name)
        self._demultiplexer = Demultiplexer(self._kit, both_ends)
        self._samples = samples or {name: Sample(name) for name in kit.barcode_names}

    def sort(self, letters: Letters) -> tuple[Barcode, Verdict | None]:
        kit, verdict = self._kit, self._demultiplexer.classify(letters)
        if not verdict or (name := kit.barcode_names[verdict.barcode_index]) not in self._samples:
            return Barcode(kit.name), None
        sample, bases = self._samples[name], kit.masks[0].barcodes[verdict.barcode_index]
        barcode = Barcode(
            kit.name,
            name,
            sample.alias,
            sample.sample_type,
            bases,
            verdict.variant,
            verdict.evidence,
        )
        return barcode, verdict


def _additions(*kits: str) -> list[_Addition]:
    adapters, primers = adapters_of(*kits), primers_of(*kits)
    # A transposase tags both strands alike, so its one sequence tells neither.
    forward, reverse = ("+", "-") if primers.rear else ("", "")
    candidates = (
        (adapters.front, False, _ADAPTER_WINDOW_BASES, ""),
        (adapters.rear, True, _ADAPTER_WINDOW_BASES, ""),
        (primers.front, False, _PRIMER_WINDOW_BASES, forward),
        (reverse_complement(primers.rear), True, _PRIMER_WINDOW_BASES, forward),
        (primers.rear, False, _PRIMER_WINDOW_BASES, reverse),
        (reverse_complement(primers.front), True, _PRIMER_WINDOW_BASES, reverse),
    )
    return [
        _Addition(Pattern(bases), at_rear, window_bases, strand)
        for bases, at_rear, window_bases, strand in candidates
        if bases
    ]
