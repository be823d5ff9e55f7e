"""Keeps a run's histograms in step with its calls."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from isal import igzip, isal_zlib

from edged.live.ledger import OutputSet
from edged.live.records import RunRecord
from edged.live.run_files import RunFiles
from edged.output import summary
from edged.report.statistics import RunStatistics


def with_parcels(stored: bytes, summaries: Iterable[bytes]) -> bytes:
    """`summaries` are gzipped rows, as parcels hold them."""
    try:
        statistics = RunStatistics(stored)
    except (isal_zlib.error, ValueError) as error:
        raise sqlite3.DatabaseError("a run's statistics are corrupt") from error
    for rows in summaries:
        statistics.add(igzip.decompress(rows).splitlines(), summary.READ_COLUMNS)
    return statistics.stored()


def recount(
    ledger: OutputSet, output: Path, run: RunRecord, alive: Callable[[], None] = lambda: None
) -> bytes:
    """From the summary, for a run whose ledger was rebuilt or is of format 1."""

    def committed_rows(path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            left_bytes = run.summary_bytes
            while left_bytes > 0 and (rows := file.readlines(1 << 20)):
                alive()
                yield from (row for row in rows if (left_bytes := left_bytes - len(row)) >= 0)

    statistics = RunStatistics()
    if (path := RunFiles(output / run.folder, run.stem).summary_path()).exists():
        statistics.add(committed_rows(path), summary.COLUMNS)
    return with_parcels(statistics.stored(), ledger.staged_summaries(run.id))
