"""Keeps a run's histograms and samples in step with its calls, and sums them up."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from isal import igzip, isal_zlib

from edged.live.ledger import OutputSet
from edged.live.messages import Parcel
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis
from edged.live.run_files import RunFiles
from edged.live.tracked import Run
from edged.output import summary
from edged.report.figures import figures
from edged.report.goals import assess
from edged.report.samples import WHOLE_RUN, SampleCounts, add_into, count_rows
from edged.report.statistics import RunStatistics

_ROW_COLUMNS = summary.READ_COLUMNS + summary.ANALYSIS_COLUMNS  # a parcel's rows name no files
Tally = tuple[bytes, dict[str, bytes]]  # the histograms, and those samples that changed


def with_totals(record: RunRecord, parcels: list[Parcel]) -> RunRecord:
    passed = [parcel for parcel in parcels if parcel.stream.startswith("pass")]
    models = (*record.model.split(", "), *(parcel.model for parcel in parcels))
    return replace(
        record,
        model=", ".join(filter(None, dict.fromkeys(models))),
        reads=record.reads + sum(parcel.reads for parcel in parcels),
        bases=record.bases + sum(parcel.bases for parcel in parcels),
        pass_reads=record.pass_reads + sum(parcel.reads for parcel in passed),
        pass_bases=record.pass_bases + sum(parcel.bases for parcel in passed),
    )


def with_parcels(
    statistics: bytes,
    samples: Mapping[str, bytes],
    analysis: RunAnalysis,
    summaries: Iterable[bytes],
) -> Tally:
    """`summaries` are gzipped rows, as parcels hold them."""
    rows = [row for gzipped in summaries for row in igzip.decompress(gzipped).splitlines()]
    return _with_rows(statistics, samples, analysis, rows, _ROW_COLUMNS)


def recount(
    ledger: OutputSet, output: Path, run: RunRecord, alive: Callable[[], None] = lambda: None
) -> Tally:
    """From the summary, for a run whose ledger was rebuilt or is of format 1."""
    analysis, statistics = ledger.analysis(run.id) or RunAnalysis(), b""
    samples: dict[str, bytes] = {}
    path = RunFiles(output / run.output_folder, run.stem).summary_path()
    for rows in _committed_rows(path, run.summary_bytes):
        alive()
        columns = summary.FILE_COLUMNS + _ROW_COLUMNS
        statistics, changed = _with_rows(statistics, samples, analysis, rows, columns)
        samples |= changed
    statistics, changed = with_parcels(
        statistics, samples, analysis, ledger.staged_summaries(run.id)
    )
    return statistics, samples | changed


def assessment(run: Run, is_over: bool) -> dict[str, Any] | None:
    """The run's samples against its goals. None if it has neither."""
    analysis, record = run.analysis, run.record
    if not analysis or (analysis.is_plain and not analysis.goals.describe()):
        return None
    key = (run.statistics, analysis, is_over)
    if run.assessed is None or run.assessed[0] != key:
        totals = Counter(
            {n: getattr(record, n) for n in ("reads", "bases", "pass_reads", "pass_bases")}
        )
        samples = {WHOLE_RUN: SampleCounts(totals).stored()} if analysis.is_plain else run.samples
        product = record.info.flow_cell_product_code if record.info else ""
        context = (analysis.targets, analysis.goals, figures(run.statistics, product), is_over)
        run.assessed = key, assess(samples, analysis.roster, *context)
    return run.assessed[1]


def _with_rows(
    stored: bytes,
    samples: Mapping[str, bytes],
    analysis: RunAnalysis,
    rows: list[bytes],
    columns: tuple[str, ...],
) -> Tally:
    found = {} if analysis.is_plain else count_rows(rows, columns, analysis.targets)
    try:
        statistics = RunStatistics(stored)
        earlier = {name: SampleCounts.load(samples.get(name, b"")) for name in found}
    except (isal_zlib.error, ValueError) as error:
        raise sqlite3.DatabaseError("a run's statistics are corrupt") from error
    statistics.add(rows, columns[: -len(summary.ANALYSIS_COLUMNS)])
    return statistics.stored(), {n: add_into(earlier[n], found[n]).stored() for n in found}


def _committed_rows(path: Path, left_bytes: int) -> Iterator[list[bytes]]:
    if path.exists():
        with path.open("rb") as file:
            while left_bytes > 0 and (rows := file.readlines(8 << 20)):
                yield [row for row in rows if (left_bytes := left_bytes - len(row)) >= 0]
