import math
import time

import pytest

from edged.live import pacing
from tests.live.desk import Desk, calls


@pytest.mark.parametrize("formats", [1, 2])
@pytest.mark.parametrize("streams", [2, 50, 194])
def test_72_hours_stay_under_20000_files(streams, formats):
    """At worst every stream always has something waiting."""
    yields = {str(number): 10**6 // (number + 1) ** 2 for number in range(streams)}
    seconds = files = 0
    while pacing.is_live(seconds, files):
        seconds, files = seconds + 0.5, files + streams * formats
    intervals = [pacing.interval_seconds(stream, yields, formats) for stream in yields]
    files += sum(formats * math.ceil(72 * 3600 / interval) for interval in intervals)
    assert files < 20_000
    assert intervals == sorted(intervals)  # rare streams wait longer
    assert 180 <= intervals[0] <= 300


@pytest.mark.parametrize("always_live", [False, True])
def test_batches_grow_after_ten_minutes_unless_told_not_to(tmp_path, always_live):
    desk, start = Desk(tmp_path, calls(12), always_live=always_live), time.monotonic()

    def published_at(seconds):
        desk.call(1)
        desk.session.publish_due(start + seconds)
        return desk.part.run.record.published_reads

    assert [published_at(0), published_at(590), published_at(595)] == [1, 2, 3]
    assert published_at(605) == (4 if always_live else 3)
    assert desk.part.run.record.reads == 4  # the counters do not wait
    assert published_at(590 + 181) == 5
    desk.storage.close()


def test_many_barcodes_are_published_steadily_through_the_whole_live_phase():
    assert pacing.live_interval_seconds(2, 2, is_resting=True) == 0
    seconds = pacing.live_interval_seconds(194, 2, is_resting=True)
    assert seconds < 40
    assert 194 * 2 * pacing.LIVE_SECONDS / seconds == pytest.approx(pacing.LIVE_FILES)
