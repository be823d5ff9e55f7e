"""A run's calls as they were before trimming, so that they can be analysed again.

The file is a row of frames, one for each parcel. A frame starts with the mark of format 1,
the number of the batch that published the parcel, its reads, its length, and its CRC-32. Its body
is gzipped JSON: the run, then each call.
"""

import base64
import dataclasses
import json
import os
import struct
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from isal import igzip
from numpy.typing import NDArray

from edged.core import durable
from edged.core.types import Call, Modifications, Read, RunInfo

NOT_STORED = -1  # in place of a length: some of the run's calls are not in the file
FRAME_HEAD = struct.Struct("<8sIIII")
_MARK = b"edged\0c1"
_OF_THE_READ = [f.name for f in dataclasses.fields(Read) if f.name not in ("signal", "run")]
_OF_THE_CALL = (
    *("model_name", "sequence", "qualities", "stride", "mean_quality", "trimmed_samples"),
    *("samples", "scaling_strategy", "shift_picoamps", "scale_picoamps", "is_rna"),
    *("mean_quality_start", "parent_id", "parent_offset_samples"),
)


class Frame(NamedTuple):
    batch: int
    reads: int
    body: bytes
    end: int  # in the file


def encode(calls: Sequence[Call]) -> bytes:
    """The calls share a run."""
    records = [
        [
            [getattr(call.read, name) for name in _OF_THE_READ],
            [getattr(call, name) for name in _OF_THE_CALL],
            *(len(call.read.signal), len(call.moves), _text(np.packbits(call.moves))),
            [
                {
                    **vars(each),
                    "positions": _text(np.diff(each.positions, prepend=0).astype("<i4")),
                    "likelihoods": _text(each.likelihoods),
                }
                for each in call.modifications
            ],
        ]
        for call in calls
    ]
    content = [dataclasses.asdict(calls[0].read.run), _OF_THE_READ, _OF_THE_CALL, records]
    text = json.dumps(content, separators=(",", ":"), default=lambda number: number.item())
    return bytes(igzip.compress(text.encode(), 1, mtime=0))


def decode(body: bytes) -> Iterator[Call]:
    """The signal is gone, and only its length is right."""
    described, read_names, call_names, records = json.loads(igzip.decompress(body))
    run = RunInfo(**described)
    for read_values, call_values, samples, steps, moves, modifications in records:
        signal = np.broadcast_to(np.int16(0), samples)
        yield Call(
            read=Read(signal=signal, run=run, **dict(zip(read_names, read_values, strict=True))),
            moves=np.unpackbits(_array(moves, "u1"), count=steps),
            modifications=tuple(map(_modifications, modifications)),
            **dict(zip(call_names, call_values, strict=True)),
        )


def is_whole(path: Path, committed_bytes: int) -> bool:
    """Whether the file holds every call that the run has published."""
    size_bytes = path.stat().st_size if path.is_file() else 0
    return committed_bytes != NOT_STORED and committed_bytes <= size_bytes


def append(
    path: Path, committed_bytes: int, batch: int, parcels: Iterable[tuple[int, bytes]]
) -> int:
    """Takes each parcel's reads and body, and returns the length to commit."""
    if not is_whole(path, committed_bytes):
        return NOT_STORED
    with path.open("ab") as file:
        file.truncate(committed_bytes)  # what lies beyond is of a batch that a stop undid
        for reads, body in parcels:
            file.write(FRAME_HEAD.pack(_MARK, batch, reads, len(body), zlib.crc32(body)) + body)
        file.flush()
        os.fsync(file.fileno())
    if not committed_bytes:
        durable.sync(path.parent)
    return path.stat().st_size


def frames(file: BinaryIO, start: int = 0) -> Iterator[Frame]:
    """Up to the file's end, or to the first frame that is torn or corrupt."""
    file.seek(start)
    size_bytes = os.fstat(file.fileno()).st_size
    while len(head := file.read(FRAME_HEAD.size)) == FRAME_HEAD.size:
        mark, batch, reads, length, checksum = FRAME_HEAD.unpack(head)
        if (
            mark != _MARK
            or length > size_bytes
            or zlib.crc32(body := file.read(length)) != checksum
        ):
            return
        yield Frame(batch, reads, body, file.tell())


def _modifications(stored: dict[str, Any]) -> Modifications:
    codes = tuple(stored["codes"])
    positions = _array(stored["positions"], "<i4").cumsum(dtype=np.int32)
    likelihoods = _array(stored["likelihoods"], "u1").reshape(-1, len(codes))
    return Modifications(
        **{**stored, "codes": codes, "positions": positions, "likelihoods": likelihoods}
    )


def _text(array: NDArray[Any]) -> str:
    return base64.b64encode(array.tobytes()).decode()


def _array(text: str, kind: str) -> NDArray[Any]:
    return np.frombuffer(base64.b64decode(text), kind)
