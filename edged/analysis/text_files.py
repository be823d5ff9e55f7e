"""Reads the small text files that describe a run's samples."""

import json
from pathlib import Path

from edged.core.errors import UsageError, cause
from edged.core.text import printable

LARGEST_BYTES = 2_000_000


def read_text(path: Path, what: str) -> str:
    """With `\\n` line ends. Only ASCII matters in these files, so other letters may be lost."""
    try:
        if path.exists() and not path.is_file():  # opening a pipe would wait for ever
            raise UsageError(f"The {what} {path} is not a file. Name the file itself.")
        with path.open("rb") as file:
            content = file.read(LARGEST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read the {what} {path}: {cause(error)}.") from error
    if len(content) > LARGEST_BYTES:
        raise UsageError(
            f"{path} is over {LARGEST_BYTES // 10**6} MB, too large to be the {what}. "
            "Check that it is the right file."
        )
    text = content.decode(json.detect_encoding(content), errors="replace")
    if "\0" in text:
        raise UsageError(
            f"The {what} {path} is not plain text. Save it as text (from a spreadsheet, as CSV)."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def quoted(text: str) -> str:
    """A user's value inside a message."""
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"
