"""Decides when work may start, so that the board stays cool, under its cap and alive.

It has no clock and touches nothing, so the same code runs on a board and on a simulated one.
"""

import math
from typing import NamedTuple

from edged.board.battery import Charge
from edged.board.reading import Reading
from edged.core.settings import Battery, Power

# How far below the throttle point each profile holds the board.
MARGIN_CELSIUS = {"performance": 3.0, "balanced": 4.0, "battery": 15.0}

_PACE_A_DEGREE = 0.08
_INTEGRAL_SECONDS = 40
_SMOOTHING_SECONDS = 3  # takes out the ripple of single tasks
_LEAST_PACE = 0.02
_LEAST_TASK_SHARE = 0.25
_SAVED_WORK_SECONDS = 0.25
_COOL_SECONDS = 5  # before a pause for heat ends
_BLIND_SECONDS = 60  # how long a pause outlasts the sensor that called for it
_CAP_SHARE = 0.95  # readings are samples, and can miss a little of each task
_SAVED_CAP_SECONDS, _OWED_CAP_SECONDS = 2, 20
_SETTLED_SECONDS = 60  # before pacing is said to be over
_RESUME_MARGIN_PERCENT = 5
_CHARGING_SECONDS = 30
_CRITICAL_SECONDS = 10  # one wild reading must not end a run


class Decision(NamedTuple):
    action: str  # run, pace, pause or shut down
    cause: str  # heat, cap, battery, or empty
    reason: str


FULL_SPEED = Decision("run", "", "Working at full speed: nothing holds the board back.")


class Governor:
    def __init__(self, power: Power, battery: Battery) -> None:
        self._power, self._battery = power, battery
        self.pace = 1.0  # the share of the time for which heat allows work
        self.decision = FULL_SPEED  # replaced only when the action or its cause changes
        self._work_seconds = _SAVED_WORK_SECONDS
        self._recent_share = 1.0
        self._smoothed_celsius: float | None = None
        self._too_hot = False
        self._cool_seconds = self._blind_seconds = 0.0
        self._joules = 0.0
        self._watts: float | None = None
        self._over_cap_seconds = 0.0
        self._held_seconds_ago = {"heat": math.inf, "cap": math.inf}
        self._on_reserve = False
        self._charging_seconds = self._critical_seconds = self._gaugeless_seconds = 0.0

    def reconfigure(self, power: Power, battery: Battery) -> None:
        self._power, self._battery = power, battery

    @property
    def paused(self) -> bool:
        return self.decision.action in ("pause", "shut down")

    @property
    def allowed_share(self) -> float:
        """Of the time, for forecasts. The cap sets no pace, so its effect is measured."""
        return min(self.pace, self._recent_share) if self.decision.cause == "cap" else self.pace

    @property
    def task_share(self) -> float:
        """Tasks shrink with the pace: a chip heats by degrees within one long burst."""
        return max(self.allowed_share, _LEAST_TASK_SHARE)

    @property
    def _is_capped(self) -> bool:
        return self._power.cap_watts is not None and self._watts is not None

    @property
    def may_work(self) -> bool:
        return (
            not self.paused and self._work_seconds > 0 and (self._joules > 0 or not self._is_capped)
        )

    def spend(self, seconds: float, busy: bool) -> None:
        """Call whenever work starts or stops, and often in between."""
        self._recent_share += (busy - self._recent_share) * min(1.0, seconds / _SETTLED_SECONDS)
        self._work_seconds += (self.pace - busy) * seconds
        self._work_seconds = min(max(self._work_seconds, -10), _SAVED_WORK_SECONDS)
        if self.pace >= 1:
            self._work_seconds = _SAVED_WORK_SECONDS
        # Earned here, between readings. Were work released by a reading, it would fall in step
        # with them, and they would miss part of every task.
        if (cap := self._power.cap_watts) and self._watts is not None:
            joules = self._joules + (_CAP_SHARE * cap - self._watts) * seconds
            self._joules = min(max(joules, -_OWED_CAP_SECONDS * cap), _SAVED_CAP_SECONDS * cap)

    def observe(self, reading: Reading, charge: Charge | None, seconds: float) -> None:
        """`seconds` have passed since the last reading."""
        for cause in self._held_seconds_ago:
            self._held_seconds_ago[cause] += seconds
        found = [
            self._mind_battery(charge, seconds),
            self._mind_heat(reading, seconds),
            self._mind_cap(reading.watts, seconds),
        ]
        gravity = ("shut down", "pause", "pace", "run").index
        # Where two limits bind alike, the one already named is kept, or they would alternate.
        decision = min(
            (*filter(None, found), FULL_SPEED),
            key=lambda each: (gravity(each.action), each.cause != self.decision.cause),
        )
        if decision[:2] != self.decision[:2]:
            self.decision = decision

    def _mind_heat(self, reading: Reading, seconds: float) -> Decision | None:
        celsius = reading.celsius
        limits = (self._power.throttle_celsius, reading.throttle_celsius)
        limit = min(filter(None, limits), default=None)
        if celsius is None or limit is None:
            # The last pace is kept for a while, since it is the best guess that there is.
            self._blind_seconds += seconds
            if self._blind_seconds < _BLIND_SECONDS:
                return self.decision if self.decision.cause == "heat" else None
            self._too_hot, self._smoothed_celsius = False, None
            self.pace = max(self.pace, 0.5)
            reason = "Keeping the work slow, because the board was hot when its sensors failed."
            return Decision("pace", "heat", reason) if self.pace < 1 else None
        self._blind_seconds = 0.0
        target = limit - MARGIN_CELSIUS[self._power.profile]

        # A PI controller in its incremental form. It has no integral to wind up, and it eases
        # off before the target if the temperature is rising fast.
        before = celsius if self._smoothed_celsius is None else self._smoothed_celsius
        change = (celsius - before) * (1 - math.exp(-seconds / _SMOOTHING_SECONDS))
        self._smoothed_celsius = before + change
        room = (target - self._smoothed_celsius) * min(seconds, 5) / _INTEGRAL_SECONDS
        self.pace = min(max(self.pace + _PACE_A_DEGREE * (room - change), _LEAST_PACE), 1.0)
        if self._smoothed_celsius < target - 20:  # far from it, a sudden rise is no danger
            self.pace = 1.0

        cooled = celsius <= limit - min(MARGIN_CELSIUS.values())
        self._cool_seconds = self._cool_seconds + seconds if cooled else 0.0
        self._too_hot = celsius >= limit or (self._too_hot and self._cool_seconds < _COOL_SECONDS)
        if self._too_hot:
            return Decision(
                "pause",
                "heat",
                f"Paused, because the board reached {celsius:.0f} °C and throttles at "
                f"{limit:.0f} °C. Shade it or give it air; work resumes when it has cooled.",
            )
        if self.pace < 0.97:
            self._held_seconds_ago["heat"] = 0.0
        if self._held_seconds_ago["heat"] < _SETTLED_SECONDS:
            reason = (
                f"Slowing the work to hold the board at {target:.0f} °C, below its throttle point."
            )
            return Decision("pace", "heat", reason)
        return None

    def _mind_cap(self, watts: float | None, seconds: float) -> Decision | None:
        """Energy is an allowance: work starts only while some is left."""
        cap, self._watts = self._power.cap_watts, watts
        if cap is None or watts is None:
            self._joules = self._over_cap_seconds = 0.0
            return None
        self._over_cap_seconds = (
            self._over_cap_seconds + seconds if watts >= _CAP_SHARE * cap else 0
        )
        if self._over_cap_seconds > _SETTLED_SECONDS:
            return Decision(
                "pause",
                "cap",
                f"Paused, because the board draws {watts:.1f} W without any new work, and the cap "
                f"is {cap:g} W. Raise power.cap_watts, or stop other programs.",
            )
        if self._joules < 0:
            self._held_seconds_ago["cap"] = 0.0
        if self._held_seconds_ago["cap"] < _SETTLED_SECONDS:
            return Decision(
                "pace", "cap", f"Slowing the work to average under the cap of {cap:g} W."
            )
        return None

    def _mind_battery(self, charge: Charge | None, seconds: float) -> Decision | None:
        self._gaugeless_seconds = self._gaugeless_seconds + seconds if charge is None else 0.0
        if charge is None:
            # A gauge that misses a reading has not charged the battery.
            if self._gaugeless_seconds < _BLIND_SECONDS and self.decision.cause == "battery":
                return self.decision
            self._on_reserve, self._critical_seconds = False, 0.0
            return None
        reserve, critical = self._battery.reserve_percent, self._battery.critical_percent
        self._charging_seconds = 0.0 if charge.discharging else self._charging_seconds + seconds
        dying = charge.discharging and charge.percent <= critical
        self._critical_seconds = self._critical_seconds + min(seconds, 2) if dying else 0.0
        if charge.discharging and charge.percent <= reserve:
            self._on_reserve = True
        elif charge.percent >= reserve + _RESUME_MARGIN_PERCENT:
            self._on_reserve = False
        self._on_reserve &= self._charging_seconds < _CHARGING_SECONDS
        level = f"the battery fell to {'about ' if charge.counted else ''}{charge.percent:.0f}%"
        if self._critical_seconds >= _CRITICAL_SECONDS:
            return Decision("shut down", "battery", f"Saving everything, because {level}.")
        if self._on_reserve:
            advice = (
                ", then enter its charge under Controls, or run `edged battery 100`"
                if charge.counted
                else ""
            )
            return Decision(
                "pause",
                "battery",
                f"Paused so that sequencing keeps the power, because {level}. No read is lost. "
                f"Charge or change the battery{advice}.",
            )
        return None
