"""Marks published calls against the strands that the simulator drew."""

from pathlib import Path

from isal import igzip

from edged.analysis.edit_distance import identity


class Marker:
    def __init__(self, output: Path, truth: dict[str, str]) -> None:
        self._output, self._truth = output, truth
        self._marked: set[Path] = set()
        self._identity_sum = 0.0
        self.reads = 0
        self.mean_identity: float | None = None

    def mark_new_files(self) -> None:
        for path in sorted(set(self._output.rglob("*.fastq.gz")) - self._marked):
            self._marked.add(path)
            with igzip.open(path, "rb") as file:
                for header, sequence, _, _ in zip(file, file, file, file, strict=True):
                    if truth := self._truth.pop(header[1:].split()[0].decode(), None):
                        self._identity_sum += identity(sequence.decode().strip(), truth)
                        self.reads += 1
                        self.mean_identity = self._identity_sum / self.reads
