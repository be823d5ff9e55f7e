"""Makes a run's summary and its files agree, when no ledger says which is right."""

import itertools
import logging
import re
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from isal import igzip, isal_zlib

from edged.basecall.quality import mean_quality
from edged.core import durable
from edged.core.errors import cause
from edged.core.text import identifier
from edged.live.publisher import reveal
from edged.live.run_files import (
    ALL_COLUMNS,
    RunFiles,
    file_names,
    parse_summary_row,
)
from edged.output import summary
from edged.output.layout import BatchName

log = logging.getLogger(__name__)
Row = dict[str, str]


def mend(files: RunFiles, alive: Callable[[], None]) -> bool:
    """False if nothing was ever published."""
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
    for row in listed_rows(path, void):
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
    analysis = files.noted_analysis()
    return analysis is not None and not analysis.is_plain


def listed_rows(path: Path, void: set[str]) -> Iterator[Row | None]:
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
        for row in itertools.chain(filter(None, listed_rows(path, void)), added):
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
