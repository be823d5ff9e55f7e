"""The one basecalling path: reads in, calls out, in the same order."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from edged.basecall.chunks import Chunk
from edged.basecall.engine import Engine
from edged.basecall.stopwatch import Stopwatch
from edged.basecall.strand import Strand, prepare
from edged.core.types import Call, Read, Skip

# Reads are gathered until they fill this many batches, so that chunks find others of their length.
_WINDOW_BATCHES = 32
_WINDOW_SAMPLES = 16_000_000
_WINDOW_READS = 4000

Batch = list[tuple[Strand, Chunk]]


class Basecaller:
    """Several threads may use `call` at once; they share the engine's lanes."""

    def __init__(self, engine: Engine, stopwatch: Stopwatch | None = None) -> None:
        self.engine = engine
        self.stopwatch = stopwatch or Stopwatch()
        self._lanes = ThreadPoolExecutor(engine.lanes, "lane")

    def call(
        self, reads: Iterable[Read], progress: Callable[[int], None] = lambda samples: None
    ) -> Iterator[Call | Skip]:
        """`progress` hears of samples as they are done with, also within a long read."""
        waiting: deque[Strand | Skip] = deque()
        running: deque[tuple[Batch, Future[None]]] = deque()

        def collect(still_running: int) -> Iterator[Call | Skip]:
            while len(running) > still_running:
                batch, future = running.popleft()
                future.result()
                progress(sum(strand.mark_done(chunk) for strand, chunk in batch))
            while waiting and (isinstance(waiting[0], Skip) or waiting[0].done):
                with self.stopwatch.stage("stitch"):
                    first = waiting.popleft()
                    result = first if isinstance(first, Skip) else first.finish()
                if isinstance(first, Skip):
                    progress(len(first.read.signal))
                yield result

        for window in self._windows(reads):
            waiting.extend(window)
            batches = self._batches(window)
            window.clear()
            for batch in batches:
                running.append((batch, self._lanes.submit(self._run, batch)))
                yield from collect(2 * self.engine.lanes)
            if not batches:
                yield from collect(0)
            batches.clear()
        yield from collect(0)

    def close(self) -> None:
        self._lanes.shutdown(cancel_futures=True)

    def _windows(self, reads: Iterable[Read]) -> Iterator[list[Strand | Skip]]:
        engine = self.engine
        batch_samples = engine.batch_chunks * engine.chunking.chunk_samples
        room_samples = min(_WINDOW_BATCHES * batch_samples, max(_WINDOW_SAMPLES, 4 * batch_samples))
        window: list[Strand | Skip] = []
        samples = 0
        for read in reads:
            with self.stopwatch.stage("scale"):
                window.append(prepare(read, engine))
            samples += len(read.signal)
            if samples >= room_samples or len(window) >= _WINDOW_READS:
                yield window
                window, samples = [], 0
        yield window

    def _batches(self, window: list[Strand | Skip]) -> list[Batch]:
        by_length: dict[int, Batch] = defaultdict(list)
        for strand in window:
            if isinstance(strand, Strand):
                for chunk in strand.chunks:
                    by_length[chunk.samples].append((strand, chunk))
        batches = []
        for chunks in by_length.values():
            # Batches of even size, so that none is left with a single chunk.
            size = math.ceil(len(chunks) / math.ceil(len(chunks) / self.engine.batch_chunks))
            batches += [chunks[start : start + size] for start in range(0, len(chunks), size)]
        return batches

    def _run(self, batch: Batch) -> None:
        with self.stopwatch.stage("chunk"):
            signal = np.stack([strand.signal_of(chunk) for strand, chunk in batch])
        steps = [strand.steps_in(chunk) for strand, chunk in batch]
        decoded = self.engine.call(signal, steps, self.stopwatch)
        with self.stopwatch.stage("stitch"):
            for (strand, chunk), (letters, qualities) in zip(batch, decoded, strict=True):
                strand.store(chunk, letters, qualities)
