"""The whole way of a job's reads, from signal to the calls that are written."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from edged.analysis.analyser import Analyser
from edged.analysis.modifications import ModificationCaller
from edged.basecall.caller import Basecaller
from edged.basecall.strand import TOO_SHORT
from edged.core.types import Call, Read, RunInfo, Skip
from edged.pipeline import machine
from edged.pipeline.backlog import Tally
from edged.pipeline.ordered import in_order
from edged.pipeline.stages import Result, call_reads, in_groups

_MOST_ALIGNING_THREADS = 8


def finished_calls(
    basecaller: Basecaller,
    reads: Iterable[Read],
    modifier: ModificationCaller | None,
    analysers: Mapping[RunInfo, Analyser],
    tally: Tally,
    progress: Callable[[int], None] = lambda samples: None,
) -> Iterator[Call]:
    def counted(read: Read) -> Read:
        tally.samples += len(read.signal)
        return read

    def analysed(results: Iterable[Result]) -> Iterator[Call | Skip]:
        for result in results:
            if isinstance(result, Skip):
                yield result
                continue
            for call in result:
                yield analysers[call.read.run].analyse(call) or Skip(call.read, TOO_SHORT)

    results = call_reads(basecaller, map(counted, reads), modifier, progress)
    if any(analyser.contigs for analyser in analysers.values()):
        # minimap2 lets go of the GIL, and on one thread it would hold a GPU back.
        threads = min(machine.cores(), _MOST_ALIGNING_THREADS)
        groups = in_order(lambda group: list(analysed(group)), in_groups(results), threads)
        finished: Iterable[Call | Skip] = (each for group in groups for each in group)
    else:
        finished = analysed(results)
    for each in finished:
        tally.count(each)
        if isinstance(each, Call):
            yield each
