"""The CRF decoder: transition scores to bases, moves and confidences.

A state is the last k bases as a number in base 4, the newest lowest. Score 4s + r is the step
into state s from state r * S/4 + s // 4, and staying in a state always scores 2. The decoder finds
each transition's posterior probability, then the path whose posteriors have the greatest sum:
the path with the most correct transitions to be expected.
"""

import math

import numpy as np
from numpy.typing import NDArray

from edged.core.compiled import kernel

_STAY_ODDS = np.float32(np.exp(2.0))
_SCORE_LIMIT = 30.0  # keeps products of odds within float32 for heads that have no limit
_FLOOR = np.float32(1e-15)  # keeps products of probabilities out of the slow subnormal range
_STAY = 4
_LOG_2 = math.log(2)
_EXP_SERIES = tuple(np.float32(1 / math.factorial(power)) for power in range(6, -1, -1))
_LETTERS = np.frombuffer(b"ACGT", np.uint8)


def to_odds(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """In place. With odds, the recursions need only sums and products."""
    if scores.dtype == np.float32 and scores.flags.c_contiguous:
        _exponentiate(scores.reshape(-1))
    else:
        np.exp(np.clip(scores, -_SCORE_LIMIT, _SCORE_LIMIT, out=scores), out=scores)
    return scores


def decode(
    odds: NDArray[np.float32], quality_scale: float, quality_bias: float
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """[steps, 4S] odds -> each step's letter and Phred + 33 quality; 0 where the path stays."""
    steps, states = len(odds), odds.shape[1] // 4
    backward = np.empty((steps + 1, states), np.float32)
    choices = np.empty((steps, states), np.uint8)
    letters, qualities = np.zeros(steps, np.uint8), np.zeros(steps, np.uint8)
    _backward(odds, backward)
    if not np.isfinite(backward[0, 0]):
        raise FloatingPointError("the network's scores are not numbers")
    last_state = _forward(odds, backward, choices)
    _trace(backward, choices, last_state, quality_scale, quality_bias, letters, qualities)
    return letters, qualities


@kernel
def _exponentiate(scores: NDArray[np.float32]) -> None:
    """Clips, then takes exp(x) as 2^n exp(x - n ln 2). A call to exp would not vectorise."""
    limit = np.float32(_SCORE_LIMIT)
    for i in range(len(scores)):
        x = scores[i]
        x = limit if x > limit else -limit if x < -limit else x  # NaN passes
        power = np.rint(x * np.float32(1 / _LOG_2))
        rest, series = x - power * np.float32(_LOG_2), np.float32(0)
        for coefficient in _EXP_SERIES:
            series = series * rest + coefficient
        exponent_bits = np.int32((power + np.float32(127)) * np.float32(1 << 23))
        scores[i] = series * exponent_bits.view(np.float32)


@kernel
def _backward(odds: NDArray[np.float32], backward: NDArray[np.float32]) -> None:
    """backward[t, s] is proportional to the odds of all paths from state s at step t."""
    steps, states = len(odds), backward.shape[1]
    quarter = states // 4
    backward[steps] = 1
    for t in range(steps - 1, -1, -1):
        step, later, now = odds[t], backward[t + 1], backward[t]
        for shared in range(quarter):  # the k - 1 bases that a state shares with its successors
            s, i = 4 * shared, 16 * shared
            a, c, g, u = later[s], later[s + 1], later[s + 2], later[s + 3]
            for r in range(4):
                now[r * quarter + shared] = (
                    a * step[i + r] + c * step[i + 4 + r] + g * step[i + 8 + r]
                ) + u * step[i + 12 + r]
        total = np.float32(0)
        for s in range(states):
            now[s] += _STAY_ODDS * later[s]
            total += now[s]
        for s in range(states):
            now[s] = now[s] / total + _FLOOR


@kernel
def _forward(
    odds: NDArray[np.float32], backward: NDArray[np.float32], choices: NDArray[np.uint8]
) -> int:
    """Records the best way into each state, and returns the best last state.

    Overwrites backward[t + 1] with the posterior of each state after step t.
    """
    steps, states = choices.shape
    quarter = states // 4
    forward, gains = np.ones(states, np.float32), np.zeros(states, np.float32)
    # Row r holds, for each state, the odds of arriving from predecessor r and that one's gain.
    arrivals, earlier_gains = np.empty((5, states), np.float32), np.empty((4, states), np.float32)
    for t in range(steps):
        step, later, chosen = odds[t], backward[t + 1], choices[t]
        for r in range(4):
            for shared in range(quarter):
                before, gain = forward[r * quarter + shared], gains[r * quarter + shared]
                for base in range(4):
                    arrivals[r, 4 * shared + base] = before
                    earlier_gains[r, 4 * shared + base] = gain
        total, evidence = np.float32(0), np.float32(0)
        for s in range(states):
            arrived = arrivals[_STAY, s] = _STAY_ODDS * forward[s]
            for r in range(4):
                arrivals[r, s] *= step[4 * s + r]
                arrived += arrivals[r, s]
            forward[s] = arrived
            total += arrived
            evidence += arrived * later[s]
        for s in range(states):
            weight = later[s] / evidence
            best, choice = gains[s] + weight * arrivals[_STAY, s], _STAY
            for r in range(4):
                gain = earlier_gains[r, s] + weight * arrivals[r, s]
                choice = r if gain > best else choice
                best = gain if gain > best else best
            gains[s], chosen[s] = best, choice
            later[s] = weight * forward[s]
            forward[s] = forward[s] / total + _FLOOR
    return int(np.argmax(gains))


@kernel
def _trace(
    posteriors: NDArray[np.float32],
    choices: NDArray[np.uint8],
    state: int,
    quality_scale: float,
    quality_bias: float,
    letters: NDArray[np.uint8],
    qualities: NDArray[np.uint8],
) -> None:
    """Walks the path backwards. Qualities are on Dorado's scale, which the models are tuned to."""
    steps, states = choices.shape
    quarter = states // 4
    confidence, dwell = 0.0, 0
    for t in range(steps - 1, -1, -1):
        # A path that is one base early or late spells the same sequence, so it counts as well.
        posterior = posteriors[t + 1]
        mass = posterior[state]
        for base in range(4):
            earlier, later = base * quarter + state // 4, 4 * (state % quarter) + base
            if earlier != state:
                mass += posterior[earlier]
            if later != state and later % quarter != state // 4:
                mass += posterior[later]
        confidence += min(mass, 1.0) ** 0.4
        dwell += 1
        choice = int(choices[t, state])
        if choice != _STAY or t == 0:
            phred = -10 * np.log10(max(1 - confidence / dwell, 1e-10))
            qualities[t] = int(min(max(phred * quality_scale + quality_bias, 1.0), 50.0) + 33.5)
            letters[t] = _LETTERS[state % 4]
            confidence, dwell = 0.0, 0
        if choice != _STAY:
            state = choice * quarter + state // 4
