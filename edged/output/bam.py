"""SAM text as BAM."""

from collections.abc import Iterable
from typing import BinaryIO, cast


def write_bam(file: BinaryIO, header: str, records: Iterable[str]) -> None:
    import pysam  # only BAM output pays for loading it

    pysam.set_verbosity(0)  # it raises as well, and our message says what to do
    parsed = pysam.AlignmentHeader.from_text(header)
    # It takes any object with a descriptor, though its stubs know only paths.
    with pysam.AlignmentFile(cast(str, file), "wb", header=parsed) as bam:
        for record in records:
            bam.write(pysam.AlignedSegment.fromstring(record.rstrip("\n"), parsed))
