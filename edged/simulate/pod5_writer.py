"""Writes reads as a real POD5 file."""

import uuid
from collections.abc import Iterable
from contextlib import closing
from functools import cache
from pathlib import Path

import lib_pod5
import numpy as np
import pod5

from edged.core.types import Read, RunInfo

_END_REASONS = {reason.name.lower(): reason for reason in pod5.EndReasonEnum}


class Pod5Writer:
    """Reads become visible to a follower `flush_reads` at a time."""

    def __init__(self, path: Path, flush_reads: int = 1000) -> None:
        options = lib_pod5.FileWriterOptions()
        options.read_table_batch_size = flush_reads
        options.signal_table_batch_size = min(flush_reads, 100)
        # The library's Python writer cannot set those sizes, so this uses the layer beneath.
        self._writer = lib_pod5.create_file(str(path.absolute()), "edged", options)
        # Each of these is written once, and then referred to by its number.
        self._pore = cache(self._writer.add_pore)
        self._end_reason = cache(self._writer.add_end_reason)
        self._run = cache(self._add_run)

    def add(self, read: Read) -> None:
        def one(value: float, data_type: type) -> object:
            return np.array([value]).astype(data_type)

        try:
            read_id = uuid.UUID(read.read_id)
        except ValueError:  # FAST5 and BLOW5 allow any text
            read_id = uuid.uuid5(uuid.NAMESPACE_OID, read.read_id)
        unknown = one(np.nan, np.float32)
        reason = _END_REASONS.get(read.end_reason, pod5.EndReasonEnum.UNKNOWN)
        self._writer.add_reads(
            1,
            np.frombuffer(read_id.bytes, np.uint8)[None],
            one(read.read_number, np.uint32),
            one(read.start_sample, np.uint64),
            one(read.channel, np.uint32),
            one(read.well, np.uint8),
            one(self._pore(read.pore_type), np.int16),
            one(read.calibration_offset, np.float32),
            one(read.calibration_scale, np.float32),
            unknown,  # the median current before the read
            one(self._end_reason(reason.value), np.int16),
            one(False, np.bool_),
            one(self._run(read.run), np.int16),
            one(read.minknow_events, np.uint64),
            *[unknown] * 4,  # MinKNOW's own estimates of scale
            one(0, np.uint32),
            one(0, np.float32),
            one(read.open_pore_picoamps, np.float32),
            unknown,
            unknown,
            [read.signal],
        )

    def close(self) -> None:
        self._writer.close()

    def _add_run(self, run: RunInfo) -> int:
        number: int = self._writer.add_run_info(
            run.acquisition_id,
            run.acquisition_start_milliseconds,
            4095,  # the range of the analogue-to-digital converter
            -4096,
            [],
            run.experiment_name,
            run.flow_cell_id,
            run.flow_cell_product_code,
            "",  # the protocol's name
            run.protocol_run_id,
            run.protocol_start_milliseconds,
            run.sample_id,
            run.sample_rate_hertz,
            run.sequencing_kit,
            run.position,
            "MinION",
            "edged",
            run.host,
            "",  # the host's type
            [],
        )
        return number


def write_pod5(path: Path, reads: Iterable[Read]) -> Path:
    with closing(Pod5Writer(path)) as writer:
        for read in reads:
            writer.add(read)
    return path
