"""A simulated barcoded run: tiled amplicons of an invented genome, from a few samples."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from edged.analysis.kits import find_kit
from edged.simulate import signal
from edged.simulate.library import Library, Strand

KIT = "SQK-NBD114-24"
_AMPLICONS, _STEP_BASES, _OVERLAP_BASES = 12, 500, 70
_CODES = bytes.maketrans(b"ACGT", bytes(range(4)))


class InventedSample(NamedTuple):
    alias: str
    share: float  # of the reads
    methylated_share: float  # of its CpG sites
    missing_amplicon: int | None = None
    kind: str = "test_sample"


SAMPLES = (
    InventedSample("river-1", 0.32, 0.8),
    InventedSample("river-2", 0.27, 0.5, missing_amplicon=7),
    InventedSample("well-1", 0.24, 0.1),
    InventedSample("well-2", 0.165, 0.3),
    InventedSample("blank", 0.005, 0.0, kind="negative_control"),
)


class AmpliconLibrary(Library):
    def __init__(self, seed: int, start_milliseconds: int = 0) -> None:
        super().__init__(seed, _STEP_BASES, start_milliseconds)
        self._genome = signal.random_bases(_AMPLICONS * _STEP_BASES + _OVERLAP_BASES, self._random)
        self._kit = find_kit(KIT)

    def write_inputs(self, folder: Path) -> dict[str, Path]:
        """The sheet, reference and BED file, under the names of their settings."""
        run = self.run
        sheet = "flow_cell_id,experiment_id,kit,barcode,alias,type\n" + "".join(
            f"{run.flow_cell_id},{run.experiment_name},{KIT},{barcode},{each.alias},{each.kind}\n"
            for barcode, each in zip(self._kit.barcode_names, SAMPLES, strict=False)
        )
        regions = "".join(
            f"simulated\t{span.start}\t{span.stop}\tamplicon_{index + 1}\n"
            for index, span in enumerate(map(_span, range(_AMPLICONS)))
        )
        files = {
            "sample_sheet": ("simulated_samples.csv", sheet),
            "reference": ("simulated.fasta", f">simulated\n{signal.spell(self._genome)}\n"),
            "bed_file": ("simulated_amplicons.bed", regions),
        }
        for name, text in files.values():
            (folder / name).write_text(text)
        return {key: folder / name for key, (name, _) in files.items()}

    def _strand(self) -> Strand:
        random = self._random
        number = int(random.choice(len(SAMPLES), p=[each.share for each in SAMPLES]))
        sample = SAMPLES[number]
        amplicon = random.choice([n for n in range(_AMPLICONS) if n != sample.missing_amplicon])
        insert = self._genome[_span(amplicon)]
        if random.random() < 0.5:
            insert = 3 - insert[::-1]
        ends = self._kit.ends(self._kit.barcode_names[number])
        front, rear = (np.frombuffer(end.encode().translate(_CODES), np.uint8) for end in ends)
        is_cpg = np.append((insert[:-1] == 1) & (insert[1:] == 2), False)
        methylated = is_cpg & (random.random(len(insert)) < sample.methylated_share)
        bases = np.concatenate([front, insert, rear])
        return Strand(bases, signal.spell(insert), np.pad(methylated, (len(front), len(rear))))


def _span(amplicon: int) -> slice:
    return slice(amplicon * _STEP_BASES, (amplicon + 1) * _STEP_BASES + _OVERLAP_BASES)
