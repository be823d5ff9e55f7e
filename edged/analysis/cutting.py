"""Shortens a call, and keeps everything that refers to its bases right."""

from dataclasses import replace

import numpy as np

from edged.basecall.quality import call_quality
from edged.core.types import Call, Modifications

LEAST_BASES = 5


def cut(call: Call, start: int, end: int) -> Call | None:
    """Keeps bases [start, end), or nothing if too few of them exist. Cut before aligning."""
    bases = len(call.sequence)
    start, end = max(start, 0), min(end, bases)
    if end - start < LEAST_BASES:
        return None
    if end - start == bases:
        return call
    first, last = (bases - end, bases - start) if call.is_rna else (start, end)
    steps = np.flatnonzero(call.moves.view(np.bool_))
    first_step = int(steps[first]) if first else 0
    end_step = int(steps[last]) if last < bases else len(call.moves)
    sequence, qualities = call.sequence[start:end], call.qualities[start:end]
    return replace(
        call,
        sequence=sequence,
        qualities=qualities,
        moves=call.moves[first_step:end_step],
        mean_quality=call_quality(sequence, qualities, call.is_rna, call.mean_quality_start),
        trimmed_samples=call.trimmed_samples + first_step * call.stride,
        samples=call.trimmed_samples + end_step * call.stride if last < bases else call.samples,
        modifications=tuple(_within(each, start, end) for each in call.modifications),
    )


def _within(modifications: Modifications, start: int, end: int) -> Modifications:
    kept = slice(*np.searchsorted(modifications.positions, (start, end)))
    return replace(
        modifications,
        positions=modifications.positions[kept] - np.int32(start),
        likelihoods=modifications.likelihoods[kept],
    )
