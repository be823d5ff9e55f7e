"""Has each sample enough data, and if not, when will it?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edged.core.text import natural_order
from edged.core.types import UNCLASSIFIED
from edged.report.samples import WHOLE_RUN, SampleCounts
from edged.report.targets import Targets
from edged.report.units import scaled

BLANKS = ("negative_control", "no_template_control")
# Without a sheet, a barcode far below the best one is a stray, not a sample.
_STRAY_SHARE = 0.02
_CONTAMINATED_SHARE = 0.01  # of the mean sample's reads
_LEAST_READS = 100  # for a run's forecasts
_LEAST_SECONDS_FOR_DECAY = 3600


@dataclass(frozen=True)
class Goals:
    depth: float | None = None
    breadth_percent: float = 90
    megabases: float | None = None
    run_hours: float = 72

    def describe(self) -> str:
        wanted = [f"{self.depth:g}x over {self.breadth_percent:g}%"] if self.depth else []
        return " and ".join(
            wanted + ([scaled(1e6 * self.megabases, "b")] if self.megabases else [])
        )


@dataclass(frozen=True)
class Yield:
    """A run's passed bases from now on: a rate that falls off exponentially."""

    bases: float
    bases_per_second: float
    decay_per_second: float
    seconds_left: float

    @classmethod
    def from_timeline(cls, figures: Mapping[str, Any], run_hours: float) -> "Yield":
        """Compares the last two quarters of the run so far."""
        seconds, timeline = figures["seconds"], figures["timeline"]
        totals = np.cumsum([0, *timeline["pass_bases"]])
        edges = np.minimum(np.arange(len(totals)) * timeline["bin_seconds"], seconds)
        earlier, later = np.diff(np.interp(np.array([0.5, 0.75, 1]) * seconds, edges, totals))
        quarter, decay = max(seconds, 1) / 4, 0.0
        if seconds >= _LEAST_SECONDS_FOR_DECAY and earlier > later > 0:
            decay = math.log(earlier / later) / quarter
        rate = later / quarter * math.exp(-decay * quarter / 2)
        # A run that has outlasted its planned length is given another hour at a time.
        return cls(float(totals[-1]), rate, decay, max(3600 * run_hours - seconds, 3600))

    def seconds_until(self, factor: float) -> float:
        """Until there is `factor` times as much as now. Infinite if the run ends before."""
        if self.bases_per_second <= 0:
            return math.inf
        seconds = self.bases * (factor - 1) / self.bases_per_second
        if spent := self.decay_per_second and seconds * self.decay_per_second:
            seconds = -math.log(1 - spent) / self.decay_per_second if spent < 1 else math.inf
        return seconds if seconds <= self.seconds_left else math.inf


def assess(
    stored: Mapping[str, bytes],
    roster: Mapping[str, tuple[str, str]],
    targets: Targets,
    goals: Goals,
    figures: Mapping[str, Any],
    is_over: bool,
) -> dict[str, Any]:
    """`roster` has the sheet's barcodes and type for each alias, and `figures` are the run's."""
    counts = {name: SampleCounts.load(stored.get(name, b"")) for name in {*stored, *roster}}
    reads = {name: each.counts["reads"] for name, each in counts.items() if name != UNCLASSIFIED}
    least_reads = _STRAY_SHARE * max(reads.values(), default=0)
    future = Yield.from_timeline(figures, goals.run_hours)
    samples = []
    for name in sorted(counts, key=natural_order):
        barcode, kind = roster.get(
            name, (None if name in (WHOLE_RUN, UNCLASSIFIED) else name, "na")
        )
        is_sample = name in roster if roster else reads.get(name, -1) >= least_reads
        role = "blank" if kind in BLANKS else "sample" if is_sample else "other"
        progress = _progress(counts[name], targets, goals)
        state, seconds = None, None
        if role == "sample" and goals.describe():
            state, seconds = _forecast(progress, future, figures["reads"], is_over)
        samples.append(
            {"name": name, "barcode": barcode, "type": kind, "role": role}
            | counts[name].describe(targets)
            | {"breadth": progress.breadth, "progress": progress.share if state else None}
            | {"state": state, "seconds_left": seconds}
        )
    samples.sort(key=lambda sample: ("sample", "blank", "other").index(sample["role"]))
    return {"goal": _verdict(samples, goals), "samples": samples, "warnings": _warnings(samples)}


@dataclass
class _Progress:
    share: float = 1.0
    breadth: float | None = None  # the share of the target that is at the depth
    is_unknown: bool = False  # too little has mapped to tell a gap from chance


def _progress(sample: SampleCounts, targets: Targets, goals: Goals) -> _Progress:
    progress = _Progress()
    if goals.depth and targets.total_bases:
        depths, widths = sample.bin_depths(targets), np.diff(targets.bin_edges)
        if targets.regions:
            depths, widths = sample.region_depths(targets), np.diff(targets.region_spans).ravel()
        order = np.argsort(-depths)
        shares = widths[order].cumsum() / widths.sum()
        limiting = depths[order[np.searchsorted(shares, goals.breadth_percent / 100 - 1e-9)]]
        progress.breadth = round(float(widths[depths >= goals.depth].sum() / widths.sum()), 4)
        progress.share = min(1.0, float(limiting / goals.depth))
        mean_depth = float(np.average(depths, weights=widths))
        progress.is_unknown = not limiting and 0 < mean_depth < goals.depth
    if goals.megabases:
        progress.share = min(progress.share, sample.counts["pass_bases"] / 1e6 / goals.megabases)
    return progress


def _forecast(
    progress: _Progress, future: Yield, run_reads: int, is_over: bool
) -> tuple[str, int | None]:
    """Every sample is taken to keep its share of the run's bases."""
    if progress.share >= 1:
        return "met", None
    if is_over:
        return "short", None
    if progress.is_unknown or run_reads < _LEAST_READS:
        return "early", None
    seconds = future.seconds_until(1 / progress.share) if progress.share else math.inf
    return ("on course", round(seconds)) if math.isfinite(seconds) else ("short", None)


def _verdict(samples: Sequence[Mapping[str, Any]], goals: Goals) -> dict[str, Any] | None:
    if not goals.describe():
        return None
    states = [sample["state"] for sample in samples if sample["state"]]
    times = [sample["seconds_left"] for sample in samples if sample["state"] == "on course"]
    order = ("short", "early", "on course", "met")
    return {
        "wanted": goals.describe(),
        "state": min(states, key=order.index, default="early"),
        "samples": len(states),
        "met": states.count("met"),
        "coming": len(states) - states.count("met") - states.count("short"),
        "seconds_left": max(times) if times and "early" not in states else None,
        "short": [sample["name"] for sample in samples if sample["state"] == "short"],
    }


def _warnings(samples: Sequence[Mapping[str, Any]]) -> list[str]:
    """They hold no counts, so that each stays the same alert as the run goes on."""
    real = [sample for sample in samples if sample["role"] == "sample"]
    mean_reads = sum(sample["reads"] for sample in real) / max(1, len(real))
    warnings = [
        f"The negative control {sample['name']} has reads. Suspect contamination, and distrust "
        "samples with as few."
        for sample in samples
        if sample["role"] == "blank" and sample["reads"] >= max(1, _CONTAMINATED_SHARE * mean_reads)
    ]
    if dropped := sorted(
        {name for sample in real for name in sample["dropouts"]}, key=natural_order
    ):
        named = ", ".join(dropped) if len(dropped) <= 3 else "several"
        warnings.append(
            f"Amplicons have dropped out ({named}). More sequencing will not fill them: see "
            "Samples, and check their primers."
        )
    return warnings
