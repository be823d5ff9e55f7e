"""Signal in, calls out, with the scores staying on the GPU.

A batch's upload, decoding and download run on the stream of its slot, and the network on another.
So while one batch is in the network, the one before is decoded and the one after is uploaded.
"""

import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.basecall import on_cpu
from edged.basecall.gpu import cuda
from edged.basecall.gpu.decoder import Decoder
from edged.basecall.gpu.memory import SLOTS
from edged.basecall.gpu.networks import FusedNetwork, whole_network
from edged.basecall.gpu.sessions import Plan
from edged.basecall.stopwatch import Stopwatch


class _Slot(NamedTuple):
    signal: cuda.MirroredBuffer
    decoder: Decoder


class Pipeline:
    """Several threads may use it at once."""

    def __init__(self, plan: Plan, fused_lstm: bool = False) -> None:
        self._gpu_index = plan.gpu.index
        self._network_lock = threading.Lock()
        self._free: queue.SimpleQueue[_Slot] = queue.SimpleQueue()
        with cuda.library().Device(self._gpu_index):
            self._network = FusedNetwork(plan) if fused_lstm else whole_network(plan)
            for _ in range(SLOTS):
                signal = cuda.MirroredBuffer(plan.signal_shape, np.float32)
                self._free.put(
                    _Slot(signal, Decoder(plan.model.config, plan.batch_chunks, plan.steps))
                )
        # This takes all the memory that a run will need. It also fills each slot, whose last
        # signal then serves as the padding of a batch that is not full.
        silence = np.zeros(plan.signal_shape, np.float32)[:, 0]
        for _ in range(SLOTS):
            self.call(silence, [0] * plan.batch_chunks, Stopwatch())

    def call(
        self, signal: NDArray[np.float32], steps: Sequence[int], stopwatch: Stopwatch
    ) -> list[on_cpu.Decoded]:
        with self._slot() as slot:
            started, scored = self._score(slot, signal)
            slot.decoder.start(steps)
            decoded = slot.decoder.stream.record(cuda.library().Event())
            calls = slot.decoder.finish(steps)
            milliseconds = cuda.library().get_elapsed_time
            stopwatch.add("network", milliseconds(started, scored) / 1000)
            stopwatch.add("decode", milliseconds(scored, decoded) / 1000)
        return calls

    def scores(self, signal: NDArray[np.float32]) -> NDArray[np.float32]:
        """For checks. A run never fetches them."""
        with self._slot() as slot:
            self._score(slot, signal)
            scores = np.empty((len(signal), *slot.decoder.scores.shape[1:]), np.float16)
            slot.decoder.scores.download(scores, slot.decoder.stream)
            cuda.wait_for(slot.decoder.stream)
        return scores.astype(np.float32)

    @contextmanager
    def _slot(self) -> Iterator[_Slot]:
        slot = self._free.get()
        try:
            with cuda.library().Device(self._gpu_index):
                yield slot
        finally:
            self._free.put(slot)

    def _score(self, slot: _Slot, signal: NDArray[np.float32]) -> tuple[Any, Any]:
        """Queues the network ahead of the slot's stream. Returns the events around it."""
        event = cuda.library().Event
        own, shared = slot.decoder.stream, cuda.network_stream(self._gpu_index)
        slot.signal.send(signal[:, None], own)
        with self._network_lock:
            shared.wait_event(own.record(event()))
            started = shared.record(event())
            self._network.queue(slot.signal, slot.decoder.scores)
            scored = shared.record(event())
        own.wait_event(scored)
        return started, scored
