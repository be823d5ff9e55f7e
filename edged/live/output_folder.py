"""The output folder: is it the same disk as before, is it ours alone, and is there room?"""

import json
import os
import shutil
import uuid
from collections.abc import Collection

from edged.core import durable
from edged.core.errors import StorageError, UsageError, cause
from edged.core.settings import Settings

MARKER = ".edged-output.json"
OUTPUT_FORMAT = 2  # adds to 1, so a folder of format 1 needs only its marker renewed

_RESERVE_BYTES = 2_000_000_000  # a quarter of an hour of a MinION's signal
_RESERVE_SHARE = 0.05  # of a small disk
_LEAST_FREE_BYTES = 20_000_000


class OutputFolder:
    def __init__(self, settings: Settings) -> None:
        self.root = settings.output
        self._settings = settings
        self._lock: int | None = None

    def marker(self) -> str | None:
        """The folder's id. Its absence tells an unmounted disk from files that were removed."""
        try:
            content = json.loads((self.root / MARKER).read_bytes())
            version, marker = content["format"], str(content["id"])
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (ValueError, KeyError, TypeError):
            return self.mark()  # the new id leads to a rebuild from what the folder holds
        if version == 1:
            return self.mark(marker)
        if version != OUTPUT_FORMAT:
            raise UsageError(
                f"{self.root / MARKER} is of format {version}, and this release reads format "
                f"{OUTPUT_FORMAT}. Upgrade edged, or choose another --output."
            )
        return marker

    def mark(self, marker: str = "") -> str:
        marker = marker or str(uuid.uuid4())
        content = json.dumps({"format": OUTPUT_FORMAT, "id": marker})
        durable.replace_file(self.root / MARKER, content.encode())
        return marker

    def lock(self) -> None:
        self.unlock()
        self._lock = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY)
        if not durable.claim(self._lock):
            raise UsageError(
                f"Another edged is already publishing in {self.root}. "
                "Stop it, or choose another --output."
            )

    def unlock(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def confirm(self, marker: str) -> None:
        if self.marker() != marker:
            raise self.vanished()

    def vanished(self) -> StorageError:
        return StorageError(
            f"The output folder {self.root} has gone, so work is paused. Connect its disk again, "
            "and work resumes by itself. If you removed the folder on purpose, restart with "
            "--new-output to call every read again."
        )

    def unwritable(self, error: OSError) -> StorageError:
        return StorageError(
            f"The output folder {self.root} cannot be written ({cause(error)}), so work is paused. "
            "Make room or connect the disk again, and work resumes by itself."
        )

    def lack_of_room(self, watched_devices: Collection[int]) -> StorageError | None:
        """On the disks of both the output and the ledger. MinKNOW's own disk keeps a reserve."""
        chosen_gigabytes = self._settings.publishing.disk_reserve_gigabytes
        for folder in (self.root, self._settings.state):
            usage, shared = shutil.disk_usage(folder), folder.stat().st_dev in watched_devices
            wanted_bytes = _RESERVE_BYTES if shared else _LEAST_FREE_BYTES
            reserve_bytes = min(wanted_bytes, _RESERVE_SHARE * usage.total)
            if chosen_gigabytes is not None and (shared or folder == self.root):
                reserve_bytes = 1e9 * chosen_gigabytes
            if usage.total and usage.free < reserve_bytes:
                return StorageError(
                    f"The disk of {folder} is full, apart from a reserve of "
                    f"{reserve_bytes / 1e9:.3g} GB, so work is paused. Make room, and work "
                    "resumes by itself."
                )
        return None
