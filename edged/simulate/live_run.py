"""A simulated run in real time: its flow cell, its stream of live reads, and its POD5 files."""

import queue
import secrets
import threading
import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from edged.core.errors import EdgedError, cause
from edged.simulate import flow_cell
from edged.simulate.flow_cell import FlowCell, LiveChunk, Passage
from edged.simulate.molecules import Sample
from edged.simulate.sequencer import Pace, RunFolder
from edged.simulate.truth import Truth

POSITION = "MS00000"
SUCCESS, READ_FINISHED, READ_TOO_LONG = range(3)  # as MinKNOW answers actions
_TICK_SECONDS = 0.1
_MOST_WAITING_TICKS = 300


@dataclass(eq=False)
class Listener:
    """A client of the stream. It gets the sample, the chunks and the answers of each tick."""

    channels: range
    latest_samples: float  # beyond which a strand is not ejected; 0 for no limit
    ticks: queue.Queue[tuple[int, list[LiveChunk], list[tuple[str, int]]]] = field(
        default_factory=lambda: queue.Queue(_MOST_WAITING_TICKS)
    )


class LiveRun:
    """`play` blocks, and any other thread may call the rest."""

    def __init__(
        self, sample: Sample, channels: int, seed: int = 0, signal_folder: Path | None = None
    ) -> None:
        started_milliseconds = int(1000 * time.time())
        # The strands are seeded. The ids are not, or a second rehearsal would be a repeat.
        self.run = replace(
            sample.run,
            acquisition_id=secrets.token_hex(20),
            protocol_run_id=str(uuid.uuid4()),
            position=POSITION,
            acquisition_start_milliseconds=started_milliseconds,
            protocol_start_milliseconds=started_milliseconds,
        )
        self.channels, self.signal_folder = channels, signal_folder
        self.truth = Truth()
        self.ended_as: dict[str, tuple[str, str]] | None = None  # if wanted: name and end reason
        self.is_scanning = False  # as MinKNOW's phase tells. The pores go on
        self.has_listener, self.is_over = threading.Event(), threading.Event()
        self.listener: Listener | None = None
        self._cell = FlowCell(sample, self.run, channels, seed, self._finish)
        self._folder: RunFolder | None = None
        self._answers: list[tuple[str, int]] = []
        self._lock = threading.Lock()
        self._started_at: float | None = None

    @property
    def now_sample(self) -> int:
        if self._started_at is None or self.is_over.is_set():
            return self._cell.now_sample
        return int((time.monotonic() - self._started_at) * self.run.sample_rate_hertz)

    def play(self, seconds: float, stop: threading.Event) -> dict[str, Any]:
        """Returns the truth's figures."""
        end_sample = seconds * self.run.sample_rate_hertz
        try:
            if self.signal_folder:
                self._folder = RunFolder(self.signal_folder, self.run, Pace(file_seconds=60))
            self._started_at = time.monotonic()
            while self._cell.now_sample < end_sample and not stop.wait(
                -(time.monotonic() - self._started_at) % _TICK_SECONDS
            ):
                self._tick(int(min(self.now_sample, end_sample + 1)))
            with self._lock:
                self._cell.stop()
            if self._folder:
                self._folder.finish()
        except (OSError, RuntimeError) as error:  # the POD5 library raises the second for the first
            raise EdgedError(
                f"{self.signal_folder} cannot be written: {cause(error)}. Make room there."
            ) from error
        finally:
            self.is_over.set()
        return self.truth.figures(self._cell, self.channels)

    def listen(self, listener: Listener) -> None:
        """In place of any other."""
        self.listener = listener
        self.has_listener.set()

    def act(
        self,
        listener: Listener,
        action_id: str,
        channel: int,
        read_id: str,
        unblock_seconds: float | None,
    ) -> None:
        """Without `unblock_seconds`, the strand's chunks are no longer sent."""
        with self._lock:
            passage = self._cell.passages.get(channel)
            if not passage or passage.read_id != read_id or passage.ejection_sample:
                self._answers.append((action_id, READ_FINISHED))
                return
            if passage.first_sent_at and not passage.is_silenced:
                self.truth.decision_seconds.append(time.monotonic() - passage.first_sent_at)
            passage.is_silenced, now_sample = True, self.now_sample
            if unblock_seconds is None:
                self._answers.append((action_id, SUCCESS))
            elif 0 < listener.latest_samples < now_sample - passage.start_sample:
                self._answers.append((action_id, READ_TOO_LONG))
            else:
                passage.ejection_id = action_id
                self._cell.eject(passage, now_sample, unblock_seconds)

    def _tick(self, now_sample: int) -> None:
        with self._lock:
            chunks = self._cell.advance(now_sample)
            answers, self._answers = self._answers, []
        if (listener := self.listener) and not listener.ticks.full():
            chunks = [chunk for chunk in chunks if chunk.passage.channel in listener.channels]
            for chunk in chunks:
                chunk.passage.first_sent_at = chunk.passage.first_sent_at or time.monotonic()
            listener.ticks.put((now_sample, chunks, answers))

    def _finish(self, passage: Passage, samples: int, reason: str) -> None:
        self.truth.add(passage, samples, reason)
        if self.ended_as is not None:
            self.ended_as[passage.read_id] = passage.molecule.name, reason
        if passage.ejection_sample:
            answer = SUCCESS if reason == flow_cell.EJECTED else READ_FINISHED
            self._answers.append((passage.ejection_id, answer))
        if self._folder:
            seconds = self._cell.now_sample / self.run.sample_rate_hertz
            self._folder.add(self._cell.as_read(passage, samples, reason), seconds)
