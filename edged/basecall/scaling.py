"""Scales raw signal to what the network was trained on, and finds where the strand starts."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edged.core.types import Read
from edged.networks.config import Scaling

_EXPECTED_OPEN_PORE_PICOAMPS = {
    **dict.fromkeys(("FLO-MIN114", "FLO-MIN114HD"), 197.61),
    **dict.fromkeys(("FLO-PRO114", "FLO-PRO114M", "FLO-PRO114HD"), 199.21),
    **dict.fromkeys(("FLO-FLG114", "FLO-FLG114HD"), 200.0),
    "FLO-MIN004RA": 195.50,
    "FLO-PRO004RA": 194.97,
}
_MAD_TO_DEVIATION = 1.4826
_HISTOGRAM_BLOCK_SAMPLES = 1 << 20

LEAST_TRIM_SAMPLES = 10
_TRIM_SEARCH_SAMPLES = 8000
_TRIM_WINDOW_SAMPLES = 40
_TRIM_THRESHOLD = 2.4


@dataclass(frozen=True)
class Scale:
    """The network sees (raw - shift) / scale."""

    shift: float
    scale: float
    shift_picoamps: float  # as Dorado reports it, without the open-pore correction
    scale_picoamps: float

    def apply(self, raw: NDArray[np.int16]) -> NDArray[np.float32]:
        return (raw.astype(np.float32) - np.float32(self.shift)) / np.float32(self.scale)


def find_scale(read: Read, scaling: Scaling) -> Scale | None:
    """None if the signal is flat."""
    lowest, highest = int(read.signal.min()), int(read.signal.max())
    if lowest == highest:
        return None
    if scaling.strategy == "pa":
        mean, deviation = scaling.mean_picoamps, scaling.deviation_picoamps
        shift = (mean + _open_pore_excess(read)) / read.calibration_scale - read.calibration_offset
        return Scale(shift, deviation / read.calibration_scale, mean, deviation)

    counts = _histogram(read.signal, lowest, highest)
    if scaling.strategy == "quantile":
        low = lowest + _quantile(counts, scaling.low_quantile)
        high = lowest + _quantile(counts, scaling.high_quantile)
        shift = max(10.0, scaling.shift_multiplier * (low + high))
        scale = max(1.0, scaling.scale_multiplier * (high - low))
    else:
        median = _quantile(counts, 0.5)
        deviation = _quantile(np.bincount(np.abs(np.arange(len(counts)) - median), counts), 0.5)
        if deviation == 0:  # most samples are equal, and the rest would scale to infinity
            return None
        shift, scale = lowest + median, _MAD_TO_DEVIATION * deviation
    shift_picoamps = read.calibration_scale * (shift + read.calibration_offset)
    return Scale(shift, scale, shift_picoamps, read.calibration_scale * scale)


def front_trim_samples(signal: NDArray[np.int16], scale: Scale, scaling: Scaling) -> int:
    """A read starts with a burst of high current from the adapter: cut where the burst ends."""
    if scaling.standardised:
        return LEAST_TRIM_SAMPLES
    searched = min(_TRIM_SEARCH_SAMPLES, len(signal) // 2)
    windows = max(0, searched - LEAST_TRIM_SAMPLES) // _TRIM_WINDOW_SAMPLES
    start = scale.apply(signal[LEAST_TRIM_SAMPLES:][: windows * _TRIM_WINDOW_SAMPLES])
    high = start.reshape(windows, _TRIM_WINDOW_SAMPLES) > _TRIM_THRESHOLD
    burst_seen = np.logical_or.accumulate(high.sum(axis=1) > 3)
    endings = np.flatnonzero(burst_seen & ~high[:, -1])
    if len(endings):
        end = LEAST_TRIM_SAMPLES + (int(endings[0]) + 1) * _TRIM_WINDOW_SAMPLES
        if end < searched - LEAST_TRIM_SAMPLES:
            return end
    return LEAST_TRIM_SAMPLES


def _open_pore_excess(read: Read) -> float:
    expected = _EXPECTED_OPEN_PORE_PICOAMPS.get(read.run.flow_cell_product_code.upper())
    if expected is None or not math.isfinite(read.open_pore_picoamps):
        return 0.0
    return read.open_pore_picoamps - expected


def _histogram(signal: NDArray[np.int16], lowest: int, highest: int) -> NDArray[np.int64]:
    # In blocks, because counting widens each sample to eight bytes.
    counts = np.zeros(highest - lowest + 1, np.int64)
    for start in range(0, len(signal), _HISTOGRAM_BLOCK_SAMPLES):
        block = np.subtract(signal[start : start + _HISTOGRAM_BLOCK_SAMPLES], lowest, dtype=np.intp)
        counts += np.bincount(block, minlength=len(counts))
    return counts


def _quantile(counts: NDArray[np.int64], fraction: float) -> int:
    """The bin that holds sorted[int(fraction * (n - 1))]."""
    running = np.cumsum(counts)
    return int(np.searchsorted(running, int(fraction * (running[-1] - 1)), side="right"))
