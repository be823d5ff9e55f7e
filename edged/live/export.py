"""Copies a run to a drive, and reads each file back from the drive to verify it."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from edged.adaptive.tally import find_table
from edged.core import durable
from edged.core.errors import EdgedError, cause
from edged.core.text import counted, file_name, path_word
from edged.live.jobs import Job
from edged.live.records import RunRecord
from edged.live.run_files import RunFiles
from edged.report.document import write_report
from edged.report.units import scaled

CHECKSUMS = "SHA256SUMS"
_BLOCK_BYTES = 4 << 20
_SPARE_BYTES = 2 << 20  # for the report and the checksums
_ADVICE = {
    errno.EFBIG: "FAT32 holds no file over 4 GB: format the drive as exFAT.",
    errno.ENOSPC: "Make room on the drive.",
    errno.EACCES: "edged may not write there: use a drive in FAT32 or exFAT, mounted by edged.",
    errno.EROFS: "The drive is read-only: unlock it, or repair it on a computer.",
}


class Item(NamedTuple):
    source: Path
    name: PurePath  # below the run's folder on the drive
    size_bytes: int  # the summary may grow meanwhile, and only this much of it is copied


def published_items(output: Path, run: RunRecord) -> Iterator[Item]:
    """What had been published when the record was made, so that summary and calls agree."""
    files = RunFiles(output / run.output_folder, run.stem)
    for batch in sorted(files.batches()[0]):
        if batch.number < run.next_batch:
            path = batch.path(files.folder)
            yield Item(path, path.relative_to(files.folder), path.stat().st_size)
    if (path := files.analysis_path()).exists():
        yield Item(path, PurePath(path.name), path.stat().st_size)
    if (path := files.summary_path()).exists():
        yield Item(path, PurePath(path.name), min(run.summary_bytes, path.stat().st_size))


def decision_items(output: Path, run: RunRecord) -> Iterator[Item]:
    """The table of adaptive sampling, if the run has one."""
    if (found := find_table(output, run.run_id)) and (path := found[0]).exists():
        yield Item(path, PurePath(path.name), path.stat().st_size)


def signal_items(paths: Iterable[Path]) -> Iterator[Item]:
    """Their names must suit FAT, which ignores case and forbids many characters."""
    taken = set[str]()
    for path in paths:
        name = file_name(path.name, 200)
        while name.lower() in taken:
            name = f"{len(taken)}_{name}"
        taken.add(name.lower())
        yield Item(path, PurePath("signal", name), path.stat().st_size)


def export(job: Job, items: Iterable[Item], report: Mapping[str, Any], drive: Path) -> str:
    """Files that an earlier export left whole are verified, and not copied again."""
    run = report["run"]
    folder = drive / "edged" / f"{path_word(run['sample_id'] or '')}_{run['name']}"
    if run["generation"] > 1:
        folder /= f"analysis_{run['generation']}"
    try:
        items = list(items)
        _check_room(items, folder, drive)
        job.total_bytes = 2 * sum(item.size_bytes for item in items)  # each is read on both sides
        checksums = {}
        for number, item in enumerate(items, 1):
            job.message = f"Copying and verifying file {number:,} of {len(items):,}."
            durable.make_folder((folder / item.name).parent, inside=drive)
            checksums[item.name] = _transfer(item, folder / item.name, job)
        durable.make_folder(folder, inside=drive)
        for path, content in write_report(report, folder).items():
            checksums[PurePath(path.name)] = _verified(path, hashlib.sha256(content).hexdigest())
        lines = "".join(f"{checksum}  {name}\n" for name, checksum in checksums.items())
        durable.replace_file(folder / CHECKSUMS, lines.encode())
    except OSError as error:
        advice = _ADVICE.get(error.errno or 0, "Plug the drive in again, and export again.")
        raise EdgedError(f"{error.filename or folder}: {cause(error)}. {advice}") from error
    size = scaled(job.total_bytes / 2, "B")
    return (
        f"{counted(len(checksums), 'file')} ({size}) copied to {folder.relative_to(drive)}, and "
        "verified. Eject the drive before you unplug it."
    )


def _check_room(items: list[Item], folder: Path, drive: Path) -> None:
    needed_bytes = _SPARE_BYTES + sum(
        item.size_bytes for item in items if _size(folder / item.name) != item.size_bytes
    )
    if needed_bytes > (free_bytes := shutil.disk_usage(drive).free):
        raise EdgedError(
            f"The run needs {scaled(needed_bytes, 'B')}, and the drive has "
            f"{scaled(free_bytes, 'B')} free. Make room, or use a larger drive."
        )


def _transfer(item: Item, target: Path, job: Job) -> str:
    if _size(target) == item.size_bytes:
        checksum = _checksum(item.source, item.size_bytes, job)
        if _checksum(target, item.size_bytes, job) == checksum:
            return checksum
        job.done_bytes -= 2 * item.size_bytes
    # Under a hidden name until it is verified, so that a pulled drive shows no half file.
    hidden, digest = target.with_name(f".{target.name}.part"), hashlib.sha256()
    try:
        with hidden.open("wb") as file:
            for block in _blocks(item.source, item.size_bytes, job):
                digest.update(block)
                file.write(block)
                if len(block) == _BLOCK_BYTES:  # or progress would show the cache filling
                    file.flush()
                    os.fsync(file.fileno())
        durable.sync(hidden)
        _verified(hidden, digest.hexdigest(), job)
        hidden.replace(target)
    finally:
        hidden.unlink(missing_ok=True)
    durable.sync(target.parent)
    return digest.hexdigest()


def _verified(path: Path, checksum: str, job: Job | None = None) -> str:
    if _checksum(path, path.stat().st_size, job) != checksum:
        raise EdgedError(
            f"{path} reads back differently from what was written. The drive is faulty: use "
            "another. The originals are untouched."
        )
    return checksum


def _checksum(path: Path, size_bytes: int, job: Job | None) -> str:
    digest = hashlib.sha256()
    for block in _blocks(path, size_bytes, job):
        digest.update(block)
    return digest.hexdigest()


def _blocks(path: Path, size_bytes: int, job: Job | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        # From the disk itself, not from the kernel's memory of what was written.
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        while size_bytes:
            if not (block := file.read(min(size_bytes, _BLOCK_BYTES))):
                raise EdgedError(f"{path} shrank while it was being read. Export again.")
            size_bytes -= len(block)
            if job:
                job.advance(len(block))
            yield block


def _size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
