"""Reads finished calls back from BAM, SAM or FASTQ, whichever basecaller wrote them."""

import gzip
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pysam
from numpy.typing import NDArray

from edged.analysis.kits import reverse_complement
from edged.analysis.user_text import open_text
from edged.basecall.quality import PHRED_OFFSET
from edged.core.errors import UsageError, cause
from edged.core.types import UNCLASSIFIED

LONGEST_LINE = 200_000_000  # characters; the longest read on record has 4 million bases

_SUFFIXES = ((".bam", ".sam"), (".fastq", ".fq", ".fastq.gz", ".fq.gz"))
_TAGS = ("pi", "dx", "BC", "SM", "MM", "ML", "MN")
_MINKNOW_KEYS = {"parent_read_id": "pi", "barcode": "SM"}
_REVERSE, _NOT_PRIMARY = 0x10, 0x900  # SAM's flags
_REMEDY = "Give a basecaller's BAM, SAM or FASTQ as it was written."

Lines = Iterator[tuple[int, str]]


class Record(NamedTuple):
    """In the direction in which it was called, also where the file holds it aligned."""

    read_id: str
    sequence: str
    qualities: str
    tags: Mapping[str, Any]
    origin: Path

    @property
    def parent_id(self) -> str:
        return str(self.tags.get("pi") or self.read_id)

    @property
    def barcode(self) -> str | None:
        """Without its kit's name. Dorado gives an unclassified read no tag at all."""
        named = str(self.tags.get("SM") or self.tags.get("BC") or UNCLASSIFIED)
        number = re.search(r"barcode[0-9]+$", named)
        return None if named == UNCLASSIFIED else number[0] if number else named

    def modifications(self) -> dict[str, NDArray[np.float32]]:
        """By kind, such as C+m: a probability for each base, or NaN where there is none."""
        try:
            if int(self.tags.get("MN", len(self.sequence))) != len(self.sequence):
                raise ValueError("the sequence was cut after they were written")
            return dict(self._modifications())
        except (ValueError, IndexError, OverflowError) as error:
            raise UsageError(
                f"{self.origin}: the MM and ML tags of {self.read_id} do not fit its sequence "
                f"({cause(error)}). {_REMEDY}"
            ) from None

    def _modifications(self) -> Iterator[tuple[str, NDArray[np.float32]]]:
        letters, levels = np.frombuffer(self.sequence.encode(), np.uint8), self.tags.get("ML", ())
        levels = np.array(levels.split(",")[1:] if isinstance(levels, str) else levels, np.int64)
        groups = re.findall(r"(\w)([+-])([a-z]+|\d+)([.?]?)([^;]*)", str(self.tags.get("MM", "")))
        for base, strand, named, mode, skips in groups:
            codes = [named] if named.isdigit() else list(named)
            sites = np.flatnonzero((letters == ord(base.replace("U", "T"))) | (base == "N"))
            listed = sites[np.cumsum(np.array(skips.split(",")[1:], np.int64) + 1) - 1]
            own, levels = np.split(levels, [len(listed) * len(codes)])
            for code, column in zip(codes, own.reshape(len(listed), len(codes)).T, strict=True):
                probabilities = np.full(len(letters), np.nan, np.float32)
                probabilities[sites] = np.nan if mode == "?" else 0
                probabilities[listed] = (column + 0.5) / 256
                yield base + strand + code, probabilities


def read_records(path: Path) -> Iterator[Record]:
    """Of a file, or a folder and all below it. Each simplex call comes without its copies."""
    for file in _files(path):
        for record in _bam(file) if _is_bam(file) else _text(file):
            if str(record.tags.get("dx")) != "1":
                yield record


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    for suffixes in _SUFFIXES:  # a run may have both, and BAM says more
        if files := sorted(p for p in path.rglob("[!.]*") if p.name.lower().endswith(suffixes)):
            return files
    raise UsageError(f"{path} holds no BAM, SAM or FASTQ file. For signal, add --model.")


def _is_bam(path: Path) -> bool:
    if path.is_file():  # opening a pipe would wait for ever
        # Reading it as text will say what is wrong.
        with suppress(OSError, EOFError, zlib.error), gzip.open(path) as file:
            return file.read(4) == b"BAM\1"
    return False


def _bam(path: Path) -> Iterator[Record]:
    verbosity = pysam.set_verbosity(0)  # htslib would say the same beside our message
    try:
        with pysam.AlignmentFile(str(path), check_sq=False) as file:
            for read in file.fetch(until_eof=True):
                if not read.flag & _NOT_PRIMARY:
                    tags = {name: read.get_tag(name) for name in _TAGS if read.has_tag(name)}
                    called = read.query_sequence or "", _letters(read.query_qualities)
                    yield _record(str(read.query_name), read.flag, *called, tags, path)
    except (OSError, ValueError) as error:
        raise UsageError(f"{path} is damaged: {cause(error)}. Copy it again.") from None
    finally:
        pysam.set_verbosity(verbosity)


def _letters(qualities: Any) -> str:
    return (np.array(qualities or (), np.uint8) + PHRED_OFFSET).tobytes().decode("latin-1")


def _text(path: Path) -> Iterator[Record]:
    with open_text(path) as file:
        lines = _lines(file.text, path)
        first = next((numbered for numbered in lines if numbered[1]), None)
        if first:
            is_fastq = re.match(r"@(?!(HD|SQ|RG|PG|CO)\t)", first[1])
            yield from (_fastq if is_fastq else _sam)(chain([first], lines), path)


def _lines(text: TextIO, path: Path) -> Lines:
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE), ""), 1):
        if len(line) == LONGEST_LINE:
            raise _malformed(path, number, f"it is over {LONGEST_LINE:,} characters long")
        yield number, line.strip()


def _fastq(lines: Lines, path: Path) -> Iterator[Record]:
    for number, header in lines:
        if not header:
            continue
        sequence, plus, qualities = (next(lines, (0, ""))[1] for _ in range(3))
        if not re.match(r"@\S", header) or plus[:1] != "+" or len(sequence) != len(qualities):
            raise _malformed(path, number, "no whole FASTQ record of four lines starts here")
        read_id, *words = header[1:].split()
        pairs = (word.partition("=") for word in words)
        keys = {_MINKNOW_KEYS[key]: value for key, _, value in pairs if key in _MINKNOW_KEYS}
        yield _record(read_id, 0, sequence, qualities, keys | _tags(words), path)


def _sam(lines: Lines, path: Path) -> Iterator[Record]:
    for number, line in lines:
        if not line or line[0] == "@":
            continue
        fields = line.split("\t")
        if len(fields) < 11 or not re.fullmatch("[0-9]{1,5}", fields[1]):
            raise _malformed(path, number, "it is neither SAM nor FASTQ (for signal, add --model)")
        sequence, qualities = ("" if text == "*" else text for text in fields[9:11])
        if qualities and len(qualities) != len(sequence):
            raise _malformed(path, number, "its bases and qualities differ in number")
        if not int(fields[1]) & _NOT_PRIMARY:
            yield _record(fields[0], int(fields[1]), sequence, qualities, _tags(fields[11:]), path)


def _tags(words: list[str]) -> dict[str, str]:
    return {word[:2]: word[5:] for word in words if word[:2] in _TAGS and word[2:3] == ":"}


def _record(
    read_id: str, flag: int, sequence: str, qualities: str, tags: Mapping[str, Any], origin: Path
) -> Record:
    sequence = sequence.encode("ascii", "replace").decode().upper().replace("U", "T")
    if flag & _REVERSE:
        sequence, qualities = reverse_complement(sequence), qualities[::-1]
    return Record(read_id, sequence, qualities, tags, origin)


def _malformed(path: Path, line: int, problem: str) -> UsageError:
    return UsageError(f"{path}, line {line}: {problem}. {_REMEDY}")
