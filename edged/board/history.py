"""A week of readings, the governor's decisions, and a few totals. Written every five minutes."""

import json
import logging
import sqlite3
import time
from collections import defaultdict, deque
from contextlib import closing
from pathlib import Path
from typing import Any

from edged.core.errors import UsageError, cause

HISTORY_FORMAT = 1
FILE_NAME = "board.sqlite"
POINT_SECONDS = 60
RECENT_SECONDS = 900
_MOST = {"points": 7 * 24 * 60, "decisions": 1000}
_SAVE_SECONDS = 300
_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS points (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS decisions (id INTEGER PRIMARY KEY, json TEXT);
CREATE TABLE IF NOT EXISTS totals (id INTEGER PRIMARY KEY, json TEXT);
PRAGMA user_version = {HISTORY_FORMAT};
"""

log = logging.getLogger(__name__)


class History:
    """Its time is `seconds`, counted while edged runs: the wall clock is kept only as a label.

    It is apart from the ledger, so that no fault here can cost a read.
    """

    def __init__(self, state: Path) -> None:
        self._path = state / FILE_NAME
        self.series = {name: deque[dict[str, Any]](maxlen=most) for name, most in _MOST.items()}
        self.recent = deque[dict[str, Any]](maxlen=RECENT_SECONDS)  # every reading; not saved
        self.totals: dict[str, Any] = {}
        self._unsaved = dict.fromkeys(_MOST, 0)
        self._sums: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])  # value x time, time
        try:
            self._load()
        except (sqlite3.Error, ValueError) as error:
            log.warning("%s is unreadable (%s); the history starts anew.", self._path, cause(error))
            self._path.unlink(missing_ok=True)
        self.seconds: float = self.totals.get("seconds", 0.0)
        self._point_at = self._saved_at = self.seconds

    def add(self, values: dict[str, float | None], seconds: float) -> None:
        """Values that held for `seconds`. A point is their mean over a minute."""
        self.seconds += seconds
        self.recent.append({"seconds": self.seconds, **values})
        for name, value in values.items():
            if value is not None:
                self._sums[name][0] += value * seconds
                self._sums[name][1] += seconds
        if self.seconds - self._point_at >= POINT_SECONDS:
            means = {n: round(total / span, 2) for n, (total, span) in self._sums.items() if span}
            self._append("points", dict.fromkeys(values) | means)
            self._sums.clear()
            self._point_at = self.seconds
        if self.seconds - self._saved_at >= _SAVE_SECONDS:
            self.save()

    def record(self, action: str, reason: str) -> None:
        self._append("decisions", {"action": action, "reason": reason})

    def save(self) -> None:
        self._saved_at = self.totals["seconds"] = self.seconds
        try:
            with closing(sqlite3.connect(self._path)) as connection, connection:
                if connection.execute("PRAGMA user_version").fetchone()[0] == 0:
                    connection.executescript(_SCHEMA)
                connection.execute("REPLACE INTO totals VALUES (1, ?)", [json.dumps(self.totals)])
                for name, rows in self.series.items():
                    new = list(rows)[max(0, len(rows) - self._unsaved[name]) :]
                    connection.executemany(
                        f"INSERT INTO {name} (json) VALUES (?)", ([json.dumps(row)] for row in new)
                    )
                    newest = f"(SELECT max(id) FROM {name})"
                    connection.execute(f"DELETE FROM {name} WHERE id <= {newest} - {_MOST[name]}")
            self._unsaved = dict.fromkeys(_MOST, 0)
        except sqlite3.Error as error:
            log.warning("%s cannot be written: %s.", self._path, cause(error))

    def _append(self, name: str, row: dict[str, Any]) -> None:
        self.series[name].append({"seconds": round(self.seconds), "clock": int(time.time()), **row})
        self._unsaved[name] += 1

    def _load(self) -> None:
        if not self._path.exists():
            return
        with closing(sqlite3.connect(self._path)) as connection:
            if (
                version := connection.execute("PRAGMA user_version").fetchone()[0]
            ) > HISTORY_FORMAT:
                raise UsageError(
                    f"{self._path} is of format {version}, and this release reads format "
                    f"{HISTORY_FORMAT}. Upgrade edged."
                )
            for name, rows in self.series.items():
                stored = connection.execute(f"SELECT json FROM {name} ORDER BY id")
                rows.extend(json.loads(row) for (row,) in stored)
            for (row,) in connection.execute("SELECT json FROM totals"):
                self.totals = json.loads(row)
