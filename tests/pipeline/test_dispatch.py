"""The dispatcher with scripted workers on a simulated clock. A piece's records name its rows."""

import heapq
from pathlib import Path
from types import SimpleNamespace

import pytest

from edged.core.errors import DeviceError, EdgedError
from edged.pipeline import dispatch
from edged.pipeline.backlog import Tally
from edged.pipeline.child import Died
from edged.pipeline.pieces import Outcome, Piece, Stretch

ROWS = 8
CRASH = Died("signal: Aborted", killed_from_outside=False)


class Scripted:
    def __init__(self, seconds, fault):
        self.seconds, self.fault = seconds, fault
        self.now, self.free_at, self.due = 0.0, dict.fromkeys(seconds, 0.0), []

    def present(self):
        return self.seconds

    def start(self, worker, number, piece):
        rows = [row for part in piece.stretches for row in range(part.first_row, part.end_row)]
        called = Outcome("".join(f"{row} " for row in rows).encode(), Tally(samples=len(rows)))
        self.free_at[worker] = max(self.free_at[worker], self.now) + self.seconds[worker]
        heapq.heappush(self.due, (self.free_at[worker], number, self.fault(worker, rows) or called))

    def answers(self, seconds):
        self.now += seconds
        assert self.now < 2000
        ready = sum(at <= self.now for at, _, _ in self.due)
        return [heapq.heappop(self.due)[1:] for _ in range(ready)]


@pytest.fixture
def play(monkeypatch):
    def play(seconds, fault=lambda worker, rows: None, pieces=60):
        workers = Scripted(seconds, fault)
        monkeypatch.setattr(dispatch, "time", SimpleNamespace(monotonic=lambda: workers.now))
        stretches = (
            Stretch(Path("a.pod5"), ROWS * n, ROWS * (n + 1), False) for n in range(pieces)
        )
        job = dispatch.Dispatch([Piece(None, frozenset(), (s,)) for s in stretches], workers)
        whole = Outcome()
        for outcome in job.outcomes():
            whole.extend(outcome)
        lost = set(range(ROWS * pieces)) - set(rows := list(map(int, whole.records.split())))
        assert rows == sorted(set(rows))
        return SimpleNamespace(
            lost=lost, problems=whole.problems, shares=job.samples_by_worker, seconds=workers.now
        )

    return play


def test_unequal_workers_all_stay_busy(play):
    result = play({"fast": 1, "slow": 4}, pieces=200)
    assert not result.lost
    assert result.shares["fast"] / result.shares["slow"] == pytest.approx(4, rel=0.1)
    assert result.seconds < 1.05 * 200 / (1 + 1 / 4)


def test_a_worker_that_hangs_holds_nothing_up(play, monkeypatch):
    monkeypatch.setattr(dispatch, "_MOST_HELD_BYTES", 100)
    result = play({"sound": 1, "hung": 10**6})
    assert (result.lost, list(result.shares)) == (set(), ["sound"])


@pytest.mark.parametrize("failure", [CRASH, DeviceError("It has gone.")])
def test_a_worker_that_always_fails_costs_no_read(play, failure):
    result = play({"bad": 0.1, "sound": 1}, lambda worker, rows: worker == "bad" and failure)
    assert (result.lost, result.problems) == (set(), [])
    assert result.seconds < 70


@pytest.mark.parametrize("row", [0, 21, 60 * ROWS - 1])
@pytest.mark.parametrize("seconds", [{"one": 1}, {"one": 1, "two": 1, "three": 2}])
def test_a_read_that_stops_workers_costs_that_read_alone(play, seconds, row):
    result = play(seconds, lambda worker, rows: row in rows and CRASH)
    assert result.lost == {row}
    (problem,) = result.problems
    assert f"a.pod5: read number {row + 1} is left out" in problem


@pytest.mark.parametrize(
    ("failure", "message"), [(CRASH, "keep stopping"), (DeviceError("It has gone."), "It has gone")]
)
@pytest.mark.parametrize("pieces", [1, 60])
def test_the_job_fails_when_every_worker_does(play, failure, message, pieces):
    with pytest.raises(EdgedError, match=message):
        play({"one": 1, "two": 1}, lambda worker, rows: failure, pieces)
