"""POD5 files that their writer has closed."""

import os
import tempfile
from pathlib import Path

import pod5

from edged.reads.pod5_tables import Pod5Tables

_SIGNATURE_BYTES = 8
_MARKER_BYTES = 16
HEADER_BYTES = _SIGNATURE_BYTES + _MARKER_BYTES


def has_footer(path: Path) -> bool:
    """A closed file starts with a signature and a random marker, and ends with the reverse."""
    with path.open("rb") as file:
        header = file.read(HEADER_BYTES)
        if file.seek(0, os.SEEK_END) < 2 * HEADER_BYTES:
            return False
        file.seek(-HEADER_BYTES, os.SEEK_END)
        return file.read(HEADER_BYTES) == header[_SIGNATURE_BYTES:] + header[:_SIGNATURE_BYTES]


class ClosedPod5(Pod5Tables):
    def __init__(self, path: Path) -> None:
        # A mapped file counts as our memory, and kills the process if its disk goes away.
        os.environ.setdefault("POD5_DISABLE_MMAP_OPEN", "1")
        # The library migrates old versions in the current directory, which may be read-only.
        os.environ.setdefault("POD5_MIGRATION_TMP_DIR", tempfile.gettempdir())
        self._reader = reader = pod5.Reader(path)
        super().__init__(path, reader.read_table, reader.signal_table, reader.run_info_table)
        self.identity = str(reader.file_identifier)

    def close(self) -> None:
        self._reader.close()
