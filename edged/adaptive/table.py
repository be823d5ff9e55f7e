"""The table of decisions: a row for each strand, which is written before the strand is ejected."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from edged.adaptive.strands import Strand
from edged.core import durable
from edged.core.errors import BusyError, UsageError
from edged.core.text import identifier, table_cell
from edged.core.types import RunInfo

# Only the first three share a name with the sequencing summary's, and mean the same there.
COLUMNS = (
    *("read_id", "run_id", "channel", "group", "ejecting", "verdict", "reason", "decision"),
    *("target", "strand_start_seconds", "chunks", "called_bases", "called_quality"),
    *("contig", "contig_start", "contig_end", "direction", "mapping_quality"),
    *("decision_seconds", "lag_seconds", "simulated"),
)
_HEADER = ("\t".join(COLUMNS) + "\n").encode()
_NOTHING = "NA"  # as R and pandas read it. A dash is a direction
_TAIL_BYTES = 1 << 16


class Table:
    def __init__(self, path: Path, run: RunInfo, is_simulated: bool) -> None:
        self._run, self._is_simulated = run, is_simulated
        self._file = path.open("a+b", buffering=0)
        try:
            if not durable.claim(self._file.fileno()):
                raise BusyError(
                    f"Another edged is sampling this run, and writing {path}. Stop one of the two."
                )
            self._size_bytes = self._file.truncate(self._whole_rows_bytes())
            if not self._size_bytes:
                self._write(_HEADER)
            elif os.pread(self._file.fileno(), len(_HEADER), 0) != _HEADER:
                raise UsageError(
                    f"{path} has other columns than this release writes. Move it away."
                )
        except BaseException:
            self._file.close()
            raise

    def append(self, rows: Sequence[tuple[Strand, float, float]]) -> None:
        """Each strand comes with its decision's seconds, and its lag's."""
        self._write("".join(self._row(*each) for each in rows).encode(errors="replace"))

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def _whole_rows_bytes(self) -> int:
        """A power cut may have torn the last row."""
        end = os.fstat(self._file.fileno()).st_size
        while end:
            start = max(0, end - _TAIL_BYTES)
            if found := os.pread(self._file.fileno(), end - start, start).rfind(b"\n") + 1:
                return start + found
            end = start
        return 0

    def _write(self, content: bytes) -> None:
        """All or nothing, since the ejections of rows that fail are never sent."""
        try:
            rest = memoryview(content)
            while rest:
                rest = rest[os.write(self._file.fileno(), rest) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(self._size_bytes)
            raise
        self._size_bytes += len(content)

    def _row(self, strand: Strand, decision_seconds: float, lag_seconds: float) -> str:
        verdict, call = strand.verdict, strand.call
        called = (len(call.sequence), f"{call.mean_quality:.1f}") if call else (_NOTHING,) * 2
        place: tuple[object, ...] = (_NOTHING,) * 5
        if found := verdict.alignment:
            direction = "+-"[found.is_reverse]
            place = (
                table_cell(found.contig),
                found.start,
                found.end,
                direction,
                found.mapping_quality,
            )
        cells = (
            *(identifier(strand.read_id), self._run.run_id, strand.channel),
            "control" if strand.is_control else "sampled",
            str(strand.is_ejecting).upper(),
            *(verdict.kind, verdict.reason, "eject" if strand.is_ejected else "keep"),
            table_cell(verdict.target) if verdict.target else _NOTHING,
            f"{strand.start_sample / self._run.sample_rate_hertz:.4f}",
            *(strand.chunks, *called, *place, f"{decision_seconds:.3f}", f"{lag_seconds:.3f}"),
            str(self._is_simulated).upper(),
        )
        return "\t".join(map(str, cells)) + "\n"
