"""Adaptive sampling from start to end: prepares, connects, decides, and connects again."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property

from edged.adaptive.calling import open_caller
from edged.adaptive.decider import Decider, Tools
from edged.adaptive.messages import Orders, State, Status
from edged.adaptive.minknow import ConnectionLostError, Minknow, NoRunError, Position, RestingError
from edged.adaptive.record import Record
from edged.adaptive.stream import Stream
from edged.adaptive.targets import Targets, read_targets
from edged.analysis.alignment import Aligner
from edged.basecall.caller import Basecaller
from edged.basecall.right_of_way import RightOfWay
from edged.core.errors import DeviceError, EdgedError, StorageError, cause
from edged.core.settings import Settings
from edged.core.types import RunInfo
from edged.networks.choice import ModelChooser, mismatch
from edged.networks.store import Model, ModelStore

_STATUS_SECONDS = 1.0
_RETRY_SECONDS, _ERROR_RETRY_SECONDS = 1.0, 5.0
_NOTED_MISSED_SHARE, _NOTED_MISSED_STRANDS = 0.1, 5
_NOTED_UNSURE_SHARE, _ENOUGH_STRANDS = 0.5, 100
_MANY_STRANDS = 5000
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
        self._targets = Targets(
            read_targets(settings.adaptive)[1], settings.adaptive.goal_breadth_percent
        )
        Minknow(settings.adaptive)  # its files are checked before anything slow begins
        self._store = ModelStore(settings.models_directory)
        self._chooser = ModelChooser(settings.adaptive.model, self._store)
        self._caller: Basecaller | None = None
        self._warnings: dict[str, None] = {}  # that last
        self._sampled_run = ""
        self._has_connected = False

    def run(self, one_run: bool = False) -> None:
        """`one_run` ends with the run, and raises whatever stands in the way before it begins."""
        try:
            while self.orders.switch != "off":
                pause_seconds = _RETRY_SECONDS
                try:
                    self._attempt(one_run)
                except EdgedError as error:
                    state = _STATES.get(type(error), "error")
                    if isinstance(error, DeviceError):  # only a new process has a sound context
                        raise
                    if one_run and self._sampled_run and state == "waiting":
                        return
                    may_pass = state in ("waiting", "resting") or (
                        state == "disconnected" and self._has_connected
                    )
                    if one_run and not (self._sampled_run or may_pass):
                        raise
                    self._announce(state, str(error))
                    pause_seconds = _ERROR_RETRY_SECONDS if state == "error" else pause_seconds
                resume_at, orders = time.monotonic() + pause_seconds, self.orders
                while (
                    orders is self.orders
                    and orders.switch != "off"
                    and time.monotonic() < resume_at
                ):
                    time.sleep(0.05)
        finally:
            if self._caller:
                self._caller.close()

    def _attempt(self, one_run: bool) -> None:
        if self.orders.held_by:
            self._announce("suspended", self.orders.held_by)
            return
        minknow = Minknow(self._settings.adaptive)  # anew: a certificate may have been mended
        try:
            with minknow.position() as position:
                self._has_connected = True
                if one_run and self._sampled_run not in ("", position.run.protocol_run_id):
                    raise NoRunError("Another run has begun.")
                self._sample(position, self._tools_for(self._chooser.choose(position.run)))
        except (NoRunError, RestingError):
            self._has_connected = True
            if not self._caller:  # whatever can be is made ready before the run begins
                self._tools_for(self._chooser.fixed) if self._chooser.fixed else self._aligner
            raise

    @cached_property
    def _aligner(self) -> Aligner:
        reference = self._settings.adaptive.reference
        assert reference
        self._announce("starting", f"Indexing {reference.name}.")
        aligner = Aligner(reference)
        # The file may have been edited since the targets were checked against it.
        self._targets = Targets(
            read_targets(self._settings.adaptive)[1], self._settings.adaptive.goal_breadth_percent
        )
        return aligner

    def _tools_for(self, model: Model) -> Tools:
        aligner, settings = self._aligner, self._settings
        if not self._caller or self._caller.engine.model != model:
            self._announce("starting", f"Preparing {model.name}.")
            if self._caller:
                self._caller.close()
            self._caller = None
            device = settings.adaptive.device or settings.device
            self._caller = open_caller(model, self._store, device)
        right_of_way = RightOfWay(settings.state, self._caller.engine.provider)

        @contextmanager
        def claim() -> Iterator[None]:
            with ExitStack() as stack:
                try:
                    stack.enter_context(right_of_way.claimed())
                except OSError as error:
                    warning = (
                        f"Adaptive sampling cannot go before file basecalling: {settings.state}: "
                        f"{cause(error)}. Give the daemon's --state, and be in its group."
                    )
                    self._warnings[warning] = None
                yield

        return Tools(self._caller, aligner, claim)

    def _sample(self, position: Position, tools: Tools) -> None:
        run, engine, own = position.run, tools.caller.engine, self._settings.adaptive
        is_simulated = position.is_simulated or run.simulated
        self._warnings = dict.fromkeys(
            filter(None, (*engine.warnings, mismatch(engine.model, run)))
        )
        record = Record(
            self._settings.output, run, is_simulated, engine.model.name, self._targets, own
        )
        self._sampled_run = run.protocol_run_id or run.run_id
        try:
            with closing(record), closing(Stream(position, own)) as stream:
                decider = Decider(
                    position, stream, tools, record, own, lambda: self._may_eject(run)
                )
                try:
                    self._keep_deciding(decider, record, run)
                except StorageError:
                    raise
                except Exception:
                    decider.finish()
                    raise
                decider.finish()
        finally:
            self.status = replace(self.status, figures=record.current().figures())

    def _keep_deciding(self, decider: Decider, record: Record, run: RunInfo) -> None:
        tell_at = 0.0
        while (orders := self.orders).switch != "off" and not orders.held_by:
            goal_depth = orders.goal_depth if self._settings.adaptive.mode == "enrich" else None
            if goal_depth != self._targets.goal_depth:
                self._targets.aim_at(goal_depth)
            decider.step()
            now = time.monotonic()
            if now >= tell_at or self._may_eject(run) != self.status.is_ejecting:
                tell_at = now + _STATUS_SECONDS
                record.save_if_due()
                self._tell(status := self._sampling_status(record, run, now))
                self.status = status

    def _may_eject(self, run: RunInfo) -> bool:
        orders = self.orders
        is_on = orders.switch == "eject" and orders.only_run in (
            "",
            run.protocol_run_id or run.run_id,
        )
        # With no target left, ejecting would only wear the pores.
        return is_on and not orders.held_by and not self._targets.are_all_dropped

    def _sampling_status(self, record: Record, run: RunInfo, now: float) -> Status:
        tally, (lag_seconds, missed, recent) = record.current(), record.recent(now)
        warnings = list(self._warnings)
        if missed >= max(_NOTED_MISSED_STRANDS, _NOTED_MISSED_SHARE * recent):
            warnings.append(
                "Adaptive sampling is not keeping up, so some unwanted strands are sequenced. "
                "Choose a faster adaptive.model, or stop other programs."
            )
        unsure = tally.reasons.get("unsure", 0)
        if tally.strands >= _ENOUGH_STRANDS and unsure >= _NOTED_UNSURE_SHARE * tally.strands:
            warnings.append(
                "Adaptive sampling is unsure of most strands, and sequences them. Check that "
                f"{tally.model} suits this run."
            )
        if tally.strands >= _MANY_STRANDS and not tally.reasons.get("on_target"):
            warnings.append(
                f"No strand so far is on a target. Check that {tally.reference} is for this sample."
            )
        if self._targets.are_all_dropped:
            message = "Every target has met its goal, so every strand is sequenced."
        elif self._may_eject(run):
            message = "Unwanted strands are ejected."
        else:
            message = "This is a dry run: strands are judged, and all are sequenced."
        is_ejecting = self._may_eject(run)
        return Status(
            "sampling",
            message,
            self._sampled_run,
            is_ejecting,
            lag_seconds,
            tuple(warnings),
            tally.figures(),
        )

    def _announce(self, state: State, message: str) -> None:
        self.status = Status(state, message, figures=self.status.figures)
        self._tell(self.status)
