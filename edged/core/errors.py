"""The failures that edged expects. Each message names the file, the cause and the remedy."""

from collections.abc import Sequence


class EdgedError(Exception):
    exit_code = 1

    def __init__(self, message: str, details: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.details = details  # shown below the message, a line each


class UsageError(EdgedError):
    """The command line or the settings are wrong."""

    exit_code = 2


class NotFoundError(EdgedError):
    """A run, file or drive that was asked for is not there."""


class BusyError(EdgedError):
    """What was asked for cannot be done at the moment, and may be asked for again."""


class ModelError(EdgedError):
    """A model is broken, unsupported or not installed."""


class DeviceError(EdgedError):
    """A device that was asked for cannot run the network."""


class StorageError(EdgedError):
    """The output folder or the ledger cannot be used at the moment."""


class DamagedInputError(EdgedError):
    """A signal file, or one read in it, cannot be understood."""


class UnreadyInputError(EdgedError):
    """A signal file cannot be read now, though nothing says that it is damaged."""


class IncompleteInputError(UnreadyInputError):
    """A signal file lacks its end: it is still being written, or it was cut short."""


def cause(error: BaseException) -> str:
    """A library's exception as one short line that can stand inside our own message."""
    text = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    lines = text.strip().splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__
