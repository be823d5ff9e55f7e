"""Aligns calls to a reference, with minimap2."""

import tempfile
import threading
import weakref
from pathlib import Path

from edged.analysis.plan import need_mappy
from edged.analysis.reference import copy_plainly, stamp
from edged.core.errors import StorageError, UsageError, cause
from edged.core.types import Alignment


class Aligner:
    """Several threads may align at once. Building one holds the GIL throughout."""

    def __init__(self, reference: Path, spliced: bool = False) -> None:
        need_mappy()
        import mappy

        try:
            with tempfile.TemporaryFile("w", encoding="ascii") as copy:
                self.contigs = copy_plainly(reference, copy, spliced)
                copy.flush()
                self._index = mappy.Aligner(
                    f"/proc/self/fd/{copy.fileno()}", preset="splice" if spliced else "map-ont"
                )
        except OSError as error:
            raise StorageError(
                f"{tempfile.gettempdir()} cannot hold a copy of {reference}: {cause(error)}. "
                "Make room there."
            ) from None
        # An index that failed to load would look like reads that do not map.
        if not self._index or self._index.seq_names != list(self.contigs):
            raise UsageError(f"minimap2 could not index {reference}. Try it with minimap2 itself.")
        self._new_buffer, self._thread = mappy.ThreadBuffer, threading.local()

    def align(self, sequence: str, secondary: bool = False) -> tuple[Alignment, ...]:
        """The primary alignment, then the supplementary ones, and if wanted the secondary."""
        if not hasattr(self._thread, "buffer"):
            self._thread.buffer = self._new_buffer()
        return tuple(
            Alignment(
                contig=hit.ctg,
                start=hit.r_st,
                end=hit.r_en,
                is_reverse=hit.strand < 0,
                query_start=hit.q_st,
                query_end=hit.q_en,
                cigar=hit.cigar_str,
                mapping_quality=hit.mapq,
                matches=hit.mlen,
                columns=hit.mlen + hit.NM,  # its own count leaves out the reference's Ns
            )
            for hit in self._index.map(sequence, buf=self._thread.buffer)
            if secondary or hit.is_primary  # which to mappy means anything but secondary
        )


_in_use = weakref.WeakValueDictionary[tuple[Path, tuple[int, int], bool], Aligner]()
_latest: list[Aligner] = []  # stays when its last user has gone, since another usually follows
_building = threading.Lock()


def shared_aligner(reference: Path, spliced: bool) -> Aligner:
    """One index for each reference in the process."""
    key = reference.absolute(), stamp(reference), spliced
    with _building:
        aligner = _in_use.get(key)
        _latest.clear()
        if aligner is None:
            aligner = _in_use[key] = Aligner(reference, spliced)
        _latest.append(aligner)
        return aligner


def release_idle_index() -> None:
    _latest.clear()
