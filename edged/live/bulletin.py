"""The daemon's status, prepared on the main thread so that other threads only pick it up."""

import logging
import time
from collections.abc import Callable, Iterable
from typing import Any

from edged import __version__
from edged.core.settings import Settings
from edged.core.text import counted, printable
from edged.live.accounts import Accounts, Alert, take_accounts
from edged.live.alert_board import AlertBoard
from edged.live.inventory import Inventory

_LEVELS = {"info": logging.INFO, "warning": logging.WARNING, "error": logging.ERROR}
_SHARE_OF_A_CORE = 0.02
_LONGEST_WAIT_SECONDS = 2
_REFRESH_SECONDS = 4  # some things, such as whether a run is live, change with time alone
_PROGRESS_LOG_SECONDS = 60

log = logging.getLogger(__name__)


class Bulletin:
    """`status` and `accounts` are replaced, never changed."""

    def __init__(
        self, settings: Settings, extras: dict[str, Any], acknowledged: Iterable[str] = ()
    ) -> None:
        self.alerts = AlertBoard(acknowledged, time.monotonic())
        self.output = settings.output
        self._fixed = {
            "version": __version__,
            "watching": [printable(str(folder)) for folder in settings.watch],
            "output": printable(str(settings.output)),
        }
        self.accounts: Accounts = take_accounts(None, 0.0)
        self.status: dict[str, Any] = {}
        self._counted: object = None
        self._counted_at = self._affordable_at = 0.0
        self._logged: set[Alert] = set()
        self._logged_reads, self._logged_at = -1, 0.0
        self.updated_at = time.monotonic()
        self.update(
            self.updated_at, "starting", 0.0, [], None, extras, lambda run_id: {}, force=False
        )

    def expire(self) -> None:
        """The next update counts afresh, whatever that costs."""
        self._counted, self._affordable_at = None, self._counted_at

    def update(
        self,
        now: float,
        state: str,
        samples_per_second: float,
        alerts: list[Alert],
        inventory: Inventory | None,
        extras: dict[str, Any],
        energy: Callable[[str], dict[str, Any]],
        force: bool,
    ) -> None:
        self.updated_at = now
        if inventory:
            revision = (id(inventory), inventory.revision, samples_per_second)
            # An idle daemon with many files counts them more rarely, to stay idle.
            refresh_seconds = max(_REFRESH_SECONDS, 10 * (self._affordable_at - self._counted_at))
            stale = revision != self._counted or now - self._counted_at > refresh_seconds
            # A new state is never shown with the counts of the old one.
            urgent = force or state != self.status["state"]
            if urgent or (stale and now >= self._affordable_at):
                started = time.thread_time()
                self.accounts = take_accounts(inventory, now)
                wait_seconds = (time.thread_time() - started) / _SHARE_OF_A_CORE
                self._affordable_at = now + min(wait_seconds, _LONGEST_WAIT_SECONDS)
                self._counted, self._counted_at = revision, now
        alerts = [*alerts, *self.alerts.events]
        self.alerts.see([*alerts, *self.accounts.alerts], now)
        # Only a few of the files' alerts fit, and those that nobody has seen go first.
        shown = self.accounts.shown_alerts(self.alerts.is_new)
        self.status = {
            "state": state,
            "samples_per_second": round(samples_per_second, 1),
            "alerts": [self.alerts.describe(alert) for alert in (*alerts, *shown)],
            "new_alerts": sum(map(self.alerts.is_new, self.alerts.open)),
            **self.accounts.totals,
            "runs": [run | energy(run["run_id"]) for run in self.accounts.totals["runs"]],
            **extras,
            **self._fixed,
        }
        self._log(set(self.alerts.open), now, force)

    def _log(self, alerts: set[Alert], now: float, force: bool) -> None:
        for alert in sorted(alerts - self._logged):
            log.log(_LEVELS[alert.level], "%s", alert.message)
        self._logged = alerts
        status = self.status
        due = now - self._logged_at > _PROGRESS_LOG_SECONDS and status["reads"] > 0
        if force or (due and status["reads"] != self._logged_reads):
            self._logged_reads, self._logged_at = status["reads"], now
            log.info(
                "%s and %s called%s; %d skipped, %d repeated; files: %s",
                counted(status["reads"], "read"),
                counted(status["bases"], "base"),
                " (simulated)" if status["simulated"] else "",
                status["skipped_reads"],
                status["repeated_reads"],
                ", ".join(f"{count} {name}" for name, count in status["files"].items()),
            )
