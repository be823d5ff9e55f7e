"""A run's adaptive sampling in numbers, as they are stored and as they are shown."""

import itertools
import logging
import math
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from edged.core import stored
from edged.core.errors import UsageError
from edged.core.settings import Mode
from edged.core.text import path_word

FOLDER = "adaptive"  # in the output folder
BIN_SECONDS, BIN_BASES = 0.01, 25
_TIME_BINS, _LENGTH_BINS = 300, 200  # the last of each holds all beyond it
_LEAST_CONTROL_STRANDS = 10  # wanted ones, below which the ratio is noise

log = logging.getLogger(__name__)


class Group(BaseModel):
    """The sampled channels, or the control ones."""

    channels: set[int] = set()  # that have had a strand
    wanted_strands: int = 0
    wanted_bases: int = 0


class Comparison(BaseModel):
    sampled: Group = Group()
    control: Group = Group()


class TargetDepth(BaseModel):
    name: str
    depth: float
    dropped: bool


class Tally(BaseModel):
    format: int = 1  # of the table of decisions too
    run_id: str = ""
    simulated: bool = False
    mode: Mode = "enrich"
    reference: str = ""
    regions: str | None = None
    model: str = ""
    goal_depth: float | None = None
    strands: int = 0
    unwanted_strands: int = 0  # on the sampled channels, ejected or not
    ejections: int = 0  # that were asked for
    reasons: dict[str, int] = {}
    outcomes: dict[str, int] = {}  # MinKNOW's answers to the ejections
    called_samples: int = 0
    # Of calls that got a verdict. Their ratio turns a strand's duration into its length.
    judged_samples: int = 0
    judged_bases: int = 0
    ejecting: Comparison = Comparison()
    watching: Comparison = Comparison()  # a dry run must not dilute the other
    decision_counts: list[int] = Field([0] * _TIME_BINS, min_length=_TIME_BINS)
    ejected_counts: list[int] = Field([0] * _LENGTH_BINS, min_length=_LENGTH_BINS)
    target_count: int = 0
    dropped_targets: int = 0
    targets: list[TargetDepth] = []  # the shallowest

    def count_decision(self, seconds: float) -> None:
        self.decision_counts[min(max(int(seconds / BIN_SECONDS), 0), _TIME_BINS - 1)] += 1

    def count_ejected(self, bases: float) -> None:
        self.ejected_counts[min(max(int(bases / BIN_BASES), 0), _LENGTH_BINS - 1)] += 1

    def figures(self) -> dict[str, Any]:
        has_ejected = bool(self.ejecting.sampled.channels)
        compared = self.ejecting if has_ejected else self.watching
        sampled, control = _described(compared.sampled), _described(compared.control)
        enrichment = margin = None
        if control["wanted_strands"] >= _LEAST_CONTROL_STRANDS and sampled["channels"]:
            enrichment = round(sampled["bases_a_channel"] / control["bases_a_channel"], 2)
            # Two standard errors of a ratio of counts, of which the control's is the small one.
            counts = (control["wanted_strands"], max(1, sampled["wanted_strands"]))
            margin = round(2 * math.sqrt(sum(1 / count for count in counts)), 2)
        plain = {"run_id", "simulated", "mode", "reference", "regions", "model", "goal_depth"}
        plain |= {"strands", "unwanted_strands", "ejections", "reasons", "outcomes"}
        plain |= {"called_samples", "target_count", "dropped_targets", "targets"}
        return {
            **self.model_dump(include=plain),
            "dry_run": not has_ejected,
            "enrichment": enrichment,
            "enrichment_margin": margin,
            "sampled": sampled,
            "control": control,
            "decision_seconds": _histogram(self.decision_counts, BIN_SECONDS),
            "ejected_bases": _histogram(self.ejected_counts, BIN_BASES),
        }


def _described(group: Group) -> dict[str, Any]:
    channels = len(group.channels)
    return {
        **group.model_dump(),
        "channels": channels,
        "bases_a_channel": round(group.wanted_bases / channels, 2) if channels else None,
    }


def _histogram(counts: list[int], step: float) -> dict[str, Any]:
    """A quantile is the upper edge of its bin."""
    running = list(itertools.accumulate(counts))

    def bins_up_to(share: float) -> int:
        return 1 + next(n for n, count in enumerate(running) if count >= share * running[-1])

    if not running[-1]:
        return {"bin": step, "counts": [], "median": None, "p95": None}
    median, p95 = (round(step * bins_up_to(share), 3) for share in (0.5, 0.95))
    return {"bin": step, "counts": counts[: bins_up_to(1)], "median": median, "p95": p95}


def table_path(output: Path, stem: str) -> Path:
    """`stem` is as in the name of the run's sequencing summary."""
    return output / FOLDER / f"adaptive_sampling_{stem}.tsv"


def find_table(output: Path, run_id: str) -> tuple[Path, Tally] | None:
    """By the acquisition alone, since MinKNOW's files may spell the rest of the name otherwise."""
    pattern = table_path(Path(), f"*_{path_word(run_id, 8)}").with_suffix(".json")
    for path in sorted(output.glob(str(pattern))):
        try:
            if (tally := stored.load(path, Tally)).run_id == run_id:
                return path.with_suffix(".tsv"), tally
        except UsageError as error:  # the rest of the report is still worth having
            log.warning("%s", error)
    return None
