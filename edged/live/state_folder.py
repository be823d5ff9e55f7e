"""The state folder: its lock, the running daemon's address, and scratch space."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edged.core import durable
from edged.core.errors import UsageError, cause

_LOCK = "daemon.lock"
_ADDRESS = "daemon.url"
_BATTERY_LEVEL = "battery-level"


@contextmanager
def claim(state: Path) -> Iterator[Path]:
    """Yields an empty scratch folder. The kernel releases the lock however the process ends."""
    scratch = state / "scratch"
    try:
        durable.make_folder(state)
        lock = (state / _LOCK).open("a")
    except OSError as error:
        raise UsageError(
            f"The state folder {state} cannot be written: {cause(error)}. Choose another --state."
        ) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(
                f"Another edged is already running on the state folder {state}. "
                "Stop it, or choose another --state."
            ) from None
        shutil.rmtree(scratch, ignore_errors=True)
        with suppress(OSError):  # a full disk is reported by the ledger, and waited out
            scratch.mkdir(exist_ok=True)
        try:
            yield scratch if scratch.is_dir() else state
        finally:
            (state / _ADDRESS).unlink(missing_ok=True)
            shutil.rmtree(scratch, ignore_errors=True)


def announce(state: Path, url: str) -> None:
    with suppress(OSError):
        durable.replace_file(state / _ADDRESS, url.encode())


def announced_url(state: Path) -> str | None:
    """It may be that of a daemon that was killed."""
    with suppress(OSError):
        return (state / _ADDRESS).read_text(errors="replace")
    return None


def leave_battery_level(state: Path, percent: float) -> None:
    """For the daemon to find, now or at its next start."""
    try:
        durable.replace_file(state / _BATTERY_LEVEL, str(percent).encode())
    except OSError as error:
        raise UsageError(
            f"The state folder {state} cannot be written: {cause(error)}. Give the daemon's "
            "--state or --config, and be in its group."
        ) from error


def take_battery_level(state: Path) -> float | None:
    with suppress(OSError, ValueError):
        text = (state / _BATTERY_LEVEL).read_text()
        (state / _BATTERY_LEVEL).unlink()
        if 0 <= float(text) <= 100:
            return float(text)
    return None
