"""One run's published files on the disk."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from edged.core import durable
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis, parse_analysis
from edged.output import summary
from edged.output.layout import SUFFIXES, BatchName

ALL_COLUMNS = summary.COLUMNS + summary.ANALYSIS_COLUMNS


@dataclass(frozen=True)
class RunFiles:
    folder: Path
    stem: str

    def summary_path(self) -> Path:
        """MinKNOW's name for it, unless another program's summary already has that name."""
        usual = self.folder / f"sequencing_summary_{self.stem}.txt"
        other = usual.with_stem(f"{usual.stem}_edged")
        return other if other.exists() or not is_our_summary(usual) else usual

    def sync(self) -> None:
        """A killed daemon's last changes can be seen, yet a power cut would still undo them."""
        folders = [path for path in self._below("/*", "") if path.is_dir()]
        for path in (self.summary_path(), *folders, self.folder):
            if path.exists():
                durable.sync(path)

    def batches(self) -> tuple[set[BatchName], set[BatchName]]:
        """Those that are published, and those that are still hidden."""
        paths = list(self._below("/*", "/*/*"))
        visible = (BatchName.parse(path.name) for path in paths)
        hidden = (BatchName.parse_hidden(path) for path in paths)
        return (
            {batch for batch in visible if batch and batch.stem == self.stem},
            {batch for batch in hidden if batch and batch.stem == self.stem},
        )

    def analysis_path(self) -> Path:
        return self.folder / f"edged_analysis_{self.stem}.json"

    def noted_analysis(self) -> RunAnalysis | None:
        """None if the file is absent or cannot be read."""
        try:
            return parse_analysis(self.analysis_path().read_text())
        except (OSError, ValueError):
            return None

    def _below(self, *patterns: str) -> Iterator[Path]:
        for kind, pattern in itertools.product(SUFFIXES, patterns):
            yield from self.folder.glob(f"{kind}_*{pattern}")


def stored_calls_path(output: Path, run: RunRecord) -> Path:
    """One file serves every generation."""
    return output / run.folder / f".edged_calls_{run.stem}"


def is_our_summary(path: Path) -> bool:
    """Also true where there is none yet, or where a power cut tore its header."""
    try:
        with path.open("rb") as file:
            start = file.readline(2 * len(summary.ANALYSED_HEADER))
    except FileNotFoundError:
        return True
    return summary.ANALYSED_HEADER.startswith(start.removeprefix(b"\xef\xbb\xbf").rstrip(b"\0\r\n"))


def parse_summary_row(line: bytes) -> dict[str, str] | None:
    """None for the header, and for a line that a power cut tore."""
    cells = line.decode(errors="replace").rstrip("\r\n").split("\t")
    is_whole = len(cells) in (len(summary.COLUMNS), len(ALL_COLUMNS)) and line.endswith(b"\n")
    if not is_whole or b"\0" in line:
        return None
    row = dict(zip(ALL_COLUMNS, cells, strict=False))
    return row if row["sequence_length_template"].isdecimal() else None


def file_names(row: dict[str, str]) -> set[str]:
    return {row[column] for column in summary.FILE_COLUMNS} - {summary.NO_FILE}
