"""Single- and multi-read FAST5 files, gzip or VBZ."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import vbz_h5py_plugin  # noqa: F401 (importing it registers the VBZ filter)

from edged.core.errors import IncompleteInputError
from edged.core.text import identifier
from edged.core.types import Read, RunInfo
from edged.reads.attributes import as_text, read_from_attributes, run_from_attributes
from edged.reads.signal_file import Entry, SignalFile

_HEADER_BYTES = 96


class Fast5File(SignalFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            # Even a shared lock would make MinKNOW's own open fail.
            self._file = h5py.File(path, "r", locking=False)
        except OSError as error:
            # HDF5 has no footer, but its header gives the length that the file should have.
            signs = ("truncated file", "already open for write")
            if any(sign in str(error) for sign in signs) or path.stat().st_size < _HEADER_BYTES:
                raise IncompleteInputError(
                    f"{path} is not complete. It can be called once its writer has closed it; "
                    "if it is a copy that was cut short, copy it again."
                ) from error
            raise
        # For each read: the group with its signal, and the group with its channel and run.
        if "UniqueGlobalKey" in self._file:
            names = self._file["Raw/Reads"]
            self._groups = [(f"Raw/Reads/{name}", "UniqueGlobalKey") for name in names]
        else:
            names = [name for name in self._file if as_text(name).startswith("read_")]
            self._groups = [(f"{as_text(name)}/Raw", name) for name in names]
            if not names and "file_version" not in self._file.attrs:
                raise ValueError("it is HDF5, but holds no raw reads")
        self._runs: dict[tuple[str, float], RunInfo] = {}

    def close(self) -> None:
        self._file.close()

    def _entries(self, first_row: int) -> Iterator[Entry]:
        for row in range(first_row, len(self._groups)):
            try:
                raw = self._file[self._groups[row][0]]
                read_id = identifier(as_text(raw.attrs["read_id"]))
                yield Entry(row, read_id, len(raw["Signal"]), self._run(row))
            except (KeyError, OSError, RuntimeError, TypeError, ValueError):
                yield Entry(row, "", 0, self._any_run())

    def _read(self, row: int) -> Read:
        raw, context = (self._file[name] for name in self._groups[row])
        attributes: dict[str, Any] = {**context.attrs, **context["channel_id"].attrs, **raw.attrs}
        if "end_reason" in attributes:
            codes = h5py.check_enum_dtype(raw.attrs.get_id("end_reason").dtype) or {}
            labels = {code: label for label, code in codes.items()}
            attributes["end_reason"] = labels.get(attributes["end_reason"])
        signal = raw["Signal"][()].astype(np.int16, casting="same_kind", copy=False)
        return read_from_attributes(attributes, signal, self._run(row), self.path.name)

    def _run(self, row: int) -> RunInfo:
        context = self._file[self._groups[row][1]]
        tracking = context["tracking_id"].attrs if "tracking_id" in context else context.attrs
        key = (as_text(tracking.get("run_id")), context["channel_id"].attrs["sampling_rate"])
        if key not in self._runs:
            tags = context["context_tags"].attrs if "context_tags" in context else {}
            self._runs[key] = run_from_attributes({**tags, **tracking}, key[1])
        return self._runs[key]

    def _any_run(self) -> RunInfo:
        """A run to count a corrupt record under."""
        for row in range(len(self._groups)):
            try:
                return self._run(row)
            except (KeyError, OSError, RuntimeError, TypeError, ValueError):
                continue
        raise ValueError("no read describes its run")
