"""Sums up the daemon's parts for the status: its state, its forecast and its alerts."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from edged.board.disks import DiskWatch
from edged.live import outlook
from edged.live.accounts import Alert
from edged.live.calling_pass import CallingPass
from edged.live.crew import Crew
from edged.live.indexing import Indexing
from edged.live.run_models import RunModels
from edged.live.steward import Steward
from edged.live.throughput import Throughput
from edged.live.tracked import Run

_SOON_FULL_HOURS = 2


@dataclass
class Overview:
    first: CallingPass
    second: CallingPass | None
    models: Sequence[RunModels]
    indexing: Indexing
    crew: Crew
    throughput: Throughput
    steward: Steward
    disks: DiskWatch
    _progressed_at: float = 0.0

    def state(self, now: float, is_started: bool) -> str:
        if self.first.errors or self.steward.paused:
            return "paused"
        if not is_started:
            return "starting"
        if self.crew.tasks or self.first.has_work() or (self.second and self.second.has_work()):
            return "basecalling"
        engines = self.crew.engines.values()
        return "error" if any(e.error and e.is_wanted(now) for e in engines) else "idle"

    def inflow(self, now: float) -> float | None:
        live = [run.inflow.samples_per_second(now) for run in self.first.runs if run.is_live(now)]
        return None if None in live else sum(filter(None, live))

    def extras(self, now: float, state: str, backlog_samples: int) -> dict[str, Any]:
        """The work's forecast, the board, and the second pass."""
        work = self._work(now, state, backlog_samples)
        board = self.steward.status(now, work.hours_left)
        disk, picture = self.disks.tightest(now), self.first.picture
        second = self.second and {
            "output": str(self.second.storage.folder.root),
            "reads": sum(run.record.reads for run in self.second.runs),
            "working": self.second.has_work(),
        }
        return {
            "provider": self.crew.provider,
            "devices": [vars(device) for device in self.crew.devices],
            "work_hours_left": work.hours_left and round(work.hours_left, 4),
            "progress": {
                **outlook.progress(work)._asdict(),
                "backlog_seconds": work.backlog_seconds and round(work.backlog_seconds),
                "inflow_samples_per_second": work.inflow and round(work.inflow),
                "capacity_samples_per_second": work.capacity and round(work.capacity),
            },
            "health": outlook.health(board["board"], board["governor"])._asdict(),
            "disk": disk and disk._asdict(),
            "watched": [str(root) for root in picture.roots] if picture else None,
            "second_pass": second,
            **board,
        }

    def alerts(self, now: float) -> list[Alert]:
        alerts = [Alert("error", str(error)) for error in self.first.errors]
        if self.indexing.failed_starts >= 3:
            message = "The process that reads files cannot start. Restart edged, and see its log."
            alerts.append(Alert("error", message))
        warnings = [
            *(self.first.picture.problems if self.first.picture else ()),
            *self.crew.warnings,
        ]
        for calling_pass in filter(None, (self.first, self.second)):
            warnings += calling_pass.storage.notices
        warnings += [warning for models in self.models for warning in models.warnings]
        for engine in self.crew.engines.values():
            warnings += engine.built.warnings if engine.built else ()
            if engine.error and not engine.is_wanted(now):  # else the run that waits says so
                warnings.append(f"A model is passed over. {engine.error}")
        if self.second and not self.first.errors:
            reasons = dict.fromkeys((*map(str, self.second.errors), *_blocks(self.second.runs)))
            warnings += [f"The second pass is waiting. {reason}" for reason in reasons]
        disk = self.disks.tightest(now)
        if disk and (disk.hours_left or math.inf) < _SOON_FULL_HOURS and self._is_live(now):
            warnings.append(
                f"The disk of {disk.folder} will be full within {_SOON_FULL_HOURS} hours, and "
                "sequencing would stop. Export an old run, and remove it."
            )
        return [*alerts, *self.steward.alerts(now), *(Alert("warning", text) for text in warnings)]

    def _is_live(self, now: float) -> bool:
        return any(run.is_live(now) for run in self.first.runs)

    def _work(self, now: float, state: str, backlog_samples: int) -> outlook.Work:
        engines, governor = self.crew.engines, self.steward.governor
        used = max(engines, key=lambda model: engines[model].wanted_at, default=None)
        speed = self.throughput.speed(used) if used else None
        if not self.crew.tasks or self.throughput.samples_per_second(now):
            self._progressed_at = now
        holds = [*map(str, self.first.errors), self.steward.why_paused, *_blocks(self.first.runs)]
        holds += [str(e.error) for e in engines.values() if e.error and state == "error"]
        loaded = [engine.loaded for engine in engines.values() if engine.is_wanted(now)]
        return outlook.Work(
            state,
            backlog_samples,
            self._is_live(now),
            self.inflow(now),
            speed and speed * governor.allowed_share,
            held_by=next(filter(None, holds), "") if state != "basecalling" else "",
            slowed_by=governor.decision.reason if governor.decision.action == "pace" else "",
            preparing=state == "basecalling" and bool(loaded) and not any(loaded),
            silent_seconds=now - self._progressed_at,
        )


def _blocks(runs: Sequence[Run]) -> list[str]:
    blocks = (part.blocked for run in runs for part in run.queue[:1])
    return list(filter(None, (*blocks, *(run.held for run in runs))))
