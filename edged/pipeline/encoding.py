"""Calls as a file, whole or in parts that can be joined without encoding them again."""

import tempfile
from collections.abc import Iterable, Iterator
from typing import BinaryIO, cast

from edged.core.types import Call
from edged.output.bam import bam_blocks, write_bam
from edged.output.fastq import fastq_with_tags
from edged.output.sam import sam_record
from edged.pipeline.ordered import gathered

_BAM_END_BYTES = 28  # an empty block
_TURN_CHARACTERS = 16_000_000  # enough for full blocks with 96 barcodes


def write_calls(file: BinaryIO, kind: str, header: str, calls: Iterable[Call], moves: bool) -> None:
    if kind == "bam":
        write_bam(file, header, (sam_record(call, moves) for call in calls))
    elif kind == "sam":
        file.write(header.encode())
        file.writelines(sam_record(call, moves).encode() for call in calls)
    else:
        file.writelines(fastq_with_tags(call, moves).encode() for call in calls)
    file.flush()


def frame(kind: str, header: str) -> tuple[bytes, bytes]:
    """What stands before a file's records, and after them. BAM's header has blocks of its own."""
    empty = _encoded(kind, header, (), False)
    end = len(empty) - (_BAM_END_BYTES if kind == "bam" else 0)
    return empty[:end], empty[end:]


def records(kind: str, header: str, calls: Iterable[Call], moves: bool) -> bytes:
    (before, after), whole = frame(kind, header), _encoded(kind, header, calls, moves)
    assert whole.startswith(before)
    return whole[len(before) : len(whole) - len(after)]


def records_by_alias(
    kind: str, header: str, calls: Iterable[Call], moves: bool
) -> Iterator[dict[str, bytes]]:
    """In turns. A call without a barcoding kit has the empty alias."""
    encode = fastq_with_tags if kind == "fastq" else sam_record
    texts = ((call.barcode.alias if call.barcode else "", encode(call, moves)) for call in calls)
    for turn in gathered(texts, lambda pair: len(pair[1]), _TURN_CHARACTERS):
        groups: dict[str, list[str]] = {}
        for alias, text in turn:
            groups.setdefault(alias, []).append(text)
        if kind == "bam":
            yield dict(zip(groups, bam_blocks(header, list(groups.values())), strict=True))
        else:
            yield {alias: "".join(group).encode() for alias, group in groups.items()}


def _encoded(kind: str, header: str, calls: Iterable[Call], moves: bool) -> bytes:
    with tempfile.TemporaryFile() as file:  # pysam needs a descriptor
        write_calls(cast(BinaryIO, file), kind, header, calls, moves)
        file.seek(0)
        return file.read()
