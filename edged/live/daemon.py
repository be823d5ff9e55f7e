"""The main loop. One thread owns all the state; other threads post functions to it."""

import queue
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from edged.board.disks import DiskWatch
from edged.board.sensors import MachineSensors, Sensors
from edged.core.errors import EdgedError
from edged.core.settings import Settings
from edged.core.types import RunInfo
from edged.live.accounts import Alert
from edged.live.bulletin import Bulletin
from edged.live.calling_pass import CallingPass
from edged.live.choices import Choices
from edged.live.controls import Controls
from edged.live.crew import Crew
from edged.live.indexing import Indexing
from edged.live.overview import Overview
from edged.live.planner import Planner
from edged.live.redoing import Redoing
from edged.live.reports import write_due_report
from edged.live.run_analysis import RunAnalysis
from edged.live.run_models import RunModels
from edged.live.sampling import Sampling
from edged.live.scheduler import Scheduler
from edged.live.steward import Steward
from edged.live.storage import Storage
from edged.live.systemd import Notifier
from edged.live.throughput import Throughput
from edged.live.tiers import Demand
from edged.live.tracked import Run
from edged.live.watcher import Picture, Watcher
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.networks.modification_choice import choose_modification_models
from edged.networks.store import Model, ModelStore

SECOND_PASS = "second_pass"  # its folder, in both the output and the state
_TICK_SECONDS, _IDLE_TICK_SECONDS = 0.25, 0.5
_WORKER_REPLACED = Alert(
    "warning",
    "A worker stopped and was replaced. Its reads are called again. If this keeps happening, "
    "choose a smaller model.",
)


class Daemon:
    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        new_output: bool = False,
        sensors: Sensors | None = None,
    ) -> None:
        self._systemd = Notifier()
        store = ModelStore(settings.models_directory)
        self._choices, notices = Choices(settings), []
        try:
            chooser = ModelChooser(self._choices.current.model, store)
        except EdgedError as error:
            chooser = ModelChooser(settings.model, store)
            notices.append(f"The chosen model is gone, so {settings.model} is used. {error}")
            self._choices.choose(model=settings.model)
        self._chooser, settings = chooser, self._choices.settings
        self._planner = Planner(settings)
        if chooser.fixed and settings.analysis.modified_bases:
            choose_modification_models(settings.analysis.modified_bases, chooser.fixed, store)
        # Before any run has asked for a model, the demo's small one proves the device.
        self._first_model = chooser.fixed or ModelChooser(DEMO_MODEL, store).fixed
        self._preload = chooser.fixed is not None
        self._device_proven = False
        # Bounded by its senders: a child has a few tasks at most, the watcher one picture.
        self._posted: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        post = self._posted.put
        self._indexing = Indexing(scratch, post, settings.basecalling.worker_timeout_seconds)
        self._crew = Crew(settings, scratch, post)
        self._throughput = Throughput()
        self._watcher = Watcher(settings, post, self._see)
        sensors = sensors or MachineSensors(settings.board_root, settings.output)
        self._steward = Steward(settings, sensors, post)
        self.history = self._steward.history
        self._disks = DiskWatch([*settings.watch, settings.output, settings.state])

        self._models = [self._run_models(chooser)]
        self._first = self._make_pass(settings, new_output, self._models[0], lambda run: True)
        self._second: CallingPass | None = None
        if settings.second_pass_model:
            self._models.append(self._run_models(ModelChooser(settings.second_pass_model, store)))
            folders = {name: getattr(settings, name) / SECOND_PASS for name in ("output", "state")}
            own = settings.model_copy(update=folders)
            self._second = self._make_pass(
                own, new_output, self._models[1], self._needs_second_pass
            )
        self._passes = [self._first, *filter(None, [self._second])]

        self._redoing = Redoing(settings, scratch, post, self._first)

        self.sampling = Sampling(
            self._choices,
            scratch,
            post,
            lambda alert: self.bulletin.alerts.announce(alert),
            self._steward.record,
        )
        self._may_sample = False

        self._stopping = False
        self._accounted_at = self._reported_at = now = time.monotonic()
        self._models_at_work: set[Model] = set()
        self.busy_seconds = 0.0
        parts = (self._indexing, self._crew, self._throughput, self._steward, self._disks)
        self._overview = Overview(self._first, self._second, self._models, *parts)
        extras = self._extras(now, "starting", 0)
        self.bulletin = Bulletin(settings, extras, self._choices.current.acknowledged)
        for notice in notices:
            self.bulletin.alerts.announce(Alert("warning", notice))
        actions = (post, self._flush, self._refresh, self._use_model)
        self.controls = Controls(
            self._choices, self.bulletin, self._steward, self._first, self._planner, *actions
        )

    def stop(self) -> None:
        """Safe from any thread, and from a signal handler."""
        self._stopping = True
        self._posted.put(lambda: None)

    def run(self, until_idle: bool = False) -> int:
        """Returns the exit code."""
        try:
            self._may_sample = not until_idle
            self._systemd.send("READY=1")  # the dashboard is up, and an engine may take minutes
            self._watcher.start()
            self._disks.start()
            self._steward.start()
            if until_idle and self._choices.current.paused:  # it would never end
                self._choices.choose(paused=False)
            self._steward.follow(self._choices.settings, self._choices.current.paused)
            self._supervise(time.monotonic())
            self._first.mind_storage(time.monotonic())
            if until_idle and self._first.fault:
                raise self._first.fault
            while not self._stopping and not (until_idle and self._is_idle()):
                self._turn()
            self._systemd.send("STOPPING=1")
            self.sampling.stop()
            self._flush()
            self._report(time.monotonic(), force=True)
            self._write_reports(ending=until_idle)
            picture = self._first.picture
            failed = self.bulletin.accounts.failures or (picture and picture.problems)
            faulty = any(calling_pass.fault for calling_pass in self._passes)
            return int(until_idle and bool(failed or faulty or not self._is_idle()))
        finally:
            self.sampling.stop()
            self._watcher.stop()
            self._disks.stop()
            for child in filter(
                None, (*self._crew.children, self._indexing.child, self._redoing.child)
            ):
                child.stop()
                child.wait(1)
            self._steward.stop()
            for calling_pass in self._passes:
                calling_pass.storage.close()

    def _turn(self) -> None:
        tick_seconds = (
            _IDLE_TICK_SECONDS if self.bulletin.status["state"] == "idle" else _TICK_SECONDS
        )
        with suppress(queue.Empty):
            self._posted.get(
                timeout=0 if any(p.wants_step for p in self._passes) else tick_seconds
            )()
        # Whatever came during a slow write is heard before anyone is judged to have hung.
        for _ in range(self._posted.qsize()):
            self._posted.get()()
        now = time.monotonic()
        self._account(now)
        self._steward.observe(now, self._active_runs, self._flush)
        self._supervise(now)
        self._first.mind_storage(now)
        self._mind_sampling(now)
        self._redoing.step(now, lambda: not self._steward.paused)
        self._first.work(self._may_call)
        # Its folder is inside the first's, so it must not be made while that is away.
        if self._second and self._first.session and not self._first.fault:
            self._second.mind_storage(now)
            self._second.work(lambda: self._may_call() and not self._first.has_work())
        self._models_at_work = self._crew.models_at_work
        self._report(time.monotonic())
        self._write_reports()
        self._systemd.ping()

    def _account(self, now: float) -> None:
        seconds, self._accounted_at = now - self._accounted_at, now
        self.busy_seconds += seconds * bool(self._models_at_work)
        self._steward.governor.spend(seconds, bool(self._models_at_work))
        self._throughput.task_share = self._steward.governor.task_share
        self._throughput.spend(self._models_at_work, seconds)

    def _may_call(self) -> bool:
        governor = self._steward.governor
        # One task at a time makes the bursts of heat shorter.
        crowded = (
            governor.decision.action == "pace" and governor.allowed_share < 0.8 and self._crew.tasks
        )
        return self._is_started and governor.may_work and not (crowded or self._steward.paused)

    @property
    def _is_started(self) -> bool:
        return (
            self._first.picture is not None and self._device_proven and self._steward.has_observed
        )

    def _supervise(self, now: float) -> None:
        self._indexing.supervise(now)
        self._crew.supervise(now)
        if self._first_model and (self._preload or not self._device_proven):
            engine = (self._crew.load if self._preload else self._crew.build)(self._first_model)
            if engine.error and not self._device_proven:
                raise engine.error
            self._device_proven |= engine.loaded if self._preload else engine.built is not None

    def _mind_sampling(self, now: float) -> None:
        """The governor's pace is left to the files. Only what stops all work stops this too."""
        if self._may_sample and self._steward.has_observed:
            governor = self._steward.governor
            holds = [governor.decision.reason] * governor.paused + [*map(str, self._first.errors)]
            self.sampling.supervise(now, next(iter(holds), ""))

    def _see(self, picture: Picture) -> None:
        for calling_pass in self._passes:
            calling_pass.see(picture)

    def _flush(self) -> None:
        for calling_pass in self._passes:
            calling_pass.flush()

    def _is_idle(self) -> bool:
        # The second pass is optional, so a folder of its that has gone is not waited for.
        second_rests = not self._second or bool(self._second.fault) or self._second.is_idle()
        return self._is_started and not self._crew.tasks and self._first.is_idle() and second_rests

    def _make_pass(
        self,
        settings: Settings,
        new_output: bool,
        models: RunModels,
        accepts: Callable[[Run], bool],
    ) -> CallingPass:
        shared = (self._indexing, self._crew, models, self._throughput, accepts)
        return CallingPass(
            settings,
            Storage(settings, new_output, self._stay_alive),
            lambda ledger, inventory, guard: Scheduler(
                ledger, inventory, *shared, guard, self._analysis_for
            ),
        )

    def _analysis_for(self, info: RunInfo) -> RunAnalysis:
        """A second pass follows what was settled for the run in the first."""
        runs = (run for run in self._first.runs if run.record.run_id == info.run_id)
        return next((run.analysis for run in runs if run.analysis), None) or self._planner.for_run(
            info
        )

    def _stay_alive(self) -> None:
        self.bulletin.updated_at = time.monotonic()
        self._systemd.ping()

    def _run_models(self, chooser: ModelChooser) -> RunModels:
        speed, record = self._throughput.speed, self._steward.record
        return RunModels(chooser, self._crew, self._demand, speed, record)

    def _needs_second_pass(self, run: Run) -> bool:
        """Once the run is over, if there is power to spare and the model would be another."""
        now = time.monotonic()
        if run.is_live(now) or not self._steward.has_power_to_spare or not run.record.info:
            return False
        model = self._models[1].choose(run.record.info, now)
        used = {r.record.model for r in self._first.runs if r.record.run_id == run.record.run_id}
        return not (isinstance(model, Model) and used == {model.name})

    def _active_runs(self) -> list[Run]:
        now = time.monotonic()
        return [run for run in self._first.runs if run.is_live(now) or self._first.has_work(run)]

    def _demand(self) -> Demand:
        runs = self.bulletin.status["runs"]
        return Demand(
            self._overview.inflow(time.monotonic()),
            sum(run["backlog_samples"] for run in runs if run["live"]),
            self._steward.governor.allowed_share,
            self._choices.current.profile == "battery",
        )

    def _use_model(self, request: str) -> None:
        self._chooser.change(request)
        self._preload = False  # from now on, runs ask for what they need
        self._models[0].forget()
        self._steward.record("model", f"The model is now {request}, as chosen.")

    def _extras(self, now: float, state: str, backlog_samples: int) -> dict[str, Any]:
        return self._overview.extras(now, state, backlog_samples) | {
            "choices": self._choices.describe(),
            "adaptive": self.sampling.describe(now),
        }

    def _refresh(self) -> None:
        self._mind_sampling(time.monotonic())
        self._report(time.monotonic())

    def _report(self, now: float, force: bool = False) -> None:
        if self._crew.worker_died_at > self._reported_at:
            self.bulletin.alerts.announce(_WORKER_REPLACED)
        self._reported_at = now
        self.controls.keep_choices()
        state = self._overview.state(now, self._is_started)
        session = self._first.session if self._first.picture else None
        self.bulletin.update(
            now,
            state,
            self._throughput.samples_per_second(now),
            [*self._overview.alerts(now), *self.sampling.alerts(now)],
            session.inventory if session else None,
            self._extras(now, state, self.bulletin.status["backlog_samples"]),
            self._steward.energy.of,
            force,
        )
        self._systemd.show(state.capitalize())

    def _write_reports(self, ending: bool = False) -> None:
        """One a turn, so that the work goes on; all of them at the end."""

        def write() -> None:
            while write_due_report(self._first, self.bulletin, ending) and ending:
                pass

        self._first.guarded(write)
