"""One slow job at a time, such as an export, on a thread of its own."""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from edged.core.errors import EdgedError, cause

log = logging.getLogger(__name__)


class CancelledError(Exception):
    pass


@dataclass
class Job:
    id: int
    kind: str  # export or import
    drive: str
    state: str = "running"  # then done, failed or cancelled
    message: str = "Starting."
    done_bytes: int = 0
    total_bytes: int | None = None
    cancel: threading.Event = field(default_factory=threading.Event)

    def advance(self, size_bytes: int) -> None:
        if self.cancel.is_set():
            raise CancelledError
        self.done_bytes += size_bytes

    def describe(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "cancel"}


class Jobs:
    def __init__(self, on_failure: Callable[[str], None]) -> None:
        self._on_failure = on_failure
        self._lock = threading.Lock()
        self.latest: Job | None = None

    def refuse_if_busy(self) -> None:
        if (job := self.latest) and job.state == "running":
            raise EdgedError(f"An {job.kind} is under way. Wait for it to end, or cancel it.")

    def start(self, kind: str, drive: str, work: Callable[[Job], str]) -> Job:
        """`work` returns what to say when it is done."""
        with self._lock:
            self.refuse_if_busy()
            job = self.latest = Job(self.latest.id + 1 if self.latest else 1, kind, drive)
        threading.Thread(target=self._run, args=(job, work), name=kind, daemon=True).start()
        return job

    def _run(self, job: Job, work: Callable[[Job], str]) -> None:
        try:
            job.message, job.state = work(job), "done"
        except CancelledError:
            job.message, job.state = f"The {job.kind} was cancelled.", "cancelled"
        except Exception as error:  # a job that ended quietly would seem to run for ever
            expected = isinstance(error, EdgedError)
            if not expected:
                log.exception("The %s failed", job.kind)
            job.message = f"The {job.kind} failed. {error if expected else cause(error)}"
            job.state = "failed"
            self._on_failure(job.message)
