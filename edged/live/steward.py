"""Looks after the board for the daemon: sensors in; pace, alerts, history and energy out."""

import dataclasses
import logging
import math
import subprocess
import threading
import time
from collections.abc import Callable, Collection
from typing import Any

from edged.board import requests
from edged.board.battery import Charge, Gauge
from edged.board.governor import Governor
from edged.board.history import History
from edged.board.power_modes import PowerModes
from edged.board.reading import Reading
from edged.board.sensors import STALE_SECONDS, Sampler, Sensors
from edged.core.errors import EdgedError, UsageError, cause
from edged.core.settings import Settings
from edged.live import state_folder
from edged.live.accounts import Alert
from edged.live.child import Post
from edged.live.energy import EnergyMeter
from edged.live.tracked import Run

_LOST_SECONDS = 15  # a sensor may doze for this long without an alert
_SPARE_PERCENT = 50
_PAUSED_BY_HAND = "Paused by hand. Sequencing goes on, and no read is lost."

log = logging.getLogger(__name__)


class Steward:
    def __init__(self, settings: Settings, sensors: Sensors, post: Post) -> None:
        self._settings, self._post = settings, post
        self._mode = _wanted_mode(settings)
        self.history = History(settings.state)
        self.energy = EnergyMeter(self.history.totals.setdefault("runs", {}))
        self.governor = Governor(settings.power, settings.battery)
        # A capacity that differs from last time is another battery.
        capacity, used = self.history.totals.get("battery", (None, 0.0))
        self._gauge = Gauge(
            settings.battery, used * (capacity == settings.battery.capacity_watt_hours)
        )
        self._sampler = Sampler(sensors)
        self._reading, self._read_at = Reading(), -math.inf
        self._observed_at = time.monotonic()
        self.has_observed = False  # work does not start on a board that may be too hot
        self._known_at: dict[str, float] = {}  # when each kind of sensor last gave a value
        self._charge: Charge | None = None
        self._notices: dict[str, Alert] = {}
        self._shutting_down = self._count_is_void = self._paused_by_hand = False

    def start(self) -> None:
        self._sampler.start()
        if self._settings.battery.capacity_watt_hours and not self._gauge.used_watt_hours:
            self.record(
                "battery", "Taking the battery to be full. If not, enter its charge under Controls."
            )
        self._switch_mode(self._mode)

    def follow(self, settings: Settings, paused: bool) -> None:
        """Takes up what was chosen on the dashboard."""
        before, self._settings = self._settings, settings
        self.governor.reconfigure(settings.power, settings.battery)
        if paused != self._paused_by_hand:
            self._paused_by_hand = paused
            self.record(*(("pause", _PAUSED_BY_HAND) if paused else ("run", "Resumed by hand.")))
        if settings.power.profile != before.power.profile:
            self.record("profile", f"The profile is now {settings.power.profile}.")
            try:
                self._switch_mode(_wanted_mode(settings))
            except UsageError as error:
                self._fail("power mode", Alert("warning", str(error)))
        if settings.battery != before.battery:
            self._gauge = Gauge(settings.battery)
            if settings.battery.capacity_watt_hours:
                self.set_battery_level(100)

    def set_battery_level(self, percent: float) -> None:
        self._gauge.set_percent(percent)
        self._count_is_void = False
        self.record("battery", f"Counting down from {percent:g}%, as entered.")
        self._keep_count()
        self.history.save()

    @property
    def why_paused(self) -> str:
        if self.governor.paused:
            return self.governor.decision.reason
        return _PAUSED_BY_HAND if self._paused_by_hand else ""

    @property
    def paused(self) -> bool:
        return bool(self.why_paused)

    def _keep_count(self) -> None:
        if not self._count_is_void:
            capacity = self._settings.battery.capacity_watt_hours
            self.history.totals["battery"] = (capacity, self._gauge.used_watt_hours)

    def _switch_mode(self, mode: str | None) -> None:
        if mode:
            service = self._settings.power.privileged_socket
            because = f"That is the choice of the {self._settings.power.profile} profile."
            self._in_background(
                "power mode", lambda: f"{requests.ask(service, 'power-mode', mode)} {because}"
            )

    def stop(self) -> None:
        self._sampler.stop()
        self.history.save()

    @property
    def has_power_to_spare(self) -> bool:
        charge = self._charge
        ample = charge is None or not charge.discharging or charge.percent >= _SPARE_PERCENT
        return ample and self._settings.power.profile != "battery"

    def record(self, action: str, reason: str) -> None:
        self.history.record(action, reason)
        log.info("%s", reason)

    def observe(
        self, now: float, active: Callable[[], Collection[Run]], flush: Callable[[], None]
    ) -> None:
        """`active` gives the runs that the board is working or waiting for."""
        read_at, reading = self._sampler.latest or (-math.inf, Reading())
        if read_at != self._read_at:
            self._reading, self._read_at = reading, read_at
        elif self._is_fresh(now) or now - self._observed_at < STALE_SECONDS / 2:
            return
        else:
            reading = Reading()
        self.has_observed = True
        seconds, self._observed_at = now - self._observed_at, now
        values = {"power": reading.watts, "temperature": reading.celsius, "battery": reading.supply}
        self._known_at |= {name: now for name, value in values.items() if value is not None}

        if (percent := state_folder.take_battery_level(self._settings.state)) is not None:
            self.set_battery_level(percent)
        self._charge = self._gauge.update(reading, seconds)
        self._keep_count()
        self.energy.add(active(), reading.watts, seconds)
        before = self.governor.decision
        self.governor.observe(reading, self._charge, seconds)
        if (decision := self.governor.decision) != before:
            self.history.record(decision.action, decision.reason)
            if not self.governor.paused:  # a pause is logged as an alert
                log.info("%s", decision.reason)
        point = {
            "watts": reading.watts,
            "celsius": reading.celsius,
            "gpu_percent": reading.gpu_percent,
        }
        point |= {"battery_percent": self._charge.percent if self._charge else None}
        self.history.add(
            point | {"pace": 0 if self.paused else self.governor.allowed_share}, seconds
        )
        if decision.action == "shut down" and not self._shutting_down:
            flush()
            self._shut_down()
        self._shutting_down = decision.action == "shut down"

    def alerts(self, now: float) -> list[Alert]:
        alerts = list(self._notices.values())
        if self.governor.paused:
            level = "error" if self._shutting_down else "warning"
            alerts.append(Alert(level, self.governor.decision.reason))
        for name, known_at in self._known_at.items():
            if now - known_at > _LOST_SECONDS:
                message = f"The {name} sensor has stopped answering. `edged doctor` may say why."
                alerts.append(Alert("warning", message))
        if self._is_fresh(now) and self._reading.throttling:
            alerts.append(
                Alert("warning", "The board is throttling itself. Give it shade and air.")
            )
        needs_watts = self._settings.power.cap_watts or (
            self._settings.battery.capacity_watt_hours and not self._charge
        )
        if needs_watts and self._is_fresh(now) and "power" not in self._known_at:
            message = "There is no power sensor, so no cap in watts or battery capacity applies."
            alerts.append(Alert("warning", message))
        return alerts

    def status(self, now: float, work_hours: float | None) -> dict[str, Any]:
        fresh = self._is_fresh(now)
        reading = self._reading if fresh else Reading(self._reading.source, self._reading.model)
        values = {name: value for name, value in vars(reading).items() if name != "supply"}
        governor, battery = self.governor, None
        if charge := self._charge:
            battery = dataclasses.asdict(charge)
            hours, spare_percent = (
                charge.hours_left,
                charge.percent - self._settings.battery.reserve_percent,
            )
            usable = hours and hours * max(0.0, spare_percent) / charge.percent
            battery["reserve_percent"] = self._settings.battery.reserve_percent
            battery["hours_to_reserve"] = usable
            battery["outlasts_work"] = (
                None if usable is None or work_hours is None else usable >= work_hours
            )
        board = values | {
            "celsius": reading.celsius,
            "stale": not fresh,
            "simulated": reading.source == "simulated",
            "battery": battery,
        }
        return {
            "board": _rounded(board),
            "governor": {
                "profile": self._settings.power.profile,
                "pace": 0.0 if governor.paused else round(governor.allowed_share, 2),
                **governor.decision._asdict(),
            },
        }

    def _is_fresh(self, now: float) -> bool:
        return now - self._read_at < STALE_SECONDS

    def _shut_down(self) -> None:
        command = self._settings.battery.shutdown_command
        if not command:
            self.record("shut down", "No battery.shutdown_command is set, so the board stays on.")
            self.history.save()
            return
        self.record("shut down", "Running the shutdown command.")
        # A count is only a guess. Were it kept, a board on a new battery would switch off again.
        if self._charge and self._charge.counted:
            self.history.totals["battery"] = (None, 0.0)
            self._count_is_void = True
        self.history.save()

        def run() -> str:
            try:
                subprocess.run(command, stdin=subprocess.DEVNULL, timeout=90, check=True)
            except (OSError, subprocess.SubprocessError) as error:
                raise EdgedError(
                    f"The shutdown command {command[0]} failed: {cause(error)}. "
                    "Switch the board off by hand."
                ) from error
            return "The shutdown command has run."

        self._in_background("shut down", run)

    def _in_background(self, action: str, work: Callable[[], str]) -> None:
        def attempt() -> None:
            try:
                message = work()
                self._post(lambda: self.record(action, message))
            except EdgedError as error:
                alert = Alert("warning", str(error))
                self._post(lambda: self._fail(action, alert))

        threading.Thread(target=attempt, name=action, daemon=True).start()

    def _fail(self, action: str, alert: Alert) -> None:
        self._notices[action] = alert
        self.history.record(action, alert.message)


def _wanted_mode(settings: Settings) -> str | None:
    """The mode to switch to, if any. A name that the board lacks is refused here."""
    power, modes = settings.power, PowerModes(settings.board_root)
    named = {profile: modes.named(name) for profile, name in power.modes.items()}
    if not power.switch_modes:
        return None
    mode = named.get(power.profile)
    if mode is None and (reachable := modes.without_reboot()):
        mode = reachable[
            {"battery": 0, "balanced": len(reachable) // 2, "performance": -1}[power.profile]
        ]
    if mode is None:
        raise UsageError(
            "power.switch_modes is on, but this machine's nvpmodel modes cannot be read. "
            "Turn it off, or check /etc/nvpmodel.conf and /var/lib/nvpmodel/status."
        )
    return mode.name if mode != modes.current() else None


def _rounded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _rounded(inner) for key, inner in value.items()}
    return round(value, 3) if isinstance(value, float) else value
