"""Adaptive sampling's figures, for a terminal."""

from collections.abc import Mapping
from typing import Any

from edged.cli.terminal import amount
from edged.core.text import counted, printable

Figures = Mapping[str, Any]


def of_progress(figures: Figures, lag_seconds: float | None) -> str:
    parts = [counted(figures["strands"], "strand")]
    if figures["dry_run"]:
        parts.append(f"{figures['unwanted_strands']:,} would be ejected")
    else:
        parts.append(f"{figures['outcomes'].get('ejected', 0):,} ejected")
    if figures["enrichment"] is not None:
        ratio, margin = figures["enrichment"], figures["enrichment_margin"]
        parts.append(f"enrichment {ratio:.1f} (give or take {margin:.0%})")
    if lag_seconds is not None:
        parts.append(f"lag {lag_seconds:.2f} s")
    return ("Simulated: " if figures["simulated"] else "") + ", ".join(parts)


def of_figures(figures: Figures) -> list[str]:
    reasons = sorted(figures["reasons"].items(), key=lambda each: -each[1])
    lines = [of_progress(figures, None)]
    if reasons:
        lines.append(
            "Reasons: " + ", ".join(f"{n:,} {name.replace('_', ' ')}" for name, n in reasons)
        )
    if median := figures["ejected_bases"]["median"]:
        lines.append(f"Ejected reads: about {median:,.0f} bases, at the median")
    if p95 := figures["decision_seconds"]["p95"]:
        lines.append(f"Decisions: 95% within {p95:.2f} s of their chunk's arrival")
    if figures["goal_depth"]:
        lines.append(
            f"Targets: {figures['dropped_targets']:,} of {figures['target_count']:,} have met the "
            f"goal of {figures['goal_depth']:g}x"
        )
    return list(map(printable, lines))


def of_truth(truth: Figures) -> list[str]:
    lines = [
        f"Simulated run of {truth['seconds']:g} s on {counted(truth['channels'], 'channel')}, as "
        "the simulator counted it:",
        f"  {counted(truth['reads'], 'read')}, of which {truth['ejected_reads']:,} were ejected",
    ]
    if truth["enrichment"] is not None:
        lines.append(
            f"  {truth['enrichment']:.2f} times the target bases of a run without ejections"
        )
    if truth["target_reads_ejected"] is not None:
        lines.append(f"  {truth['target_reads_ejected']:.1%} of the target reads were ejected")
    if (seconds := truth["decision_seconds_p95"]) is not None:
        lines.append(f"  95% of actions came within {seconds:.2f} s of the strand's first chunk")
    return lines


def of_rehearsal(result: Figures) -> list[str]:
    needed = amount(result["samples_per_second_for_512_channels"], "samples")
    own = of_figures(result["sampler"]) if result["sampler"] else []
    return [
        *of_truth(result),
        f"512 channels would need {needed}/s called; this machine calls "
        f"{amount(result['capacity_samples_per_second'], 'samples')}/s.",
        *(["As the sampler saw it:"] if own else []),
        *(f"  {line}" for line in own),
    ]
