"""Moves staged calls from the ledger to the output folder, exactly once.

1. Write the batch's files under hidden names; sync them and their folders.
2. Append their untrimmed calls to the run's stored calls, and their rows to the summary; sync them.
3. Commit: the parcels leave the ledger, and the renames and those files' lengths enter it.
4. Rename; sync the folders.

A stop before 3 is undone by `recover`, and the parcels are still there to be published again.
A stop after 3 is finished by it.
"""

import dataclasses
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path

from isal import igzip

from edged.analysis.header import contig_lines
from edged.core import durable
from edged.live import stored_calls
from edged.live.ledger import OutputSet
from edged.live.messages import Parcel
from edged.live.output_folder import OutputFolder
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis
from edged.live.run_files import RunFiles, file_names, parse_summary_row, stored_calls_path
from edged.output import summary
from edged.output.bam import write_bam
from edged.output.layout import BatchName

FULL_BATCH_BYTES = 48 << 20


class LedgerBehindError(Exception):
    """The output holds calls that the ledger does not know: it is an old copy, or another's."""


class Publisher:
    def __init__(
        self,
        ledger: OutputSet,
        folder: OutputFolder,
        marker: str,
        alive: Callable[[], None] = lambda: None,
    ) -> None:
        self._alive = alive
        self._ledger, self._folder, self.marker = ledger, folder, marker
        self._synced_folders: set[Path] = set()

    def publish(self, run: RunRecord, stream: str) -> RunRecord:
        """One batch of the stream's oldest parcels. After any error, `recover` must come next."""
        parcels = self._ledger.next_parcels(run.id, stream, FULL_BATCH_BYTES)
        if not parcels:
            return run
        self._alive()  # a run's last batches can take a slow card minutes
        self._folder.confirm(self.marker)
        files = self._files(run)
        summary_path = files.summary_path()
        if (found_bytes := _size(summary_path)) > run.summary_bytes:
            raise LedgerBehindError(summary_path)
        if found_bytes < run.summary_bytes:  # the user removed it: `recover` must know where to cut
            run = self._ledger.save(dataclasses.replace(run, summary_bytes=found_bytes))

        first = next(iter(parcels.values()))
        kinds = [kind for kind, content in (("fastq", first.fastq), ("bam", first.sam)) if content]
        names = _free_names(files, stream, run.next_batch, kinds)
        analysis = self._ledger.analysis(run.id) or RunAnalysis()
        for name in names:
            self._write_hidden(name, files.folder, parcels.values(), analysis.contigs)
        if not run.summary_bytes:
            self.note_analysis(run, analysis)
        stored_bytes = run.stored_bytes
        if untrimmed := [(p.reads, p.calls) for p in parcels.values() if p.calls]:
            path = stored_calls_path(self._folder.root, run)
            stored_bytes = stored_calls.append(path, stored_bytes, names[0].number, untrimmed)
        summary_bytes = _append_rows(summary_path, names, parcels.values(), analysis.is_plain)

        # Had the disk been unmounted meanwhile, those writes went to the folder beneath it.
        self._folder.confirm(self.marker)
        run = dataclasses.replace(
            run,
            published_reads=run.published_reads + sum(p.reads for p in parcels.values()),
            published_files=run.published_files + len(names),
            next_batch=names[0].number + 1,
            summary_bytes=summary_bytes,
            stored_bytes=stored_bytes,
        )
        with self._ledger.transaction():
            self._ledger.save(run)
            self._ledger.promise_renames(run.id, parcels, [name.name for name in names])
        reveal(names, files.folder)
        return run

    def note_analysis(self, run: RunRecord, analysis: RunAnalysis) -> None:
        """Beside the calls, for their reader and for a rebuild. The default needs no word."""
        path = self._files(run).analysis_path()
        is_usual = analysis.is_plain and analysis.plan.trim and not analysis.goals.describe()
        if path.parent.is_dir() and (path.exists() or run.generation > 1 or not is_usual):
            durable.replace_file(path, analysis.model_dump_json().encode())

    def recover(self, run: RunRecord) -> None:
        files = self._files(run)
        files.sync()
        _, hidden = files.batches()
        promised = self._ledger.promised_renames(run.id)
        abandoned = {name for name in hidden if name.name not in promised}
        _cut_summary(files.summary_path(), run.summary_bytes, {name.name for name in abandoned})
        reveal(hidden - abandoned, files.folder)
        # Last, because while the summary has their rows, only they show those rows to be void.
        for name in abandoned:
            name.hidden_path(files.folder).unlink()

    def _files(self, run: RunRecord) -> RunFiles:
        return RunFiles(self._folder.root / run.output_folder, run.stem)

    def _write_hidden(
        self, name: BatchName, folder: Path, parcels: Collection[Parcel], contigs: Mapping[str, int]
    ) -> None:
        path = name.hidden_path(folder)
        durable.make_folder(path.parent, inside=self._folder.root)
        if path.parent not in self._synced_folders:
            # A killed daemon may have made any folder on the way, and not synced its name.
            for parent in path.parent.parents:
                if parent.is_relative_to(self._folder.root):
                    durable.sync(parent)
            self._synced_folders.add(path.parent)
        with path.open("wb") as file:
            if name.kind == "fastq":
                file.writelines(parcel.fastq for parcel in parcels)
            else:
                records = (line for parcel in parcels for line in _lines(parcel.sam))
                write_bam(
                    file, _joined_header(parcels, contigs), (line.decode() for line in records)
                )
        durable.sync(path)
        durable.sync(path.parent)


def reveal(names: Iterable[BatchName], folder: Path) -> None:
    for name in names:
        name.hidden_path(folder).rename(name.path(folder))
        durable.sync(name.path(folder).parent)


def _free_names(files: RunFiles, stream: str, number: int, kinds: list[str]) -> list[BatchName]:
    """Never over a file that is there, whoever wrote it."""
    while True:
        names = [BatchName(files.stem, stream, number, kind) for kind in kinds]
        if not any(name.path(files.folder).exists() for name in names):
            return names
        number += 1


def _append_rows(
    path: Path, names: list[BatchName], parcels: Iterable[Parcel], is_plain: bool
) -> int:
    header = summary.HEADER if is_plain else summary.ANALYSED_HEADER
    by_kind = {name.kind: name.name for name in names}
    prefix = "".join(f"{by_kind.get(kind, summary.NO_FILE)}\t" for kind in ("fastq", "bam"))
    with path.open("ab") as file:
        if is_new := file.tell() == 0:
            file.write(header)
        for parcel in parcels:
            file.writelines(prefix.encode() + row for row in _lines(parcel.summary))
        length = file.tell()
    durable.sync(path)
    if is_new:
        durable.sync(path.parent)
    return length


def _cut_summary(path: Path, committed_bytes: int, abandoned: set[str]) -> None:
    if _size(path) <= committed_bytes:  # shorter if the user has removed or trimmed it
        return
    with path.open("rb") as file:
        file.seek(committed_bytes)
        rows = filter(None, map(parse_summary_row, file))
        if not abandoned or any(not file_names(row) <= abandoned for row in rows):
            raise LedgerBehindError(path)
    if committed_bytes:
        os.truncate(path, committed_bytes)
        durable.sync(path)
    else:
        path.unlink()
        durable.sync(path.parent)


def _joined_header(parcels: Iterable[Parcel], contigs: Mapping[str, int]) -> str:
    lines = (line for parcel in parcels for line in parcel.sam_header.splitlines(keepends=True))
    first, *rest = {tuple(line.split("\t")[:2]): line for line in lines}.values()
    return "".join([first, *(f"{line}\n" for line in contig_lines(contigs)), *rest])


def _lines(gzipped: bytes) -> list[bytes]:
    return bytes(igzip.decompress(gzipped)).splitlines(keepends=True)


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
