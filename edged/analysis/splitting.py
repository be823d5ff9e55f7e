"""Parts strands that followed each other through a pore too closely to be recorded apart.

The current jumps while the pore is empty. In DNA, the next strand's adapter must follow the jump.
"""

import hashlib
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edged.analysis.cutting import cut
from edged.analysis.matching import Letters, Pattern, letters_of
from edged.basecall.quality import PHRED_OFFSET
from edged.core.types import Call, Read

_RNA_OPEN_PORE_RAW = 1500
_RNA_OWN_START_SAMPLES = 2000
_RNA_JUMP_GAP_SAMPLES = 2000

_MUX_CHANGES = ("mux_change", "unblock_mux_change")
_MUX_LEAST_BASES = 100
_MUX_LEAST_KEPT_SHARE = 0.3
_MUX_LEAST_CUT_BASES = 6
# By a quality's character: poor up to Q7, good from Q13.
_MUX_WORTH = np.array([-1, 1, 10])[np.digitize(np.arange(256) - PHRED_OFFSET, (8, 13))]

# A read's own adapter, and the jump before it, lie within these.
_OWN_START_SAMPLES = 5000
_OWN_START_BASES = 100
_JUMP_BASES = 5
_JUMP_QUALITY = 10
_JUMP_REACH_BASES = 50
_ADAPTER, _ADAPTER_EDITS = Pattern("TACTTCGTTCAGTTACGTATTGCT"), 4
_CERTAIN_EDITS = 2  # no chance match is this close, so the jump's quality does not matter

# The rapid kits' chemistry garbles the adapter's end, but the transposase's sequence follows.
_MUA, _MUA_EDITS = Pattern("GTTTTCGCATTTATCGTGAAACGCTTTCGCGTTTTTCGTGCGCCGCTTCA"), 11
_ADAPTER_START, _ADAPTER_START_EDITS = Pattern("TACTTCGTTCAGTT"), 5
_MUA_REACH_BASES = 100

_LOWEST_RAW = np.iinfo(np.int16).min

Span = tuple[int, int]


def split_signal(read: Read) -> list[tuple[Read, int]]:
    """Of RNA: each part, and its offset in the read's signal."""
    high = np.flatnonzero(read.signal[_RNA_OWN_START_SAMPLES:] > _RNA_OPEN_PORE_RAW)
    if not len(high):
        return [(read, 0)]
    high += _RNA_OWN_START_SAMPLES
    jumps = np.split(high, np.flatnonzero(np.diff(high) > _RNA_JUMP_GAP_SAMPLES + 1) + 1)
    spans = list(_between([(int(jump[0]), int(jump[-1]) + 1) for jump in jumps], len(read.signal)))
    return [(part, start) for part, (start, _) in zip(_parts(read, spans), spans, strict=True)]


def split(call: Call) -> list[Call]:
    """Never empty. A call that needs no change is returned as it is."""
    call = _without_mux_change(call)
    joints = [] if call.is_rna else _joints(call)
    if not joints:
        return [call]
    pieces = [cut(call, *span) for span in _between(joints, len(call.sequence))]
    kept = [piece for piece in pieces if piece]
    parts = _parts(call.read, [(piece.trimmed_samples, piece.samples) for piece in kept])
    return [
        replace(
            piece,
            read=part,
            trimmed_samples=0,
            samples=len(part.signal),
            parent_id=call.read.read_id,
            parent_offset_samples=piece.trimmed_samples,
        )
        for piece, part in zip(kept, parts, strict=True)
    ]


def _between(gaps: Sequence[Span], length: int) -> Iterator[Span]:
    start = 0
    for gap_start, gap_end in [*sorted(gaps), (length, length)]:
        if start < gap_start:
            yield start, gap_start
        start = max(start, gap_end)


def child_id(parent_id: str, part: int) -> str:
    """As Dorado derives it, so that both callers give a part the same id."""
    digest = hashlib.sha256(f"{parent_id}{part}".encode()).digest()
    return str(uuid.UUID(bytes=digest[:16], version=4))


def _parts(read: Read, spans: Sequence[Span]) -> Iterator[Read]:
    for index, (start, end) in enumerate(spans):
        yield replace(
            read,
            read_id=child_id(read.read_id, index),
            signal=read.signal[start:end],
            read_number=-1,
            start_sample=read.start_sample + start,
            minknow_events=0,
            end_reason=read.end_reason if index == len(spans) - 1 else "unknown",
        )


def _without_mux_change(call: Call) -> Call:
    """When the channel changes pores in mid-read, the signal ends in noise."""
    bases = len(call.sequence)
    if call.read.end_reason not in _MUX_CHANGES or bases < _MUX_LEAST_BASES:
        return call
    latest_first = letters_of(call.qualities)[:: 1 if call.is_rna else -1]
    worth_of_tails = np.cumsum(_MUX_WORTH[latest_first])
    kept = int(worth_of_tails[::-1].argmin()) - 1
    if worth_of_tails.min() >= 0 or not (
        int(_MUX_LEAST_KEPT_SHARE * bases) <= kept <= bases - _MUX_LEAST_CUT_BASES
    ):
        return call
    return (cut(call, bases - kept, bases) if call.is_rna else cut(call, 0, kept)) or call


def _joints(call: Call) -> list[Span]:
    """The bases to leave out between strands."""
    letters, threshold = letters_of(call.sequence), _open_pore_raw(call)
    signal = call.read.signal[call.trimmed_samples :][: len(call.moves) * call.stride]
    has_jump = int(signal[_OWN_START_SAMPLES:].max(initial=_LOWEST_RAW)) > threshold
    is_rapid = "RBK" in call.read.run.sequencing_kit.upper()
    own_bases = max(_OWN_START_BASES, int(call.moves[: _OWN_START_SAMPLES // call.stride].sum()))
    adapters = _ADAPTER.find_all(letters, own_bases, _ADAPTER_EDITS) if has_jump else []
    rapid_adapters = list(_rapid_adapters(letters)) if is_rapid else []
    if not adapters and not rapid_adapters:
        return []
    peaks = np.maximum.reduceat(signal, np.flatnonzero(call.moves) * call.stride)
    qualities, joints = _qualities_ahead(call), []
    for adapter in adapters:
        before = slice(max(adapter.end - 1 - _JUMP_REACH_BASES, own_bases), adapter.start + 1)
        is_credible = (qualities[before] < _JUMP_QUALITY) | (adapter.edits <= _CERTAIN_EDITS)
        jumps = (peaks[before] - threshold) * is_credible
        if jumps.max() > 0:
            base = before.start + int(jumps.argmax())
            joints.append((base, base + 1))
    for adapter_start, mua_start in rapid_adapters:
        first = adapter_start - _JUMP_REACH_BASES
        base = first + int(peaks[first:mua_start].argmax())
        is_known = any(first <= known < mua_start for known, _ in joints)
        if qualities[base] <= _JUMP_QUALITY and not is_known:
            joints.append((base, base + _JUMP_BASES))
    return joints


def _open_pore_raw(call: Call) -> float:
    deviations = 2.8 if call.scaling_strategy == "pa" else 2.4
    picoamps = call.shift_picoamps + deviations * call.scale_picoamps
    return picoamps / call.read.calibration_scale - call.read.calibration_offset


def _qualities_ahead(call: Call) -> NDArray[np.float64]:
    """For each base, the mean quality of a jump's worth of bases from there."""
    sums = np.convolve(letters_of(call.qualities), np.ones(_JUMP_BASES))[_JUMP_BASES - 1 :]
    return np.asarray(sums / _JUMP_BASES - PHRED_OFFSET, np.float64)


def _rapid_adapters(letters: Letters) -> Iterator[Span]:
    """Where each starts, and where its muA does."""
    for mua in _MUA.find_all(letters, _OWN_START_BASES, _MUA_EDITS):
        first = max(mua.start - _MUA_REACH_BASES, _OWN_START_BASES)
        adapter = _ADAPTER_START.find(letters, first, mua.start)
        if adapter.edits <= _ADAPTER_START_EDITS:
            yield adapter.start, mua.start
