from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.basecall.quality import mean_quality
from edged.basecall.scaling import Scale, find_scale, front_trim_samples
from edged.core.types import Read, RunInfo
from edged.networks.config import Scaling

SIGNALS = st.lists(st.integers(-32768, 32767) | st.integers(400, 600), min_size=2, unique=True)
STANDARD = Scaling("pa", True, 90.0, 20.0)


def read_of(values, flow_cell="FLO-MIN114", **changes):
    run = RunInfo(5000, flow_cell_product_code=flow_cell)
    return replace(Read("id", np.array(values, np.int16), run, 10.0, 0.2), **changes)


@given(SIGNALS)
def test_order_statistics_agree_with_sorting(values):
    values = sorted(values + values[:1])
    low, high, median = (values[int(p * (len(values) - 1))] for p in (0.2, 0.9, 0.5))
    scale = find_scale(read_of(values), Scaling("quantile"))
    assert (scale.shift, scale.scale) == (max(10, 0.51 * (low + high)), max(1, 0.53 * (high - low)))
    deviation = sorted(abs(value - median) for value in values)[(len(values) - 1) // 2]
    scale = find_scale(read_of(values), Scaling("med_mad"))
    assert (scale.shift, scale.scale) == (median, 1.4826 * deviation) if deviation else not scale


@pytest.mark.parametrize(
    ("flow_cell", "open_pore", "expected"),
    [("FLO-MIN114", np.nan, 1.0), ("flo-min114", 207.61, 0.5), ("FLO-MIN106", 207.61, 1.0)],
)
def test_picoamps_and_the_open_pore_correction(flow_cell, open_pore, expected):
    read = read_of([540, 0], flow_cell, open_pore_picoamps=open_pore)  # 540 is 110 pA
    scale = find_scale(read, STANDARD)
    assert scale.apply(read.signal)[0] == pytest.approx(expected, abs=1e-5)
    assert (scale.shift_picoamps, scale.scale_picoamps) == (90, 20)


@pytest.mark.parametrize(
    ("burst", "expected"),
    [((0, 0), 10), ((100, 103), 10), ((100, 104), 130), ((100, 215), 250), ((100, 1000), 10)],
)
def test_the_front_trim_ends_with_the_window_after_the_burst(burst, expected):
    signal = np.zeros(2000, np.int16)
    signal[slice(*burst)] = 3
    assert front_trim_samples(signal, Scale(0, 1, 0, 1), Scaling("quantile")) == expected
    assert front_trim_samples(signal, Scale(0, 1, 0, 1), STANDARD) == 10


def test_mean_quality_averages_errors_and_skips_the_start():
    qualities = np.array([1, 1, 10, 20], np.uint8) + 33
    assert mean_quality(qualities, 2) == pytest.approx(-10 * np.log10(0.055))
    assert mean_quality(qualities[2:], 60) == mean_quality(qualities, 2)
