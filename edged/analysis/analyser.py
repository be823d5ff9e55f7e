"""Carries out a plan on the calls of one run."""

from dataclasses import replace

from edged.analysis.alignment import shared_aligner
from edged.analysis.plan import Plan
from edged.analysis.regions import RegionIndex, read_regions
from edged.analysis.tidying import Tidier
from edged.core.types import Call, RunInfo


class Analyser:
    """Uses no signal values, so stored calls can go through it. Several threads may share one."""

    def __init__(self, plan: Plan, run: RunInfo, is_rna: bool | None = None) -> None:
        """`is_rna` is the model's word. Without it, the run's kit decides."""
        self.kit, self.samples = plan.resolve(run)
        self._tidier = Tidier(run, self.kit, self.samples, plan.both_ends, plan.trim)
        if is_rna is None:
            is_rna = run.sequencing_kit.upper().startswith(("SQK-RNA", "SQK-DRB"))
        self._aligner = shared_aligner(plan.reference, is_rna) if plan.reference else None
        self.contigs = self._aligner.contigs if self._aligner else {}
        self.regions = read_regions(plan.regions, self.contigs) if plan.regions else []
        self._region_index = RegionIndex(self.regions)

    def analyse(self, call: Call) -> Call | None:
        tidied = self._tidier.tidy(call)
        if tidied is None or self._aligner is None:
            return tidied
        alignments = self._aligner.align(tidied.sequence)
        if self.regions:
            alignments = tuple(map(self._region_index.with_hits, alignments))
        return replace(tidied, alignments=alignments)
