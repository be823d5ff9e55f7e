"""Which calls a job writes, and the counting of them for each sample."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Protocol

from edged.core.types import Call
from edged.pipeline.backlog import Tally
from edged.pipeline.ordered import gathered

_COUNTED_SAMPLES = 10_000_000  # counting is quicker for many calls at once, but they hold signal


class SampleCounter(Protocol):
    def add_calls(self, calls: Iterable[Call]) -> None: ...

    def stored(self) -> dict[str, str]: ...

    def add_stored(self, stored: Mapping[str, str]) -> None: ...


def kept_calls(
    calls: Iterable[Call], least_quality: float, tally: Tally, counter: SampleCounter | None
) -> Iterator[Call]:
    least_samples = _COUNTED_SAMPLES if counter else 0
    for group in gathered(calls, lambda call: len(call.read.signal), least_samples):
        kept = [call for call in group if call.mean_quality >= least_quality]
        tally.dropped += len(group) - len(kept)
        if counter:
            counter.add_calls(kept)
        yield from kept
