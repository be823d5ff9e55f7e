"""MinKNOW's two-way stream of live reads: chunks in, actions out."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.adaptive.minknow import Position, RestingError
from edged.core.settings import Adaptive

_LOOK_SECONDS = 0.5
_MOST_DELIVERIES = 100  # some ten seconds' worth. Older ones are dropped, and are stale anyway
_OUTCOMES = {0: "ejected", 1: "already_ended", 2: "too_long"}
_EJECT, _LEAVE = "eject:", "leave:"  # an action's id is one of these, and the read's


class Chunk(NamedTuple):
    channel: int
    read_id: str
    read_start_sample: int
    start_sample: int
    signal: NDArray[np.int16]
    is_strand: bool  # else MinKNOW takes the pore to be blocked or empty


class Delivery(NamedTuple):
    arrived_at: float
    chunks: list[Chunk]
    outcomes: dict[str, str]  # of ejections, by read


class Action(NamedTuple):
    channel: int
    read_id: str
    ejects: bool  # else the strand is sequenced, and MinKNOW sends no more of it


class Stream:
    """One thread receives, and another reads the run's clock and sees that it still goes on."""

    def __init__(self, position: Position, settings: Adaptive) -> None:
        self._position, self._settings = position, settings
        self.clock = position.look()
        self._deliveries: deque[Delivery] = deque(maxlen=_MOST_DELIVERIES)
        self._news, self._closed = threading.Event(), threading.Event()
        self._failure: Exception | None = None
        # Bounded by the chunks: a stream that takes no actions is cancelled, or brings none.
        self._actions: queue.SimpleQueue[list[Action] | None] = queue.SimpleQueue()
        self._call = position.data.get_live_reads(self._requests())
        for work in (self._receive, self._watch):
            threading.Thread(target=self._guard, args=[work], name="minknow", daemon=True).start()

    def take(self, patience_seconds: float) -> list[Delivery]:
        """Raises whatever has ended the stream."""
        self._news.wait(patience_seconds)
        self._news.clear()
        if self._failure:
            raise self._failure
        return [self._deliveries.popleft() for _ in range(len(self._deliveries))]

    def send(self, actions: list[Action]) -> None:
        if actions:
            self._actions.put(actions)

    def close(self) -> None:
        self._closed.set()
        self._call.cancel()
        self._actions.put(None)

    def _guard(self, work: Callable[[], None]) -> None:
        try:
            work()
        except Exception as error:
            self._failure = self._failure or error
            self._news.set()
            self._call.cancel()

    def _watch(self) -> None:
        while not self._closed.wait(_LOOK_SECONDS):
            self.clock = self._position.look()

    def _receive(self) -> None:
        try:
            self._receive_all()
        finally:
            if not (self._closed.is_set() or self._failure):
                self._position.look()  # a run that ends breaks its stream, and is the better reason

    def _receive_all(self) -> None:
        for response in self._call:
            arrived_at = time.monotonic()
            chunks = [self._chunk(*entry) for entry in response.channels.items()]
            outcomes = {
                answer.action_id.removeprefix(_EJECT): _OUTCOMES.get(answer.response, "refused")
                for answer in response.action_responses
                if answer.action_id.startswith(_EJECT)
            }
            self._deliveries.append(Delivery(arrived_at, chunks, outcomes))
            self._news.set()
        raise RestingError("MinKNOW has ended the stream of reads.")

    def _chunk(self, channel: int, read: Any) -> Chunk:
        position = self._position
        signal = np.frombuffer(read.raw_data, position.signal_type).astype(np.int16, copy=False)
        is_strand = not position.strand_classes.isdisjoint(read.chunk_classifications)
        return Chunk(
            channel, read.id, read.start_sample, read.chunk_start_sample, signal, is_strand
        )

    def _requests(self) -> Iterator[Any]:
        from minknow_api.data_pb2 import GetLiveReadsRequest as Request

        yield Request(
            setup={
                "first_channel": 1,
                "last_channel": self._position.channels,
                "raw_data_type": Request.UNCALIBRATED,
                # MinKNOW itself then refuses an ejection that was held up on its way.
                "max_unblock_read_length_seconds": self._settings.latest_seconds,
                "accepted_first_chunk_classifications": sorted(self._position.strand_classes),
            }
        )
        eject = {"unblock": {"duration": self._settings.unblock_seconds}}
        while actions := self._actions.get():
            described = [
                {
                    "action_id": (_EJECT if action.ejects else _LEAVE) + action.read_id,
                    "channel": action.channel,
                    "id": action.read_id,
                    **(eject if action.ejects else {"stop_further_data": {}}),
                }
                for action in actions
            ]
            yield Request(actions={"actions": described})
