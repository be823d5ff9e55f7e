"""A reference FASTA, checked line by line without holding it in memory."""

import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import TextIO

import psutil

from edged.analysis.user_text import TextFile, open_text
from edged.core.errors import UsageError

# The most that minimap2 takes while it builds an index: see docs/alignment.md.
INDEX_BYTES_PER_BASE = {False: 13, True: 22}  # by whether it is for spliced alignment
MOST_CONTIGS = 100_000  # each is a line in the header of every BAM file
_MOST_CONTIG_BASES = 2**31 - 1  # BAM's limit
_MEMORY_SHARE = 0.75  # of what is available. Basecalling needs the rest
_PART_CHARACTERS = 1 << 20  # a chromosome may be a single line
_NOT_A_BASE = re.compile("[^ACGTUNRYSWKMBDHVXacgtunryswkmbdhvx]")
_NAME = re.compile(r"(?![*=])[!-~]{1,200}")


def read_contigs(path: Path) -> dict[str, int]:
    """Lengths by name, in the file's order. A file that has not changed is not read again."""
    return dict(_remembered(path, stamp(path)))


def stamp(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return -1, -1  # whoever opens it says what is wrong
    return status.st_size, status.st_mtime_ns


def copy_plainly(path: Path, copy: TextIO, spliced: bool) -> dict[str, int]:
    """minimap2 takes a stray space for a base and reads no UTF-16, so it is given this copy."""
    return _scan(path, copy, spliced)


def check_memory(path: Path, bases: int, spliced: bool = False, indexes: int = 1) -> None:
    if bases * indexes > (most_bases := _most_bases(spliced)):
        each = f" for each of {indexes} workers" if indexes > 1 else ""
        raise UsageError(
            f"{path} is too large for this machine's memory. It has about {bases / 1e6:,.0f} Mb "
            f"or more, and there is room to index {most_bases / indexes / 1e6:,.0f} Mb{each}. "
            "Give only the sequences that you need, or align later on a larger machine."
        )


def _most_bases(spliced: bool) -> int:
    return int(_MEMORY_SHARE * psutil.virtual_memory().available / INDEX_BYTES_PER_BASE[spliced])


@lru_cache(maxsize=4)
def _remembered(path: Path, _stamp: tuple[int, int]) -> dict[str, int]:
    return _scan(path, None, False)


def _scan(path: Path, copy: TextIO | None, spliced: bool) -> dict[str, int]:
    contigs: dict[str, int] = {}
    name, name_line, total_bases, most_bases = "", 0, 0, _most_bases(spliced)

    def refusal(line: int, why: str) -> UsageError:
        return UsageError(f"{path}, line {line}: {why}")

    def check_last_contig() -> None:
        if name and not contigs[name]:
            raise refusal(name_line, f"{name} has no sequence. Add it, or remove the line.")
        if name and contigs[name] > _MOST_CONTIG_BASES:
            raise refusal(name_line, f"{name} is longer than BAM allows. Cut it below 2 Gb.")

    with open_text(path) as file:
        for line, is_header, text in _parts(file):
            if is_header:
                check_last_contig()
                if not contigs:  # it is FASTA, so its size tells enough
                    check_memory(path, file.expected_characters, spliced)
                name, name_line = "".join(text.split(maxsplit=1)[:1]), line
                if why := _fault_in_name(name, contigs):
                    raise refusal(line, why)
                contigs[name] = 0
                text = f">{name}"
            elif not name:
                raise refusal(
                    line, "FASTA begins with a line such as `>name`. Give the reference as FASTA."
                )
            elif found := _NOT_A_BASE.search(text):
                raise refusal(
                    line, f"{found[0]!r} is not a base. Give DNA or RNA without gaps or numbers."
                )
            else:
                contigs[name] += len(text)
                total_bases += len(text)
                if total_bases > most_bases:
                    check_memory(path, total_bases, spliced)
                    most_bases = _most_bases(spliced)
            if copy:
                copy.write(text + "\n")
    if not contigs:
        raise refusal(1, "the file has no sequence. Give the reference as FASTA.")
    check_last_contig()
    return contigs


def _parts(file: TextFile) -> Iterator[tuple[int, bool, str]]:
    """The line's number, whether it is a header, and the header's text or some of its bases."""
    line, is_new_line, mark = 0, True, ""
    while text := file.text.readline(_PART_CHARACTERS):
        starts_line, is_new_line = is_new_line, text[-1] == "\n"
        if starts_line:
            line += 1
            text = text.lstrip("\ufeff \t\xa0")  # files that were joined keep their BOMs
            mark = text[:1]
            if mark == ">":
                yield line, True, text[1:]
        if mark not in (">", ";", "#") and (bases := "".join(text.split())):
            yield line, False, bases


def _fault_in_name(name: str, earlier: dict[str, int]) -> str | None:
    if not name:
        return "the sequence has no name. Put one after the `>`."
    if not _NAME.fullmatch(name):
        return (
            f"BAM cannot hold the name {name[:60]!r}. Use up to 200 ASCII characters, and do not "
            "begin with * or =."
        )
    if name in earlier:
        return f"{name} is there twice. A name ends at the first space, so change that word."
    if len(earlier) == MOST_CONTIGS:
        return f"there are over {MOST_CONTIGS:,} sequences. Give only those that you need."
    return None
