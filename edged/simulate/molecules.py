"""What a simulated flow cell sequences: strands of an invented genome, or recorded reads."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from edged.core.types import Read, RunInfo
from edged.simulate import signal
from edged.simulate.library import Library

STRAND_BASES = 10_000
_GENOME_BASES, _TARGETS, _TARGET_SHARE = 5_000_000, 5, 0.05
_CONTIG = "simulated_genome"
_ADAPTER_BASES = 50  # which lead every strand, and map nowhere
_PIECE_BASES = 1000  # most strands are ejected, so signal is made only as it is needed
_SAMPLES_A_BASE = signal.SAMPLE_RATE_HERTZ / signal.BASES_PER_SECOND
_GOLDEN_SECTION = (5**0.5 - 1) / 2


class Molecule(Protocol):
    name: str

    def picoamps(self, end_sample: int) -> NDArray[np.float32]:
        """From its start. Fewer samples than were asked for mean that it has ended."""

    def target_bases(self, samples: float) -> int:
        """That have passed the pore after so many samples."""

    @property
    def samples(self) -> float:
        """That it takes to pass."""


class Sample(Protocol):
    run: RunInfo

    def draw(self, channel: int, turn: int) -> Molecule:
        """The same whatever was ejected before. Both count from 0."""


def _shuffles(count: int, seed: int) -> Callable[[int], NDArray[np.int64]]:
    """An order for each turn."""
    return lru_cache(256)(lambda turn: np.random.default_rng([seed, turn]).permutation(count))


class Genome:
    """Random bases. Each turn's strands, one a channel, are spread evenly over all their starts.

    Starts are ranked with those that reach a target first, so every turn holds its fair share.
    """

    def __init__(
        self,
        channels: int,
        seed: int = 0,
        genome_bases: int = _GENOME_BASES,
        strand_bases: int = STRAND_BASES,
        target_share: float = _TARGET_SHARE,
    ) -> None:
        self._channels, self._seed, self._strand_bases = channels, seed, strand_bases
        random = np.random.default_rng(seed)
        self.run = Library(seed, strand_bases).run
        self._adapter = signal.random_bases(_ADAPTER_BASES, random)
        self._bases = signal.random_bases(genome_bases, random)
        spacing = genome_bases // _TARGETS
        target_bases = round(target_share * spacing)
        starts = range((spacing - target_bases) // 2, genome_bases, spacing)
        self.targets = [(start, start + target_bases) for start in starts]
        self._is_target = np.zeros(genome_bases, np.bool_)
        reaches = np.zeros(genome_bases - strand_bases + 1, np.bool_)
        for start, end in self.targets:
            self._is_target[start:end] = reaches[max(0, start - strand_bases + 1) : end] = True
        self._ranked_starts = np.argsort(~reaches, kind="stable")
        self._order = _shuffles(channels, seed)

    def write(self, folder: Path) -> tuple[Path, Path]:
        """The reference, and the BED file."""
        reference, regions = folder / "simulated_genome.fasta", folder / "simulated_targets.bed"
        reference.write_text(f">{_CONTIG}\n{signal.spell(self._bases)}\n")
        rows = (f"{_CONTIG}\t{a}\t{b}\ttarget_{n}\n" for n, (a, b) in enumerate(self.targets, 1))
        regions.write_text("".join(rows))
        return reference, regions

    def draw(self, channel: int, turn: int) -> Molecule:
        within_stratum = (self._seed + turn + 1) * _GOLDEN_SECTION % 1
        rank = (self._order(turn)[channel] + within_stratum) / self._channels
        start = int(self._ranked_starts[int(rank * len(self._ranked_starts))])
        span = slice(start, start + self._strand_bases)
        bases, is_target = self._bases[span], self._is_target[span]
        random = np.random.default_rng([self._seed, turn, channel, 1])
        if is_reverse := random.random() < 0.5:
            bases, is_target = 3 - bases[::-1], is_target[::-1]
        name = f"{span.start}-{span.stop}{'+-'[is_reverse]}"
        return _Strand(name, np.concatenate([self._adapter, bases]), is_target, random)


class _Strand:
    def __init__(
        self,
        name: str,
        bases: NDArray[np.uint8],
        is_target: NDArray[np.bool_],
        random: np.random.Generator,
    ) -> None:
        self.name, self._unmade, self._is_target, self._random = name, bases, is_target, random
        self.samples = len(bases) * _SAMPLES_A_BASE  # within a percent of what is made
        self._made = np.zeros(0, np.float32)

    def picoamps(self, end_sample: int) -> NDArray[np.float32]:
        while len(self._made) < end_sample and len(self._unmade):
            piece, self._unmade = np.split(self._unmade, [_PIECE_BASES])
            self._made = np.append(self._made, signal.squiggle(piece, self._random).picoamps)
        return self._made[:end_sample]

    def target_bases(self, samples: float) -> int:
        passed_bases = max(0, round(samples / _SAMPLES_A_BASE) - _ADAPTER_BASES)
        return int(np.count_nonzero(self._is_target[:passed_bases]))


class Recording:
    """At each turn the reads are dealt out anew. Which of them are targets is not known."""

    def __init__(self, reads: Sequence[Read], seed: int = 0) -> None:
        self._reads, self._order = reads, _shuffles(len(reads), seed)
        self.run = replace(reads[0].run, experiment_name="simulated", sample_id="replayed")

    def draw(self, channel: int, turn: int) -> Molecule:
        return _Recorded(self._reads[self._order(turn)[channel % len(self._reads)]])


class _Recorded:
    def __init__(self, read: Read) -> None:
        self.name, self.samples, self._read = read.read_id, len(read.signal), read

    def picoamps(self, end_sample: int) -> NDArray[np.float32]:
        read = self._read
        raw = read.signal[:end_sample].astype(np.float32)
        return np.float32(read.calibration_scale) * (raw + np.float32(read.calibration_offset))

    def target_bases(self, samples: float) -> int:
        return 0
