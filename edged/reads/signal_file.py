"""What every format of raw signal offers: numbered rows, each holding one read."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from edged.core.errors import DamagedInputError, EdgedError, UnreadyInputError, cause
from edged.core.types import Read, RunInfo

# 11 hours in one pore. The longest real reads have about a quarter of this.
MOST_READ_SAMPLES = 200_000_000
COPY_AGAIN = "Copy the file again from the sequencer, if it is still there."


class Entry(NamedTuple):
    """A read without its signal. `read_id` is empty if the record itself is corrupt."""

    row: int
    read_id: str
    samples: int
    run: RunInfo


class SignalFile(ABC):
    """Not thread-safe. Turns whatever the format's library raises into edged's own errors."""

    identity: str | None = None  # the same for as long as one writer appends to the file
    finished: bool = True  # False while the writer has not closed it

    def __init__(self, path: Path) -> None:
        self.path = path

    def entries(self, first_row: int = 0) -> Iterator[Entry]:
        with reading(self.path, "its list of reads is corrupt"):
            yield from self._entries(first_row)

    def read(self, entry: Entry) -> Read:
        name = f"read {entry.read_id or f'number {entry.row + 1}'}"
        if entry.samples > MOST_READ_SAMPLES:
            raise DamagedInputError(
                f"{self.path}: {name} claims {entry.samples:,} samples, and the limit is "
                f"{MOST_READ_SAMPLES:,}. {COPY_AGAIN}"
            )
        with reading(self.path, f"{name} is corrupt"):
            read = self._read(entry.row)
            if read.run.sample_rate_hertz <= 0:
                raise ValueError("it has no sample rate")
            if not (1e-6 < read.calibration_scale < 1e6 and abs(read.calibration_offset) < 1e6):
                raise ValueError("its calibration is not usable")
            if not read.read_id:
                raise ValueError("it has no id")
        if read.read_id != entry.read_id:
            raise UnreadyInputError(f"{self.path} changed while it was being read. Try again.")
        return read

    def refresh(self) -> bool:
        """Take in what the writer has added. False if the file must be opened anew instead."""
        return False

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _entries(self, first_row: int) -> Iterator[Entry]: ...

    @abstractmethod
    def _read(self, row: int) -> Read: ...


@contextmanager
def reading(path: Path, problem: str) -> Iterator[None]:
    """Parsers raise all kinds of exception on corrupt bytes, so any of them means damage.

    The exception is a refusal by the operating system, which says nothing about the bytes.
    """
    try:
        yield
    except EdgedError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno not in (None, 0, 22):  # 22: a wild offset
            raise UnreadyInputError(
                f"{path} cannot be read: {cause(error)}. "
                "Check that its disk is connected and that edged may read it."
            ) from error
        raise DamagedInputError(f"{path}: {problem} ({cause(error)}). {COPY_AGAIN}") from error
