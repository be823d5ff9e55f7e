"""Cuts a read into overlapping chunks, and says which steps of each survive the stitching."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from edged.core.errors import UsageError
from edged.networks.catalogue import load_catalogue
from edged.networks.config import ModelConfig

MOST_CHUNK_SAMPLES = 100_000
# Chunks batch only with others of their length: more lengths waste less padding, but fill
# fewer batches.
_LENGTHS = 16
_TRANSFORMER_GRAIN_TOKENS = 16  # as Dorado rounds


class Chunk(NamedTuple):
    start: int  # in samples after the front trim
    samples: int  # what the network sees, padding included
    first_kept_step: int  # both counted from the start of the read
    end_kept_step: int


@dataclass(frozen=True)
class Chunking:
    """Both lengths are multiples of the stride."""

    chunk_samples: int
    overlap_samples: int
    stride: int
    grain_samples: int = 1  # a transformer's chunks are multiples of this as well

    @classmethod
    def for_model(
        cls, config: ModelConfig, chunk_samples: int | None, overlap_samples: int | None
    ) -> "Chunking":
        architecture = config.architecture
        token = architecture.convolution_stride  # an LSTM's stride, and twice a transformer's
        grain = _TRANSFORMER_GRAIN_TOKENS * token if architecture.transformer else 1
        unit = math.lcm(token, grain)
        if chunk_samples is None:
            chunk_samples = load_catalogue().chunk_samples.get(config.name, config.chunk_samples)
        if overlap_samples is None:
            overlap_samples = config.overlap_samples
        chunk, overlap = chunk_samples // unit * unit, overlap_samples // token * token
        if not max(overlap, token) < chunk <= MOST_CHUNK_SAMPLES or overlap < 0:
            raise UsageError(
                f"Chunks of {chunk_samples} samples with an overlap of {overlap_samples} do not "
                f"work for {config.name}. The chunk size must exceed the overlap by {unit} "
                f"samples, and be at most {MOST_CHUNK_SAMPLES:,}."
            )
        return cls(chunk, max(overlap, token), architecture.stride, grain)

    def cut(self, samples: int, fixed_length: bool) -> list[Chunk]:
        """Unless `fixed_length`, chunks shrink to fit, so that short reads need little padding."""
        length = self.chunk_samples if fixed_length else self._fitted_length(samples)
        last_start = _round_up(max(0, samples - length), self.stride)
        starts = [*range(0, last_start, length - self.overlap_samples), last_start]
        # Neighbours meet in the middle of their overlap, away from the edges that lack context.
        seams = [
            (left + length) // self.stride - (left + length - right) // self.stride // 2
            for left, right in pairwise(starts)
        ]
        kept = pairwise([0, *seams, samples // self.stride])
        return [Chunk(start, length, *steps) for start, steps in zip(starts, kept, strict=True)]

    def _fitted_length(self, samples: int) -> int:
        beyond_overlap = samples - self.overlap_samples
        count = max(1, -(-beyond_overlap // (self.chunk_samples - self.overlap_samples)))
        needed = self.overlap_samples + max(1, -(-beyond_overlap // count))
        unit = math.lcm(self.stride, self.grain_samples)
        grain = _round_up(-(-self.chunk_samples // _LENGTHS), unit)
        return min(self.chunk_samples, _round_up(needed, grain))


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
