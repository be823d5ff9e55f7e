import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.basecall.decode import decode, to_odds


def every_path(scores):
    """Its states, its moves (a base, or 4 for a stay) and its odds."""
    count = scores.shape[1] // 4
    for start, moves in itertools.product(
        range(count), itertools.product(range(5), repeat=len(scores))
    ):
        states, total = [start], 0.0
        for step, move in zip(scores, moves, strict=True):
            before = states[-1]
            states.append(before if move == 4 else (4 * before + move) % count)
            total += 2.0 if move == 4 else step[4 * states[-1] + before // (count // 4)]
        yield states, moves, np.exp(total)


@pytest.mark.parametrize("seed", range(6))
def test_path_and_qualities_agree_with_enumeration(seed):
    scores = np.random.default_rng(seed).uniform(-5, 5, (4, 64)).astype(np.float32)
    paths = list(every_path(scores))
    evidence = sum(odds for _, _, odds in paths)
    by_transition, by_state = Counter(), Counter()
    for states, moves, odds in paths:
        for t, move in enumerate(moves):
            by_transition[t, states[t], move] += odds / evidence
            by_state[t, states[t + 1]] += odds / evidence
    states, moves, _ = max(
        paths, key=lambda path: sum(by_transition[t, path[0][t], m] for t, m in enumerate(path[1]))
    )
    bases = []
    for t, (state, move) in enumerate(zip(states[1:], moves, strict=True)):
        near = {
            state,
            *(state // 4 + 4 * b for b in range(4)),
            *(4 * state % 16 + b for b in range(4)),
        }
        if move != 4 or t == 0:
            bases.append((t, "ACGT"[state % 4], []))
        bases[-1][2].append(sum(by_state[t, other] for other in near) ** 0.4)

    letters, qualities = decode(to_odds(scores), 0.9, 1.5)
    assert [(t, chr(letters[t])) for t in np.flatnonzero(letters)] == [base[:2] for base in bases]
    expected = [np.clip(-10 * np.log10(1 - np.mean(base[2])) * 0.9 + 1.5, 1, 50) for base in bases]
    np.testing.assert_allclose(qualities[letters > 0] - 33, expected, atol=0.55)


@given(
    st.sampled_from([3, 4, 5]), st.text("ACGT-", min_size=8, max_size=300), st.sampled_from([5, 80])
)
def test_clear_scores_spell_their_path(state_length, path, strength):
    states, path = 4**state_length, f"CATGCA{path}"
    scores, state = np.full((len(path), 4 * states), -strength, np.float32), 0
    for t, letter in enumerate(path):
        if letter != "-":
            before, state = state, (4 * state + "ACGT".index(letter)) % states
            scores[t, 4 * state + before // (states // 4)] = strength
    letters, qualities = decode(to_odds(scores), 1.0, 0.0)
    assert letters.tobytes().decode().replace("\0", "-") == path
    assert np.array_equal(letters > 0, qualities > 33)


def test_scores_that_are_not_numbers_are_noticed():
    scores = np.zeros((50, 256), np.float32)
    scores[30, 7] = np.nan
    with pytest.raises(FloatingPointError):
        decode(to_odds(scores), 1.0, 0.0)


@pytest.mark.parametrize("every", [1, 2])
def test_odds_are_the_exponentials_of_the_clipped_scores(every):
    scores = np.linspace(-40, 40, 25_600, dtype=np.float32).reshape(-1, 256)[::every]
    scores[0, :2] = np.inf, -np.inf
    expected = np.exp(scores.astype(np.float64).clip(-30, 30))
    assert to_odds(scores) is scores
    np.testing.assert_allclose(scores, expected, rtol=2e-6)
