"""A simulated DNA library: random strands, and the reads that they would give."""

import itertools
import uuid
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.types import SIMULATED_FLOW_CELL, SIMULATED_KIT, Read, RunInfo
from edged.simulate import signal

_CALIBRATION_OFFSET = 10.0
_CALIBRATION_SCALE = 0.18
_LEAST_BASES = 100


class Strand(NamedTuple):
    bases: NDArray[np.uint8]
    truth: str  # what a perfect call holds once it is trimmed
    methylated: NDArray[np.bool_] | None = None


class Library:
    def __init__(self, seed: int, mean_bases: int, start_milliseconds: int = 0) -> None:
        self._random = np.random.default_rng(seed)
        self._mean_bases = mean_bases
        self.truth: dict[str, str] = {}  # by read id; whoever uses an entry may remove it
        self.run = RunInfo(
            sample_rate_hertz=signal.SAMPLE_RATE_HERTZ,
            acquisition_id=self._random.bytes(20).hex(),
            protocol_run_id=self._uuid(),
            flow_cell_id="SIMULATED",
            flow_cell_product_code=SIMULATED_FLOW_CELL,
            sequencing_kit=SIMULATED_KIT,
            experiment_name="simulated",
            sample_id="simulated",
            position="MN00000",
            acquisition_start_milliseconds=start_milliseconds,
            protocol_start_milliseconds=start_milliseconds,
        )

    def reads(self, count: int | None = None) -> Iterator[Read]:
        """Without end, if no count is given."""
        for number in itertools.islice(itertools.count(1), count):
            strand = self._strand()
            picoamps = signal.squiggle(strand.bases, self._random, strand.methylated).picoamps
            read_id = self._uuid()
            self.truth[read_id] = strand.truth
            yield Read(
                read_id=read_id,
                signal=np.rint(picoamps / _CALIBRATION_SCALE - _CALIBRATION_OFFSET).astype(
                    np.int16
                ),
                run=self.run,
                calibration_offset=_CALIBRATION_OFFSET,
                calibration_scale=_CALIBRATION_SCALE,
                channel=int(self._random.integers(1, 513)),
                well=1,
                read_number=number,
                start_sample=number * signal.SAMPLE_RATE_HERTZ,
                end_reason="signal_positive",
            )

    def _strand(self) -> Strand:
        length = max(_LEAST_BASES, int(self._random.gamma(3, self._mean_bases / 3)))
        bases = signal.random_bases(length, self._random)
        return Strand(bases, signal.spell(bases))

    def _uuid(self) -> str:
        return str(uuid.UUID(bytes=self._random.bytes(16), version=4))
