"""Calls as SAM text, with Dorado's tags."""

from collections.abc import Iterator, Sequence

import numpy as np

from edged.analysis.header import ReadGroup as ReadGroup
from edged.analysis.header import barcode_label
from edged.analysis.header import description as description
from edged.analysis.header import read_group_id as read_group_id
from edged.analysis.header import sam_header as sam_header
from edged.analysis.kits import reverse_complement
from edged.core.text import header_word
from edged.core.types import UNCLASSIFIED, Alignment, Call
from edged.output.modification_tags import modification_tags

_REVERSE, _SUPPLEMENTARY = 16, 2048


def moves_tag(call: Call) -> str:
    text = np.full((len(call.moves), 2), ord(","), np.uint8)
    text[:, 1] = call.moves + ord("0")
    return f"mv:B:c,{call.stride}{text.tobytes().decode()}"


def sam_record(call: Call, emit_moves: bool = False) -> str:
    """A line for each alignment, or one for a call that has none."""
    if call.alignments:
        return "".join(_aligned_lines(call, call.alignments, emit_moves))
    return (
        f"{call.read.read_id}\t4\t*\t0\t0\t*\t*\t0\t0\t{call.sequence}\t{call.qualities}\t"
        f"{_tags(call, emit_moves)}\n"
    )


def _tags(call: Call, emit_moves: bool) -> str:
    read, barcode = call.read, call.barcode
    tags = (
        f"qs:f:{call.mean_quality:.6g}\tdu:f:{call.samples / read.run.sample_rate_hertz:.6g}\t"
        f"ns:i:{call.samples}\tts:i:{call.trimmed_samples}\t"
        f"mx:i:{_in_32_bits(read.well)}\tch:i:{_in_32_bits(read.channel)}\t"
        f"st:Z:{read.start_time}\trn:i:{_in_32_bits(read.read_number)}\t"
        f"fn:Z:{header_word(read.file_name)}\t"
        f"sm:f:{call.shift_picoamps:.6g}\tsd:f:{call.scale_picoamps:.6g}\t"
        f"sv:Z:{call.scaling_strategy}\tdx:i:0\t"
        f"RG:Z:{read_group_id(read.run, call.model_name, barcode)}\t"
        f"po:Z:{header_word(read.pore_type)}\ter:Z:{header_word(read.end_reason)}\t"
        f"me:i:{_in_32_bits(read.minknow_events)}"
    )
    if call.parent_id:
        tags += f"\tpi:Z:{call.parent_id}\tsp:i:{call.parent_offset_samples}"
    if call.primer_strand:
        tags += f"\tTS:A:{call.primer_strand}"
    if barcode and barcode.name != UNCLASSIFIED:
        tags += f"\tBC:Z:{barcode_label(barcode)}"
        if barcode.variant:
            tags += f"\tbv:Z:{barcode.variant}"
        if barcode.evidence:
            tags += "\tbi:B:f" + "".join(f",{value:.7g}" for value in barcode.evidence)
    if call.modifications:
        tags += f"\t{modification_tags(call)}"
    return f"{tags}\t{moves_tag(call)}" if emit_moves else tags


def _aligned_lines(call: Call, alignments: Sequence[Alignment], emit_moves: bool) -> Iterator[str]:
    bases = len(call.sequence)
    places = [_place(each, bases) for each in alignments] if len(alignments) > 1 else []
    for index, each in enumerate(alignments):
        # MM counts along the whole call, so with it even a supplementary record has every base.
        is_whole = index == 0 or bool(call.modifications)
        kept = slice(None) if is_whole else slice(each.query_start, each.query_end)
        sequence, qualities = call.sequence[kept], call.qualities[kept]
        if each.is_reverse:
            sequence, qualities = reverse_complement(sequence), qualities[::-1]
        cigar = _clipped(each, each.cigar, bases, "S" if is_whole else "H")
        flag = _REVERSE * each.is_reverse + _SUPPLEMENTARY * (index > 0)
        tags = f"{_tags(call, emit_moves and is_whole)}\tNM:i:{each.columns - each.matches}\ttp:A:P"
        if places:
            tags += f"\tSA:Z:{''.join(places[:index] + places[index + 1 :])}"
        if each.region_hits is not None:
            tags += f"\tbh:i:{each.region_hits}"
        yield (
            f"{call.read.read_id}\t{flag}\t{each.contig}\t{each.start + 1}\t"
            f"{each.mapping_quality}\t{cigar}\t*\t0\t0\t{sequence}\t{qualities}\t{tags}\n"
        )


def _place(alignment: Alignment, bases: int) -> str:
    """An entry of SA. As in minimap2's, the CIGAR gives only the lengths, which keeps it short."""
    in_read, on_contig = (
        alignment.query_end - alignment.query_start,
        alignment.end - alignment.start,
    )
    cigar = f"{min(in_read, on_contig)}M"
    if in_read != on_contig:
        cigar += f"{abs(in_read - on_contig)}{'I' if in_read > on_contig else 'D'}"
    return (
        f"{alignment.contig},{alignment.start + 1},{'-' if alignment.is_reverse else '+'},"
        f"{_clipped(alignment, cigar, bases, 'S')},{alignment.mapping_quality},"
        f"{alignment.columns - alignment.matches};"
    )


def _clipped(alignment: Alignment, cigar: str, bases: int, operation: str) -> str:
    ends = alignment.query_start, bases - alignment.query_end
    front, rear = (f"{count}{operation}" if count else "" for count in ends)
    return rear + cigar + front if alignment.is_reverse else front + cigar + rear


def _in_32_bits(value: int) -> int:
    """BAM has no wider integer, and one wild value must not cost the whole file."""
    return value if -(1 << 31) <= value < 1 << 32 else 0
