"""Adaptive sampling from start to end: connects, decides, and connects again."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial

from edged.adaptive import advice
from edged.adaptive.decider import Decider
from edged.adaptive.messages import Orders, State, Status
from edged.adaptive.minknow import ConnectionLostError, Minknow, NoRunError, Position, RestingError
from edged.adaptive.preparation import Preparation
from edged.adaptive.record import Record
from edged.adaptive.stream import Stream
from edged.core.errors import DeviceError, EdgedError, StorageError
from edged.core.settings import Settings

_STATUS_SECONDS = 1.0
_RETRY_SECONDS, _ERROR_RETRY_SECONDS = 1.0, 5.0
_STATES: dict[type[EdgedError], State] = {
    NoRunError: "waiting",
    RestingError: "resting",
    ConnectionLostError: "disconnected",
}


class Sampler:
    """Another thread may replace `orders` at any time. The switch `off` ends `run`."""

    def __init__(self, settings: Settings, orders: Orders, tell: Callable[[Status], None]) -> None:
        self._settings, self.orders, self._tell = settings, orders, tell
        self.status = Status("starting")
        self._prepared = Preparation(settings, partial(self._announce, "starting"))
        self._sampled_run = ""
        self._has_connected = False

    def run(self, one_run: bool = False) -> None:
        """`one_run` ends with the run, and raises whatever stands in the way before it begins."""
        with closing(self._prepared):
            while (orders := self.orders).switch != "off":
                try:
                    self._attempt(one_run)
                except DeviceError:  # only a new process has a sound context
                    raise
                except EdgedError as error:
                    state = _STATES.get(type(error), "error")
                    if one_run and self._sampled_run and state == "waiting":
                        return
                    may_pass = self._sampled_run or (self._has_connected and state != "error")
                    if one_run and not may_pass:
                        raise
                    self._announce(state, str(error))
                seconds = _ERROR_RETRY_SECONDS if self.status.state == "error" else _RETRY_SECONDS
                resume_at = time.monotonic() + seconds
                while orders is self.orders and time.monotonic() < resume_at:
                    time.sleep(0.05)

    def switch_off(self) -> None:
        self.orders = Orders("off")

    def _attempt(self, one_run: bool) -> None:
        if self.orders.held_by:
            self._announce("suspended", self.orders.held_by)
            return
        try:
            with Minknow(self._settings.adaptive).position() as position:
                self._has_connected = True
                if one_run and self._sampled_run not in ("", position.protocol_run_id):
                    raise NoRunError("Another run has begun.")
                self._sample(position)
        except (NoRunError, RestingError):
            self._has_connected = True
            self._prepared.anticipate()
            raise

    def _sample(self, position: Position) -> None:
        run, own, output = position.run, self._settings.adaptive, self._settings.output
        tools = self._prepared.tools_for(run)
        is_simulated, model = position.is_simulated or run.simulated, tools.caller.engine.model
        record = Record(output, run, is_simulated, model.name, self._prepared.targets, own)
        self._sampled_run = position.protocol_run_id
        try:
            with closing(record), closing(Stream(position, own)) as stream:
                decider = Decider(position, stream, tools, record, own, self._may_eject)
                try:
                    self._keep_deciding(decider, record)
                except StorageError:  # so no more can be logged
                    raise
                except Exception:
                    decider.finish()
                    raise
                decider.finish()
        finally:
            self.status = replace(self.status, figures=record.current().figures())

    def _keep_deciding(self, decider: Decider, record: Record) -> None:
        tell_at = 0.0
        while (orders := self.orders).switch != "off" and not orders.held_by:
            goal_depth = orders.goal_depth if self._settings.adaptive.mode == "enrich" else None
            if goal_depth != record.targets.goal_depth:
                record.targets.aim_at(goal_depth)
            decider.step()
            now = time.monotonic()
            if now >= tell_at or self._may_eject() != self.status.is_ejecting:
                tell_at = now + _STATUS_SECONDS
                record.save_if_due()
                self.status = self._sampling_status(record, now)
                self._tell(self.status)

    def _may_eject(self) -> bool:
        orders = self.orders
        is_on = orders.switch == "eject" and orders.only_run in ("", self._sampled_run)
        # With no target left, ejecting would only wear the pores.
        return is_on and not orders.held_by and not self._prepared.targets.are_all_dropped

    def _sampling_status(self, record: Record, now: float) -> Status:
        tally, (lag_seconds, missed, recent) = record.current(), record.recent(now)
        if is_ejecting := self._may_eject():
            message = "Unwanted strands are ejected."
        elif record.targets.are_all_dropped:
            message = "Every target has met its goal, so every strand is sequenced."
        else:
            message = "This is a dry run: strands are judged, and all are sequenced."
        warnings = (*self._prepared.warnings, *advice.warnings(tally, missed, recent))
        details = (self._sampled_run, is_ejecting, lag_seconds, warnings, tally.figures())
        return Status("sampling", message, *details)

    def _announce(self, state: State, message: str) -> None:
        self.status = Status(state, message, figures=self.status.figures)
        self._tell(self.status)
