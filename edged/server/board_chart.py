"""The board's history, thinned to what a screen can show."""

import itertools
import math
from typing import Any

from edged.board.history import POINT_SECONDS, RECENT_SECONDS, History

_BINS = 180
_RECENT_BIN_SECONDS = 5
_MOST_DECISIONS = 100
_SERIES = ("watts", "celsius", "gpu_percent", "battery_percent", "pace")


def board_chart(history: History, span_seconds: int) -> dict[str, Any]:
    is_recent = span_seconds <= RECENT_SECONDS
    # A point stands for a little over a minute, so a bin of just one would now and then be empty.
    bin_seconds = max(
        span_seconds / _BINS, _RECENT_BIN_SECONDS if is_recent else 1.5 * POINT_SECONDS
    )
    end = math.ceil(history.seconds / bin_seconds)  # fixed edges keep the lines from shimmering
    first = end - math.ceil(span_seconds / bin_seconds)
    # A deque's copy is atomic, and the main thread may be appending.
    rows = (history.recent if is_recent else history.series["points"]).copy()
    chart: dict[str, Any] = {name: [None] * (end - first) for name in _SERIES}
    for index, group in itertools.groupby(rows, lambda row: int(row["seconds"] // bin_seconds)):
        if first <= index < end:
            members = list(group)
            for name in _SERIES:
                values = [row[name] for row in members if row.get(name) is not None]
                chart[name][index - first] = round(sum(values) / len(values), 2) if values else None
    decisions = [
        row for row in history.series["decisions"].copy() if row["seconds"] >= first * bin_seconds
    ]
    return chart | {
        "seconds": round(end * bin_seconds),
        "bin_seconds": bin_seconds,
        "decisions": decisions[-_MOST_DECISIONS:],
    }
