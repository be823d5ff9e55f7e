"""The strand that is in each pore, as far as its chunks have told."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from edged.adaptive.rules import Verdict
from edged.adaptive.stream import Chunk
from edged.core.types import Call


@dataclass(eq=False)
class Strand:
    read_id: str
    channel: int
    start_sample: int
    end_sample: int  # of its latest chunk
    is_control: bool
    arrived_at: float = 0.0  # that chunk
    chunks: int = 0
    chunk_samples: int = 0
    pieces: list[NDArray[np.int16]] = field(default_factory=list)  # until it is decided
    is_waiting: bool = False  # it has signal that has not been called
    is_decided: bool = False
    is_ejecting: bool = False  # whether ejection was on when it was decided
    call: Call | None = None
    called_end_sample: int = 0
    verdict: Verdict = field(default=Verdict("undecided", "ended"))

    @property
    def samples(self) -> int:
        return sum(map(len, self.pieces))

    @property
    def is_ejected(self) -> bool:
        return self.is_ejecting and not self.is_control and self.verdict.kind == "unwanted"

    def add(self, chunk: Chunk, arrived_at: float) -> None:
        if not self.is_decided:
            if chunk.start_sample != self.end_sample:  # signal is never joined across a gap
                self.pieces.clear()
            self.pieces.append(chunk.signal)
            self.is_waiting, self.chunks = True, self.chunks + 1
        self.arrived_at, self.chunk_samples = arrived_at, len(chunk.signal)
        self.end_sample = chunk.start_sample + len(chunk.signal)
