"""The daemon's work on one opening of the ledger. Any storage fault ends a session."""

import math

from edged.core.settings import Settings
from edged.live import pacing
from edged.live.inventory import Inventory
from edged.live.ledger import OutputSet
from edged.live.publisher import FULL_BATCH_BYTES, Publisher
from edged.live.run_analysis import RunAnalysis
from edged.live.scheduler import Scheduler
from edged.live.tracked import Run


class Session:
    """Without a publisher, as when the output disk is away, it only keeps the accounts."""

    def __init__(
        self,
        settings: Settings,
        ledger: OutputSet,
        inventory: Inventory,
        scheduler: Scheduler,
        publisher: Publisher | None,
    ) -> None:
        self._settings, self._ledger = settings.publishing, ledger
        self.inventory, self.scheduler, self.publisher = inventory, scheduler, publisher

    def publish_due(self, now: float, everything: bool = False) -> None:
        for run in self.inventory.runs.values():
            for stream in sorted(run.staged, reverse=True):
                if everything or self._is_due(run, stream, now):
                    self._flush(run, stream, now)

    def reanalyse(self, run: Run, analysis: RunAnalysis, now: float) -> None:
        """Goals alone change in place. Anything else begins a generation, once there are calls."""
        assert self.publisher
        if run.analysis and analysis.plan != run.analysis.plan:
            for stream in list(run.staged):
                self._flush(run, stream, now)
            self.inventory.begin_generation(run, analysis)
        else:
            self.inventory.set_analysis(run, analysis)
            self.publisher.note_analysis(run.record, analysis)

    def _is_due(self, run: Run, stream: str, now: float) -> bool:
        # A stream's first batch since the start goes at once, with whatever a crash left staged.
        waited_seconds = now - run.published_at.get(stream, -math.inf)
        resting = not self.scheduler.has_work(run)
        if (resting and run.ending) or run.staged[stream].size_bytes >= FULL_BATCH_BYTES:
            return True
        record = run.record
        if self._settings.always_live or pacing.is_live(
            run.active_seconds(now), record.published_files
        ):
            return resting or waited_seconds >= pacing.LIVE_INTERVAL_SECONDS
        yields = {"pass": record.pass_reads, "fail": record.reads - record.pass_reads}
        formats = len(
            {*self._settings.formats, *["bam"] * bool(run.analysis and run.analysis.needs_bam)}
        )
        return waited_seconds >= pacing.interval_seconds(
            stream, run.stream_reads if "/" in stream else yields, formats
        )

    def _flush(self, run: Run, stream: str, now: float) -> None:
        while self.publisher and stream in run.staged:
            run.record = self.publisher.publish(run.record, stream)
            del run.staged[stream]
            run.staged |= self._ledger.staged(run.record.id, stream)
            run.published_at[stream] = now
            self.inventory.revision += 1
