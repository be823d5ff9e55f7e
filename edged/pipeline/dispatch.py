"""Hands pieces to workers as they have room, and gives the outcomes back in order, each once."""

import heapq
import itertools
import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from edged.core.errors import EdgedError
from edged.pipeline.child import Died
from edged.pipeline.pieces import Outcome, Piece

_PIECES_AT_ONCE = 2  # one can be read and encoded while the other is in the network
_MOST_HELD_BYTES = 256 << 20  # of outcomes that wait for an earlier one
_WAIT_SECONDS = 0.5
_REST_SECONDS = 30
_STRAGGLER_SECONDS = 60
_DEATHS_BEFORE_SPLIT = 3  # of one piece
_DEATHS_BEFORE_REST = 5  # in a row, of the pieces of one worker
_DEATHS_BEFORE_FAILURE = 20  # in a row, of suspect pieces: more than it takes to corner one read

log = logging.getLogger(__name__)

Answer = tuple[int, Outcome | EdgedError | Died]


class Workers(Protocol):
    def present(self) -> Collection[str]: ...

    def start(self, worker: str, number: int, piece: Piece) -> None: ...

    def answers(self, seconds: float) -> list[Answer]:
        """Waits at most that long. Each piece that was started gets one, under its number."""


@dataclass(order=True)
class _Job:
    place: tuple[int, ...]  # the piece's index, then which half, and which half of that
    piece: Piece = field(compare=False)
    deaths: int = field(default=0, compare=False)
    outcome: Outcome | None = field(default=None, compare=False)

    @property
    def is_suspect(self) -> bool:
        """It then runs alone on its worker, so that a death is its own."""
        return len(self.place) > 1 or self.deaths >= _DEATHS_BEFORE_SPLIT - 1


class _Started(NamedTuple):
    job: _Job
    worker: str
    at: float


class Dispatch:
    def __init__(self, pieces: list[Piece], workers: Workers) -> None:
        self._workers = workers
        self._waiting = [_Job((index,), piece) for index, piece in enumerate(pieces)]  # a heap
        self._parts = [[job] for job in self._waiting]  # of each piece
        self._started: dict[int, _Started] = {}
        self._numbers = itertools.count()
        self._given = self._held_bytes = 0
        self._unfit: dict[str, tuple[float, EdgedError]] = {}  # since when, and why
        self._deaths: Counter[str] = Counter()  # since the worker last finished a piece
        self._suspect_deaths = 0  # since any worker did
        self._accused: list[tuple[_Job, Died]] = []  # single reads, unless the workers are at fault
        self._told: set[str] = set()
        self.samples_by_worker: Counter[str] = Counter()

    def outcomes(self) -> Iterator[Outcome]:
        while self._given < len(self._parts):
            is_ready = all(job.outcome for job in self._parts[self._given])
            # Also between outcomes, so that no worker waits while they are written.
            self._hand_out(time.monotonic())
            if is_ready:
                yield self._next_outcome()
            elif not self._started and self._workers.present():
                self._break_standstill()
            if self._given < len(self._parts):
                for number, answer in self._workers.answers(0 if is_ready else _WAIT_SECONDS):
                    self._hear(self._started.pop(number), answer)

    def _next_outcome(self) -> Outcome:
        whole = Outcome()
        for job in sorted(self._parts[self._given]):
            assert job.outcome
            whole.extend(job.outcome)
            job.outcome = Outcome()  # it stays settled, and its records can be freed
        self._given += 1
        self._held_bytes -= whole.size_bytes
        whole.problems = [problem for problem in whole.problems if self._is_news(problem)]
        return whole

    def _hand_out(self, now: float) -> None:
        resting = {name for name, (since, _) in self._unfit.items() if now - since < _REST_SECONDS}
        jobs = {name: list[_Job]() for name in self._workers.present() if name not in resting}
        for started in self._started.values():
            jobs.get(started.worker, []).append(started.job)
        least_deaths = min((self._deaths[worker] for worker in jobs), default=0)
        for load in range(_PIECES_AT_ONCE):
            for worker, own in jobs.items():
                if len(own) != load or (own and (own[0].is_suspect or worker in self._unfit)):
                    continue
                # Only a worker that has been sound can show that a piece is to blame.
                may_judge = not own and self._deaths[worker] == least_deaths
                if job := self._next_job(may_judge) or (None if own else self._straggler(now)):
                    own.append(job)
                    number = next(self._numbers)
                    self._started[number] = _Started(job, worker, now)
                    self._workers.start(worker, number, job.piece)

    def _next_job(self, may_judge: bool) -> _Job | None:
        if not self._waiting or (self._waiting[0].is_suspect and not may_judge):
            return None
        has_room = self._held_bytes < _MOST_HELD_BYTES or self._waiting[0].place[0] == self._given
        return heapq.heappop(self._waiting) if has_room else None

    def _straggler(self, now: float) -> _Job | None:
        """A worker that hangs must not hold up the job, so an idle one tries its piece too."""
        old = (job for job, _, at in self._started.values() if now - at >= _STRAGGLER_SECONDS)
        return next((job for job in old if not job.outcome and self._copies(job) == 1), None)

    def _break_standstill(self) -> None:
        if self._accused and self.samples_by_worker:
            self._leave_out_accused()
        elif self._accused:
            raise _keep_stopping(self._accused[0][1])
        else:
            _, error = self._unfit[next(iter(self._workers.present()))]
            raise type(error)(f"No worker can call the reads. {error}")

    def _copies(self, job: _Job) -> int:
        return sum(started.job is job for started in self._started.values())

    def _hear(self, started: _Started, answer: Outcome | EdgedError | Died) -> None:
        job, worker, _ = started
        if isinstance(answer, Outcome) and (unseen := next(filter(_opens, answer.unseen), None)):
            answer = EdgedError(
                f"It cannot read {unseen}. Every worker needs the input under the same path."
            )
        if isinstance(answer, Outcome):
            self._accept(job, worker, answer)
            return
        if isinstance(answer, Died):
            self._count_death(job, worker, answer)
        else:
            self._pass_over(worker, answer)
        if job.outcome or self._copies(job):
            return
        if isinstance(answer, EdgedError) or job.deaths < _DEATHS_BEFORE_SPLIT:
            heapq.heappush(self._waiting, job)
        elif job.piece.halves():
            self._split(job)
        else:
            self._accused.append((job, answer))

    def _accept(self, job: _Job, worker: str, outcome: Outcome) -> None:
        self._unfit.pop(worker, None)
        self._deaths[worker] = self._suspect_deaths = 0
        self._leave_out_accused()
        self._tell(logging.INFO, f"{worker}: {outcome.engine}")
        for warning in outcome.warnings:
            self._tell(logging.WARNING, warning)
        if not job.outcome:
            job.outcome = outcome
            self._held_bytes += outcome.size_bytes
            self.samples_by_worker[worker] += outcome.tally.samples

    def _count_death(self, job: _Job, worker: str, death: Died) -> None:
        how = f"The worker {worker} stopped ({death.how})"
        self._tell(logging.WARNING, f"{how}. Its reads are called again.")
        self._suspect_deaths += job.is_suspect
        self._deaths[worker] += 1
        job.deaths += 1
        if self._suspect_deaths >= _DEATHS_BEFORE_FAILURE + len(self._workers.present()):
            raise _keep_stopping(death)
        sound = (w for w in self._workers.present() if not (self._deaths[w] or w in self._unfit))
        if self._deaths[worker] >= _DEATHS_BEFORE_REST and any(sound):
            self._pass_over(worker, EdgedError("It keeps stopping. Look at its log."))

    def _pass_over(self, worker: str, error: EdgedError) -> None:
        self._unfit[worker] = time.monotonic(), error
        if not all(other in self._unfit for other in self._workers.present()):
            self._tell(logging.WARNING, f"The worker {worker} is passed over. {error}")

    def _split(self, job: _Job) -> None:
        """A piece that keeps stopping workers is halved, until the read at fault stands alone."""
        parts = self._parts[job.place[0]]
        parts.remove(job)
        for index, half in enumerate(job.piece.halves()):
            # One death splits a half again. It takes two to accuse a read.
            deaths = _DEATHS_BEFORE_SPLIT - (1 if half.halves() else 2)
            parts.append(_Job((*job.place, index), half, deaths))
            heapq.heappush(self._waiting, parts[-1])

    def _leave_out_accused(self) -> None:
        while self._accused:
            job, death = self._accused.pop()
            path, row, *_ = job.piece.stretches[0]
            problem = (
                f"{path}: read number {row + 1} is left out, because it keeps stopping a worker "
                f"({death.how}). Copy the file again from the sequencer, or try another device."
            )
            job.outcome = Outcome(problems=[problem])

    def _tell(self, level: int, message: str) -> None:
        if self._is_news(message):
            log.log(level, "%s", message)

    def _is_news(self, message: str) -> bool:
        known = message in self._told
        self._told.add(message)
        return not known


def _keep_stopping(death: Died) -> EdgedError:
    return EdgedError(f"The workers keep stopping ({death.how}). Look at their log.")


def _opens(path: Path) -> bool:
    try:
        path.open("rb").close()
    except OSError:
        return False
    return True
