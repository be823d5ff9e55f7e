"""The stages that need a read's signal, in order."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from edged.analysis.modifications import ModificationCaller
from edged.analysis.splitting import split, split_signal
from edged.basecall.caller import Basecaller
from edged.basecall.strand import TOO_SHORT
from edged.core.types import Call, Read, Skip
from edged.pipeline.ordered import gathered, in_order

# Short reads share the modified-base network's batches.
_GROUP_SAMPLES = 500_000
_LEAST_READ_SAMPLES = 1000  # what a read counts for, so that a group of empty ones ends too

Result = list[Call] | Skip


def call_reads(
    basecaller: Basecaller,
    reads: Iterable[Read],
    modifier: ModificationCaller | None = None,
    progress: Callable[[int], None] = lambda samples: None,
) -> Iterator[Result]:
    """One item for each read, in order. Adapters, primers and barcodes are still in the calls."""
    results = _split_calls(basecaller, reads, progress)
    if modifier is None:
        return results
    groups = in_order(partial(_annotated, modifier), in_groups(results), threads=1)
    return (result for group in groups for result in group)


def in_groups(results: Iterable[Result]) -> Iterator[list[Result]]:
    """Enough for a thread's turn, and little enough signal to hold."""

    def samples(result: Result) -> int:
        reads = [result.read] if isinstance(result, Skip) else [call.read for call in result]
        return max(_LEAST_READ_SAMPLES, sum(len(read.signal) for read in reads))

    return gathered(results, samples, _GROUP_SAMPLES)


def _split_calls(
    basecaller: Basecaller, reads: Iterable[Read], progress: Callable[[int], None]
) -> Iterator[Result]:
    is_rna = basecaller.engine.model.config.is_rna
    waiting: deque[tuple[Read, list[tuple[Read, int]]]] = deque()

    def all_parts() -> Iterator[Read]:
        for read in reads:
            parts = (split_signal(read) if is_rna else None) or [(read, 0)]
            waiting.append((read, parts))
            yield from (part for part, _ in parts)

    results = basecaller.call(all_parts(), progress)
    for first in results:
        read, parts = waiting.popleft()
        own, calls = [first, *itertools.islice(results, len(parts) - 1)], []
        for result, (part, offset_samples) in zip(own, parts, strict=True):
            if isinstance(result, Skip):
                continue
            if part.read_id != read.read_id:
                result = replace(
                    result, parent_id=read.read_id, parent_offset_samples=offset_samples
                )
            calls += split(result)
        if cut_out_samples := len(read.signal) - sum(len(part.signal) for part, _ in parts):
            progress(cut_out_samples)
        yield calls or Skip(read, first.reason if isinstance(first, Skip) else TOO_SHORT)


def _annotated(modifier: ModificationCaller, results: list[Result]) -> list[Result]:
    calls = [call for result in results if not isinstance(result, Skip) for call in result]
    done = iter(modifier.annotate(calls))
    return [each if isinstance(each, Skip) else [next(done) for _ in each] for each in results]
