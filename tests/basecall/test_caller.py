import itertools
from contextlib import closing
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.basecall.batching import Batcher
from edged.basecall.caller import Basecaller
from edged.basecall.chunks import Chunking
from edged.core.types import Read, RunInfo, Skip
from edged.networks.config import Scaling

CHUNKING = Chunking(600, 60, 6)
AS_IT_IS = Scaling("pa", True, 0.0, 1.0)
FLAT = Read("flat", np.zeros(1000, np.int16), RunInfo(5000), 0.0, 1.0)


class Echo:
    """An engine that calls a base at every step, spelt by the step's first sample."""

    chunking, lanes = CHUNKING, 2

    def __init__(self, batch_chunks, fixed_shape):
        self.batch_chunks, self.fixed_shape, self.shapes = batch_chunks, fixed_shape, []
        config = SimpleNamespace(name="echo", scaling=AS_IT_IS, mean_quality_start=0, is_rna=False)
        self.model = SimpleNamespace(config=config)

    def call(self, signal, steps, stopwatch):
        self.shapes.append(signal.shape)
        letters = signal[:, :: CHUNKING.stride].astype(np.uint8)
        return [(row[:count], row[:count]) for row, count in zip(letters, steps, strict=True)]


def read_of(samples, seed=0):
    signal = np.random.default_rng(seed).integers(65, 91, samples, np.int16)
    return Read(str(seed), signal, RunInfo(5000), 0.0, 1.0)


@given(st.lists(st.integers(0, 3000), max_size=30), st.integers(1, 20), st.booleans())
def test_each_read_comes_back_whole_and_in_order(lengths, batch_chunks, fixed_shape):
    reads, reported = [read_of(samples, seed) for seed, samples in enumerate(lengths)], []
    with closing(Basecaller(Echo(batch_chunks, fixed_shape))) as basecaller:
        results = list(basecaller.call(reads, reported.append))
    assert [result.read for result in results] == reads
    assert sum(reported) == sum(lengths)
    for result in results:
        signal = result.read.signal[10:]
        spelt = bytes(signal[::6][: len(signal) // 6].tolist()).decode()
        assert len(spelt) < 5 if isinstance(result, Skip) else result.sequence == spelt


@given(st.lists(st.integers(1, 6), max_size=200), st.integers(1, 12), st.integers(1, 40))
def test_a_batch_leaves_when_full_or_out_of_patience(lengths, batch_chunks, patience):
    batcher, left = Batcher(batch_chunks, patience), []
    for position, length in enumerate(lengths):
        for batch in batcher.add(position, length):
            waited = position + 1 - batch[0]
            assert waited == patience or (len(batch) == batch_chunks and waited < patience)
            left.append(batch)
    left += batcher.rest()
    assert sorted(itertools.chain(*left)) == list(range(len(lengths)))
    assert all(len({lengths[i] for i in b}) == 1 and len(b) <= batch_chunks for b in left)


def test_a_gpu_gets_full_batches_until_the_input_ends():
    engine = Echo(1000, fixed_shape=True)
    reads = [read_of(300), FLAT, read_of(5000), read_of(40_000)] * 60
    with closing(Basecaller(engine)) as basecaller:
        assert len(list(basecaller.call(reads))) == len(reads)
    assert sorted(engine.shapes) == [(100, 600)] + [(1000, 600)] * 5


@pytest.mark.parametrize("fixed_shape", [False, True])
@pytest.mark.parametrize("later", [read_of(5000), FLAT])
def test_only_so_much_is_read_before_the_first_call_leaves(fixed_shape, later):
    """The first read's batch may never fill: its length is rare, or only skips follow."""
    remaining = iter([read_of(100), *[later] * 1000])
    with closing(Basecaller(Echo(4, fixed_shape))) as basecaller:
        assert len(next(basecaller.call(remaining)).read.signal) == 100
    assert len(list(remaining)) > 850
