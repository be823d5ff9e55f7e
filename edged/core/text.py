"""Keeps text from users' files as plain text in paths, headers, tables and messages."""

import re
from pathlib import Path

UNKNOWN = "unknown"


def path_word(text: str, longest: int = 40) -> str:
    """A part of a file name. It has no dots, so it can neither climb nor hide."""
    return re.sub(r"[^A-Za-z0-9-]+", "-", text).strip("-")[:longest] or UNKNOWN


def file_name(name: str, longest: int) -> str:
    """For a copy of a user's file. It is the end that is kept, so the suffix stays."""
    return re.sub(r"[^A-Za-z0-9._-]", "_", name)[-longest:]


def header_word(text: str) -> str:
    """A value for a FASTQ or SAM header: printable ASCII without spaces, quotes or `=`."""
    return re.sub(r'[^!-~]|[="]', "_", text.strip())[:200] or UNKNOWN


def identifier(text: str) -> str:
    """A read's or run's id, spelt the same in every header and table."""
    return re.sub(r"^-|[^A-Za-z0-9_.:-]", "_", text.strip())[:200]


def table_cell(text: str) -> str:
    """A cell of a tab-separated table that no spreadsheet will run as a formula."""
    cell = printable(text).replace('"', "'").strip() or UNKNOWN
    return "'" + cell if cell[0] in "=+-@" else cell


def printable(text: str) -> str:
    """One line without control characters, or the surrogates of an undecodable file name."""
    return text if text.isprintable() else "".join(c if c.isprintable() else "_" for c in text)


def natural_order(name: str | Path) -> list[tuple[int, str]]:
    """A sort key that puts `_2.pod5` before `_10.pod5`, and v4.2 before v4.10."""
    parts = re.split(r"([0-9]+)", str(name))
    return [(int(part), "") if index % 2 else (-1, part) for index, part in enumerate(parts)]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
