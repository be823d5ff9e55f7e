"""Where the time goes."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Stopwatch:
    """Seconds spent in each stage, summed over all threads."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._lock = threading.Lock()

    @contextmanager
    def stage(self, name: str, on_device: bool = False) -> Iterator[None]:
        # Processor time, so that waiting for a core is not charged to the stage that waits.
        clock = time.perf_counter if on_device else time.thread_time
        start = clock()
        try:
            yield
        finally:
            self.add(name, clock() - start)

    def add(self, name: str, seconds: float) -> None:
        with self._lock:
            self.seconds[name] += seconds
