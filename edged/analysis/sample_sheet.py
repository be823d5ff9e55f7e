"""MinKNOW's sample sheet: which sample has which barcode."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edged.analysis.kits import Kit, barcode_name, kit_in
from edged.analysis.text_files import quoted, read_text
from edged.core.errors import UsageError, cause
from edged.core.types import UNCLASSIFIED, RunInfo

SAMPLE_TYPES = ("test_sample", "positive_control", "negative_control", "no_template_control", "na")
LONGEST_ALIAS = 40

_RUN_COLUMNS = {
    "flow_cell_id": "flow cell",
    "position_id": "position",
    "experiment_id": "experiment",
}
_COLUMNS = {
    name.replace("_", ""): name for name in (*_RUN_COLUMNS, "kit", "barcode", "alias", "type")
}
_SEPARATORS = ",;\t|"
_LAST_HEADER_LINE = 50
_BARCODE = re.compile(r"(?:barcode|[a-z]{2,3})?[ _-]?([0-9]{1,5})(?:a|[.,]0+)?")


@dataclass(frozen=True)
class Sample:
    alias: str
    sample_type: str = "na"


@dataclass(frozen=True)
class Row:
    line: int
    run: tuple[str, ...]  # flow cell, position and experiment. An empty one stands for any
    barcode: str  # empty in the sheet of a run without barcodes
    sample: Sample


@dataclass(frozen=True)
class SampleSheet:
    path: Path
    kit_name: str | None  # the barcoding kit, if the sheet names just one
    rows: tuple[Row, ...]

    def samples_for(self, run: RunInfo, kit: Kit | None) -> dict[str, Sample]:
        """By barcode name. Empty if the sheet gives this run no barcodes."""
        rows = [row for row in self._rows_for(run) if row.barcode]
        for row in rows:
            where = f"{self.path}, line {row.line}"
            if kit is None:
                raise UsageError(
                    f"{where}: the sheet lists barcodes, but no barcoding kit is in use "
                    f"({run.describe_chemistry()}). Choose the kit."
                )
            if row.barcode not in kit.barcode_names:
                raise UsageError(
                    f"{where}: {kit.name} has no {row.barcode}, only {kit.barcode_names[0]} to "
                    f"{kit.barcode_names[-1]}. Correct the barcode, or choose another kit."
                )
        _check_together(self.path, rows)
        return {row.barcode: row.sample for row in rows}

    def _rows_for(self, run: RunInfo) -> Sequence[Row]:
        rows: Sequence[Row] = self.rows
        for index, actual in enumerate((run.flow_cell_id, run.position, run.experiment_name)):
            accepted = ("", actual.strip().casefold())
            matching = [row for row in rows if row.run[index].casefold() in accepted]
            if not actual.strip():  # the run does not say, so it contradicts nothing
                continue
            if not matching:
                column, noun = list(_RUN_COLUMNS.items())[index]
                listed = list(dict.fromkeys(row.run[index] for row in rows))[:4]
                raise UsageError(
                    f"{self.path}, line {rows[0].line}: the sheet is for {noun} "
                    f"{' or '.join(map(quoted, listed))}, but the run's {noun} is "
                    f"{quoted(actual)}. Choose this run's sheet, or correct its {column} column."
                )
            rows = matching
        return rows


def read_sample_sheet(path: Path) -> SampleSheet:
    rows, kit_cells = [], set()
    for line, cells in _records(path):
        rows.append(_row(f"{path}, line {line}", line, cells))
        kit_cells.add(cells.get("kit", ""))
    if not rows:
        raise UsageError(f"{path} has no rows below its header. Add a row for each sample.")
    by_flow_cell: dict[str, list[Row]] = {}
    for row in rows:
        if row.barcode:
            by_flow_cell.setdefault((row.run[0] or row.run[1]).casefold(), []).append(row)
    for together in by_flow_cell.values():
        _check_one_run(path, together)
        _check_together(path, together)
    kits = {kit.name for kit in map(kit_in, kit_cells) if kit}
    return SampleSheet(path, kits.pop() if len(kits) == 1 else None, tuple(rows))


def _records(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    """The line number and the cells, by column, of each row that says something."""
    lines = io.StringIO(read_text(path, "sample sheet")).readlines()
    header_line, separator, columns = _header(path, lines)
    reader = csv.reader(lines[header_line:], delimiter=separator, skipinitialspace=True)
    next_line = header_line + 1
    try:
        for raw in reader:
            line, next_line = next_line, header_line + reader.line_num + 1
            cells = list(map(_cell, raw))
            if not any(cells) or cells[0].startswith("#") or _columns(cells) == columns:
                continue
            if any(cells[len(columns) :]) or any(c.count(separator) > 1 and "\n" in c for c in raw):
                raise UsageError(
                    f"{path}, line {line}: the cells do not line up with the header's "
                    f"{len(columns)}. Look for a stray {separator!r} or quotation mark."
                )
            record = {name: cell for name, cell in zip(columns, cells, strict=False) if name}
            if any(record.values()):
                yield line, dict.fromkeys(filter(None, columns), "") | record
    except csv.Error as error:
        raise UsageError(
            f"{path}, line {next_line}: {cause(error)}. Look for a stray quotation mark."
        ) from error


def _header(path: Path, lines: Sequence[str]) -> tuple[int, str, list[str]]:
    """Its line, which may be below a title, its separator, and its columns."""
    for number, line in enumerate(lines[:_LAST_HEADER_LINE], 1):
        for separator in _SEPARATORS:
            columns = _columns(line.split(separator))
            named = list(filter(None, columns))
            if len(named) < 2:
                continue
            repeated = [name for name in named if named.count(name) > 1]
            if repeated:
                raise UsageError(f"{path}, line {number}: remove one {repeated[0]} column of two.")
            if "barcode" not in named and {"alias", "type"} & set(named):
                raise UsageError(f"{path}, line {number}: the samples need a barcode column.")
            return number, separator, columns
    raise UsageError(
        f"{path}, line 1: this is not a sample sheet's header. "
        "It names the columns, such as flow_cell_id,kit,barcode,alias,type."
    )


def _columns(cells: Sequence[str]) -> list[str]:
    """Empty for a column that edged has no use for."""
    return [_COLUMNS.get(re.sub("[^a-z0-9]", "", cell.lower()), "") for cell in cells]


def _cell(raw: str) -> str:
    """Without the marks by which a spreadsheet keeps 007 as text."""
    cell = re.sub("[\u200b\ufeff]", "", raw).strip()
    return cell[2:-1] if re.fullmatch('=".*"', cell) else cell.strip("'")


def _row(where: str, line: int, cells: dict[str, str]) -> Row:
    run = tuple(cells.get(column, "") for column in _RUN_COLUMNS)
    given, alias = cells.get("barcode", ""), cells.get("alias", "")
    if not given and not alias:
        return Row(line, run, "", Sample(UNCLASSIFIED))
    number = _BARCODE.fullmatch(given.lower())
    if number is None:
        raise UsageError(f"{where}: {quoted(given)} is not a barcode. Write it like barcode01.")
    barcode = barcode_name(int(number[1]))
    sample = Sample(_alias(where, alias or barcode, barcode), _type(where, cells.get("type", "")))
    return Row(line, run, barcode, sample)


def _alias(where: str, alias: str, barcode: str) -> str:
    if not re.fullmatch(r"\w[\w-]*", alias, re.ASCII) or len(alias) > LONGEST_ALIAS:
        example = re.sub("[^A-Za-z0-9-]+", "_", alias).strip("_-")[:LONGEST_ALIAS] or "sample_1"
        raise UsageError(
            f"{where}: the alias {quoted(alias)} cannot name a folder. Use up to {LONGEST_ALIAS} "
            f"letters, digits, _ and - (but not - first), such as {example}."
        )
    if alias.lower() != barcode and re.fullmatch(rf"barcode\d+|{UNCLASSIFIED}", alias.lower()):
        raise UsageError(f"{where}: {alias} names the folder of other reads. Choose another alias.")
    return alias


def _type(where: str, given: str) -> str:
    sample_type = re.sub(r"[\s-]+", "_", given.lower()).replace("n/a", "na") or "na"
    if sample_type not in SAMPLE_TYPES:
        raise UsageError(
            f"{where}: {quoted(given)} is not a type. Use one of {', '.join(SAMPLE_TYPES)}."
        )
    return sample_type


def _check_one_run(path: Path, rows: Sequence[Row]) -> None:
    """Of one flow cell. A slip in one row would otherwise drop its sample without a word."""
    for index, column in enumerate(_RUN_COLUMNS):
        filled = [row for row in rows if row.run[index]]
        for row in filled:
            if row.run[index].casefold() != filled[0].run[index].casefold():
                raise UsageError(
                    f"{path}, line {row.line}: {column} is {quoted(row.run[index])}, but "
                    f"{quoted(filled[0].run[index])} on line {filled[0].line}. "
                    "Make it the same in all the rows of a flow cell."
                )


def _check_together(path: Path, rows: Sequence[Row]) -> None:
    """Rows that apply to one run. Barcodes may share an alias, and then share its folder."""
    by_barcode: dict[str, Row] = {}
    by_alias: dict[str, Row] = {}
    for row in rows:
        where = f"{path}, line {row.line}"
        earlier = by_barcode.setdefault(row.barcode, row)
        if earlier.sample != row.sample:
            raise UsageError(
                f"{where}: line {earlier.line} already gives {row.barcode} to "
                f"{earlier.sample.alias} ({earlier.sample.sample_type}). Keep one row for it."
            )
        earlier = by_alias.setdefault(row.sample.alias.lower(), row)
        if earlier.sample != row.sample:
            raise UsageError(
                f"{where}: {row.sample.alias} differs from {earlier.sample.alias} on line "
                f"{earlier.line} only in letter case or type. Rename one or, if they are one "
                "sample, make them alike."
            )
