"""BLOW5 files."""

import os
import shutil
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyslow5

from edged.core.errors import IncompleteInputError
from edged.core.text import identifier
from edged.core.types import Read, RunInfo
from edged.reads.attributes import read_from_attributes, run_from_attributes
from edged.reads.signal_file import Entry, SignalFile

_END_MARKER = b"5WOLB"
_HEADER_LENGTH_OFFSET = 64
_RECORDS_A_PIECE = 64


class Blow5File(SignalFile):
    """The library's random access writes an index beside the file, and its sequential access
    stops for good at a corrupt record. So records are found here by their length prefixes, and
    the library decodes a few at a time from a small file in a temporary folder.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            end = file.seek(0, os.SEEK_END) - len(_END_MARKER)
            file.seek(end)
            if file.read() != _END_MARKER:
                raise IncompleteInputError(
                    f"{path} has no end marker. It can be called once its writer has closed it; "
                    "if it is a copy that was cut short, copy it again."
                )
            file.seek(_HEADER_LENGTH_OFFSET)
            offset = _HEADER_LENGTH_OFFSET + 4 + struct.unpack("<I", file.read(4))[0]
            if offset > end:
                raise ValueError("its header is longer than the file")
            file.seek(0)
            self._header = file.read(offset)
            self._offsets = [offset]  # of each record, then of the end
            while offset < end:
                length = struct.unpack("<Q", os.pread(file.fileno(), 8, offset).ljust(8))[0]
                offset = min(offset + 8 + length, end)
                self._offsets.append(offset)
        self._scratch = Path(tempfile.mkdtemp(prefix="edged-blow5-"))
        self._runs: dict[tuple[int, float], RunInfo] = {}
        self._kept: dict[int, Read | None] = {}

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _entries(self, first_row: int) -> Iterator[Entry]:
        for row in range(first_row, len(self._offsets) - 1):
            if read := self._decoded(row):
                yield Entry(row, read.read_id, len(read.signal), read.run)
            else:
                sound = filter(None, map(self._decoded, range(len(self._offsets) - 1)))
                if (other := next(sound, None)) is None:
                    raise ValueError("no record can be decoded")
                yield Entry(row, "", 0, other.run)

    def _read(self, row: int) -> Read:
        if read := self._decoded(row):
            return read
        raise ValueError("its record cannot be decoded")

    def _decoded(self, row: int) -> Read | None:
        if row not in self._kept:
            end = min(row + _RECORDS_A_PIECE, len(self._offsets) - 1)
            while end > row + 1 and self._offsets[end] - self._offsets[row] > 4 << 20:
                end -= 1
            self._kept = dict(enumerate(self._decode(row, end), row)) or {row: None}
        return self._kept[row]

    def _decode(self, first_row: int, end_row: int) -> list[Read]:
        """The records up to the first corrupt one."""
        with self.path.open("rb") as file:
            file.seek(self._offsets[first_row])
            records = file.read(self._offsets[end_row] - self._offsets[first_row])
        piece = self._scratch / "piece.blow5"
        piece.write_bytes(self._header + records + _END_MARKER)
        library = pyslow5.Open(str(piece), "r")
        try:
            return [self._convert(library, record) for record in library.seq_reads(aux="all")]
        finally:
            library.close()

    def _convert(self, library: Any, record: dict[str, Any]) -> Read:
        key = (record["read_group"], record["sampling_rate"])
        if key not in self._runs:
            self._runs[key] = run_from_attributes(library.get_all_headers(key[0]), key[1])
        if isinstance(code := record.get("end_reason"), int):
            labels = dict(enumerate(library.get_aux_enum_labels("end_reason") or ()))
            record["end_reason"] = labels.get(code)
        record["read_id"] = identifier(record["read_id"])
        signal = np.array(record["signal"], np.int16)
        return read_from_attributes(record, signal, self._runs[key], self.path.name)
