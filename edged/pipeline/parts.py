"""A job's output files while they grow under hidden names: one, or one for each barcode."""

import os
from collections.abc import Mapping
from pathlib import Path

from edged.core import durable


class Parts:
    """By alias, which is empty for reads without a barcoding kit. None is kept open, since a
    custom kit may have more barcodes than a process may have files."""

    def __init__(self, folder: Path, key: str, start: bytes) -> None:
        self.folder, self._key, self._start = folder, key, start
        self.lengths: dict[str, int] = {}  # whatever a file holds beyond this does not count

    def path(self, alias: str) -> Path:
        return self.folder / f".calls.{self._key}{alias and '.'}{alias}.part"

    def holds(self, alias: str) -> bool:
        """Whether all that counts is in the hidden file."""
        return self.path(alias).exists() and self.path(alias).stat().st_size >= self.lengths[alias]

    def append(self, records: Mapping[str, bytes], sync: bool) -> None:
        """Nothing counts unless all of it is written."""
        lengths = {}
        for alias, content in records.items():
            length = self.lengths.get(alias, 0)
            with os.fdopen(os.open(self.path(alias), os.O_RDWR | os.O_CREAT, 0o666), "r+b") as file:
                file.truncate(length)
                file.seek(length)
                file.writelines([b"" if length else self._start, content])
                lengths[alias] = file.tell()
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
        self.lengths.update(lengths)

    def finish(self, end: bytes) -> None:
        """A job without any reads still has a file."""
        self.append(dict.fromkeys(self.lengths or [""], end), sync=True)

    def free_name(self, stem: str, suffix: str) -> str:
        name, copy = f"{stem}.{suffix}", 1
        while any((self.folder / alias / name).exists() for alias in self.lengths or [""]):
            copy += 1
            name = f"{stem}_{copy}.{suffix}"
        return name

    def give_name(self, name: str) -> list[Path]:
        """May be repeated after a stop half way."""
        targets = {alias: self.folder / alias / name for alias in sorted(self.lengths)}
        for alias, target in targets.items():
            if self.holds(alias) and not target.exists():
                durable.make_folder(target.parent)
                self.path(alias).rename(target)
                durable.sync(target.parent)
        durable.sync(self.folder)
        return list(targets.values())

    def remove(self) -> None:
        for path in self.folder.glob(f".calls.{self._key}.*part"):
            path.unlink(missing_ok=True)
