"""Finds signal files, and opens each by its content. The parsers load only when needed."""

import os
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path

from edged.core.errors import (
    DamagedInputError,
    EdgedError,
    IncompleteInputError,
    UnreadyInputError,
    UsageError,
    cause,
)
from edged.core.text import natural_order
from edged.core.types import Read, RunInfo
from edged.reads.signal_file import SignalFile, reading

_SUFFIXES = (".pod5", ".pod5.tmp", ".fast5", ".blow5")
_POD5, _HDF5, _BLOW5 = b"\x8bPOD\r\n\x1a\n", b"\x89HDF\r\n\x1a\n", b"BLOW5\x01"


def is_signal_name(name: str) -> bool:
    # Hidden names are other programs' business, such as macOS's `._` companions.
    return name.lower().endswith(_SUFFIXES) and not name.startswith(".")


def find_signal_files(data: Path, recursive: bool) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise UsageError(f"{error.filename} cannot be listed: {cause(error)}. Check the path.")

    if os.path.isfile(data):  # noqa: PTH113 (Path.is_file raises where permission is lacking)
        return [data]
    found: list[Path] = []
    for folder, subfolders, names in os.walk(data, onerror=refuse):
        found += [Path(folder, name) for name in names if is_signal_name(name)]
        subfolders[:] = [s for s in subfolders if recursive and s[0] != "." and s != "lost+found"]
    if not found:
        advice = "Check the path" if recursive else "Add --recursive to look in its subfolders"
        raise UsageError(f"{data} holds no POD5, FAST5 or BLOW5 files. {advice}.")
    return sorted(found, key=natural_order)


def open_signal_file(path: Path) -> SignalFile:
    with reading(path, "it cannot be opened"):
        if path.exists() and not path.is_file():
            raise DamagedInputError(f"{path} is not a regular file. Move it out of the way.")
        with path.open("rb") as file:
            start = file.read(len(_POD5))
        if start == _POD5:
            from edged.reads.pod5_file import ClosedPod5, has_footer
            from edged.reads.pod5_tail import OpenPod5

            return ClosedPod5(path) if has_footer(path) else OpenPod5(path)
        if start == _HDF5:
            from edged.reads.fast5_file import Fast5File

            return Fast5File(path)
        if start.startswith(_BLOW5):
            return _open_blow5(path)
    # Some ways of copying reserve the whole length first, as zeros.
    if not any(start) or any(magic.startswith(start) for magic in (_POD5, _HDF5, _BLOW5)):
        raise IncompleteInputError(
            f"{path} is empty so far. It can be called once its writer has filled it; "
            "if it is a copy that was cut short, copy it again."
        )
    raise DamagedInputError(
        f"{path} is not a POD5, FAST5 or BLOW5 file: it starts with other bytes. "
        "Use the raw signal that MinKNOW wrote, or copy the file again."
    )


def sound_reads(
    path: Path,
    report: Callable[[EdgedError], None],
    runs: Container[RunInfo] | None = None,
    timed: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Iterator[Read]:
    """The file's reads, or those of `runs`. Whatever cannot be read is reported and passed over."""
    try:
        with closing(open_signal_file(path)) as file:
            for entry in file.entries():
                if runs is None or entry.run in runs:
                    try:
                        with timed():
                            read = file.read(entry)
                        yield read
                    except DamagedInputError as error:
                        report(error)
    except (DamagedInputError, UnreadyInputError) as error:
        report(error)


def _open_blow5(path: Path) -> SignalFile:
    try:
        from edged.reads.blow5_file import Blow5File
    except ImportError as error:
        raise UnreadyInputError(
            f"{path} is BLOW5, and the package that reads it is missing. Run: pip install pyslow5"
        ) from error
    return Blow5File(path)
