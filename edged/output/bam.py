"""SAM text as BAM."""

import struct
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, Literal, cast

from isal import igzip

_BLOCK_BYTES = 0xFF00  # of content, so that a block fits in 64 kB even if it does not shrink
_BLOCK_START = bytes.fromhex("1f8b08040000000000ff060042430200")  # gzip, with BGZF's extra field


def write_bam(file: BinaryIO, header: str, records: Iterable[str]) -> None:
    """A record may have several lines."""
    _write(file, "wb", header, records)


def bam_blocks(header: str, groups: Sequence[Sequence[str]]) -> Iterator[bytes]:
    """Each group of records as blocks that can stand between a file's header and its end.

    The header is parsed once for all of them, since it may list thousands of contigs.
    """
    with tempfile.TemporaryFile() as file:  # pysam needs a descriptor
        _write(cast(BinaryIO, file), "wb0", header, (each for group in groups for each in group))
        file.seek(0)
        with igzip.open(file) as unpacked:
            content = unpacked.read()

    def number(position: int) -> int:
        return int.from_bytes(content[position : position + 4], "little")

    contigs_at = 8 + number(4)
    end = contigs_at + 4
    for _ in range(number(contigs_at)):
        end += 8 + number(end)
    for group in groups:
        start = end
        for _ in range(sum(record.count("\n") for record in group)):
            end += 4 + number(end)
        starts = range(start, end, _BLOCK_BYTES)
        yield b"".join(_block(content[at : min(at + _BLOCK_BYTES, end)]) for at in starts)


def _write(file: BinaryIO, mode: Literal["wb", "wb0"], header: str, records: Iterable[str]) -> None:
    import pysam  # only BAM output pays for loading it

    pysam.set_verbosity(0)  # it raises as well, and our message says what to do
    parsed = pysam.AlignmentHeader.from_text(header)
    # It takes any object with a descriptor, though its stubs know only paths.
    with pysam.AlignmentFile(cast(str, file), mode, header=parsed) as bam:
        for record in records:
            for line in record.rstrip("\n").split("\n"):
                bam.write(pysam.AlignedSegment.fromstring(line, parsed))


def _block(content: bytes) -> bytes:
    packer = zlib.compressobj(wbits=-15)
    rest = packer.compress(content) + packer.flush()
    rest += struct.pack("<II", zlib.crc32(content), len(content))
    return _BLOCK_START + struct.pack("<H", len(_BLOCK_START) + 1 + len(rest)) + rest
