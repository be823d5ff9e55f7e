"""Rebuilds the ledger's account of an output folder from what was published there."""

import itertools
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from edged.live.ledger import Ledger, OutputSet
from edged.live.mending import Row, listed_rows, mend
from edged.live.output_folder import MARKER
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis
from edged.live.run_files import (
    RunFiles,
    file_names,
    is_our_summary,
    stored_calls_path,
)
from edged.live.stored_calls import NOT_STORED, frames
from edged.output import summary
from edged.output.layout import BatchName

_SUMMARY_NAME = re.compile(r"sequencing_summary_([\w-]+?)(_edged)?\.txt", re.ASCII)
_GENERATION = re.compile("analysis_([2-9]|[1-9][0-9]{1,5})")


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
        if mend(files, alive):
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
    analysis = files.noted_analysis()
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


def _count(ledger: OutputSet, files: RunFiles, alive: Callable[[], None]) -> tuple[RunRecord, int]:
    """Enters the summary's reads. Returns its record, and how many of them were new."""
    path, listed, split = files.summary_path(), set[str](), list[tuple[str, str]]()
    totals, last, models = Counter[str](), Row(), dict[str, None]()

    def read_ids() -> Iterator[str]:
        nonlocal last
        for last in filter(None, listed_rows(path, set())):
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
