"""The daemon's work on one opening of the ledger. Any storage fault ends a session."""

import math
import time

from edged.core.settings import Settings
from edged.live import pacing
from edged.live.inventory import Inventory
from edged.live.ledger import OutputSet
from edged.live.publisher import FULL_BATCH_BYTES, Publisher
from edged.live.run_analysis import RunAnalysis
from edged.live.scheduler import Scheduler
from edged.live.tracked import Run

_TURN_SECONDS = 0.5
_MOST_STAGED_BYTES = 512 << 20  # of one run, on the state folder's disk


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
        """Unless `everything`, what does not fit in a turn waits: 96 barcodes are 194 streams."""
        ends_at = math.inf if everything else time.monotonic() + _TURN_SECONDS
        for run in self.inventory.runs.values():
            for stream in list(run.staged) if everything else self._due(run, now):
                if time.monotonic() < ends_at:
                    self._flush(run, stream, now)

    def reanalyse(self, run: Run, analysis: RunAnalysis, now: float) -> None:
        """Goals alone change in place. Anything else begins a generation, once there are calls."""
        assert self.publisher
        if run.analysis and analysis.plan != run.analysis.plan:
            for stream in list(run.staged):
                self._flush(run, stream, now)
            for file in {part.file for part in run.queue}:  # its tasks are for the old analysis
                self.inventory.rewind(file)
            self.inventory.book.begin_generation(run, analysis)
        else:
            self.inventory.book.set_analysis(run, analysis)
            self.publisher.note_analysis(run.record, analysis)

    def _due(self, run: Run, now: float) -> list[str]:
        """Longest waiting first. A stream's first batch since the start goes at once."""
        if not run.staged:
            return []
        waits = {stream: now - run.published_at.get(stream, -math.inf) for stream in run.staged}
        sizes = {stream: staged.size_bytes for stream, staged in run.staged.items()}
        full_bytes = (
            FULL_BATCH_BYTES if sum(sizes.values()) < _MOST_STAGED_BYTES else max(sizes.values())
        )
        intervals = self._intervals(run, now)
        due = (s for s in waits if waits[s] >= intervals[s] or sizes[s] >= full_bytes)
        return sorted(due, key=lambda stream: (waits[stream], stream), reverse=True)

    def _intervals(self, run: Run, now: float) -> dict[str, float]:
        record, resting = run.record, not self.scheduler.has_work(run)
        needs_bam = run.analysis and run.analysis.needs_bam
        formats = len({*self._settings.formats, *(["bam"] if needs_bam else [])})
        if resting and run.ending:
            return dict.fromkeys(run.staged, 0)
        if self._settings.always_live or pacing.is_live(
            run.active_seconds(now), record.published_files
        ):
            seconds = pacing.live_interval_seconds(len(run.stream_reads), formats, resting)
            return dict.fromkeys(run.staged, seconds)
        yields = {"pass": record.pass_reads, "fail": record.reads - record.pass_reads}
        return {
            stream: pacing.interval_seconds(
                stream, run.stream_reads if "/" in stream else yields, formats
            )
            for stream in run.staged
        }

    def _flush(self, run: Run, stream: str, now: float) -> None:
        while self.publisher and stream in run.staged:
            run.record = self.publisher.publish(run.record, stream)
            del run.staged[stream]
            run.staged |= self._ledger.staged(run.record.id, stream)
            run.published_at[stream] = now
            self.inventory.revision += 1
