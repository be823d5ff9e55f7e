"""The one basecalling path: reads in, calls out, in the same order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from edged.basecall.batching import Batcher
from edged.basecall.chunks import Chunk
from edged.basecall.engine import Engine
from edged.basecall.stopwatch import Stopwatch
from edged.basecall.strand import Strand, prepare
from edged.core.types import Call, Read, Skip

# How much input a chunk waits for others of its length, if that is at least two batches.
_PATIENCE_BATCHES = 32
_PATIENCE_SAMPLES = 16_000_000

Batch = list[tuple[Strand, Chunk]]


class Basecaller:
    """Several threads may use `call` at once; they share the engine's lanes."""

    def __init__(
        self,
        engine: Engine,
        stopwatch: Stopwatch | None = None,
        before_batch: Callable[[], None] = lambda: None,
    ) -> None:
        self.engine, self._before_batch = engine, before_batch
        self.stopwatch = stopwatch or Stopwatch()
        self._lanes = ThreadPoolExecutor(engine.lanes, "lane")

    def call(
        self, reads: Iterable[Read], progress: Callable[[int], None] = lambda samples: None
    ) -> Iterator[Call | Skip]:
        """`progress` hears of samples as they are done with, also within a long read."""
        batch_chunks, chunk_samples = self.engine.batch_chunks, self.engine.chunking.chunk_samples
        patience = min(_PATIENCE_BATCHES * batch_chunks, _PATIENCE_SAMPLES // chunk_samples)
        patience = max(patience, 2 * batch_chunks)
        most_running = 2 * self.engine.lanes
        # Skipped reads start no batches, so the number of those does not bound how far we read on.
        most_ahead = patience + most_running * batch_chunks
        batcher = Batcher[tuple[Strand, Chunk]](batch_chunks, patience)
        waiting: deque[Strand | Skip] = deque()
        running: deque[tuple[Batch, Future[None], int]] = deque()

        def start(batches: list[Batch]) -> None:
            for batch in batches:
                running.append((batch, self._lanes.submit(self._run, batch), batcher.position))

        def collect(still_running: int) -> Iterator[Call | Skip]:
            while True:
                while waiting and (isinstance(waiting[0], Skip) or waiting[0].done):
                    yield self._finish(waiting.popleft(), progress)
                if not running:
                    return
                batch, future, position = running[0]
                if len(running) <= still_running and batcher.position - position < most_ahead:
                    return
                future.result()
                running.popleft()
                progress(sum(strand.mark_done(chunk) for strand, chunk in batch))

        for read in reads:
            with self.stopwatch.stage("scale"):
                waiting.append(strand := prepare(read, self.engine))
            if isinstance(strand, Skip):
                start(batcher.advance(1 + len(read.signal) // chunk_samples))
                yield from collect(most_running)
                continue
            for chunk in strand.chunks:
                if batches := batcher.add((strand, chunk), chunk.samples):
                    start(batches)
                    yield from collect(most_running)
        start(batcher.rest())
        yield from collect(0)

    def close(self) -> None:
        self._lanes.shutdown(cancel_futures=True)

    def _finish(self, strand: Strand | Skip, progress: Callable[[int], None]) -> Call | Skip:
        if isinstance(strand, Skip):
            progress(len(strand.read.signal))
            return strand
        with self.stopwatch.stage("stitch"):
            return strand.finish()

    def _run(self, batch: Batch) -> None:
        self._before_batch()
        with self.stopwatch.stage("chunk"):
            signal = np.empty((len(batch), batch[0][1].samples), np.float32)
            for row, (strand, chunk) in zip(signal, batch, strict=True):
                row[:] = strand.signal_of(chunk)
        steps = [strand.steps_in(chunk) for strand, chunk in batch]
        decoded = self.engine.call(signal, steps, self.stopwatch)
        with self.stopwatch.stage("stitch"):
            for (strand, chunk), (letters, qualities) in zip(batch, decoded, strict=True):
                strand.store(chunk, letters, qualities)
