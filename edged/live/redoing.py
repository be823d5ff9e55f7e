"""Feeds a run's stored calls through its new analysis, a piece at a time."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edged.core.settings import Settings
from edged.live.calling_pass import CallingPass
from edged.live.child import Child, Post
from edged.live.indexing import Indexing
from edged.live.messages import Died, Failed, Reanalyse, Reanalysed
from edged.live.run_files import stored_calls_path
from edged.live.session import Session
from edged.live.tracked import Run, packing_for


class Redoing:
    """Its process exists only while there is something to redo."""

    def __init__(
        self, settings: Settings, scratch: Path, post: Post, calling_pass: CallingPass
    ) -> None:
        self._settings, self._pass = settings, calling_pass
        timeout_seconds = settings.basecalling.worker_timeout_seconds
        self._start = partial(Indexing, scratch, post, timeout_seconds, "analyst")
        self._analyst: Indexing | None = None

    @property
    def child(self) -> Child | None:
        return self._analyst.child if self._analyst else None

    def step(self, now: float, may_work: Callable[[], bool]) -> None:
        runs = [run for run in self._pass.runs if run.record.is_redoing]
        if not runs:
            if self._analyst and self._analyst.child:
                self._analyst.child.stop()
            self._analyst = None
            return
        self._analyst = self._analyst or self._start()
        self._analyst.supervise(now)
        run, session = next((run for run in runs if now >= run.retry_at), None), self._pass.session
        if run and session and self._analyst.free and not self._pass.errors and may_work():
            record = run.record
            request = Reanalyse(
                stored_calls_path(self._settings.output, record),
                record.redone_bytes,
                record.redo_bytes,
                packing_for(run, self._settings.publishing),
            )
            self._analyst.ask(request, partial(self._answered, session, run, record.generation))

    def _answered(self, session: Session, run: Run, generation: int, reply: object) -> None:
        if session is not self._pass.session or generation != run.record.generation:
            return
        if isinstance(reply, Reanalysed):
            self._pass.guarded(
                lambda: session.inventory.book.commit_redone(run, reply, time.monotonic())
            )
        elif isinstance(reply, Failed):
            session.inventory.book.hold(run, str(reply.error))
        elif isinstance(reply, Died):
            advice = "It is tried again. If it keeps stopping, choose a smaller reference."
            session.inventory.book.hold(run, f"Its analysis stopped ({reply.how}). {advice}")
