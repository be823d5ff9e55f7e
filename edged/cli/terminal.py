"""Messages and progress on standard error: a bar on a terminal, plain lines in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from edged.core.text import printable

_LOG_INTERVAL_SECONDS = 10

log = logging.getLogger(__name__)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        text = self.format(record) if record.exc_info else printable(record.getMessage())
        # Looked up each time, because a progress bar redirects the stream while it shows.
        sys.stderr.write(f"{label}{text}\n")


def start_logging() -> None:
    logger = logging.getLogger("edged")
    logger.handlers = [_Handler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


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
