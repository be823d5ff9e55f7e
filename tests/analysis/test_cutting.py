from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.cutting import cut
from edged.core.types import Modifications
from edged.simulate.signal import random_bases, spell
from tools.bench_reads import call_of

BASES = 120
PLACES = st.integers(-10, BASES + 10)


def uneven_call(is_rna):
    random = np.random.default_rng(0)
    call = call_of(spell(random_bases(BASES, random)))
    positions = np.flatnonzero(np.array(list(call.sequence)) == "C").astype(np.int32)
    likelihoods = positions.astype(np.uint8)[:, None]
    return replace(
        call,
        is_rna=is_rna,
        moves=random.permutation(call.moves),
        qualities="".join(map(chr, random.integers(35, 70, BASES))),
        modifications=(Modifications("model", "C", ("m",), True, positions, likelihoods),),
    )


def first_samples(call):
    samples = call.trimmed_samples + np.flatnonzero(call.moves) * call.stride
    return samples[:: -1 if call.is_rna else 1].tolist()


@given(PLACES, PLACES, st.booleans())
def test_every_kept_base_keeps_its_quality_signal_and_modification(start, end, is_rna):
    call = uneven_call(is_rna)
    kept = [place for place in range(BASES) if start <= place < end]
    result = cut(call, start, end)
    if len(kept) < 5:
        assert result is None
        return
    span = slice(kept[0], kept[-1] + 1)
    assert (result.sequence, result.qualities) == (call.sequence[span], call.qualities[span])
    assert first_samples(result) == first_samples(call)[span]
    assert result.samples == result.trimmed_samples + len(result.moves) * result.stride
    assert result.read is call.read
    (modified,) = result.modifications
    sites = [place for place in kept if call.sequence[place] == "C"]
    assert (modified.positions + kept[0]).tolist() == modified.likelihoods[:, 0].tolist() == sites


def test_the_mean_quality_is_of_what_remains():
    call = replace(call_of("ACGT" * 50), qualities="#" * 80 + "?" * 100 + "#" * 20)
    assert cut(call, 20, 180).mean_quality == pytest.approx(30)
    assert cut(call, 10, 180).mean_quality < 15


def test_the_mean_quality_of_rna_leaves_out_the_tail_and_nothing_else():
    call = call_of("CG" * 50 + "A" * 20 + "CG" * 10)
    call = replace(call, is_rna=True, qualities="+" * 50 + "?" * 50 + "#" * 40)
    assert cut(call, 0, 125).mean_quality == pytest.approx(-10 * np.log10((0.1 + 0.001) / 2))
