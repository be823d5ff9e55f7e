"""A run's histograms as the figures and plots that the dashboard and the report show."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edged.report.flow_cells import flow_cell
from edged.report.statistics import FAIL, LENGTHS, PASS, QUALITY_STEP, SPEED_STEP, RunStatistics

SILENT_SECONDS = 900
_LENGTH_BARS = 50
# The few longest reads share the last bar, and so do the few best.
_SHOWN_SHARE_OF_BASES, _SHOWN_SHARE_OF_READS = 0.99, 0.9995
_STREAMS = {"pass": PASS, "fail": FAIL}


@lru_cache(maxsize=8)  # every open dashboard asks for the same ones
def figures(stored: bytes, flow_cell_product_code: str) -> dict[str, Any]:
    statistics = RunStatistics(stored)
    lengths, qualities = statistics["lengths"], statistics["qualities"].sum(axis=0)
    reads = int(statistics["reads"].sum())
    quality_bins, speed_bins = np.arange(len(qualities)), np.arange(len(statistics["speeds"]))
    return {
        "reads": reads,
        "seconds": round(float(statistics["last_seconds"]), 1),
        "n50_bases": _median(LENGTHS[::-1], (lengths.sum(axis=0) * LENGTHS)[::-1]),
        "pass_n50_bases": _median(LENGTHS[::-1], (lengths[PASS] * LENGTHS)[::-1]),
        "median_bases": _median(LENGTHS, lengths.sum(axis=0)),
        "longest_bases": int(statistics["longest_bases"]) if reads else None,
        "median_quality": _median((quality_bins + 0.5) * QUALITY_STEP, qualities),
        "median_bases_per_second": _median((speed_bins + 0.5) * SPEED_STEP, statistics["speeds"]),
        "timeline": _timeline(statistics),
        "lengths": _lengths(lengths),
        "qualities": _qualities(statistics["qualities"]),
        "channels": _channels(statistics, flow_cell_product_code),
    }


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)


def _median(values: NDArray[Any], weights: NDArray[np.float64]) -> float | None:
    """Where the running weight reaches half. From the longest down, by bases, it is the N50."""
    if not weights.any():
        return None
    value: float = values[np.searchsorted(weights.cumsum(), weights.sum() / 2)].item()
    return value


def _by_stream(counts: NDArray[np.float64], noun: str) -> dict[str, list[int]]:
    return {f"{name}_{noun}": counts[row].astype(int).tolist() for name, row in _STREAMS.items()}


def _timeline(statistics: RunStatistics) -> dict[str, Any]:
    reads = statistics["timed_reads"].sum(axis=0)
    end = len(np.trim_zeros(reads, "b"))

    def means(name: str) -> list[float | None]:
        pairs = zip(statistics[name][:end].tolist(), reads[:end].tolist(), strict=True)
        return [round(total / count, 2) if count else None for total, count in pairs]

    return {
        "bin_seconds": int(statistics["bin_seconds"]),
        **_by_stream(statistics["timed_reads"][:, :end], "reads"),
        **_by_stream(statistics["timed_bases"][:, :end], "bases"),
        "mean_quality": means("timed_quality_sums"),
        "mean_bases_per_second": means("timed_speed_sums"),
    }


def _lengths(reads: NDArray[np.float64]) -> dict[str, Any]:
    bases = reads * LENGTHS
    running = bases.sum(axis=0).cumsum()
    longest = LENGTHS[np.searchsorted(running, _SHOWN_SHARE_OF_BASES * running[-1])]
    bar_bases = int(round_step(max(1, (longest + 1) / _LENGTH_BARS)))
    bars = np.minimum(LENGTHS // bar_bases, longest // bar_bases)

    def gathered(counts: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.stack([np.bincount(bars, row) for row in counts])

    return {
        "bin_bases": bar_bases,
        **_by_stream(gathered(reads), "reads"),
        **_by_stream(gathered(bases), "bases"),
    }


def _qualities(reads: NDArray[np.float64]) -> dict[str, Any]:
    running = reads.sum(axis=0).cumsum()
    last = int(np.searchsorted(running, _SHOWN_SHARE_OF_READS * running[-1]))
    gathered = np.add.reduceat(reads, np.arange(last + 1), axis=1)
    return {"bin_quality": QUALITY_STEP, **_by_stream(gathered, "reads")}


def _channels(statistics: RunStatistics, product_code: str) -> dict[str, Any]:
    cell = flow_cell(product_code, len(np.trim_zeros(statistics["channel_reads"], "b")) - 1)
    reads, bases, last_seconds = (
        statistics[f"channel_{name}"][1 : cell.channels + 1]
        for name in ("reads", "bases", "last_seconds")
    )
    active = (reads > 0) & (last_seconds >= statistics["last_seconds"] - SILENT_SECONDS)
    places = [cell.place(index) for index in range(cell.channels)]
    return {
        "flow_cell": cell.name,
        "columns": cell.columns,
        "rows": cell.rows,
        "silent_after_seconds": SILENT_SECONDS,
        "column": [column for column, _ in places],
        "row": [row for _, row in places],
        "reads": reads.astype(int).tolist(),
        "bases": bases.astype(int).tolist(),
        "active": active.tolist(),
    }
