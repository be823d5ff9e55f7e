"""The process in which one device is measured."""

import math
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.stopwatch import Stopwatch
from edged.core.errors import EdgedError
from edged.core.types import Call, Read
from edged.networks.store import Model
from edged.output.fastq import fastq_with_tags
from edged.pipeline.child import Parent
from edged.pipeline.measure import READY, Request, Result
from edged.pipeline.tuned import Opened, open_tuned, open_with

# About 12,000 bases, in pieces short enough for a quadratic comparison.
_CHECK_SAMPLES, _CHECK_READ_SAMPLES = 150_000, 15_000
_LEAST_ROUNDS = 3
_NOTHING = "No read could be called, so there is nothing to measure."


class Trial:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._problems: dict[str, None] = {}  # each once, though the data is repeated
        self._opened = [self._open(model) for model in request.backlog.models]
        if not self._opened:
            raise EdgedError(_NOTHING)
        first, tuned = self._opened[0]
        self._result = Result(
            provider=first.provider,
            precision=first.precision,
            batch_chunks=first.batch_chunks,
            chunk_samples=first.chunking.chunk_samples,
            lanes=first.lanes,
            tuned=tuned,
        )

    def run(self) -> Result:
        request, result = self._request, self._result
        for engine, _ in self._opened:
            with closing(Basecaller(engine)) as basecaller:
                if request.check:
                    for call in basecaller.call(self._check_reads(engine.model)):
                        result.sequences.append(call.sequence if isinstance(call, Call) else "")
                        result.qualities += call.qualities if isinstance(call, Call) else ""
                if request.seconds is not None:
                    self._time(basecaller, request.seconds / len(self._opened))
            result.warnings += engine.warnings
        if not (result.samples or any(result.sequences)):
            raise EdgedError(_NOTHING, details=list(self._problems))
        result.problems = list(self._problems)
        return result

    def _open(self, model: Model) -> Opened:
        request, store = self._request, self._request.backlog.store
        if request.setting:
            return Opened(open_with(request.setting, model, store, request.options), tuned=False)
        if request.tuning_root:
            return open_tuned(model, store, request.options, request.tuning_root)
        return Opened(open_engine(model, store, request.options), tuned=False)

    def _reads(self, model: Model, stopwatch: Stopwatch) -> Iterator[Read]:
        return self._request.backlog.reads(
            model, lambda problem: self._problems.setdefault(str(problem)), stopwatch
        )

    def _check_reads(self, model: Model) -> Iterator[Read]:
        samples = 0
        for read in self._reads(model, Stopwatch()):
            yield replace(read, signal=read.signal[:_CHECK_READ_SAMPLES])
            if (samples := samples + min(len(read.signal), _CHECK_READ_SAMPLES)) >= _CHECK_SAMPLES:
                return

    def _time(self, basecaller: Basecaller, seconds: float) -> None:
        """From the end of one batch to the end of another, with the pipeline full throughout."""
        request, result = self._request, self._result
        engine, stopwatch = basecaller.engine, basecaller.stopwatch
        interval = _Interval(request.warm_up_seconds, engine.lanes, stopwatch)
        started, pass_reads, any_called = time.monotonic(), math.inf, False

        def repeated() -> Iterator[Read]:
            nonlocal pass_reads
            while pass_reads:
                reads = 0
                for read in self._reads(engine.model, stopwatch):
                    reads += 1
                    yield read
                pass_reads = reads

        for outcomes, outcome in enumerate(basecaller.call(repeated(), interval.tick), 1):
            result.tally.count(outcome)
            result.tally.samples += len(outcome.read.signal)
            if isinstance(outcome, Call):
                any_called = True
                with stopwatch.stage("write"):
                    fastq_with_tags(outcome)
            if not any_called and outcomes >= pass_reads:
                return
            if any_called and interval.has_lasted(seconds):
                stages = interval.stage_seconds
                # Reading comes in bursts, and the stages' shares must hold one.
                if not request.whole_pass or (outcomes >= pass_reads and stages["read"]):
                    result.warm_up_seconds += interval.start - started
                    result.samples += interval.samples
                    result.seconds += interval.end - interval.start
                    result.spans.append((interval.start, interval.end))
                    result.stage_seconds += stages
                    return


class _Interval:
    """Counts the samples after the warm-up. Lanes finish in rounds, so only whole rounds count."""

    def __init__(self, warm_up_seconds: float, lanes: int, stopwatch: Stopwatch) -> None:
        self._warm_at = time.monotonic() + warm_up_seconds
        self._lanes, self._stopwatch = lanes, stopwatch
        self._round: list[int] = []
        self._stages_before: Counter[str] = Counter()
        self._rounds = self.samples = 0
        self.start = self.end = 0.0

    def tick(self, samples: int) -> None:
        self._round.append(samples)
        if len(self._round) < self._lanes:
            return
        if self.start:
            self._rounds, self.end = self._rounds + 1, time.monotonic()
            self.samples += sum(self._round)
        elif time.monotonic() >= self._warm_at:
            self.start, self._stages_before = time.monotonic(), Counter(self._stopwatch.seconds)
        self._round.clear()

    def has_lasted(self, seconds: float) -> bool:
        return self._rounds >= _LEAST_ROUNDS and self.end - self.start >= seconds

    @property
    def stage_seconds(self) -> Counter[str]:
        return Counter(self._stopwatch.seconds) - self._stages_before


def main() -> None:
    parent = Parent()
    request = parent.receive()
    assert isinstance(request, Request)
    try:
        trial = Trial(request)
        parent.send(READY)
        parent.receive()
        parent.send(trial.run())
    except EdgedError as error:
        parent.send(error)
    parent.receive()  # it is the parent that ends this process
