"""Adaptive sampling for the daemon: keeps its process alive, and passes on the user's switch."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from edged.adaptive.messages import Orders, Status
from edged.core.text import printable
from edged.live.accounts import Alert
from edged.live.child import Child, Post
from edged.live.choices import Choices
from edged.live.messages import Died

_SILENT_SECONDS, _HUNG_SECONDS = 5, 30  # it reports each second while it samples
_MOST_RESTART_SECONDS = 30
_STOP_SECONDS = 3
_SEQUENCED = "Every strand is sequenced meanwhile."
_BRIEF = ("strands", "unwanted_strands", "ejections", "enrichment", "simulated")

log = logging.getLogger(__name__)


class Sampling:
    def __init__(
        self,
        choices: Choices,
        scratch: Path,
        post: Post,
        announce: Callable[[Alert], None],
        record: Callable[[str, str], None],
    ) -> None:
        """`record` puts an action and its reason into the board's history."""
        self._choices, self._scratch, self._post = choices, scratch, post
        self._announce, self._record = announce, record
        self._settings = choices.given.adaptive
        self.child: Child | None = None
        self.latest = Status("starting")  # replaced, never changed
        self._orders = Orders("off")
        self._heard_at = self._start_at = 0.0
        self._deaths = 0  # since it last sampled

    def supervise(self, now: float, held_by: str) -> None:
        """`held_by` says why nothing may be called or logged now, if anything does."""
        if not self._settings.reference:
            return
        chosen = self._choices.current
        orders = Orders(chosen.adaptive, chosen.adaptive_goal_depth, chosen.adaptive_run, held_by)
        if self.child and orders != self._orders:
            self.child.send(orders)
        if orders.switch != self._orders.switch or bool(held_by) != bool(self._orders.held_by):
            self._note(orders)
            self._start_at = now
        self._orders = orders
        if self.child is None and orders.switch != "off" and not held_by and now >= self._start_at:
            self.child = Child("sampler", self._scratch, self._post, self._hear)
            self.child.send(self._choices.given)
            self.child.send(orders)
        elif self.child and self._silent_seconds(now) > _HUNG_SECONDS:
            self.child.kill(f"it hung for {_HUNG_SECONDS} s")

    def stop(self) -> None:
        """It first saves its figures."""
        if self.child:
            self.child.send(Orders("off"))
            self.child.wait(_STOP_SECONDS if self.latest.state == "sampling" else 0)
            self.child.stop()
        self.child = None

    def describe(self, now: float) -> dict[str, Any] | None:
        if not (reference := self._settings.reference):
            return None
        status = self._shown(now)
        return {
            "state": status.state,
            "message": printable(status.message),
            "ejecting": status.is_ejecting,
            "mode": self._settings.mode,
            "targets": printable((self._settings.bed_file or reference).name),
            "lag_seconds": status.lag_seconds,
            "for_every_run": self._settings.switch == "eject",
            **{name: status.figures and status.figures[name] for name in _BRIEF},
        }

    def alerts(self, now: float) -> list[Alert]:
        status = self._shown(now)
        alerts = [Alert("warning", text) for text in status.warnings]
        if status.state in ("suspended", "disconnected", "error"):
            level = "error" if status.state == "error" else "warning"
            how = "is suspended" if status.state == "suspended" else "is not working"
            alerts.append(Alert(level, f"Adaptive sampling {how}. {status.message} {_SEQUENCED}"))
        return alerts

    def _shown(self, now: float) -> Status:
        """What was ordered shows at once, though the process may be busy with an index."""
        figures = self.latest.figures
        if not self._settings.reference or self._orders.switch == "off":
            return Status("off", "Every strand is sequenced.", figures=figures)
        if self._orders.held_by:
            return Status("suspended", self._orders.held_by, figures=figures)
        if self._silent_seconds(now) > _SILENT_SECONDS:
            return Status(
                "disconnected", "Its process is silent, and will restart.", figures=figures
            )
        if self.latest.state in ("off", "suspended"):
            return Status("starting", figures=figures)
        return self.latest

    def _silent_seconds(self, now: float) -> float:
        return now - self._heard_at if self.latest.state == "sampling" else 0

    def _note(self, orders: Orders) -> None:
        what = {"off": "is off", "dry_run": "is set to a dry run", "eject": "is set to eject"}
        is_held = orders.held_by and orders.switch != "off"
        reason = f"is suspended. {orders.held_by}" if is_held else f"{what[orders.switch]}."
        self._record("adaptive", f"Adaptive sampling {reason}")

    def _hear(self, message: object) -> None:
        now = self._heard_at = time.monotonic()
        if isinstance(message, Status):
            self.latest = replace(message, figures=message.figures or self.latest.figures)
            self._limit_to_one_run(message)
        elif isinstance(message, Died):
            self.child, has_explained = None, self.latest.state == "error"
            self._deaths = 1 if self.latest.state in ("sampling", "off") else self._deaths + 1
            self._start_at = now + min(self._deaths**2, _MOST_RESTART_SECONDS)
            if not has_explained and self.latest.state != "off":
                log.warning("The process of adaptive sampling stopped (%s).", message.how)
                text = "Adaptive sampling had to restart. Strands in between were sequenced."
                self._announce(Alert("warning", text))
                self.latest = Status("starting", figures=self.latest.figures)

    def _limit_to_one_run(self, status: Status) -> None:
        """The next run is another sample, which these targets might throw away."""
        chosen = self._choices.current
        if chosen.adaptive != "eject" or self._settings.switch == "eject":
            return
        if not chosen.adaptive_run:
            if status.protocol_run_id:
                self._choices.choose(adaptive_run=status.protocol_run_id)
        elif status.state == "waiting" or status.protocol_run_id not in ("", chosen.adaptive_run):
            self._choices.choose(adaptive="dry_run")
            text = "Ejection has ended with its run. For another, switch it on again under Targets."
            self._announce(Alert("info", text))
