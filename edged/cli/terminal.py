"""Messages and progress on standard error: a bar on a terminal, plain lines in a log."""

import logging
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from edged.core.text import printable

_LOG_INTERVAL_SECONDS = 10
_BURST_LINES = 100
_SECONDS_A_LINE = 10
_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}  # syslog's

log = logging.getLogger(__name__)


class _Handler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._to_journal = _is_journal()
        self.allowance = math.inf  # lines that may still be written
        self._counted_at = time.monotonic()
        self._dropped = 0

    def emit(self, record: logging.LogRecord) -> None:
        if math.isfinite(self.allowance):
            earned = (time.monotonic() - self._counted_at) / _SECONDS_A_LINE
            self.allowance, self._counted_at = (
                min(self.allowance + earned, _BURST_LINES),
                time.monotonic(),
            )
            if self.allowance < 1:
                self._dropped += 1
                return
            self.allowance -= 1
        text = self.format(record) if record.exc_info else printable(record.getMessage())
        if self._dropped:
            text += f" ({self._dropped} more messages were not logged: see `edged status`.)"
            self._dropped = 0
        if self._to_journal:
            label = f"<{_PRIORITIES.get(record.levelno, 3)}>"
        else:
            label = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        # Looked up each time, because a progress bar redirects the stream while it shows.
        with suppress(OSError):  # a full log must not stop the work
            sys.stderr.write(f"{label}{text}\n")


def _is_journal() -> bool:
    with suppress(OSError):
        stream = os.fstat(2)
        return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"
    return False


_HANDLER = _Handler()


def start_logging() -> None:
    logger = logging.getLogger("edged")
    _HANDLER.allowance = math.inf
    logger.handlers = [_HANDLER]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def limit_log_rate() -> None:
    """For the daemon, which runs for days and logs to flash."""
    _HANDLER.allowance = _BURST_LINES


def stop_on_signals() -> threading.Event:
    """An event that Ctrl-C and SIGTERM set."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        # From another thread, since the handler may interrupt a holder of the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def amount(value: float, unit: str) -> str:
    for factor, prefix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if value >= factor:
            return f"{value / factor:.1f} {prefix}{unit}"
    return f"{value:.0f} {unit}"


@contextmanager
def progress_bar(title: str, unit: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yields a function that takes how much is done, and the total if it is known."""
    started = logged = time.monotonic()

    def describe(done: int, total: int | None) -> str:
        rate = done / max(time.monotonic() - started, 1e-9)
        if not total or not rate:
            return amount(done, unit)
        minutes, seconds = divmod(round(max(0, total - done) / rate), 60)
        share = f"{done / total:.0%} of {amount(total, unit)}"
        return f"{share}, {amount(rate, unit)}/s, {minutes}:{seconds:02} left"

    def as_line(done: int, total: int | None) -> None:
        nonlocal logged
        if time.monotonic() - logged >= _LOG_INTERVAL_SECONDS or done == total:
            logged = time.monotonic()
            log.info("%s: %s", title, describe(done, total))

    if not sys.stderr.isatty():
        yield as_line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress

    columns = (title, BarColumn(), "{task.description}")
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(
            task, completed=done, total=total, description=describe(done, total)
        )
