"""Keeps each run's calls, totals and analysis the same in the ledger and in memory."""

import time
from collections.abc import Callable
from dataclasses import replace

from edged.live.ledger import OutputSet, Staged
from edged.live.messages import Parcel, Reanalysed
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis
from edged.live.tally import with_parcels, with_totals
from edged.live.tracked import Run

_RETRY_SECONDS = 5


class RunBook:
    def __init__(self, ledger: OutputSet, changed: Callable[[], None]) -> None:
        self._ledger, self._changed = ledger, changed

    def load(self, record: RunRecord, now: float) -> Run:
        run = Run(record, self._ledger.staged(record.id))
        run.bases_at_start = run.record.bases
        run.statistics, run.reported = self._ledger.statistics(run.record.id)
        run.samples = self._ledger.samples(run.record.id)
        run.analysis = self._ledger.analysis(run.record.id) or (
            RunAnalysis() if run.record.reads else None
        )
        run.stream_reads.update({stream: staged.reads for stream, staged in run.staged.items()})
        if run.record.reads:
            run.first_call_at = now - run.record.active_seconds
        return run

    def commit_redone(self, run: Run, result: Reanalysed, now: float) -> None:
        with self._ledger.transaction():
            self.stage(run, replace(run.record, redone_bytes=result.end), result.parcels, now)
        run.held = ""
        if not run.record.is_redoing:
            run.published_at.clear()  # so that the rest goes at once

    def set_analysis(self, run: Run, analysis: RunAnalysis) -> None:
        self._ledger.save_analysis(run.record.id, analysis)
        run.analysis, run.reported, run.retry_at = analysis, "", 0.0
        self._changed()

    def begin_generation(self, run: Run, analysis: RunAnalysis) -> None:
        """Nothing may be staged. Nor may any task be under way."""
        with self._ledger.transaction():
            if run.record.reads:
                run.record = self._ledger.save(run.record.next_generation())
                self._ledger.forget_tallies(run.record.id)
                run.statistics, run.samples = b"", {}
                run.published_at.clear()
                run.stream_reads.clear()
            self.set_analysis(run, analysis)

    def hold(self, run: Run, reason: str) -> None:
        run.held, run.retry_at = reason, time.monotonic() + _RETRY_SECONDS
        self._changed()

    def stage(self, run: Run, record: RunRecord, parcels: list[Parcel], now: float) -> None:
        """Within a transaction."""
        if parcels:
            run.first_call_at = now if run.first_call_at is None else run.first_call_at
            summaries = (parcel.summary for parcel in parcels)
            analysis = run.analysis or RunAnalysis()
            run.statistics, changed = with_parcels(run.statistics, run.samples, analysis, summaries)
            run.samples = run.samples | changed
            self._ledger.save_statistics(record.id, run.statistics, run.reported)
            self._ledger.save_samples(record.id, changed)
        for parcel in parcels:
            self._ledger.stage(record.id, parcel)
            reads, size_bytes = run.staged.get(parcel.stream, (0, 0))
            run.staged[parcel.stream] = Staged(reads + parcel.reads, size_bytes + parcel.size_bytes)
            run.stream_reads[parcel.stream] += parcel.reads
        totals = replace(with_totals(record, parcels), active_seconds=run.active_seconds(now))
        run.record = self._ledger.save(totals)
        self._changed()

    def note_report(self, run: Run, covered: str) -> None:
        self._ledger.save_statistics(run.record.id, run.statistics, covered)
        run.reported = covered
