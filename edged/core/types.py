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
UNCLASSIFIED = "unclassified"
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
class Modifications:
    """What one model says of one kind of base in a call."""

    model_name: str
    base: str  # the canonical one, such as C
    codes: tuple[str, ...]  # as in the MM tag, such as h and m
    lists_every_site: bool  # MM's `?`. Otherwise a base that is not listed is unmodified
    positions: NDArray[np.int32]  # in the sequence, ascending
    likelihoods: NDArray[np.uint8]  # [positions, codes], as in the ML tag


@dataclass(frozen=True)
class Barcode:
    kit: str
    name: str = UNCLASSIFIED  # or such as barcode01
    alias: str = UNCLASSIFIED  # the sample sheet's, or else the name. Safe as a folder's name
    sample_type: str = "na"  # as in a sample sheet, such as negative_control
    sequence: str = ""
    variant: str = ""
    # Dorado's `bi`: the score; the front's start, length and score; the rear's end, length, score
    evidence: tuple[float, ...] = ()


@dataclass(frozen=True)
class Alignment:
    contig: str
    start: int  # on the contig, from 0, and half open
    end: int
    is_reverse: bool
    query_start: int  # on the sequence as it was called
    query_end: int
    cigar: str  # without the clipping
    mapping_quality: int
    matches: int
    columns: int  # matches, mismatches and gaps
    region_hits: int | None = None  # of a BED file's regions, on its own strand: Dorado's `bh`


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
    is_rna: bool = False  # then the sequence is reversed, and the moves are in the signal's order
    mean_quality_start: int = 60  # the model's: bases that a DNA read's mean quality leaves out
    parent_id: str = ""  # of the read that was split. `read` is then this part of it
    parent_offset_samples: int = 0
    modifications: tuple[Modifications, ...] = ()
    barcode: Barcode | None = None  # None without a barcoding kit
    primer_strand: str = ""  # + or -, where primers tell
    alignments: tuple[Alignment, ...] | None = None  # the primary first; None without a reference


@dataclass(frozen=True, eq=False)
class Skip:
    """A sound read with nothing to call in it."""

    read: Read
    reason: str
