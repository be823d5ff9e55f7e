"""Decides the strands of one stream. Only a sure and timely verdict ejects."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np

from edged.adaptive import rules
from edged.adaptive.calling import live_read
from edged.adaptive.minknow import Position
from edged.adaptive.record import Record
from edged.adaptive.rules import Verdict
from edged.adaptive.strands import Strand
from edged.adaptive.stream import Action, Chunk, Delivery, Stream
from edged.analysis.alignment import Aligner
from edged.basecall.caller import Basecaller
from edged.core.settings import Adaptive
from edged.core.types import Call
from edged.networks.choice import mismatch

_ROUND_SECONDS = 0.2  # of calling, after which newer chunks get their turn
_IDLE_SECONDS = 0.2
_SILENT_SECONDS = 5  # after which a strand has left its pore
# MinKNOW dates a strand that began before the stream from the stream's start, so it may be long.
_JOINING_SECONDS = 0.5
_KEPT_SHARE = 0.8  # of the speed's history, at each round


@dataclass(frozen=True)
class Tools:
    caller: Basecaller
    aligner: Aligner
    right_of_way: Callable[[], AbstractContextManager[None]]


class Decider:
    def __init__(
        self,
        position: Position,
        stream: Stream,
        tools: Tools,
        record: Record,
        settings: Adaptive,
        may_eject: Callable[[], bool],
    ) -> None:
        self._position, self._stream, self._tools = position, stream, tools
        self._record, self._settings, self._may_eject = record, settings, may_eject
        self._rate_hertz = position.run.sample_rate_hertz
        # The wrong model may be sure of calls that map nowhere, and all would then be ejected.
        self._trusts_unmapped = mismatch(tools.caller.engine.model, position.run) is None
        self._first_sample = stream.clock.samples + _JOINING_SECONDS * self._rate_hertz
        self._strands: dict[int, Strand] = {}
        self._unanswered: dict[int, Strand] = {}  # each channel's latest ejection
        self._decided: list[Strand] = []  # and neither logged nor acted on yet
        self._called_samples = self._called_seconds = 0.0

    def step(self) -> None:
        """Takes in what has come, and decides as much as fits into one round."""
        is_busy = any(strand.is_waiting for strand in self._strands.values())
        for delivery in self._stream.take(0 if is_busy else _IDLE_SECONDS):
            self._take(delivery)
        if chosen := self._choose(time.monotonic()):
            with self._tools.right_of_way():
                self._judge(chosen)
        self._act()

    def finish(self) -> None:
        """The stream has gone, so whatever is in the pores is sequenced."""
        for strand in list(self._strands.values()):
            self._end(strand, "interrupted")
        decided, self._decided = self._decided, []
        self._record.note(decided, time.monotonic(), self._lag_seconds)

    def _take(self, delivery: Delivery) -> None:
        if delivery.outcomes:
            for strand in [s for s in self._unanswered.values() if s.read_id in delivery.outcomes]:
                del self._unanswered[strand.channel]
                seconds = delivery.arrived_at - self._stream.clock.time_of(strand.start_sample)
                outcome = delivery.outcomes[strand.read_id]
                self._record.note_outcome(outcome, seconds * self._rate_hertz)
        for chunk in delivery.chunks:
            if chunk.read_start_sample > self._first_sample:
                self._add(chunk, delivery.arrived_at)

    def _add(self, chunk: Chunk, arrived_at: float) -> None:
        strand = self._strands.get(chunk.channel)
        if strand and strand.read_id != chunk.read_id:
            self._end(strand, "ended")
            strand = None
        if not (chunk.is_strand and chunk.channel in self._position.calibrations):
            return
        if strand is None:
            is_control = rules.is_control(chunk.channel, self._settings.control_percent)
            strand = self._strands[chunk.channel] = Strand(
                chunk.read_id,
                chunk.channel,
                chunk.read_start_sample,
                chunk.start_sample,
                is_control,
            )
        strand.add(chunk, arrived_at)
        if strand.is_waiting and self._is_late(strand, arrived_at):
            self._decide(strand, Verdict("undecided", "late"))

    def _choose(self, now: float) -> list[Strand]:
        """The newest first: in order of arrival, an overload would make every strand late."""
        waiting = []
        for strand in self._strands.values():
            if strand.is_waiting and self._is_late(strand, now):
                self._decide(strand, Verdict("undecided", "overloaded"))
            elif strand.is_waiting:
                waiting.append(strand)
            elif now - strand.arrived_at > _SILENT_SECONDS:
                self._close(strand, "ended")
        waiting.sort(key=lambda strand: -strand.end_sample)
        engine = self._tools.caller.engine
        least = engine.batch_chunks if engine.fixed_shape else engine.lanes
        room_samples = _ROUND_SECONDS * self._called_samples / max(self._called_seconds, 1e-9)
        fitting = np.cumsum([strand.samples for strand in waiting]) <= room_samples
        return waiting[: max(least, int(fitting.sum()))]

    def _judge(self, strands: list[Strand]) -> None:
        started, position = time.monotonic(), self._position
        reads = [
            live_read(
                s.read_id, np.concatenate(s.pieces), position.run, position.calibrations[s.channel]
            )
            for s in strands
        ]
        for strand, call in zip(strands, self._tools.caller.call(reads), strict=True):
            strand.is_waiting, verdict = False, Verdict("undecided", "unsure")
            if isinstance(call, Call):
                strand.call, strand.called_end_sample = call, strand.end_sample
                alignments = self._tools.aligner.align(call.sequence, secondary=True)
                if alignments or self._trusts_unmapped:
                    verdict = rules.judge(call, alignments, self._record.targets, self._settings)
            next_end_sample = strand.end_sample + strand.chunk_samples
            has_time = (
                next_end_sample - strand.start_sample
                < self._settings.latest_seconds * self._rate_hertz
            )
            if verdict.kind != "undecided" or not has_time:
                self._decide(strand, verdict)
        samples = sum(len(read.signal) for read in reads)
        self._record.tally.called_samples += samples
        self._called_samples = _KEPT_SHARE * self._called_samples + samples
        self._called_seconds = _KEPT_SHARE * self._called_seconds + time.monotonic() - started

    def _decide(self, strand: Strand, verdict: Verdict) -> None:
        strand.verdict, strand.is_decided, strand.is_waiting = verdict, True, False
        strand.pieces = []
        self._decided.append(strand)

    def _act(self) -> None:
        """The switch and the time are looked at last. Nothing is ejected before it is logged."""
        decided, self._decided, now = self._decided, [], time.monotonic()
        is_ejecting = self._may_eject()
        for strand in decided:
            strand.is_ejecting = is_ejecting
            if strand.verdict.kind == "unwanted" and self._is_late(strand, now):
                strand.verdict = strand.verdict._replace(kind="undecided", reason="late")
        self._record.note(decided, now, self._lag_seconds)
        # A wanted strand gets no action, so that its further chunks tell how long it is.
        present = (strand for strand in decided if self._strands.get(strand.channel) is strand)
        done = [strand for strand in present if strand.verdict.kind != "wanted"]
        self._stream.send([Action(s.channel, s.read_id, s.is_ejected) for s in done])
        self._unanswered |= {strand.channel: strand for strand in done if strand.is_ejected}

    def _end(self, strand: Strand, reason: str) -> None:
        self._close(strand, reason)
        del self._strands[strand.channel]

    def _close(self, strand: Strand, reason: str) -> None:
        """It stays in its pore's place, so that a stray chunk cannot make it a strand again."""
        if not strand.is_decided:
            self._decide(strand, Verdict("undecided", reason))
        elif strand.verdict.kind == "wanted" and strand.call:
            self._record.note_sequenced(strand)
            strand.call = None

    def _lag_seconds(self, strand: Strand, now: float) -> float:
        """Since its latest chunk was sequenced. A chunk may be old before it arrives."""
        return now - min(strand.arrived_at, self._stream.clock.time_of(strand.end_sample))

    def _is_late(self, strand: Strand, now: float) -> bool:
        age_seconds = now - self._stream.clock.time_of(strand.start_sample)
        return (
            self._lag_seconds(strand, now) > self._settings.most_lag_seconds
            or age_seconds > self._settings.latest_seconds
        )
