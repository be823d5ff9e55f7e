"""Opens a reference or a BED file, however it was saved."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from edged.core.errors import UsageError, cause

_GZIP_RATIO = 3  # DNA shrinks a little more than this


class TextFile(NamedTuple):
    text: TextIO  # every kind of line ending reads as \n
    expected_characters: int  # from the file's size


@contextmanager
def open_text(path: Path) -> Iterator[TextFile]:
    try:
        if path.exists() and not path.is_file():
            raise UsageError(f"{path} is not a plain file. Give the path of the file itself.")
        with path.open("rb") as stored:
            is_gzip = stored.peek(2)[:2] == b"\x1f\x8b"
            content = gzip.GzipFile(fileobj=stored) if is_gzip else stored
            is_wide = content.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            size = path.stat().st_size * (_GZIP_RATIO if is_gzip else 1) // (2 if is_wide else 1)
            with io.TextIOWrapper(content, "utf-16" if is_wide else "utf-8-sig", "replace") as text:
                yield TextFile(text, size)
    except (OSError, EOFError, zlib.error) as error:
        raise UsageError(
            f"{path} cannot be read: {cause(error)}. Check the path, or copy the file again."
        ) from None
