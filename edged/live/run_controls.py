"""Changing a run's kit, files and goals from the dashboard. Any thread may call these."""

import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from edged.core.errors import BusyError, EdgedError, NotFoundError
from edged.core.settings import Settings
from edged.live import stored_calls
from edged.live.calling_pass import CallingPass
from edged.live.planner import Planner
from edged.live.run_files import stored_calls_path
from edged.live.tracked import Run
from edged.live.usb import Usb, find

SUFFIXES = {
    "sample_sheet": (".csv", ".tsv"),
    "reference": tuple(f".{s}{gz}" for s in ("fa", "fasta", "fna", "fas") for gz in ("", ".gz")),
    "regions": (".bed", ".bed.gz"),
}


class RunControls:
    def __init__(
        self,
        settings: Settings,
        planner: Planner,
        calling_pass: CallingPass,
        usb: Usb,
        on_main_thread: Callable[[Callable[[], Any]], Any],
    ) -> None:
        self._settings, self._planner, self._pass = settings, planner, calling_pass
        self._usb, self._on_main_thread = usb, on_main_thread

    def files(self, run_id: int, kind: str, drive: str | None) -> dict[str, Path]:
        """On a drive or, without one, in the run's folder. Only these may be chosen."""
        folder = self._on_main_thread(lambda: self._run(run_id).record.folder)
        roots = [self._usb.mounted(drive)] if drive else [r / folder for r in self._settings.watch]
        return {
            name: root / name
            for root in roots
            for name in find(root, lambda path: path.name.lower().endswith(SUFFIXES[kind]))
        }

    def change(self, run_id: int, changes: Mapping[str, Any]) -> None:
        """`changes` are named as the API describes an analysis. A file is a drive and a path."""
        run: Run = self._on_main_thread(lambda: self._run(run_id))
        if not (current := run.analysis) or not (info := run.record.info):
            raise EdgedError("The run's signal has not been seen. Connect its disk, and try again.")
        plan = {name: value for name, value in changes.items() if not name.startswith("goal_")}
        goals = {name.removeprefix("goal_"): changes[name] for name in changes.keys() - plan.keys()}
        for kind in SUFFIXES.keys() & plan.keys():
            plan[kind] = plan[kind] and self._file(run_id, kind, **plan[kind])
        revised = self._planner.revised(current, info, plan, goals)

        def apply() -> None:
            run, session = self._run(run_id), self._pass.session
            if run.analysis != current or not session or self._pass.errors:
                raise next(iter(self._pass.errors), BusyError("The run has changed. Try again."))
            if revised.plan != current.plan and run.record.reads:
                self._check_calls_are_stored(run)
            self._pass.guarded(lambda: session.reanalyse(run, revised, time.monotonic()))
            if self._pass.fault:
                raise self._pass.fault

        self._on_main_thread(apply)

    def _check_calls_are_stored(self, run: Run) -> None:
        path = stored_calls_path(self._settings.output, run.record)
        if not stored_calls.is_whole(path, run.record.stored_bytes):
            raise EdgedError(
                f"Not all of this run's untrimmed calls are in {path}, so only its goals can "
                "change. To analyse it anew, call it again into another output folder."
            )

    def _file(self, run_id: int, kind: str, drive: str | None, path: str) -> Path:
        if found := self.files(run_id, kind, drive).get(path):
            return found
        raise NotFoundError(f"{path!r} is no longer there. Pick the file again.")

    def _run(self, run_id: int) -> Run:
        if self._pass.session and (run := self._pass.session.inventory.runs.get(run_id)):
            return run
        raise NotFoundError(f"There is no run {run_id}. /api/v1/runs lists them.")
