"""What is done with one run's calls, settled when it starts and whenever the user changes it."""

from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from edged.analysis.plan import Plan
from edged.analysis.regions import Region
from edged.report.goals import Goals
from edged.report.targets import Targets

FILE_KINDS = ("sample_sheet", "reference", "regions", "barcode_arrangement", "barcode_sequences")


class RunAnalysis(BaseModel):
    """The default is that of a run from before there were analyses. It is stored as JSON."""

    model_config = ConfigDict(frozen=True)

    format: int = 1
    plan: Plan = Plan(kit="none")  # its files are edged's own copies
    modified_bases: tuple[str, ...] = ()
    goals: Goals = Goals()
    notice: str = ""  # why a default was not used
    # The rest follows from the plan. It is kept, so that the results need none of the files.
    kit_name: str | None = None
    roster: dict[str, tuple[str, str]] = {}  # barcodes and type, by alias
    contigs: dict[str, int] = {}
    regions: tuple[Region, ...] = ()

    @cached_property
    def targets(self) -> Targets:
        return Targets(self.contigs, self.regions)

    @property
    def is_plain(self) -> bool:
        return not (self.kit_name or self.needs_bam)

    @property
    def needs_bam(self) -> bool:
        return bool(self.plan.reference or self.modified_bases)

    @property
    def files(self) -> dict[str, Path]:
        return {kind: path for kind in FILE_KINDS if (path := getattr(self.plan, kind))}

    def describe(self) -> dict[str, Any]:
        names = {kind: path.name for kind, path in self.files.items()}
        return {
            "kit": self.plan.kit,
            "kit_name": self.kit_name,
            "both_ends": self.plan.both_ends,
            **{kind: names.get(kind) for kind in ("sample_sheet", "reference", "regions")},
            "modified_bases": list(self.modified_bases),
            **{f"goal_{name}": value for name, value in vars(self.goals).items()},
        }


@lru_cache(maxsize=16)
def parse_analysis(text: str) -> RunAnalysis:
    return RunAnalysis.model_validate_json(text)
