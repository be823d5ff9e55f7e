"""Checks an engine against the float32 network on the CPU, before it is trusted with a read."""

import numpy as np
from numpy.typing import NDArray

from edged.basecall.decode import decode, to_odds
from edged.core.errors import DeviceError

# The signal is no real strand, so the network is unsure of it, and rounding alone changes
# some bases. With real weights int8 agrees on 96% of them, and scrambled scores on 40%.
_LEAST_AGREEMENT = 0.7
_LEAST_CORRELATION = 0.95
_SLIP_STEPS = 2


def known_signal(samples: int) -> NDArray[np.float32]:
    """[1, samples]: levels that step as a strand's do. RandomState's stream never changes."""
    random = np.random.RandomState(0)
    levels = np.repeat(random.uniform(-1.7, 1.7, samples), random.randint(6, 16, samples))
    return (levels[:samples] + random.normal(0, 0.1, samples)).astype(np.float32)[None]


def known_scores(chunks: int, steps: int, states: int) -> NDArray[np.float16]:
    """[chunks, steps, transitions]: noise, with a path through it that is clear only in places."""
    random = np.random.RandomState(0)
    scores = random.normal(-2, 1.5, (chunks, steps, 4 * states))
    for chunk in scores:
        state = 0
        for step in np.flatnonzero(random.random_sample(steps) < 0.45):
            source, state = state, (4 * state + random.randint(4)) % states
            chunk[step, 4 * state + source // (states // 4)] = random.uniform(3, 8)
    return scores.astype(np.float16)


def check(name: str, scores: NDArray[np.float32], expected: NDArray[np.float32]) -> None:
    """Both are [steps, transitions] for the known signal."""
    if scores.shape != expected.shape or not np.isfinite(scores).all():
        raise DeviceError(f"{name} gives scores that are not numbers")
    if (share := agreement(scores, expected)) < _LEAST_AGREEMENT:
        raise DeviceError(f"{name} gets only {share:.0%} of the bases of a known signal right")
    ours, theirs = (values.ravel() - values.mean() for values in (scores, expected))
    if (ours * theirs).sum() < _LEAST_CORRELATION * np.sqrt((ours**2).sum() * (theirs**2).sum()):
        raise DeviceError(f"{name} gives wrong scores for a known signal")


def agreement(scores: NDArray[np.float32], expected: NDArray[np.float32]) -> float:
    """The share of both calls' bases that the other has at about the same step."""
    first, second = (decode(to_odds(values.copy()), 1.0, 0.0)[0] for values in (scores, expected))
    slips = range(-_SLIP_STEPS, _SLIP_STEPS + 1)
    matches = [
        np.any([ours == np.roll(theirs, slip) for slip in slips], axis=0)[ours > 0]
        for ours, theirs in ((first, second), (second, first))
    ]
    return float(np.concatenate(matches).mean())
