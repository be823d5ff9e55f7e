"""How many reads go into one task."""

import math

from edged.basecall.chunks import Chunking

_ENOUGH_READS = 2000


class TaskRoom:
    """A GPU pads every batch to one shape, so its tasks go on until their last batch is full."""

    def __init__(
        self, enough_samples: int, batch_chunks: int, fixed_chunking: Chunking | None
    ) -> None:
        self._enough_samples = enough_samples
        self._batch_chunks, self._chunking = batch_chunks, fixed_chunking
        self._samples = self._chunks = 0

    def takes(self, samples: int, reads_so_far: int) -> bool:
        if self._samples < self._enough_samples and reads_so_far < _ENOUGH_READS:
            return True
        # Repeats fill no batch, and must not make a task endless.
        if not self._chunking or reads_so_far >= _ENOUGH_READS + self._batch_chunks:
            return False
        return self._chunks_of(samples) <= -self._chunks % self._batch_chunks

    def add(self, samples: int) -> None:
        self._samples += samples
        self._chunks += self._chunks_of(samples)

    def _chunks_of(self, samples: int) -> int:
        if not (chunking := self._chunking):
            return 0
        step_samples = chunking.chunk_samples - chunking.overlap_samples
        return max(1, math.ceil((samples - chunking.overlap_samples) / step_samples))
