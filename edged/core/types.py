"""A run, a read and its call: what passes between the stages."""

import hashlib
import math
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edged.core.text import identifier

SIMULATED_FLOW_CELL = "FLO-SIMULATED"
SIMULATED_KIT = "SQK-SIMULATED"
MINION_SAMPLES_PER_SECOND = 512 * 5000

_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_LATEST_MILLISECONDS = 250_000_000_000_000  # in the year 9892: datetime ends soon after


def iso_time(epoch_milliseconds: float) -> str:
    within_range = min(max(round(epoch_milliseconds), 0), _LATEST_MILLISECONDS)
    return (_EPOCH + timedelta(milliseconds=within_range)).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class RunInfo:
    """One acquisition, as the sequencer described it. Any of the texts may be empty."""

    sample_rate_hertz: int
    acquisition_id: str = ""
    protocol_run_id: str = ""
    flow_cell_id: str = ""
    flow_cell_product_code: str = ""
    sequencing_kit: str = ""
    experiment_name: str = ""
    sample_id: str = ""
    position: str = ""
    host: str = ""
    acquisition_start_milliseconds: int = 0  # since 1970
    protocol_start_milliseconds: int = 0

    @cached_property
    def run_id(self) -> str:
        """The acquisition's id or, where the file has none, a stable stand-in."""
        described = (
            f"{self.protocol_run_id}/{self.flow_cell_id}/{self.sample_id}/"
            f"{self.sample_rate_hertz}/{self.acquisition_start_milliseconds}"
        )
        stand_in = hashlib.sha256(described.encode(errors="replace")).hexdigest()[:40]
        return identifier(self.acquisition_id) or stand_in

    @property
    def simulated(self) -> bool:
        return self.flow_cell_product_code == SIMULATED_FLOW_CELL

    def describe_chemistry(self) -> str:
        return (
            f"flow cell {self.flow_cell_product_code.upper() or '(not recorded)'}, "
            f"kit {self.sequencing_kit.upper() or '(not recorded)'}, {self.sample_rate_hertz} Hz"
        )


@dataclass(frozen=True, eq=False)
class Read:
    read_id: str
    signal: NDArray[np.int16]
    run: RunInfo
    calibration_offset: float  # picoamps = calibration_scale * (signal + calibration_offset)
    calibration_scale: float
    file_name: str = ""
    channel: int = 0
    well: int = 0
    read_number: int = 0
    start_sample: int = 0
    minknow_events: int = 0
    pore_type: str = "not_set"
    end_reason: str = "unknown"
    open_pore_picoamps: float = math.nan

    @property
    def start_seconds(self) -> float:
        """From the start of the acquisition."""
        return self.start_sample / self.run.sample_rate_hertz

    @property
    def duration_seconds(self) -> float:
        return len(self.signal) / self.run.sample_rate_hertz

    @property
    def start_time(self) -> str:
        return iso_time(self.run.acquisition_start_milliseconds + int(1000 * self.start_seconds))


@dataclass(frozen=True, eq=False)
class Call:
    read: Read
    model_name: str
    sequence: str
    qualities: str  # Phred + 33
    moves: NDArray[np.uint8]  # one for every `stride` samples; 1 where a base starts
    stride: int
    mean_quality: float
    trimmed_samples: int  # cut from the front
    samples: int  # up to the end of the call, the front trim included
    scaling_strategy: str
    shift_picoamps: float
    scale_picoamps: float


@dataclass(frozen=True, eq=False)
class Skip:
    """A sound read with nothing to call in it."""

    read: Read
    reason: str
