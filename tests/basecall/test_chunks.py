from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.basecall.chunks import Chunking
from edged.core.errors import UsageError


@settings(max_examples=500)
@given(
    st.integers(1, 6), st.integers(1, 40), st.integers(1, 200), st.integers(1, 5000), st.booleans()
)
def test_every_step_comes_from_exactly_one_chunk(stride, overlap, advance, samples, fixed):
    chunking = Chunking(stride * (overlap + advance), stride * overlap, stride)
    chunks = chunking.cut(samples, fixed)
    kept = [step for c in chunks for step in range(c.first_kept_step, c.end_kept_step)]
    assert kept == list(range(samples // stride))
    for chunk in chunks:
        assert chunk.start % stride == chunk.samples % stride == 0
        assert chunk.start <= chunk.first_kept_step * stride
        assert chunk.end_kept_step * stride <= chunk.start + chunk.samples
        assert chunk.samples == chunking.chunk_samples or (
            not fixed and chunk.samples < chunking.chunk_samples
        )
    for left, right in pairwise(chunks):
        assert left.start + left.samples - right.start >= chunking.overlap_samples


def test_fixed_chunks_start_and_meet_where_dorados_do():
    chunks = Chunking(6000, 600, 6).cut(13_001, fixed_length=True)
    assert [(c.start, c.first_kept_step) for c in chunks] == [(0, 0), (5400, 950), (7002, 1534)]


def test_a_read_just_over_one_chunk_does_not_pay_for_two():
    assert sum(chunk.samples for chunk in Chunking(6000, 600, 6).cut(6100, False)) < 7000


def test_sizes_round_down_to_the_stride(store, demo_folder, real_model):
    config = store.add(demo_folder).config
    assert Chunking.for_model(config, 10_000, 500) == Chunking(9996, 498, 6)
    assert Chunking.for_model(store.add(real_model).config, None, None) == Chunking(6000, 600, 6)
    for sizes in ((600, 600), (0, 0), (6000, -1), (10**9, 600)):
        with pytest.raises(UsageError, match="must exceed the overlap"):
            Chunking.for_model(config, *sizes)
