"""Keeps recently used signal files open, since opening one can cost more than reading from it."""

from contextlib import suppress
from pathlib import Path

from edged.core.errors import EdgedError
from edged.reads.formats import open_signal_file
from edged.reads.signal_file import SignalFile, reading

_MOST_OPEN = 12


class OpenFiles:
    def __init__(self) -> None:
        self._files: dict[Path, tuple[SignalFile, tuple[int, int, int]]] = {}  # oldest first

    def get(self, path: Path) -> SignalFile:
        """The file as it is now, whether it has grown, been closed or been replaced."""
        with reading(path, "it cannot be opened"):
            status = path.stat()
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        file, earlier = self._files.pop(path, (None, stamp))
        if file and not self._catch_up(file, earlier, stamp):
            file.close()
            file = None
        self._files[path] = (file or open_signal_file(path), stamp)
        if len(self._files) > _MOST_OPEN:
            self._files.pop(next(iter(self._files)))[0].close()
        return self._files[path][0]

    def close(self) -> None:
        while self._files:
            self._files.popitem()[1][0].close()

    @staticmethod
    def _catch_up(file: SignalFile, earlier: tuple[int, ...], now: tuple[int, ...]) -> bool:
        if file.finished:
            return earlier == now
        if earlier[0] == now[0] and earlier[1] <= now[1]:
            with suppress(EdgedError), reading(file.path, "it cannot be followed"):
                return file.refresh()
        return False
