"""POD5 files that are still open, or whose writer died.

Until it is closed, such a file holds only signal. The read and run tables grow in two hidden
files beside it, named after the file's identifier. None of the three has an index yet.
"""

import os
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from edged.core.errors import IncompleteInputError, cause
from edged.reads.pod5_file import HEADER_BYTES, has_footer
from edged.reads.pod5_tables import Pod5Tables

_ARROW_MAGIC_BYTES = 8
_READ_COLUMNS = {
    *("read_id", "signal", "num_samples", "run_info", "start", "read_number", "channel", "well"),
    *("calibration_offset", "calibration_scale", "num_minknow_events", "pore_type", "end_reason"),
}


class GrowingArrowFile:
    """Random access to the whole batches of an Arrow stream that is being appended to."""

    def __init__(self, path: Path, start: int) -> None:
        self._path = path
        self._file = path.open("rb")
        self._scanned_to = start
        self._preamble = b""  # the schema, then every dictionary so far
        self._batches: list[tuple[int, int, int]] = []  # offset, length, length of the preamble

    def refresh(self) -> None:
        # An exception marks the end of what is whole: the rest is yet to come, or torn.
        torn = suppress(EOFError, OSError, pa.ArrowException)
        # Mapped, so that stepping over gigabytes of signal reads only the message headers.
        with pa.memory_map(os.fsencode(self._path)) as mapped, torn:
            while (start := self._scanned_to) < mapped.size():
                mapped.seek(start)
                kind = pa.ipc.read_message(mapped).type
                length = mapped.tell() - start
                if kind == "record batch":
                    self._batches.append((start, length, len(self._preamble)))
                else:
                    self._preamble += mapped.read_at(length, start)
                self._scanned_to += length

    @property
    def schema(self) -> pa.Schema | None:
        return pa.ipc.open_stream(self._preamble).schema if self._preamble else None

    @property
    def num_record_batches(self) -> int:
        return len(self._batches)

    def get_batch(self, index: int) -> pa.RecordBatch:
        offset, length, preamble_length = self._batches[index]
        message = os.pread(self._file.fileno(), length, offset)
        return pa.ipc.open_stream(self._preamble[:preamble_length] + message).read_next_batch()

    def close(self) -> None:
        self._file.close()


class OpenPod5(Pod5Tables):
    finished = False

    def __init__(self, path: Path) -> None:
        self._files: list[GrowingArrowFile] = []
        try:
            self._open(path)
        except Exception as error:
            self.close()
            if isinstance(error, IncompleteInputError | PermissionError):
                raise
            raise _must_wait(path, f"its layout is not understood ({cause(error)})") from error

    def _open(self, path: Path) -> None:
        signal = self._follow(path, HEADER_BYTES + _ARROW_MAGIC_BYTES)
        if signal.schema is None:
            raise _must_wait(path, "it holds no signal in a layout that is understood")
        self.identity = signal.schema.metadata[b"MINKNOW:file_identifier"].decode()
        siblings = [path.with_name(f".{self.identity}.tmp-{t}") for t in ("reads", "run-info")]
        if not all(sibling.is_file() for sibling in siblings):
            raise _must_wait(path, "the hidden files of an open POD5 file are not beside it")
        reads, runs = (self._follow(sibling, _ARROW_MAGIC_BYTES) for sibling in siblings)
        if reads.schema is None:
            raise _must_wait(path, "it lists no reads in a layout that is understood")
        if missing := _READ_COLUMNS - set(reads.schema.names):
            raise ValueError(f"no column {min(missing)}")
        super().__init__(path, reads, signal, runs)

    def _follow(self, path: Path, start: int) -> GrowingArrowFile:
        self._files.append(GrowingArrowFile(path, start))
        self._files[-1].refresh()
        return self._files[-1]

    def refresh(self) -> bool:
        if has_footer(self.path):
            return False
        for file in self._files:
            file.refresh()
        self._load_runs()
        return True

    def close(self) -> None:
        for file in self._files:
            file.close()


def _must_wait(path: Path, why: str) -> IncompleteInputError:
    return IncompleteInputError(
        f"{path} has no footer, and {why}. It can be called once its writer has closed it; "
        "if it is a copy that was cut short, copy it again."
    )
