"""An output file that grows piece by piece under a hidden name, and is resumed after any stop.

.calls.<job>.part   the file so far; anything beyond the recorded length is cut off
.calls.<job>.json   how many pieces it holds, its length, and their counts and problems
"""

import fcntl
import hashlib
import json
import logging
import os
from collections import Counter
from dataclasses import replace
from pathlib import Path

from edged import __version__
from edged.core import durable
from edged.core.errors import UsageError, cause
from edged.pipeline.backlog import Tally
from edged.pipeline.pieces import Outcome, Piece, Recipe

FORMAT = 1
_MOST_PROBLEMS = 1000  # the rest are only counted

log = logging.getLogger(__name__)


def job_key(pieces: list[Piece], recipe: Recipe) -> str:
    """Of all that decides the calls. The cluster, the device and the batch size may change."""
    options = recipe.options
    stretches = [(piece.model.name, piece.model.digest, piece.stretches) for piece in pieces]
    paths = dict.fromkeys(stretch.path for piece in pieces for stretch in piece.stretches)
    files = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, paths)]
    flags = (options.precision, options.chunk_samples, options.overlap_samples, recipe.kind)
    described = (__version__, stretches, files, flags, recipe.emit_moves, recipe.least_quality)
    return hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()[:16]


class Journal:
    def __init__(self, folder: Path, key: str, start: bytes) -> None:
        durable.make_folder(folder)
        self.path, self._notes = folder / f".calls.{key}.part", folder / f".calls.{key}.json"
        self._file = os.fdopen(os.open(self.path, os.O_RDWR | os.O_CREAT, 0o666), "r+b", 0)
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise UsageError(
                f"Another edged is writing the same calls in {folder}. Wait for it, or stop it."
            ) from None
        except OSError:
            log.warning("%s has no locks, so do not start this job twice at once.", folder)
        for other in set(folder.glob(".calls.*.json")) - {self._notes}:
            log.warning(
                "%s is of an unfinished job with other input or flags, and is not resumed. If you "
                "no longer want it, delete it and the .part file beside it.",
                other,
            )
        self.pieces, self.tally, self.problems = 0, Tally(), list[str]()
        self._length = 0
        self._resume()
        self._file.truncate(self._length)
        if not self._length:
            self._write(start)

    def append(self, outcome: Outcome) -> None:
        self._write(outcome.records)
        self.pieces += 1
        self.tally.add(replace(outcome.tally, problems=len(outcome.problems)))
        self.problems += outcome.problems[: _MOST_PROBLEMS - len(self.problems)]
        os.fsync(self._file.fileno())
        notes = {"format": FORMAT, "pieces": self.pieces, "bytes": self._length}
        content = {**notes, "tally": vars(self.tally), "problems": self.problems}
        durable.replace_file(self._notes, json.dumps(content).encode())

    def finish(self, end: bytes) -> None:
        """The file is whole after this, and can be given its name."""
        self._write(end)
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
        if not self.path.exists() or not self.pieces:
            self._notes.unlink(missing_ok=True)
            self.path.unlink(missing_ok=True)

    def _write(self, content: bytes) -> None:
        written = 0
        while written < len(content):
            written += os.pwrite(self._file.fileno(), content[written:], self._length + written)
        self._length += written

    def _resume(self) -> None:
        try:
            notes = json.loads(self._notes.read_bytes())
            if notes["format"] != FORMAT:
                raise ValueError(f"its format is {notes['format']}, and not {FORMAT}")
            pieces, length, problems = int(notes["pieces"]), int(notes["bytes"]), notes["problems"]
            tally = Tally(**{**notes["tally"], "skipped": Counter(notes["tally"]["skipped"])})
            if not 0 <= length <= self.path.stat().st_size:
                raise ValueError(f"{self.path.name} is shorter than it says")
            self.pieces, self._length, self.tally, self.problems = pieces, length, tally, problems
        except FileNotFoundError:
            return
        except (ValueError, KeyError, TypeError) as error:
            log.warning(
                "%s cannot be used (%s), so the job starts anew.", self._notes, cause(error)
            )
