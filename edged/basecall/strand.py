"""One read on its way through the basecaller."""

import numpy as np
from numpy.typing import NDArray

from edged.basecall.chunks import Chunk
from edged.basecall.engine import Engine
from edged.basecall.quality import mean_quality
from edged.basecall.scaling import LEAST_TRIM_SAMPLES, Scale, find_scale, front_trim_samples
from edged.core.types import Call, Read, Skip

LEAST_BASES = 5
TOO_SHORT = "too short"
FLAT = "flat"


class Strand:
    def __init__(self, read: Read, scale: Scale, engine: Engine) -> None:
        self._read, self._scale, self._config = read, scale, engine.model.config
        self._stride = engine.chunking.stride
        self._trimmed_samples = front_trim_samples(read.signal, scale, self._config.scaling)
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
        qualities = self._qualities[moves]
        if len(qualities) < LEAST_BASES:
            return Skip(self._read, TOO_SHORT)
        return Call(
            read=self._read,
            model_name=self._config.name,
            sequence=self._letters[moves].tobytes().decode(),
            qualities=qualities.tobytes().decode(),
            moves=moves.view(np.uint8),
            stride=self._stride,
            mean_quality=mean_quality(qualities, self._config.mean_quality_start),
            trimmed_samples=self._trimmed_samples,
            samples=len(self._read.signal),
            scaling_strategy=self._config.scaling.strategy,
            shift_picoamps=self._scale.shift_picoamps,
            scale_picoamps=self._scale.scale_picoamps,
        )


def prepare(read: Read, engine: Engine) -> Strand | Skip:
    if len(read.signal) < LEAST_TRIM_SAMPLES + LEAST_BASES * engine.chunking.stride:
        return Skip(read, TOO_SHORT)
    scale = find_scale(read, engine.model.config.scaling)
    return Strand(read, scale, engine) if scale else Skip(read, FLAT)
