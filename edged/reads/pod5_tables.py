"""POD5's three Arrow tables as reads. Closed files and open ones share this."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol
from uuid import UUID

import lib_pod5
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from edged.core.types import Read, RunInfo
from edged.reads.signal_file import Entry, SignalFile

_PAGE_ROWS = 1000  # rows turned into Python objects at a time
_RECORD_ROWS = 32  # the same for whole records: slicing a table costs as much as converting five


class ArrowFile(Protocol):
    @property
    def num_record_batches(self) -> int: ...

    def get_batch(self, index: int) -> pa.RecordBatch: ...


class Table:
    """Rows by number. Every batch but the last has the same length, as POD5 requires."""

    def __init__(self, file: ArrowFile) -> None:
        self._file = file
        self._batch_rows = 0
        self._kept: tuple[int, pa.RecordBatch] | None = None

    def __len__(self) -> int:
        last = self._file.num_record_batches - 1
        return 0 if last < 0 else last * self._rows_per_batch() + len(self._batch(last))

    def rows(self, first: int, most: int) -> pa.RecordBatch:
        """From row `first` to the end of its batch, at most."""
        index, offset = divmod(first, self._rows_per_batch())
        return self._batch(index).slice(offset, most)

    def _rows_per_batch(self) -> int:
        self._batch_rows = self._batch_rows or len(self._batch(0))
        return self._batch_rows

    def _batch(self, index: int) -> pa.RecordBatch:
        if self._kept is None or self._kept[0] != index:
            batch = self._file.get_batch(index)
            batch.validate()
            self._kept = (index, batch)
        return self._kept[1]


class Pod5Tables(SignalFile):
    def __init__(self, path: Path, reads: ArrowFile, signal: ArrowFile, runs: ArrowFile) -> None:
        super().__init__(path)
        self._reads, self._signal, self._run_table = Table(reads), Table(signal), runs
        self._runs: dict[str, RunInfo] = {}
        self._records: dict[int, dict[str, Any]] = {}  # by row
        self._load_runs()

    def _load_runs(self) -> None:
        for index in range(self._run_table.num_record_batches):
            for run in _runs_in(self._run_table.get_batch(index)):
                self._runs.setdefault(run.acquisition_id, run)

    def _entries(self, first_row: int) -> Iterator[Entry]:
        row, end = first_row, len(self._reads)
        # A writer may flush a read's record before its signal.
        signal_rows = math.inf if self.finished else len(self._signal)
        while row < end:
            page = self._reads.rows(row, _PAGE_ROWS)
            if not len(page):
                raise ValueError("its batches differ in length")
            columns = (page[name].to_pylist() for name in ("read_id", "num_samples", "signal"))
            for read_id, samples, pieces, key in zip(*columns, _run_keys(page), strict=True):
                if max(pieces, default=-1) >= signal_rows:
                    return
                # A record that names no known run fails alone, when it is read.
                run = self._runs.get(key) or list(self._runs.values())[0]  # noqa: RUF015
                yield Entry(row, str(UUID(bytes=read_id)), samples, run)
                row += 1

    def _record(self, row: int) -> dict[str, Any]:
        if row not in self._records:
            page = self._reads.rows(row, _RECORD_ROWS)
            try:
                page.validate(full=True)
            except pa.ArrowException:  # a corrupt record must not cost its neighbours
                page = page.slice(0, 1)
            self._records = dict(enumerate(page.to_pylist(), row))
        return self._records[row]

    def _read(self, row: int) -> Read:
        record = self._record(row)
        return Read(
            read_id=str(UUID(bytes=record["read_id"])),
            signal=self._load_signal(record["read_id"], record["signal"], record["num_samples"]),
            run=self._runs[record["run_info"]],
            calibration_offset=record["calibration_offset"],
            calibration_scale=record["calibration_scale"],
            file_name=self.path.name.removesuffix(".tmp"),
            channel=record.get("channel_32bit") or record["channel"],
            well=record["well"],
            read_number=record["read_number"],
            start_sample=record["start"],
            minknow_events=record["num_minknow_events"],
            pore_type=record["pore_type"] or "not_set",
            end_reason=record["end_reason"] or "unknown",
            open_pore_picoamps=record.get("open_pore_level") or math.nan,
        )

    def _load_signal(self, read_id: bytes, rows: list[int], samples: int) -> NDArray[np.int16]:
        signal = np.empty(samples, np.int16)
        filled = 0
        for row in rows:
            piece = self._signal.rows(row, 1)
            piece.validate(full=True)
            if piece["read_id"][0].as_py() != read_id:
                raise ValueError("its signal belongs to another read")
            count, stored = piece["samples"][0].as_py(), piece["signal"][0]
            target = signal[filled : filled + count]
            if not pa.types.is_large_binary(stored.type):
                target[:] = stored.values.to_numpy()
            elif len(target):
                lib_pod5.decompress_signal(np.frombuffer(stored.as_buffer(), np.uint8), target)
            filled += count
        if filled != samples:
            raise ValueError(f"it has {filled} of its {samples} samples")
        return signal


def _run_keys(page: pa.RecordBatch) -> list[str]:
    column = page["run_info"]
    names = dict(enumerate(column.dictionary.to_pylist()))
    return [names.get(index, "") for index in column.indices.to_pylist()]


def _runs_in(batch: pa.RecordBatch) -> Iterator[RunInfo]:
    def texts(name: str) -> list[str]:
        values = batch[name].cast(pa.binary()).to_pylist()
        return [(value or b"").decode(errors="replace") for value in values]

    def numbers(name: str) -> list[int]:  # times too: a wild one is no valid datetime
        return [value or 0 for value in batch[name].cast(pa.int64()).to_pylist()]

    columns: dict[str, Any] = {
        "sample_rate_hertz": numbers("sample_rate"),
        "acquisition_id": texts("acquisition_id"),
        "protocol_run_id": texts("protocol_run_id"),
        "flow_cell_id": texts("flow_cell_id"),
        "flow_cell_product_code": texts("flow_cell_product_code"),
        "sequencing_kit": texts("sequencing_kit"),
        "experiment_name": texts("experiment_name"),
        "sample_id": texts("sample_id"),
        "position": texts("sequencer_position"),
        "host": texts("system_name"),
        "acquisition_start_milliseconds": numbers("acquisition_start_time"),
        "protocol_start_milliseconds": numbers("protocol_start_time"),
    }
    for row in range(len(batch)):
        yield RunInfo(**{name: values[row] for name, values in columns.items()})
