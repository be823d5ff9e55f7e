"""Whether a strand is wanted, from the call of its start. Any doubt leaves it undecided."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from edged.adaptive.targets import Span, Targets
from edged.core.settings import Adaptive
from edged.core.types import Alignment, Call

_FIRM_BASES = 100  # a shorter alignment may be chance
_FIRM_MAPPING_QUALITY = 10
_MOST_LISTED_ALIGNMENTS = 6  # minimap2 lists five secondary ones, and there may be more
# No real call that was this long and this good failed to map to its source: see docs/adaptive.md.
_UNMAPPED_BASES = 500
_UNMAPPED_QUALITY = 8.0


class Verdict(NamedTuple):
    kind: Literal["wanted", "unwanted", "undecided"]
    reason: str
    alignment: Alignment | None = None  # the best, even if another reached the target
    target: str = ""


def onward(alignment: Alignment, call: Call, bases: int) -> Span:
    """Where a strand lies once it has gone on for `bases` beyond the call."""
    start, end = alignment.start, alignment.end
    # RNA passes the pore tail first, so its call is reversed, and grows at its front.
    bases += alignment.query_start if call.is_rna else len(call.sequence) - alignment.query_end
    if alignment.is_reverse != call.is_rna:
        start -= bases
    else:
        end += bases
    return Span(alignment.contig, start, end, alignment.is_reverse)


def judge(
    call: Call, alignments: Sequence[Alignment], targets: Targets, settings: Adaptive
) -> Verdict:
    """`alignments` include the secondary ones, and the best comes first."""
    rule = _enriching if settings.mode == "enrich" else _depleting
    return rule(call, alignments, targets, settings) or Verdict(
        "undecided", "unsure", next(iter(alignments), None)
    )


def _enriching(
    call: Call, alignments: Sequence[Alignment], targets: Targets, settings: Adaptive
) -> Verdict | None:
    best, finished = next(iter(alignments), None), ""
    for alignment in alignments:
        for index in targets.touched_by(onward(alignment, call, settings.reach_bases)):
            if not targets.dropped[index]:
                return Verdict("wanted", "on_target", best, targets.regions[index].name)
            finished = finished or targets.regions[index].name
    is_placed = best and _is_firm(best) and best.mapping_quality >= _FIRM_MAPPING_QUALITY
    if not is_placed and not (is_clear(call) and len(alignments) < _MOST_LISTED_ALIGNMENTS):
        return None
    reason = "goal_met" if finished else "off_target" if best else "unmapped"
    return Verdict("unwanted", reason, best, finished)


def _depleting(
    call: Call, alignments: Sequence[Alignment], targets: Targets, settings: Adaptive
) -> Verdict | None:
    if not (alignments and _is_firm(best := alignments[0])):
        return Verdict("wanted", "unmapped") if is_clear(call) else None
    touched = [
        targets.touched_by(Span(each.contig, each.start, each.end, each.is_reverse))
        for each in alignments
    ]
    if not all(touched):
        return Verdict("wanted", "off_target", best)
    # A repeat's unlisted copies may lie outside the regions, unless all of the FASTA is depleted.
    is_ambiguous = (
        len(alignments) >= _MOST_LISTED_ALIGNMENTS and best.mapping_quality < _FIRM_MAPPING_QUALITY
    )
    if is_ambiguous and settings.bed_file:
        return None
    return Verdict("unwanted", "on_target", best, targets.regions[touched[0][0]].name)


def _is_firm(alignment: Alignment) -> bool:
    return alignment.query_end - alignment.query_start >= _FIRM_BASES


def is_clear(call: Call) -> bool:
    """It would have mapped, were it in the reference."""
    return len(call.sequence) >= _UNMAPPED_BASES and call.mean_quality >= _UNMAPPED_QUALITY


def is_control(channel: int, percent: float) -> bool:
    """Evenly spread, and the same after every restart: at 10%, each tenth channel."""
    return channel * percent // 100 != (channel - 1) * percent // 100
