"""What is kept of one run: its table of decisions, its figures, and its targets' coverage."""

import io
import logging
import time
import zipfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edged.adaptive import rules
from edged.adaptive.strands import Strand
from edged.adaptive.table import Table
from edged.adaptive.tally import Group, Tally, TargetDepth, table_path
from edged.adaptive.targets import Targets
from edged.core import durable, stored
from edged.core.errors import StorageError, cause
from edged.core.settings import Adaptive
from edged.core.text import printable
from edged.core.types import RunInfo
from edged.output.layout import run_stem

_SAVE_SECONDS, _SAVE_COVERAGE_SECONDS = 5, 30  # what a power cut may take from each
_RECENT_SECONDS = 20
_LISTED_TARGETS = 200
_MISSED = ("late", "overloaded")
_UNTIMED = ("ended", "interrupted")  # no chunk brought these about

log = logging.getLogger(__name__)


class Record:
    """Takes up whatever an earlier start left of the same run."""

    def __init__(
        self,
        output: Path,
        run: RunInfo,
        is_simulated: bool,
        model_name: str,
        targets: Targets,
        settings: Adaptive,
    ) -> None:
        self.path, self.targets = table_path(output, run_stem(run)), targets
        self._tally_path = self.path.with_suffix(".json")
        self._coverage_path = self.path.with_name(f".{self.path.stem}.npz")
        with self._explaining_failure():
            durable.make_folder(self.path.parent, inside=output)
            self.tally = stored.load(self._tally_path, Tally)
            self._table = Table(self.path, run, is_simulated)
        described = {
            "run_id": run.run_id,
            "simulated": is_simulated,
            "mode": settings.mode,
            "reference": printable(settings.reference.name) if settings.reference else "",
            "regions": printable(settings.bed_file.name) if settings.bed_file else None,
            "model": model_name,
        }
        self.tally = self.tally.model_copy(update=described)
        self._load_coverage()
        self._recent: deque[tuple[float, float, bool]] = deque()  # when, lag, whether it missed
        self._saver = ThreadPoolExecutor(1, "record")  # a sync can take seconds
        self._saving: Future[None] | None = None
        self._save_at = self._save_coverage_at = 0.0

    def note(
        self, decided: Sequence[Strand], now: float, lag_seconds: Callable[[Strand, float], float]
    ) -> None:
        rows = [(strand, now - strand.arrived_at, lag_seconds(strand, now)) for strand in decided]
        with self._explaining_failure():
            self._table.append(rows)
        tally = self.tally
        for strand, seconds, lag in rows:
            verdict = strand.verdict
            tally.strands += 1
            tally.ejections += strand.is_ejected
            tally.unwanted_strands += verdict.kind == "unwanted" and not strand.is_control
            tally.reasons[verdict.reason] = tally.reasons.get(verdict.reason, 0) + 1
            if verdict.reason not in _UNTIMED:
                self._group(strand).channels.add(strand.channel)
                tally.count_decision(seconds)
                self._recent.append((now, lag, verdict.reason in _MISSED))
            if strand.call and verdict.kind != "undecided":
                tally.judged_samples += strand.call.samples
                tally.judged_bases += len(strand.call.sequence)

    def note_outcome(self, outcome: str, samples: float) -> None:
        """MinKNOW's answer to an ejection, and how long the strand had been in its pore by then."""
        self.tally.outcomes[outcome] = self.tally.outcomes.get(outcome, 0) + 1
        if outcome == "ejected":
            self.tally.count_ejected(self._bases(samples))

    def note_sequenced(self, strand: Strand) -> None:
        """A wanted strand has left its pore. Its length is estimated from its duration."""
        call, alignment = strand.call, strand.verdict.alignment
        assert call
        further_bases = self._bases(strand.end_sample - strand.called_end_sample)
        bases = len(call.sequence) + further_bases
        if alignment and self.tally.mode == "enrich":
            bases = self.targets.cover(rules.onward(alignment, call, further_bases))
        group = self._group(strand)
        group.wanted_strands += bases > 0
        group.wanted_bases += bases

    def recent(self, now: float) -> tuple[float | None, int, int]:
        """Of the latest decisions: the lag that 95% stayed under, those too late, and all."""
        while self._recent and now - self._recent[0][0] > _RECENT_SECONDS:
            self._recent.popleft()
        lags = [lag for _, lag, _ in self._recent]
        missed = sum(is_missed for _, _, is_missed in self._recent)
        return round(float(np.quantile(lags, 0.95)), 3) if lags else None, missed, len(lags)

    def current(self) -> Tally:
        tally, targets = self.tally, self.targets
        tally.goal_depth, tally.target_count = targets.goal_depth, len(targets.regions)
        tally.dropped_targets, tally.targets = int(targets.dropped.sum()), []
        if tally.mode == "enrich":
            depths = targets.depths()
            tally.targets = [
                TargetDepth(
                    name=targets.regions[index].name,
                    depth=round(float(depths[index]), 2),
                    dropped=bool(targets.dropped[index]),
                )
                for index in np.lexsort((depths, targets.dropped))[:_LISTED_TARGETS]
            ]
        return tally

    def save_if_due(self) -> None:
        if self._saving and self._saving.done():
            self._saving.result()
            self._saving = None
        if not self._saving and (now := time.monotonic()) >= self._save_at:
            self._save_at, covered_bases = now + _SAVE_SECONDS, None
            if now >= self._save_coverage_at:  # which may be a hundred times as large
                self._save_coverage_at = now + _SAVE_COVERAGE_SECONDS
                covered_bases = self.targets.covered_bases.copy()
            tally = self.current().model_copy(deep=True)
            self._saving = self._saver.submit(self._save, tally, covered_bases)

    def close(self) -> None:
        self._saver.shutdown()
        try:
            self._save(self.current(), self.targets.covered_bases)
        finally:
            self._table.close()

    def _bases(self, samples: float) -> int:
        return round(samples * self.tally.judged_bases / max(1, self.tally.judged_samples))

    def _group(self, strand: Strand) -> Group:
        compared = self.tally.ejecting if strand.is_ejecting else self.tally.watching
        return compared.control if strand.is_control else compared.sampled

    def _save(self, tally: Tally, covered_bases: NDArray[np.int64] | None) -> None:
        with self._explaining_failure():
            self._table.sync()
            if covered_bases is not None:
                content = io.BytesIO()
                np.savez_compressed(content, targets=self.targets.fingerprint, bases=covered_bases)
                durable.replace_file(self._coverage_path, content.getvalue())
        stored.save(self._tally_path, tally)

    def _load_coverage(self) -> None:
        """Counting anew errs on the safe side: no target is dropped early."""
        self.targets.covered_bases[:] = 0
        try:
            with self._coverage_path.open("rb") as file, np.load(file) as found:
                if found["targets"] == self.targets.fingerprint:
                    self.targets.covered_bases[:] = found["bases"]
        except FileNotFoundError:
            pass
        except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            log.warning(
                "%s is unreadable (%s), so it starts anew.", self._coverage_path, cause(error)
            )
        self.targets.aim_at(self.targets.goal_depth)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StorageError(
                f"{self.path} cannot be written: {cause(error)}. Make room, or connect its disk."
            ) from error
