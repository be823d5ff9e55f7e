"""MinKNOW's names for folders and files."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

from edged.core.text import path_word
from edged.core.types import RunInfo
from edged.networks.catalogue import tier_of

SUFFIXES = {"fastq": ".fastq.gz", "bam": ".bam"}
_PASS_QUALITY_BY_TIER = {"fast": 8.0, "hac": 9.0, "sup": 10.0}
_RAW_FOLDER = re.compile(r"(pod5|fast5|blow5|slow5)(_(pass|fail|skip))?", re.IGNORECASE)
# Only an alias can hold an underscore.
_BATCH_NAME = re.compile(
    r"(?P<cell>[A-Za-z0-9-]+)_(?P<verdict>pass|fail)_(?:(?P<alias>[\w-]+)_)?(?P<ids>(?:[A-Za-z0-9-]+_){2})"
    r"(?P<number>[0-9]+)\.(?P<kind>fastq\.gz|bam)",
    re.ASCII,
)


class BatchName(NamedTuple):
    stem: str  # <flow cell>_<protocol run>_<acquisition>
    stream: str  # pass or fail, and after a slash the barcode's alias, if there is one
    number: int
    kind: str  # fastq or bam

    @classmethod
    def parse(cls, name: str) -> "BatchName | None":
        if found := _BATCH_NAME.fullmatch(name):
            stem = f"{found['cell']}_{found['ids'][:-1]}"
            stream = "/".join(filter(None, (found["verdict"], found["alias"])))
            return cls(stem, stream, int(found["number"]), found["kind"].split(".")[0])
        return None

    @classmethod
    def parse_hidden(cls, path: Path) -> "BatchName | None":
        if path.name.startswith(".") and path.suffix == ".part":
            for suffix in SUFFIXES.values():
                if (found := cls.parse(path.stem[1:] + suffix)) and found.run_folder(path):
                    return found
        return None

    @property
    def name(self) -> str:
        flow_cell, _, ids = self.stem.partition("_")
        stream = self.stream.replace("/", "_")
        return f"{flow_cell}_{stream}_{ids}_{self.number}{SUFFIXES[self.kind]}"

    def run_folder(self, path: Path) -> Path | None:
        """None if this batch's file does not belong at `path`."""
        parts = f"{self.kind}_{self.stream}".split("/")
        return path.parents[len(parts)] if list(path.parent.parts[-len(parts) :]) == parts else None

    def path(self, run_folder: Path) -> Path:
        return run_folder / f"{self.kind}_{self.stream}" / self.name

    def hidden_path(self, run_folder: Path) -> Path:
        """With a dot and without its suffix, so that no program watching the folder takes it."""
        return self.path(run_folder).with_name(f".{self.name.partition('.')[0]}.part")


def run_stem(run: RunInfo) -> str:
    ids = f"{path_word(run.protocol_run_id, 8)}_{path_word(run.run_id, 8)}"
    return f"{path_word(run.flow_cell_id)}_{ids}"


def run_folder(below_watched: PurePath) -> tuple[PurePath, bool]:
    """A signal file's run folder, and whether the file is in MinKNOW's temporary tree."""
    parts = list(below_watched.parent.parts)
    temporary = "tmp" in parts
    if temporary:
        index = parts.index("tmp")
        del parts[index - 1 if parts[:index][-1:] == ["reads"] else index : index + 1]
    raw_folders = [index for index, part in enumerate(parts) if _RAW_FOLDER.fullmatch(part)]
    # Signal lies in the raw folder, or one below it: by barcode, or numbered.
    if raw_folders and raw_folders[-1] >= len(parts) - 2:
        del parts[raw_folders[-1] :]
    return PurePath(*parts), temporary


def pass_quality(model_name: str) -> float:
    return _PASS_QUALITY_BY_TIER[tier_of(model_name) or "hac"]
