"""One read on its way through the basecaller."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edged.basecall.chunks import Chunk
from edged.basecall.engine import Engine
from edged.basecall.quality import call_quality
from edged.basecall.rna import adapter_samples
from edged.basecall.scaling import LEAST_TRIM_SAMPLES, Scale, find_scale, front_trim_samples
from edged.core.types import Call, Read, Skip

LEAST_BASES = 5
TOO_SHORT = "too short"
FLAT = "flat"


class Strand:
    def __init__(
        self, read: Read, scale: Scale, engine: Engine, trimmed_samples: int | None = None
    ) -> None:
        self._read, self._scale, self._config = read, scale, engine.model.config
        self._stride = engine.chunking.stride
        if trimmed_samples is None:  # RNA's cut comes before its scale, and is given
            trimmed_samples = front_trim_samples(read.signal, scale, self._config.scaling)
        self._trimmed_samples = trimmed_samples
        self._raw = read.signal[self._trimmed_samples :]
        self.chunks = engine.chunking.cut(len(self._raw), engine.fixed_shape)
        self._chunks_left = len(self.chunks)
        # For each step, 0 or the base that starts there. Chunks fill their own stretch of these,
        # in any order, and that is all the stitching there is.
        self._letters = np.zeros(len(self._raw) // self._stride, np.uint8)
        self._qualities = np.zeros_like(self._letters)

    @property
    def done(self) -> bool:
        return self._chunks_left == 0

    def signal_of(self, chunk: Chunk) -> NDArray[np.float32]:
        scaled = self._scale.apply(self._raw[chunk.start : chunk.start + chunk.samples])
        # Padding repeats the signal: the network has never seen a flat line.
        return scaled if len(scaled) == chunk.samples else np.resize(scaled, chunk.samples)

    def steps_in(self, chunk: Chunk) -> int:
        """Without the padding."""
        return min(chunk.samples, len(self._raw) - chunk.start) // self._stride

    def store(self, chunk: Chunk, letters: NDArray[np.uint8], qualities: NDArray[np.uint8]) -> None:
        offset = chunk.start // self._stride
        in_read = slice(chunk.first_kept_step, chunk.end_kept_step)
        in_chunk = slice(chunk.first_kept_step - offset, chunk.end_kept_step - offset)
        self._letters[in_read], self._qualities[in_read] = letters[in_chunk], qualities[in_chunk]

    def mark_done(self, chunk: Chunk) -> int:
        """Returns the chunk's share of the read's samples."""
        self._chunks_left -= 1
        samples = (chunk.end_kept_step - chunk.first_kept_step) * self._stride
        left_over = len(self._read.signal) - len(self._letters) * self._stride
        return samples + left_over if self.done else samples

    def finish(self) -> Call | Skip:
        moves = self._letters != 0
        config = self._config
        direction = -1 if config.is_rna else 1  # RNA passes through the pore tail first
        sequence = self._letters[moves][::direction].tobytes().decode()
        qualities = self._qualities[moves][::direction].tobytes().decode()
        if len(qualities) < LEAST_BASES:
            return Skip(self._read, TOO_SHORT)
        return Call(
            read=self._read,
            model_name=config.name,
            sequence=sequence,
            qualities=qualities,
            moves=moves.view(np.uint8),
            stride=self._stride,
            mean_quality=call_quality(
                sequence, qualities, config.is_rna, config.mean_quality_start
            ),
            trimmed_samples=self._trimmed_samples,
            samples=len(self._read.signal),
            scaling_strategy=config.scaling.strategy,
            shift_picoamps=self._scale.shift_picoamps,
            scale_picoamps=self._scale.scale_picoamps,
            is_rna=config.is_rna,
            mean_quality_start=config.mean_quality_start,
        )


def prepare(read: Read, engine: Engine) -> Strand | Skip:
    if len(read.signal) < LEAST_TRIM_SAMPLES + LEAST_BASES * engine.chunking.stride:
        return Skip(read, TOO_SHORT)
    config = engine.model.config
    trimmed = adapter_samples(read, config.sample_type) if config.is_rna else None
    scale = find_scale(
        replace(read, signal=read.signal[trimmed:]) if trimmed else read, config.scaling
    )
    return Strand(read, scale, engine, trimmed) if scale else Skip(read, FLAT)
