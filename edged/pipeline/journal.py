"""Output that grows piece by piece under hidden names, and is resumed after any stop.

.calls.<job>.part           the file so far; anything beyond the recorded length is cut off
.calls.<job>.<alias>.part   the same, for each barcode
.calls.<job>.json           how many pieces they hold, their lengths, and the counts and problems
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
from edged.pipeline.keeping import SampleCounter
from edged.pipeline.parts import Parts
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
    modifications = [
        (m.name, m.digest) for each in recipe.modification_models.values() for m in each
    ]
    analysis = (recipe.plan, recipe.plan_stamps, modifications, recipe.least_quality)
    described = (__version__, stretches, files, flags, recipe.emit_moves, analysis)
    return hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()[:16]


class Journal:
    def __init__(
        self, folder: Path, key: str, start: bytes, counter: SampleCounter | None = None
    ) -> None:
        """`counter` is given what an earlier attempt counted, and is saved with each piece."""
        durable.make_folder(folder)
        self._parts, self._counter = Parts(folder, key, start), counter
        self.path, self._notes = self._parts.path(""), folder / f".calls.{key}.json"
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
        self._name, self._is_published = "", False
        self._resume()

    def append(self, outcome: Outcome) -> None:
        records = {"": outcome.records} if outcome.records else outcome.records_by_alias
        self._parts.append(records, sync=True)
        self.pieces += 1
        self.tally.add(replace(outcome.tally, problems=len(outcome.problems)))
        self.problems += outcome.problems[: _MOST_PROBLEMS - len(self.problems)]
        self._save()

    def finish(self, end: bytes) -> None:
        """The files are whole after this."""
        if not self._name:
            self._parts.finish(end)

    def publish(self, stem: str, suffix: str) -> list[Path]:
        """The name is noted first, so that a stop between two renames repeats no read."""
        self._name = self._name or self._parts.free_name(stem, suffix)
        self._save()
        paths = self._parts.give_name(self._name)
        self._is_published = True
        return paths

    def close(self) -> None:
        if self._is_published or not self.pieces:
            self._notes.unlink(missing_ok=True)
            self._parts.remove()
        self._file.close()

    def _save(self) -> None:
        notes = {
            "format": FORMAT,
            "pieces": self.pieces,
            "lengths": self._parts.lengths,
            "name": self._name,
            "tally": vars(self.tally),
            "problems": self.problems,
            "samples": self._counter.stored() if self._counter else {},
        }
        durable.replace_file(self._notes, json.dumps(notes).encode())

    def _resume(self) -> None:
        try:
            notes = json.loads(self._notes.read_bytes())
            if notes["format"] != FORMAT:
                raise ValueError(f"its format is {notes['format']}, and not {FORMAT}")
            pieces, name, problems = int(notes["pieces"]), notes["name"], notes["problems"]
            tally = Tally(**{**notes["tally"], "skipped": Counter(notes["tally"]["skipped"])})
            self._parts.lengths = dict(notes["lengths"])
            for alias in self._parts.lengths:
                if not name and not self._parts.holds(alias):
                    raise ValueError(f"{self._parts.path(alias).name} is shorter than it says")
            if self._counter:
                self._counter.add_stored(dict(notes["samples"]))
            self.pieces, self._name, self.tally, self.problems = pieces, name, tally, problems
        except FileNotFoundError:
            return
        except (ValueError, KeyError, TypeError) as error:
            self._parts.lengths = {}
            log.warning(
                "%s cannot be used (%s), so the job starts anew.", self._notes, cause(error)
            )
