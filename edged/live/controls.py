"""What the dashboard can ask of the daemon. Any thread may call these; they wait for the answer."""

import itertools
import time
from collections.abc import Callable
from concurrent.futures import Future, TimeoutError
from pathlib import Path
from typing import Any, TypeVar

from edged.board import requests
from edged.core.errors import BusyError, EdgedError, NotFoundError, StorageError, UsageError
from edged.live import export, reports
from edged.live.accounts import Alert
from edged.live.bulletin import Bulletin
from edged.live.calling_pass import CallingPass
from edged.live.child import Post
from edged.live.choices import Choices
from edged.live.jobs import Job, Jobs
from edged.live.planner import Planner
from edged.live.records import RunRecord
from edged.live.run_controls import RunControls
from edged.live.steward import Steward
from edged.live.tracked import DONE
from edged.live.usb import Usb
from edged.networks.catalogue import TIERS
from edged.networks.store import ModelStore

_PATIENCE_SECONDS = 20
Result = TypeVar("Result")


class Controls:
    def __init__(
        self,
        choices: Choices,
        bulletin: Bulletin,
        steward: Steward,
        calling_pass: CallingPass,
        planner: Planner,
        post: Post,
        flush: Callable[[], None],
        refresh: Callable[[], None],
        use_model: Callable[[str], None],
    ) -> None:
        self.choices, self._bulletin, self._steward = choices, bulletin, steward
        self._pass, self._post = calling_pass, post
        self._flush, self._refresh, self._use_model = flush, refresh, use_model
        self._settings = choices.settings
        self._store = ModelStore(self._settings.models_directory)
        self.usb = Usb(self._settings)
        self.runs = RunControls(self._settings, planner, calling_pass, self.usb, self._and_recount)
        self.jobs = Jobs(lambda message: post(lambda: self._announce(message)))

    def installed_models(self) -> list[str]:
        return [model.name for model in self._store.installed()]

    def model_choices(self) -> list[str]:
        """Never a path that came over the network."""
        names = ("auto", *TIERS, *self.installed_models(), self.choices.given.model)
        return list(dict.fromkeys(names))

    def choose(self, **values: Any) -> None:
        if "model" in values and values["model"] not in self.model_choices():
            raise UsageError(f"There is no model {values['model']!r}. /api/v1/models lists them.")
        adaptive = self._settings.adaptive
        if values.keys() & {"adaptive", "adaptive_goal_depth"} and not adaptive.reference:
            raise EdgedError(
                "Adaptive sampling has no targets. Set adaptive.reference, and restart."
            )
        if values.get("adaptive_goal_depth") and adaptive.mode == "deplete":
            raise EdgedError("Only targets that are enriched can have a goal.")

        def apply() -> None:
            before = self.choices.current
            if changes := {k: v for k, v in values.items() if getattr(before, k) != v}:
                if "model" in changes:
                    self._use_model(changes["model"])
                self.choices.choose(**changes)
                self._steward.follow(self.choices.settings, self.choices.current.paused)

        self._on_main_thread(apply)

    def set_battery_level(self, percent: float) -> None:
        if self.choices.current.capacity_watt_hours is None:
            raise EdgedError("There is no capacity to count down from. Enter it first.")
        self._on_main_thread(lambda: self._steward.set_battery_level(percent))

    def acknowledge(self, alert_id: str | None) -> None:
        alerts = self._bulletin.alerts
        if not self._on_main_thread(lambda: alerts.acknowledge(alert_id, time.monotonic())):
            raise NotFoundError("That alert has gone already.")

    def retry(self, file_id: int) -> None:
        def apply() -> None:
            files = self._pass.session.inventory.files.values() if self._pass.session else ()
            file = next((file for file in files if file_id and file.record.id == file_id), None)
            if file is None or self._pass.session is None:
                raise NotFoundError(f"There is no file {file_id}. /api/v1/files lists them.")
            if file.sighting is None:
                raise EdgedError(f"{file.record.path} is not there. Put it back first.")
            if file.verdict().state == DONE:
                raise EdgedError(f"{file.record.path} is done, so there is nothing to try again.")
            self._pass.session.inventory.retry(file)

        self._and_recount(apply)

    def export(self, run_id: int, drive: str, with_signal: bool) -> Job:
        reports.find_run(self._bulletin.status, run_id)
        self.usb.drive(drive)

        def publish_all() -> RunRecord:
            self._flush()
            if self._pass.errors or not self._pass.session:
                raise next(iter(self._pass.errors), BusyError("edged is starting. Try again."))
            return self._pass.session.inventory.runs[run_id].record

        def work(job: Job) -> str:
            folder, record = self.usb.mounted(drive), self._and_recount(publish_all)
            status, accounts = self._bulletin.status, self._bulletin.accounts
            run = reports.find_run(status, run_id)
            signal = (Path(file.path) for file in reports.files_of(run_id, accounts) if with_signal)
            items = itertools.chain(
                export.published_items(self._settings.output, record),
                export.decision_items(self._settings.output, record),
                export.signal_items(path for path in signal if path.exists()),
            )
            report = reports.report_of(
                run, accounts, status["board"]["simulated"], self._settings.output
            )
            return export.export(job, items, report, folder)

        return self.jobs.start("export", drive, work)

    def import_model(self, drive: str, path: str) -> Job:
        if path not in self.usb.models_on(drive):
            raise NotFoundError(f"The drive has no model at {path!r}.")
        source = self.usb.mounted(drive) / path
        return self.jobs.start("import", drive, lambda job: self.usb.import_model(job, source))

    def eject(self, drive: str) -> str:
        if self.jobs.latest and self.jobs.latest.drive == drive:
            self.jobs.refuse_if_busy()
        return self.usb.eject(drive)

    def set_clock(self, epoch_seconds: int) -> str:
        return requests.ask(self._settings.power.privileged_socket, "set-clock", str(epoch_seconds))

    def power_off(self) -> str:
        def save_everything() -> None:
            self._flush()
            self._steward.record("shut down", "Powering off, as asked on the dashboard.")
            self._steward.history.save()

        self.jobs.refuse_if_busy()
        self._on_main_thread(save_everything)
        return requests.ask(self._settings.power.privileged_socket, "power-off")

    def keep_choices(self) -> None:
        """On the main thread."""
        if (
            acknowledged := list(self._bulletin.alerts.acknowledged)
        ) != self.choices.current.acknowledged:
            self.choices.choose(acknowledged=acknowledged)
        try:
            self.choices.save()
        except StorageError as error:
            self._announce(f"{error} Your choices hold only until edged restarts.")

    def _announce(self, message: str) -> None:
        self._bulletin.alerts.announce(Alert("warning", message))

    def _and_recount(self, action: Callable[[], Result]) -> Result:
        """For what changes the accounts, which are otherwise taken only when they are cheap."""

        def expiring() -> Result:
            self._bulletin.expire()
            return action()

        return self._on_main_thread(expiring)

    def _on_main_thread(self, action: Callable[[], Result]) -> Result:
        """When it returns, the change is on the disk and in the status."""
        future: Future[Result] = Future()

        def run() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    result = action()
                except EdgedError as error:
                    future.set_exception(error)
                else:
                    self._refresh()
                    future.set_result(result)

        self._post(run)
        try:
            return future.result(_PATIENCE_SECONDS)
        except TimeoutError:
            if future.cancel():
                raise BusyError(
                    "edged is busy with its disk. Nothing was changed; try again."
                ) from None
            return future.result()
