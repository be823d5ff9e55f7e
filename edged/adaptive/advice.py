"""Warnings that the decisions themselves give cause for."""

from collections.abc import Iterator

from edged.adaptive.tally import Tally

_MISSED_SHARE, _MISSED_STRANDS = 0.1, 5
_UNSURE_SHARE, _ENOUGH_STRANDS = 0.5, 100
_MANY_STRANDS = 5000  # a target may be rarer still, so this stops nothing


def warnings(tally: Tally, recently_missed: int, recent: int) -> Iterator[str]:
    if recently_missed >= max(_MISSED_STRANDS, _MISSED_SHARE * recent):
        yield (
            "Adaptive sampling is not keeping up, so some unwanted strands are sequenced. "
            "Choose a faster adaptive.model, or stop other programs."
        )
    unsure = tally.reasons.get("unsure", 0)
    if tally.strands >= _ENOUGH_STRANDS and unsure >= _UNSURE_SHARE * tally.strands:
        yield (
            "Adaptive sampling is unsure of most strands, and sequences them. Check that "
            f"{tally.model} suits this run."
        )
    if tally.strands >= _MANY_STRANDS and not tally.reasons.get("on_target"):
        yield f"No strand so far is on a target. Check that {tally.reference} is for this sample."
