"""When a stream's waiting calls become a file: at once early in a run, rarely later."""

from collections.abc import Mapping

LIVE_SECONDS = 600
LIVE_FILES = 6000  # many streams at the live pace would spend a run's whole allowance
LIVE_INTERVAL_SECONDS = 1.5
_LEAST_INTERVAL_SECONDS = 180
_SECONDS_A_FILE = 24  # over all streams together: 10,800 files in 72 hours


def is_live(active_seconds: float, published_files: int) -> bool:
    return active_seconds < LIVE_SECONDS and published_files < LIVE_FILES


def live_interval_seconds(streams: int, formats: int, is_resting: bool) -> float:
    """Many streams take longer, so that their files last for the whole live phase."""
    seconds = streams * formats * LIVE_SECONDS / LIVE_FILES
    return (
        seconds if seconds > LIVE_INTERVAL_SECONDS else 0 if is_resting else LIVE_INTERVAL_SECONDS
    )


def interval_seconds(stream: str, reads_by_stream: Mapping[str, int], formats: int) -> float:
    """After the live phase. Half of the allowance is shared equally, and half by yield."""
    share = reads_by_stream[stream] / max(1, sum(reads_by_stream.values()))
    allowance = (share + 1 / len(reads_by_stream)) / 2
    return max(_LEAST_INTERVAL_SECONDS, formats * _SECONDS_A_FILE / allowance)
