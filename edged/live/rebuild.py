"""Rebuilds the ledger's account of an output folder from what was published there."""

import itertools
import logging
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterator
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
from edged.live.run_files import RunFiles, file_names, is_our_summary, parse_summary_row
from edged.output import summary
from edged.output.layout import BatchName

_SUMMARY_NAME = re.compile(r"sequencing_summary_([\w-]+?)(_edged)?\.txt", re.ASCII)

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
        for files in sorted(_find_runs(root, was_marked), key=lambda f: (f.folder, f.stem)):
            _rebuild_run(output_set, root, files, alive)
    return output_set


def _find_runs(root: Path, was_marked: bool) -> set[RunFiles]:
    runs = set()
    for folder, subfolders, names in os.walk(root):
        # A folder with a marker of its own, such as a second pass, is another output.
        subfolders[:] = [name for name in subfolders if not any(Path(folder, name).glob(MARKER))]
        for path in (Path(folder, name) for name in names):
            if (found := _SUMMARY_NAME.fullmatch(path.name)) and is_our_summary(path):
                runs.add(RunFiles(path.parent, found[1]))
            batch = BatchName.parse(path.name) or BatchName.parse_hidden(path)
            if was_marked and batch and path.parent.name == f"{batch.kind}_{batch.stream}":
                runs.add(RunFiles(path.parents[1], batch.stem))
    return {files for files in runs if files.folder.is_relative_to(root)}


def _rebuild_run(ledger: OutputSet, root: Path, files: RunFiles, alive: Callable[[], None]) -> None:
    files.sync()
    visible, hidden = files.batches()
    # Renames come after the commit, so one visible file proves that its whole batch was committed.
    committed = {(name.stream, name.number) for name in visible}
    abandoned = {name for name in hidden if (name.stream, name.number) not in committed}
    reveal(hidden - abandoned, files.folder)
    visible |= hidden - abandoned

    path = files.summary_path()
    void, listed = {name.name for name in abandoned}, set[str]()
    lines = rows = 0
    for row in _listed_rows(path, void):
        alive()
        lines += 1
        if row:
            rows += 1
            listed |= file_names(row)
    unlisted = {name for name in visible if name.name not in listed}
    if unlisted or lines != rows + 1 or not rows:
        _rewrite_summary(path, void, _rows_from_calls(unlisted, files.folder), alive)
    for name in abandoned:
        name.hidden_path(files.folder).unlink()
    if not path.exists():
        return

    totals, last, models = Counter[str](), Row(), dict[str, None]()

    def read_ids() -> Iterator[str]:
        nonlocal last
        for last in filter(None, _listed_rows(path, void)):
            for prefix in ("", "pass_") if last["passes_filtering"].upper() == "TRUE" else ("",):
                totals[f"{prefix}reads"] += 1
                totals[f"{prefix}bases"] += int(last["sequence_length_template"])
            alive()
            models[last["basecall_model"]] = None
            yield last["parent_read_id"]

    ledger.add_reads(read_ids(), may_be_known=True)
    # Files that the user has since removed were published all the same.
    batches = visible | set(filter(None, map(BatchName.parse, listed)))
    ledger.save(
        RunRecord(
            id=0,
            folder=files.folder.relative_to(root),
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
    )


def _listed_rows(path: Path, void: set[str]) -> Iterator[Row | None]:
    """One for each line; None where it is the header, is torn, or names an unpublished file."""
    if path.exists():
        with path.open("rb") as file:
            for row in map(parse_summary_row, file):
                yield row if row and void.isdisjoint(file_names(row)) else None


def _rewrite_summary(
    path: Path, void: set[str], added: Iterator[Row], alive: Callable[[], None]
) -> None:
    temporary = path.with_name(f".{path.name}.new")
    with temporary.open("wb") as file:
        file.write(summary.HEADER)
        for row in itertools.chain(filter(None, _listed_rows(path, void)), added):
            alive()
            file.write(("\t".join(row.get(name, "") for name in summary.COLUMNS) + "\n").encode())
        has_rows = file.tell() > len(summary.HEADER)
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
        shared["passes_filtering"] = "TRUE" if name.stream == "pass" else "FALSE"
        try:
            for read_id, qualities in _calls_in(name.path(folder)):
                quality = mean_quality(np.frombuffer(qualities, np.uint8), 60)
                yield {
                    **shared,
                    **dict.fromkeys(("read_id", "parent_read_id"), identifier(read_id)),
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


def _calls_in(path: Path) -> Iterator[tuple[str, bytes]]:
    if path.suffix == ".bam":
        import pysam

        with pysam.AlignmentFile(str(path), check_sq=False) as bam:
            for record in bam:
                fields = record.to_string().split("\t")
                yield fields[0], fields[10].encode()
    else:
        with igzip.open(path, "rb") as file:
            for header, _, _, qualities in zip(file, file, file, file, strict=True):
                yield header[1:].split()[0].decode(), qualities.rstrip()
