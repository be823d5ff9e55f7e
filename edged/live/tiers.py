"""`--model auto`: the most accurate installed tier that keeps up with the sequencer."""

from collections.abc import Callable
from typing import NamedTuple

from edged.core.types import MINION_SAMPLES_PER_SECOND
from edged.networks.store import Model

# A tier is taken only with room to spare, and left when it has none, so the choice is steady.
_HEADROOM = 1.3
_LEAST_STAY_SECONDS = 60
_CAUGHT_UP_SECONDS = 30
# A GPU runs a large network up to four times faster than its arithmetic suggests.
_BEST_CASE = 4


class Demand(NamedTuple):
    inflow: float | None  # samples a second from all live runs; None until it is measured
    backlog_samples: int
    pace: float  # the share of the time that the governor allows
    saving_battery: bool


def choose_tier(
    tiers: list[Model],
    current: Model | None,
    stayed_seconds: float,
    demand: Demand,
    speed: Callable[[Model], float | None],
) -> tuple[Model, str]:
    """`tiers` are fastest first. Returns the model, and the reason if it is a new choice."""
    if demand.saving_battery:
        return tiers[0], "the battery profile takes the fastest model"
    if demand.inflow == 0:
        # What is left of a run that has ended is not handed to a far slower model.
        return current if current and current in tiers else tiers[
            -1
        ], "no live run has to be kept up with"
    if current is None or current not in tiers or demand.inflow is None:
        # Until the inflow is measured, it may be that of a full flow cell.
        needed = demand.inflow or MINION_SAMPLES_PER_SECOND
        able = (m for m in reversed(tiers) if (speed(m) or 0) * demand.pace >= _HEADROOM * needed)
        if model := next(able, None):
            return model, f"it is known to keep up with {needed:,.0f} samples/s"
        return tiers[0], "the fastest model comes first, until the inflow has been measured"
    if (measured := speed(current)) is None:
        return current, ""
    index, capacity = tiers.index(current), measured * demand.pace
    inflow = f"{demand.inflow:,.0f} samples/s arrive"
    if capacity < demand.inflow and index:
        return tiers[index - 1], f"{inflow}, and {current.name} calls only {capacity:,.0f}"
    caught_up = demand.backlog_samples <= _CAUGHT_UP_SECONDS * capacity
    if index + 1 < len(tiers) and caught_up and stayed_seconds >= _LEAST_STAY_SECONDS:
        better = tiers[index + 1]
        costs = [model.config.architecture.weights_a_sample for model in (current, better)]
        # An unmeasured model gets a trial if it could keep up at best.
        hoped = speed(better) or measured * min(1.0, _BEST_CASE * costs[0] / costs[1])
        if hoped * demand.pace >= _HEADROOM * demand.inflow:
            return better, f"{inflow}, and there is time to spare"
    return current, ""
