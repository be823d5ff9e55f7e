"""Turns untrimmed calls into parcels: in a worker, or from stored calls in a process of its own."""

import threading
from collections.abc import Callable, Sequence

from edged.analysis.analyser import Analyser
from edged.analysis.header import ReadGroup, sam_header, with_barcodes
from edged.analysis.plan import Plan
from edged.core.errors import DamagedInputError, EdgedError, cause
from edged.core.types import Call, RunInfo
from edged.live import stored_calls
from edged.live.child import Parent
from edged.live.messages import Failed, Packing, Parcel, Progress, Reanalyse, Reanalysed
from edged.live.parcels import pack

_BYTES_A_TASK = 2 << 20
_MOST_ANALYSERS = 4
_analysers: dict[RunInfo, tuple[Plan, Analyser]] = {}
_making = threading.Lock()


def analyser_for(
    plan: Plan, run: RunInfo, is_rna: bool, indexing: Callable[[bool], None]
) -> Analyser:
    """`indexing` hears when that starts and ends: it holds the GIL, and would look like a hang."""
    with _making:
        if _analysers.get(run, (None,))[0] != plan:
            _analysers.pop(run, None)  # first, since its index may fill the memory
            indexing(bool(plan.reference))
            _analysers[run] = plan, Analyser(plan, run, is_rna)
            indexing(False)
        _analysers[run] = _analysers.pop(run)  # the most recently used is the last
        if len(_analysers) > _MOST_ANALYSERS:
            del _analysers[next(iter(_analysers))]
        return _analysers[run][1]


def analysed_parcels(
    calls: Sequence[Call], analyser: Analyser, packing: Packing, keep: bool
) -> list[Parcel]:
    """The calls share a run and a model."""
    if not calls:
        return []
    first = calls[0]
    untrimmed = {done: call for call in calls if (done := analyser.analyse(call))}
    header = ""
    if "bam" in packing.publishing.formats:
        models = tuple(each.model_name for each in first.modifications)
        group = ReadGroup(first.read.run, first.model_name, first.stride, models)
        # Without the contigs, which may be many: the publisher adds them once for each file.
        header = sam_header(with_barcodes(group, analyser.kit, analyser.samples), "edged run")
    return pack(
        list(untrimmed), packing.publishing, packing.analysed, header, untrimmed if keep else None
    )


def reanalyse(request: Reanalyse, parent: Parent) -> Reanalysed:
    groups: dict[tuple[RunInfo, str], list[Call]] = {}
    end = request.start
    try:
        with request.path.open("rb") as file:
            for frame in stored_calls.frames(file, request.start):
                for call in stored_calls.decode(frame.body):
                    groups.setdefault((call.read.run, call.model_name), []).append(call)
                if (end := frame.end) >= min(request.end, request.start + _BYTES_A_TASK):
                    break
        if end == request.start:
            raise OSError(f"it is corrupt from byte {end:,} on")
    except OSError as error:
        raise DamagedInputError(
            f"The stored calls in {request.path} cannot be read: {cause(error)}. Put a copy of the "
            "file back, or call the run again into another output folder."
        ) from error
    parcels = []
    for (run, _), calls in groups.items():
        analyser = analyser_for(
            request.packing.plan,
            run,
            calls[0].is_rna,
            lambda is_so: parent.send(Progress(0, 0, is_so)),
        )
        parcels += analysed_parcels(calls, analyser, request.packing, keep=False)
    return Reanalysed(parcels, end)


def main() -> None:
    parent = Parent()
    parent.send(Progress(0, 0))
    while True:
        request = parent.receive()
        assert isinstance(request, Reanalyse)
        try:
            parent.send(reanalyse(request, parent))
        except EdgedError as error:
            parent.send(Failed(error))
