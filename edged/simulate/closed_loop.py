"""Runs the real governor and gauge on a simulated board that always has work waiting."""

import random
from dataclasses import dataclass, field

from edged.board.battery import Gauge
from edged.board.governor import Decision, Governor
from edged.core.settings import Battery, Power
from edged.simulate.board import BoardDesign, SimulatedBoard

_STEP_SECONDS = 0.25  # the daemon's tick
_TASK_SECONDS = (1.0, 2.0)


@dataclass
class Trace:
    work_seconds: float = 0.0
    hottest_celsius: float = 0.0
    hours: float = 0.0
    decisions: list[tuple[float, Decision]] = field(default_factory=list)  # with their hour
    minute_paces: list[float] = field(default_factory=list)
    minute_watts: list[float] = field(default_factory=list)
    half_charge: tuple[float, float | None] | None = None  # its hour, and the forecast then


def run_loop(
    design: BoardDesign,
    hours: float,
    power: Power | None = None,
    battery: Battery | None = None,
    constant_pace: float | None = None,
) -> Trace:
    """Ends early if the battery is empty or the governor shuts down."""
    board, trace, chance = SimulatedBoard(design), Trace(), random.Random(0)
    governor, gauge = Governor(power or Power(), battery or Battery()), Gauge(battery or Battery())
    governor.pace = 1.0 if constant_pace is None else constant_pace
    task_seconds = joules = worked_before = 0.0
    for second in range(1, round(hours * 3600) + 1):
        for _ in range(round(1 / _STEP_SECONDS)):
            if task_seconds <= 0 and governor.may_work:
                task_seconds = chance.uniform(*_TASK_SECONDS) * governor.task_share
            governor.spend(_STEP_SECONDS, task_seconds > 0)
            task_seconds -= board.advance(_STEP_SECONDS, task_seconds > 0)
            trace.hottest_celsius = max(trace.hottest_celsius, board.celsius)
            joules += board.watts * _STEP_SECONDS
        if constant_pace is None:
            reading, before = board.reading(), governor.decision
            charge = gauge.update(reading, 1)
            governor.observe(reading, charge, 1)
            if governor.decision != before:
                trace.decisions.append((second / 3600, governor.decision))
            if charge and trace.half_charge is None and board.battery_percent <= 50:
                trace.half_charge = (second / 3600, charge.hours_left)
        if second % 60 == 0:
            trace.minute_paces.append((board.work_seconds - worked_before) / 60)
            trace.minute_watts.append(joules / 60)
            joules, worked_before = 0.0, board.work_seconds
        if board.battery_percent <= 0 or governor.decision.action == "shut down":
            break
    trace.work_seconds, trace.hours = board.work_seconds, board.seconds / 3600
    return trace


def best_constant_pace(design: BoardDesign) -> float:
    """The highest share of the time for work that keeps the board under its throttle point.

    It is judged on one hour, at the day's heat. A longer one could only lower it.
    """
    low, high = 0.0, 1.0
    for _ in range(10):
        pace = (low + high) / 2
        cool = run_loop(design, 1, constant_pace=pace).hottest_celsius < design.throttle_celsius
        low, high = (pace, high) if cool else (low, pace)
    return high
