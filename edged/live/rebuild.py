"""Rebuilds the ledger's account of an output folder from what was published there."""

import itertools
import logging
import os
import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from isal import igzip, isal_zlib

from edged.basecall.quality import mean_quality
from edged.core import durable
from edged.core.errors import cause
from edged.core.text import identifier
from edged.live.ledger import Ledger, OutputSet
from edged.live.output_folder import MARKER
from edged.live.publisher import reveal
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis, parse_analysis
from edged.live.run_files import (
    ALL_COLUMNS,
    RunFiles,
    file_names,
    is_our_summary,
    parse_summary_row,
    stored_calls_path,
)
from edged.live.stored_calls import NOT_STORED, frames
from edged.output import summary
from edged.output.layout import BatchName

_SUMMARY_NAME = re.compile(r"sequencing_summary_([\w-]+?)(_edged)?\.txt", re.ASCII)
_GENERATION = re.compile("analysis_([2-9]|[1-9][0-9]{1,5})")

log = logging.getLogger(__name__)
Row = dict[str, str]


def rebuild(
    ledger: Ledger, root: Path, marker: str, was_marked: bool, alive: Callable[[], None]
) -> OutputSet:
    """All or nothing. In a folder that was never marked, only our own summaries are believed.

    It can take minutes, so it calls `alive` as it goes.
    """
    with ledger.transaction():
        output_set = ledger.add_set(marker)
        generations: dict[RunFiles, dict[int, RunFiles]] = defaultdict(dict)
        for files in sorted(_find_runs(root, was_marked), key=lambda f: (f.folder, f.stem)):
            found = _GENERATION.fullmatch(files.folder.name)
            if found and files.analysis_path().exists():
                generations[RunFiles(files.folder.parent, files.stem)][int(found[1])] = files
            else:
                generations[files][1] = files
        for first, by_number in generations.items():
            _rebuild_run(output_set, root, first, by_number, alive)
    return output_set


def _rebuild_run(
    ledger: OutputSet,
    root: Path,
    first: RunFiles,
    generations: dict[int, RunFiles],
    alive: Callable[[], None],
) -> None:
    """The latest generation is the run. If it lacks reads of an earlier one, another begins."""
    records, is_complete = list[RunRecord](), True
    for number, files in sorted(generations.items(), reverse=True):
        if _mend(files, alive):
            record, new_reads = _count(ledger, files, alive)
            is_complete &= not (records and new_reads)
            records.append(
                replace(record, folder=first.folder.relative_to(root), generation=number)
            )
    if not records:
        return
    run, files = records[0], generations[records[0].generation]
    run = replace(run, next_batch=max(record.next_batch for record in records))
    run = replace(run, stored_bytes=_stored_bytes(root, run, max(r.reads for r in records), alive))
    analysis = None
    with suppress(OSError, ValueError):
        analysis = parse_analysis(files.analysis_path().read_text())
    with files.summary_path().open("rb") as file:
        is_lost = analysis is None and file.readline() == summary.ANALYSED_HEADER
    if is_lost or (not is_complete and run.stored_bytes != NOT_STORED):
        run = run.next_generation()
    ledger.save_analysis(ledger.save(run).id, analysis or RunAnalysis())


def _stored_bytes(root: Path, run: RunRecord, reads: int, alive: Callable[[], None]) -> int:
    end = 0
    with suppress(FileNotFoundError), stored_calls_path(root, run).open("rb") as file:
        for frame in itertools.takewhile(lambda f: f.batch < run.next_batch, frames(file)):
            alive()
            end, reads = frame.end, reads - frame.reads
    return end if reads <= 0 else NOT_STORED


def _find_runs(root: Path, was_marked: bool) -> set[RunFiles]:
    runs = set()
    for folder, subfolders, names in os.walk(root):
        # A folder with a marker of its own, such as a second pass, is another output.
        subfolders[:] = [name for name in subfolders if not any(Path(folder, name).glob(MARKER))]
        for path in (Path(folder, name) for name in names):
            if (found := _SUMMARY_NAME.fullmatch(path.name)) and is_our_summary(path):
                runs.add(RunFiles(path.parent, found[1]))
            batch = BatchName.parse(path.name) or BatchName.parse_hidden(path)
            if was_marked and batch and (run_folder := batch.run_folder(path)):
                runs.add(RunFiles(run_folder, batch.stem))
    return {files for files in runs if files.folder.is_relative_to(root)}


def _mend(files: RunFiles, alive: Callable[[], None]) -> bool:
    """Makes the summary and the files agree. False if nothing was ever published."""
    files.sync()
    visible, hidden = files.batches()
    # Renames come after the commit, so one visible file proves that its whole batch was committed.
    committed = {(name.stream, name.number) for name in visible}
    abandoned = {name for name in hidden if (name.stream, name.number) not in committed}
    reveal(hidden - abandoned, files.folder)
    visible |= hidden - abandoned

    path = files.summary_path()
    void, listed = {name.name for name in abandoned}, set[str]()
    lines = rows = width = 0
    for row in _listed_rows(path, void):
        alive()
        lines += 1
        if row:
            rows, width = rows + 1, len(row)
            listed |= file_names(row)
    unlisted = {name for name in visible if name.name not in listed}
    if unlisted or lines != rows + 1 or not rows:
        is_analysed = width > len(summary.COLUMNS) if rows else _was_analysed(files)
        _rewrite_summary(path, void, _rows_from_calls(unlisted, files.folder), is_analysed, alive)
    for name in abandoned:
        name.hidden_path(files.folder).unlink()
    return path.exists()


def _was_analysed(files: RunFiles) -> bool:
    with suppress(OSError, ValueError):
        return not parse_analysis(files.analysis_path().read_text()).is_plain
    return False


def _count(ledger: OutputSet, files: RunFiles, alive: Callable[[], None]) -> tuple[RunRecord, int]:
    """Enters the summary's reads. Returns its record, and how many of them were new."""
    path, listed, split = files.summary_path(), set[str](), list[tuple[str, str]]()
    totals, last, models = Counter[str](), Row(), dict[str, None]()

    def read_ids() -> Iterator[str]:
        nonlocal last
        for last in filter(None, _listed_rows(path, set())):
            for prefix in ("", "pass_") if last["passes_filtering"].upper() == "TRUE" else ("",):
                totals[f"{prefix}reads"] += 1
                totals[f"{prefix}bases"] += int(last["sequence_length_template"])
            alive()
            models[last["basecall_model"]] = None
            listed.update(file_names(last))
            # A read that was split is called again, in case some of its parts were not published.
            if last["parent_read_id"] == last["read_id"]:
                yield last["read_id"]
            else:
                split.append((last["parent_read_id"], last["read_id"]))

    new_reads = ledger.add_reads(read_ids(), may_be_known=True) + ledger.add_split_reads(split)
    # Files that the user has since removed were published all the same.
    batches = set(filter(None, map(BatchName.parse, listed))) | files.batches()[0]
    record = RunRecord(
        id=0,
        folder=files.folder,
        stem=files.stem,
        run_id=last.get("run_id", ""),
        model=", ".join(filter(None, models)),
        reads=totals["reads"],
        bases=totals["bases"],
        pass_reads=totals["pass_reads"],
        pass_bases=totals["pass_bases"],
        published_reads=totals["reads"],
        published_files=len(batches),
        next_batch=1 + max((name.number for name in batches), default=-1),
        summary_bytes=path.stat().st_size,
    )
    return record, new_reads


def _listed_rows(path: Path, void: set[str]) -> Iterator[Row | None]:
    """One for each line; None where it is the header, is torn, or names an unpublished file."""
    if path.exists():
        with path.open("rb") as file:
            for row in map(parse_summary_row, file):
                yield row if row and void.isdisjoint(file_names(row)) else None


def _rewrite_summary(
    path: Path, void: set[str], added: Iterator[Row], is_analysed: bool, alive: Callable[[], None]
) -> None:
    temporary = path.with_name(f".{path.name}.new")
    header, columns = (
        (summary.ANALYSED_HEADER, ALL_COLUMNS) if is_analysed else (summary.HEADER, summary.COLUMNS)
    )
    with temporary.open("wb") as file:
        file.write(header)
        for row in itertools.chain(filter(None, _listed_rows(path, void)), added):
            alive()
            file.write(("\t".join(row.get(name, "") for name in columns) + "\n").encode())
        has_rows = file.tell() > len(header)
    if has_rows:
        durable.sync(temporary)
        temporary.replace(path)
    else:
        temporary.unlink()
        path.unlink(missing_ok=True)
    durable.sync(path.parent)


def _rows_from_calls(names: set[BatchName], folder: Path) -> Iterator[Row]:
    """For files whose summary is gone. What their calls cannot tell stays empty."""
    for name in sorted(names):
        twins = {kind: name._replace(kind=kind) for kind in ("fastq", "bam")}
        if name.kind == "bam" and twins["fastq"] in names:
            continue
        shared = {
            f"filename_{k}": t.name if t in names else summary.NO_FILE for k, t in twins.items()
        }
        verdict, _, shared["alias"] = name.stream.partition("/")
        shared["passes_filtering"] = "TRUE" if verdict == "pass" else "FALSE"
        try:
            for read_id, parent_id, qualities in _calls_in(name.path(folder)):
                quality = mean_quality(np.frombuffer(qualities, np.uint8), 60)
                yield {
                    **shared,
                    "read_id": identifier(read_id),
                    "parent_read_id": identifier(parent_id or read_id),
                    "sequence_length_template": str(len(qualities)),
                    "mean_qscore_template": f"{quality:.6f}",
                }
        except (EOFError, IndexError, OSError, ValueError, zlib.error, isal_zlib.error) as error:
            if isinstance(error, OSError) and error.errno:
                raise
            log.warning(
                "%s is damaged (%s). The reads that it has lost are called again.",
                name.path(folder),
                cause(error),
            )


def _calls_in(path: Path) -> Iterator[tuple[str, str, bytes]]:
    """Each call's id, its parent's if it names one, and its qualities."""
    if path.suffix == ".bam":
        import pysam

        with pysam.AlignmentFile(str(path), check_sq=False) as bam:
            for record in bam:
                fields = (line := record.to_string()).split("\t")
                if not (record.is_secondary or record.is_supplementary):
                    qualities = fields[10][:: -1 if record.is_reverse else 1]
                    yield fields[0], _parent_in(line), qualities.encode()
    else:
        with igzip.open(path, "rb") as file:
            for header, _, _, qualities in zip(file, file, file, file, strict=True):
                line = header.decode()
                yield line[1:].split()[0], _parent_in(line), qualities.rstrip()


def _parent_in(line: str) -> str:
    found = re.search(r"(?:\tpi:Z:| parent_read_id=)(\S+)", line)
    return found[1] if found else ""
