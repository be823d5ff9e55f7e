"""A run's histograms. Reads are added as they are called, so that nothing is ever scanned."""

import itertools
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

TIME_BINS = 240
QUALITY_STEP = 0.5
SPEED_STEP = 10  # bases a second
MOST_CHANNELS = 3000  # a PromethION's
PASS, FAIL = 0, 1

# Lengths are counted to three significant digits: 0 to 999, then 900 values a decade.
LENGTHS = np.concatenate([np.arange(1000), *(np.arange(100, 1000) * 10**n for n in range(1, 5))])
_LENGTH_EDGES = (LENGTHS[1:] + LENGTHS[:-1]) / 2
_FIRST_BIN_SECONDS = 2
_LONGEST_SECONDS = 14 * 86_400  # so that one corrupt time cannot flatten every plot
_ROWS_AT_ONCE = 20_000
_NUMBERS = (
    *("sequence_length_template", "mean_qscore_template", "channel"),
    *("start_time", "duration", "template_duration"),
)

# Stored in the ledger as it is: a change here needs a new ledger format.
_LAYOUT = np.dtype(
    [
        ("bin_seconds", "<f8"),
        ("last_seconds", "<f8"),
        ("longest_bases", "<f8"),
        ("reads", "<f8", (2,)),  # each (2, ...) is by PASS and FAIL
        ("bases", "<f8", (2,)),
        ("timed_reads", "<f8", (2, TIME_BINS)),  # by the time at which a read ended
        ("timed_bases", "<f8", (2, TIME_BINS)),
        ("timed_quality_sums", "<f8", (TIME_BINS,)),
        ("timed_speed_sums", "<f8", (TIME_BINS,)),
        ("lengths", "<f8", (2, len(LENGTHS))),
        ("qualities", "<f8", (2, 101)),
        ("speeds", "<f8", (101,)),
        ("channel_reads", "<f8", (MOST_CHANNELS + 1,)),
        ("channel_bases", "<f8", (MOST_CHANNELS + 1,)),
        ("channel_last_seconds", "<f8", (MOST_CHANNELS + 1,)),
    ]
)
_TIMED = [name for name in _LAYOUT.names or () if name.startswith("timed_")]


class RunStatistics:
    def __init__(self, stored: bytes = b"") -> None:
        content = isal_zlib.decompress(stored) if stored else _LAYOUT.itemsize
        self._fields = np.frombuffer(bytearray(content), _LAYOUT).reshape(())
        self["bin_seconds"][...] = max(float(self["bin_seconds"]), _FIRST_BIN_SECONDS)

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        field: NDArray[np.float64] = self._fields[name]
        return field

    def stored(self) -> bytes:
        return bytes(isal_zlib.compress(self._fields.tobytes()))

    def add(self, rows: Iterable[bytes], columns: Sequence[str]) -> None:
        """Lines of a sequencing summary. Its header and torn lines are passed over."""
        places = [columns.index(name) for name in _NUMBERS]
        verdict = columns.index("passes_filtering")
        cells = (row.split(b"\t") for row in rows)
        whole = (row for row in cells if len(row) >= len(columns) and row[places[0]].isdigit())
        while group := list(itertools.islice(whole, _ROWS_AT_ONCE)):
            streams = np.array([FAIL - (row[verdict].upper() == b"TRUE") for row in group])
            self._add(streams, *(np.array([_number(row[p]) for row in group]) for p in places))

    def _add(self, streams: NDArray[Any], *numbers: NDArray[np.float64]) -> None:
        bases, quality, channel, start, duration, called_seconds = numbers
        quality = np.nan_to_num(quality)
        np.add.at(self["reads"], streams, 1)
        np.add.at(self["bases"], streams, bases)
        np.add.at(self["lengths"], (streams, np.searchsorted(_LENGTH_EDGES, bases)), 1)
        np.add.at(self["qualities"], (streams, _bins(quality / QUALITY_STEP, 101)), 1)
        self["longest_bases"][...] = max(self["longest_bases"], bases.max())

        # Rows that were rebuilt from a FASTQ file have neither a time nor a channel.
        timed = (start + duration >= 0) & (called_seconds > 0)
        if not timed.any():
            return
        ends = np.minimum((start + duration)[timed], _LONGEST_SECONDS)
        streams, bases, channel = streams[timed], bases[timed], channel[timed]
        speed = bases / called_seconds[timed]
        np.add.at(self["speeds"], _bins(speed / SPEED_STEP, 101), 1)
        self._reach(ends.max())
        when = _bins(ends / self["bin_seconds"], TIME_BINS)
        np.add.at(self["timed_reads"], (streams, when), 1)
        np.add.at(self["timed_bases"], (streams, when), bases)
        np.add.at(self["timed_quality_sums"], when, quality[timed])
        np.add.at(self["timed_speed_sums"], when, speed)
        where = np.where((channel > 0) & (channel <= MOST_CHANNELS), channel, 0).astype(int)
        np.add.at(self["channel_reads"], where, 1)
        np.add.at(self["channel_bases"], where, bases)
        np.maximum.at(self["channel_last_seconds"], where, ends)

    def _reach(self, seconds: float) -> None:
        """Neighbouring bins merge until the run fits."""
        self["last_seconds"][...] = max(float(self["last_seconds"]), seconds)
        while seconds >= TIME_BINS * self["bin_seconds"]:
            self["bin_seconds"][...] *= 2
            for values in (self[name] for name in _TIMED):
                values[..., : TIME_BINS // 2] = values[..., ::2] + values[..., 1::2]
                values[..., TIME_BINS // 2 :] = 0


def _number(cell: bytes) -> float:
    try:
        value = float(cell)
    except ValueError:
        return math.nan
    return value if abs(value) < 1e15 else math.nan


def _bins(values: NDArray[np.float64], count: int) -> NDArray[np.int64]:
    return np.clip(values, 0, count - 1).astype(np.int64)
