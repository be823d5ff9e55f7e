"""Pores that capture strands, hand them out in chunks, and eject them when asked.

It has no clock of its own: times are in samples since the run began.
"""

import itertools
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.types import Read, RunInfo
from edged.simulate.molecules import Molecule, Sample

CHUNK_SECONDS = 0.8  # MinKNOW 6's
EJECTION_DELAY_SECONDS = 0.2  # from MinKNOW's getting the action to the voltage's reversal
CAPTURE_SECONDS = 1.0  # the mean wait of an open pore
PICOAMPS_A_UNIT = 0.18
_WARM_UP_SECONDS = 1.0
EJECTED, _PASSED, _CUT_SHORT = "data_service_unblock_mux_change", "signal_positive", "api_request"


def calibration_offset(channel: int) -> float:
    """Channels differ, so a client that mixes them up calls badly."""
    return 40.0 * (channel % 7) - 120


class LiveChunk(NamedTuple):
    passage: "Passage"
    start_sample: int
    signal: NDArray[np.int16]


@dataclass(eq=False)
class Passage:
    """One strand's, through a pore."""

    read_id: str
    channel: int  # from 1
    turn: int
    start_sample: int
    molecule: Molecule
    chunked_samples: int = 0
    first_sent_at: float | None = None  # on the monotonic clock
    is_silenced: bool = False
    ejection_sample: int | None = None
    unblock_samples: int = 0
    ejection_id: str = ""

    def signal(self, start: int, end: int) -> NDArray[np.int16]:
        units = self.molecule.picoamps(end)[start:] / PICOAMPS_A_UNIT
        return np.rint(units - calibration_offset(self.channel)).astype(np.int16)


class FlowCell:
    def __init__(
        self,
        sample: Sample,
        run: RunInfo,
        channels: int,
        seed: int,
        finished: Callable[[Passage, int, str], None],
    ) -> None:
        """`finished` hears of each passage, with its samples and its end reason."""
        self._sample, self.run, self._seed, self._finished = sample, run, seed, finished
        self._rate_hertz = run.sample_rate_hertz
        self.now_sample = 0
        self.passages = {c: self._capture(c, 0, self._warm_sample) for c in range(1, channels + 1)}

    def advance(self, now_sample: int) -> list[LiveChunk]:
        """At most one chunk a channel. If time has leapt, the rest follow in later calls."""
        self.now_sample, chunks = now_sample, []
        chunk_samples = round(CHUNK_SECONDS * self._rate_hertz)
        for channel, passage in self.passages.items():
            while (ending := self._ending(passage)) is not None:
                samples, reason = ending
                self._finished(passage, samples, reason)
                open_sample = passage.start_sample + samples
                open_sample += passage.unblock_samples * (reason == EJECTED)
                passage = self._capture(channel, passage.turn + 1, open_sample)
                self.passages[channel] = passage
            start, end = passage.chunked_samples, passage.chunked_samples + chunk_samples
            if passage.start_sample + end <= now_sample:
                passage.chunked_samples = end
                if not passage.is_silenced:
                    signal = passage.signal(start, end)
                    chunks.append(LiveChunk(passage, passage.start_sample + start, signal))
        return chunks

    def eject(self, passage: Passage, now_sample: int, unblock_seconds: float) -> None:
        passage.is_silenced = True
        passage.ejection_sample = now_sample + round(EJECTION_DELAY_SECONDS * self._rate_hertz)
        passage.unblock_samples = round(unblock_seconds * self._rate_hertz)

    def stop(self) -> None:
        for passage in self.passages.values():
            if (samples := self.now_sample - passage.start_sample) > 0:
                self._finished(passage, samples, _CUT_SHORT)
        self.passages = {}

    def without_ejections(self, channel: int) -> Iterator[tuple[Molecule, float]]:
        """The strands that the channel would have had by now, and the samples of each."""
        at: float = self._warm_sample
        for turn in itertools.count():
            at += self._wait_samples(channel, turn)
            if at >= self.now_sample:
                return
            molecule = self._sample.draw(channel - 1, turn)
            yield molecule, min(molecule.samples, self.now_sample - at)
            at += molecule.samples

    def as_read(self, passage: Passage, samples: int, reason: str) -> Read:
        details: dict[str, Any] = {"channel": passage.channel, "well": 1, "end_reason": reason}
        details |= {"read_number": passage.turn + 1, "start_sample": passage.start_sample}
        offset, signal = calibration_offset(passage.channel), passage.signal(0, samples)
        return Read(passage.read_id, signal, self.run, offset, PICOAMPS_A_UNIT, **details)

    @property
    def _warm_sample(self) -> int:
        return round(_WARM_UP_SECONDS * self._rate_hertz)

    def _ending(self, passage: Passage) -> tuple[int, str] | None:
        until = min(self.now_sample, passage.ejection_sample or self.now_sample)
        if (samples := until - passage.start_sample) <= 0:
            return None
        may_have_passed = samples > 0.9 * passage.molecule.samples  # else no signal is made to tell
        if may_have_passed and (whole := len(passage.molecule.picoamps(samples + 1))) <= samples:
            return whole, _PASSED
        return (samples, EJECTED) if until == passage.ejection_sample else None

    def _wait_samples(self, channel: int, turn: int) -> int:
        random = np.random.default_rng([self._seed, turn, channel, 2])
        return 1 + round(random.exponential(CAPTURE_SECONDS) * self._rate_hertz)

    def _capture(self, channel: int, turn: int, open_sample: int) -> Passage:
        name = f"{self.run.acquisition_id}/{channel}/{turn}"
        return Passage(
            str(uuid.uuid5(uuid.NAMESPACE_OID, name)),
            channel,
            turn,
            open_sample + self._wait_samples(channel, turn),
            self._sample.draw(channel - 1, turn),
        )
