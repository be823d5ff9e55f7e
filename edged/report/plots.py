"""Lays out the report's plots. They are plain SVG, so they show where no script may run."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from edged.report.figures import round_step
from edged.report.units import scaled

WIDTH, HEIGHT = 520, 250
LEFT, RIGHT, TOP, BOTTOM = 62, WIDTH - 16, 10, HEIGHT - 44
_TICKS = 5
_SHADES = 5
_STEPS = [f"V{100 - height}h1" for height in range(101)]


@dataclass
class Plot:
    title: str
    advice: str
    x_label: str
    x_most: float
    y_most: float
    y_unit: str = ""
    paths: list[tuple[str, str]] = field(default_factory=list)  # CSS class, outline
    mark: tuple[float, str] | None = None  # a vertical line, and its label

    def __post_init__(self) -> None:
        self._y_step = round_step(max(self.y_most, 1) / (_TICKS - 1))
        self.y_most = self._y_step * max(1, math.ceil(self.y_most / self._y_step))

    def x(self, value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * min(value / self.x_most, 1), 1)

    def y(self, value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * value / self.y_most, 1)

    def x_ticks(self) -> list[tuple[float, str]]:
        step = round_step(self.x_most / (_TICKS + 2))
        return [(self.x(n * step), f"{n * step:g}") for n in range(int(self.x_most / step) + 1)]

    def y_ticks(self) -> list[tuple[float, str]]:
        values = (n * self._y_step for n in range(round(self.y_most / self._y_step) + 1))
        return [(self.y(value), scaled(value, self.y_unit)) for value in values]

    def add_line(self, kind: str, values: Sequence[float | None], step: float) -> None:
        points = [(n * step, value) for n, value in enumerate(values) if value is not None]
        outline = "L".join(f"{self.x(x)} {self.y(y)}" for x, y in points)
        self.paths.append((f"line {kind}", f"M{outline}h0" if points else ""))

    def add_bars(self, kind: str, lows: Sequence[int], highs: Sequence[int], step: float) -> None:
        outline = "".join(
            f"M{self.x(n * step)} {self.y(low)}V{self.y(high)}H{self.x((n + 0.88) * step)}"
            f"V{self.y(low)}z"
            for n, (low, high) in enumerate(zip(lows, highs, strict=True))
        )
        self.paths.append((f"bar {kind}", outline))


def plots(figures: dict[str, Any]) -> Iterator[Plot]:
    timeline, lengths, qualities = (figures[name] for name in ("timeline", "lengths", "qualities"))
    if bins := len(timeline["pass_bases"]):
        seconds = bins * timeline["bin_seconds"]
        unit, unit_seconds = ("Hours", 3600) if seconds > 7200 else ("Minutes", 60)
        axis = f"{unit} of sequencing", seconds / unit_seconds
        step = timeline["bin_seconds"] / unit_seconds
        totals = {k: [0, *itertools.accumulate(timeline[f"{k}_bases"])] for k in ("fail", "pass")}
        advice = "When the curve flattens, more time gives little more data."
        plot = Plot("Yield", advice, *axis, max(line[-1] for line in totals.values()), "b")
        for kind, line in totals.items():
            plot.add_line(kind, line, step)
        yield plot
        for title, advice, name in (
            ("Mean quality", "A late fall suggests tired pores or spent fuel.", "mean_quality"),
            (
                "Speed, bases a second",
                "It falls with cold or little fuel.",
                "mean_bases_per_second",
            ),
        ):
            plot = Plot(title, advice, *axis, max(filter(None, timeline[name]), default=0))
            plot.add_line("all", timeline[name], step)
            yield plot
    if figures["n50_bases"]:
        advice = "Bases by the length of their read. The last bar holds all longer reads."
        plot = _stacked("Read lengths", advice, "Kilobases", lengths, lengths["bin_bases"] / 1000)
        plot.mark = plot.x(figures["n50_bases"] / 1000), f"N50 {scaled(figures['n50_bases'], 'b')}"
        yield plot
        advice = "Reads by their mean quality."
        plot = _stacked("Quality", advice, "Phred score", qualities, qualities["bin_quality"])
        plot.mark = plot.x(figures["median_quality"]), f"Median Q{figures['median_quality']:.1f}"
        yield plot


def adaptive_plots(figures: dict[str, Any] | None) -> Iterator[Plot]:
    described = {
        "ejected_bases": ("Ejected reads", "The shorter, the less time is lost.", "Bases"),
        "decision_seconds": ("Decisions", "From a chunk's arrival to its action.", "Seconds"),
    }
    for name, words in described.items():
        if figures and (counts := figures[name]["counts"]):
            step, median = figures[name]["bin"], figures[name]["median"]
            plot = Plot(*words, len(counts) * step, max(counts))
            plot.add_bars("all", [0] * len(counts), counts, step)
            plot.mark = plot.x(median), f"Median {median:g}"
            yield plot


def _stacked(title: str, advice: str, x_label: str, bars: dict[str, Any], step: float) -> Plot:
    noun, unit = ("bases", "b") if "pass_bases" in bars else ("reads", "")
    passed = bars[f"pass_{noun}"]
    totals = [sum(pair) for pair in zip(passed, bars[f"fail_{noun}"], strict=True)]
    plot = Plot(title, advice, x_label, len(totals) * step, max(totals), unit)
    plot.add_bars("pass", [0] * len(passed), passed, step)
    plot.add_bars("fail", passed, totals, step)
    return plot


def channel_cells(channels: dict[str, Any]) -> Iterator[tuple[int, int, int]]:
    """Column, row, and a shade from 0, for no reads, to 5."""
    producing = sorted(filter(None, channels["bases"])) or [1]
    full_bases = producing[int(0.95 * (len(producing) - 1))]
    for column, row, bases in zip(
        channels["column"], channels["row"], channels["bases"], strict=True
    ):
        yield column, row, min(_SHADES, math.ceil(_SHADES * bases / full_bases))


def coverage_outline(depths: Sequence[float]) -> str:
    """In a box that is 100 units high, and as wide as there are depths."""
    scale = 100 / (max(depths, default=0) or 1)
    return "M0 100" + "".join([_STEPS[int(depth * scale)] for depth in depths]) + "V100z"
