"""The ledger: the one truth about what was called and published. SQLite, WAL, full sync."""

import dataclasses
import hashlib
import json
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any, NamedTuple, TypeVar

from edged.core.errors import UsageError
from edged.core.types import RunInfo
from edged.live.ledger_formats import STEPS
from edged.live.messages import Parcel
from edged.live.records import FileRecord, PartRecord, RunRecord
from edged.live.run_analysis import RunAnalysis, parse_analysis

LEDGER_FORMAT = len(STEPS)
FILE_NAME = "ledger.sqlite"
_CHECK_AT_START_BYTES = 64 << 20  # a larger ledger is checked page by page as it is used

Record = TypeVar("Record", RunRecord, FileRecord, PartRecord)
_TABLES = {RunRecord: "runs", FileRecord: "files", PartRecord: "parts"}


class Staged(NamedTuple):
    """What waits to be published in one of a run's streams."""

    reads: int
    size_bytes: int


class Ledger:
    def __init__(self, state: Path, read_only: bool = False) -> None:
        path = state / FILE_NAME
        address = path.absolute().as_uri() + ("?mode=ro" if read_only else "")
        self.connection = sqlite3.connect(address, uri=True, isolation_level=None)
        try:
            self._prepare(path, read_only)
        except BaseException:
            self.close()
            raise

    def _prepare(self, path: Path, read_only: bool) -> None:
        execute = self.connection.execute
        self.format = version = execute("PRAGMA user_version").fetchone()[0]
        if version > LEDGER_FORMAT:
            raise UsageError(
                f"{path} is a ledger of format {version}, and this release reads format "
                f"{LEDGER_FORMAT}. Upgrade edged."
            )
        if read_only:
            return
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
            execute(f"PRAGMA {pragma}")
        execute("PRAGMA journal_size_limit = 16000000")
        if version and path.stat().st_size < _CHECK_AT_START_BYTES:
            verdict = execute("PRAGMA integrity_check(1)").fetchone()[0]
            if verdict != "ok":
                raise sqlite3.DatabaseError(verdict)
        if steps := "".join(STEPS[version:]):
            self.connection.executescript(
                f"BEGIN; {steps} PRAGMA user_version = {LEDGER_FORMAT}; COMMIT;"
            )
            self.format = LEDGER_FORMAT

    def close(self) -> None:
        self.connection.close()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.connection.execute("BEGIN IMMEDIATE")
        with self.connection:
            yield

    def set_marked(self, marker: str) -> "OutputSet | None":
        return self._set("WHERE marker = ?", marker)

    def set_at(self, path: Path) -> "OutputSet | None":
        return self._set("WHERE path = ?", os.fsencode(path))

    def latest_set(self) -> "OutputSet | None":
        return self._set("WHERE path IS NOT NULL ORDER BY opened DESC LIMIT ?", 1)

    def add_set(self, marker: str) -> "OutputSet":
        cursor = self.connection.execute("INSERT INTO output_sets (marker) VALUES (?)", [marker])
        return OutputSet(self, cursor.lastrowid or 0)

    def _set(self, condition: str, value: object) -> "OutputSet | None":
        row = self.connection.execute(f"SELECT id FROM output_sets {condition}", [value]).fetchone()
        return OutputSet(self, row[0]) if row else None


class OutputSet:
    """The ledger's view of one output folder. Each read enters a set once."""

    def __init__(self, ledger: Ledger, set_id: int) -> None:
        self.id = set_id
        self._format = ledger.format
        self.transaction = ledger.transaction
        self._execute = ledger.connection.execute
        self._execute_many = ledger.connection.executemany

    def locate(self, path: Path) -> None:
        """Note where the set's folder is now. Another disk may have been there before."""
        self._execute("UPDATE output_sets SET path = NULL WHERE path = ?", [os.fsencode(path)])
        self._execute(
            "UPDATE output_sets SET path = ?, opened = 1 + (SELECT max(opened) FROM output_sets) "
            "WHERE id = ?",
            [os.fsencode(path), self.id],
        )

    def path(self) -> Path:
        (path,) = self._execute("SELECT path FROM output_sets WHERE id = ?", [self.id]).fetchone()
        return Path(os.fsdecode(path))

    def forget(self) -> None:
        self._execute("DELETE FROM reads WHERE output_set = ?", [self.id])
        self._execute("DELETE FROM output_sets WHERE id = ?", [self.id])

    def load(self, kind: type[Record]) -> list[Record]:
        # A ledger that is only read is not migrated, and may lack the last columns.
        names = _columns(kind)[
            : len(self._execute(f"PRAGMA table_info({_TABLES[kind]})").fetchall()) - 1
        ]
        query = f"SELECT {', '.join(names)} FROM {_TABLES[kind]} WHERE output_set = ? ORDER BY id"
        decoders = [_DECODERS.get(name, lambda value: value) for name in names]
        return [
            kind(*(decode(value) for decode, value in zip(decoders, row, strict=True)))
            for row in self._execute(query, [self.id])
        ]

    def save(self, record: Record) -> Record:
        """A record with the id 0 is new, and comes back with its id."""
        names, table = _columns(type(record))[1:], _TABLES[type(record)]
        values: list[object] = [_encode(getattr(record, name)) for name in names]
        if record.id:
            changes = ", ".join(f"{name} = ?" for name in names)
            self._execute(f"UPDATE {table} SET {changes} WHERE id = ?", [*values, record.id])
            return record
        query = (
            f"INSERT INTO {table} (output_set, {', '.join(names)}) VALUES (?{', ?' * len(names)})"
        )
        return dataclasses.replace(
            record, id=self._execute(query, [self.id, *values]).lastrowid or 0
        )

    def delete(self, record: FileRecord | PartRecord) -> None:
        self._execute(f"DELETE FROM {_TABLES[type(record)]} WHERE id = ?", [record.id])

    def knows(self, read_id: str) -> bool:
        query = "SELECT 1 FROM reads WHERE output_set = ? AND key = ?"
        return self._execute(query, [self.id, read_key(read_id)]).fetchone() is not None

    def add_reads(self, read_ids: Iterable[str], may_be_known: bool = False) -> int:
        """Unless `may_be_known`, a known read is an error that undoes the whole transaction."""
        query = f"INSERT {'OR IGNORE' if may_be_known else ''} INTO reads VALUES (?, ?)"
        return self._execute_many(query, ((self.id, read_key(each)) for each in read_ids)).rowcount

    def stage(self, run: int, parcel: Parcel) -> None:
        kinds = f"{bool(parcel.fastq)} {bool(parcel.sam)}"
        self._execute(
            "INSERT INTO parcels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(run, parcel.stream, parcel.model, kinds, parcel.reads, parcel.bases),
                *(parcel.size_bytes, parcel.summary, parcel.fastq, parcel.sam_header, parcel.sam),
                parcel.calls,
            ],
        )

    def staged(self, run: int, stream: str | None = None) -> dict[str, Staged]:
        rows = self._execute(
            "SELECT stream, sum(reads), sum(size_bytes) FROM parcels WHERE run = ? AND stream "
            "BETWEEN ? AND ? GROUP BY 1",
            [run, stream or "", stream or "~"],
        )
        return {name: Staged(*totals) for name, *totals in rows}

    def next_parcels(self, run: int, stream: str, enough_bytes: int) -> dict[int, Parcel]:
        """The oldest, by id. They share a model and formats, which may change at a restart."""
        parcels: dict[int, Parcel] = {}
        size_bytes = 0
        rows = self._execute(
            "SELECT id, stream, model, reads, bases, summary, fastq, sam_header, sam, calls "
            "FROM parcels WHERE run = ?1 AND stream = ?2 AND (model, kinds) = (SELECT model, kinds "
            "FROM parcels WHERE run = ?1 AND stream = ?2 ORDER BY id LIMIT 1) ORDER BY id",
            [run, stream],
        )
        for parcel_id, *fields in rows:
            parcels[parcel_id] = Parcel(*fields)
            if (size_bytes := size_bytes + parcels[parcel_id].size_bytes) >= enough_bytes:
                break
        rows.close()
        return parcels

    def staged_summaries(self, run: int) -> Iterator[bytes]:
        return (row[0] for row in self._execute("SELECT summary FROM parcels WHERE run = ?", [run]))

    def statistics(self, run: int) -> tuple[bytes, str]:
        """The run's histograms, and what its last report covered."""
        return next(self._of_run("content, reported FROM statistics", run), (b"", ""))

    def save_statistics(self, run: int, content: bytes, reported: str = "") -> None:
        self._execute("REPLACE INTO statistics VALUES (?, ?, ?)", [run, content, reported])

    def samples(self, run: int) -> dict[str, bytes]:
        return dict(self._of_run("name, content FROM samples", run))

    def save_samples(self, run: int, samples: Mapping[str, bytes]) -> None:
        rows = ((run, name, content) for name, content in samples.items())
        self._execute_many("REPLACE INTO samples VALUES (?, ?, ?)", rows)

    def forget_tallies(self, run: int) -> None:
        for table in ("statistics", "samples"):
            self._execute(f"DELETE FROM {table} WHERE run = ?", [run])

    def analysis(self, run: int) -> RunAnalysis | None:
        try:
            return next(
                (parse_analysis(t) for (t,) in self._of_run("content FROM analyses", run)), None
            )
        except ValueError as error:
            raise sqlite3.DatabaseError("a run's analysis is corrupt") from error

    def save_analysis(self, run: int, analysis: RunAnalysis) -> None:
        self._execute("REPLACE INTO analyses VALUES (?, ?)", [run, analysis.model_dump_json()])

    def add_split_reads(self, parts: Iterable[tuple[str, str]]) -> int:
        """Parents and parts, for a rebuild: the other parts may have been lost with the ledger."""
        rows = ((self.id, read_key(parent), part) for parent, part in parts)
        return self._execute_many(
            "INSERT OR IGNORE INTO split_reads VALUES (?, ?, ?)", rows
        ).rowcount

    def published_parts(self, read_ids: Iterable[str]) -> dict[str, set[str]]:
        """For those of the reads that a rebuild found split."""
        query = "SELECT part FROM split_reads WHERE output_set = ?"
        if self._execute(query, [self.id]).fetchone() is None:
            return {}
        found = (
            (r, self._execute(f"{query} AND parent = ?", [self.id, read_key(r)])) for r in read_ids
        )
        return {read_id: parts for read_id, rows in found if (parts := {row[0] for row in rows})}

    def _of_run(self, selection: str, run: int) -> Iterator[Any]:
        """From the tables that format 1 lacks."""
        query = f"SELECT {selection} WHERE run = ?"
        return iter(self._execute(query, [run]).fetchall() if self._format > 1 else ())

    def promise_renames(self, run: int, parcel_ids: Iterable[int], names: Iterable[str]) -> None:
        """The parcels are now in hidden files. Earlier renames were synced, and are forgotten."""
        self._execute_many("DELETE FROM parcels WHERE id = ?", ([id_] for id_ in parcel_ids))
        self._execute("DELETE FROM renames WHERE run = ?", [run])
        self._execute_many("INSERT INTO renames VALUES (?, ?)", ((run, name) for name in names))

    def promised_renames(self, run: int) -> set[str]:
        return {name for (name,) in self._execute("SELECT name FROM renames WHERE run = ?", [run])}


def read_key(read_id: str) -> bytes:
    """16 bytes for any id: FAST5 and BLOW5 ids need not be UUIDs."""
    return hashlib.blake2b(read_id.lower().encode(), digest_size=16).digest()


def is_corruption(error: sqlite3.Error) -> bool:
    """As opposed to a disk that is full or gone, which may pass."""
    missing_schema = str(error).startswith(("no such table", "no such column", "Could not decode"))
    return type(error) is sqlite3.DatabaseError or missing_schema


def set_aside(state: Path) -> Path:
    """Keep a corrupt ledger for inspection, out of the way of a new one."""
    kept = state / f"{FILE_NAME}.corrupt"
    for suffix in ("-wal", "-shm"):
        (state / f"{FILE_NAME}{suffix}").unlink(missing_ok=True)
    if (state / FILE_NAME).exists():
        (state / FILE_NAME).replace(kept)
    return kept


def _columns(kind: Any) -> list[str]:
    return [field.name for field in dataclasses.fields(kind)]


def _encode(value: object) -> object:
    if isinstance(value, PurePath):
        return os.fsencode(value)
    if isinstance(value, RunInfo):
        return json.dumps(dataclasses.asdict(value))
    if isinstance(value, str):  # a message may quote an undecodable file name
        return value.encode(errors="replace").decode()
    return value


@lru_cache(maxsize=256)
def _run_info(text: str | None) -> RunInfo | None:
    try:
        return RunInfo(**json.loads(text)) if text else None
    except (TypeError, ValueError) as error:
        raise sqlite3.DatabaseError("a run's description is corrupt") from error


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "path": lambda value: Path(os.fsdecode(value)),
    "folder": lambda value: PurePath(os.fsdecode(value)),
    "info": _run_info,
    **dict.fromkeys(("closed", "provisional", "retry_at_start"), bool),
}
