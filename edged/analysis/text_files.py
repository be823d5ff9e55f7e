"""Reads the small text files that describe a run's samples."""

from pathlib import Path

from edged.analysis.user_text import open_text
from edged.core.errors import UsageError
from edged.core.text import printable

MOST_CHARACTERS = 2_000_000


def read_text(path: Path, what: str) -> str:
    """With `\\n` line ends. Only ASCII matters in these files, so other letters may be lost."""
    with open_text(path) as file:
        text = file.text.read(MOST_CHARACTERS + 1)
    if len(text) > MOST_CHARACTERS:
        raise UsageError(
            f"{path} is over {MOST_CHARACTERS // 10**6} MB, too large to be the {what}. "
            "Check that it is the right file."
        )
    if "\0" in text:
        raise UsageError(
            f"The {what} {path} is not plain text. Save it as text (from a spreadsheet, as CSV)."
        )
    return text


def quoted(text: str) -> str:
    """A user's value inside a message."""
    return f"'{printable(text[:60])}{'...' if len(text) > 60 else ''}'"
