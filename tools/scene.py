"""The real daemon on an invented past: a long simulated run, on a simulated board.

It is what the dashboard's benchmark measures and its screenshots show.
"""

import argparse
import os
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from edged.analysis.plan import Plan
from edged.analysis.regions import Region
from edged.board.battery import Charge
from edged.board.governor import Governor
from edged.board.history import History
from edged.board.reading import Reading
from edged.cli.run import started_daemon
from edged.cli.terminal import start_logging
from edged.core.settings import Battery, Power, load_settings
from edged.live.ledger import Ledger
from edged.live.records import RunRecord
from edged.live.run_analysis import RunAnalysis
from edged.networks.catalogue import DEMO_MODEL
from edged.report.flow_cells import MINION
from edged.report.goals import Goals
from edged.report.samples import SampleCounts
from edged.report.statistics import PASS, RunStatistics
from edged.report.targets import BINS
from edged.simulate.board import BoardDesign, SimulatedBoard
from edged.simulate.library import Library
from edged.simulate.sequencer import Pace, play
from tools.rig import Rig

_COLUMNS = (
    *("passes_filtering", "sequence_length_template", "mean_qscore_template", "channel"),
    *("start_time", "duration", "template_duration"),
)
_DESIGN = BoardDesign(ambient_celsius=28, daily_swing_celsius=16, battery_watt_hours=100)
_STEP_SECONDS = 2


def invented_rows(reads: int, hours: float) -> Iterator[bytes]:
    """Pores die off, reads slow down, and a bubble covers a patch of the flow cell early on."""
    random = np.random.default_rng(0)
    columns, rows = np.array([MINION.place(index) for index in range(512)]).T
    lives = 3600 * hours * random.gamma(4, 0.6, 512) * (random.random(512) > 0.04)
    lives[np.hypot(columns - 22, rows - 5) < 3.2] = 3600 * hours / 20
    lives = np.minimum(lives, 3600 * hours)
    weights = lives * random.gamma(6, 1, 512)
    for count in np.diff([*range(0, reads, 100_000), reads]):
        channel = random.choice(512, count, p=weights / weights.sum())
        end = lives[channel] * np.log1p(-0.8 * random.random(count)) / np.log(0.2)
        age = end / 3600 / hours
        failed = random.random(count) < 0.07 + 0.1 * age
        quality = np.where(failed, random.normal(6.5, 1.2, count), random.normal(17 - 2 * age, 2.6))
        bases = 100 + np.asarray(random.gamma(1.5, 1900, count), int)
        seconds = bases / random.normal(405 - 45 * age**2, 28)
        numbers = (quality >= 9, bases, quality, channel + 1, end - seconds, seconds)
        for passed, *values in zip(
            *(np.asarray(column).tolist() for column in numbers), strict=True
        ):
            cells = b"\t%d\t%.2f\t%d\t%.1f\t%.2f\t%.2f" % (*values, values[-1])
            yield (b"TRUE" if passed else b"FALSE") + cells


def invent_run(state: Path, reads: int, hours: float) -> None:
    """Into the counters and histograms of the ledger's first run."""
    statistics = RunStatistics()
    statistics.add(invented_rows(reads, hours), _COLUMNS)
    with closing(Ledger(state)) as ledger, ledger.transaction():
        output_set = ledger.latest_set()
        assert output_set
        run = replace(
            output_set.load(RunRecord)[0],
            reads=reads,
            published_reads=reads,
            bases=int(statistics["bases"].sum()),
            pass_reads=int(statistics["reads"][PASS]),
            pass_bases=int(statistics["bases"][PASS]),
        )
        output_set.save(run)
        output_set.save_statistics(run.id, statistics.stored())


def invent_samples(state: Path) -> None:
    """96 barcodes on 100 amplicons, into the ledger's first run."""
    regions = tuple(
        Region("simulated", 300 * n, 300 * n + 400, f"amplicon_{n}") for n in range(100)
    )
    analysis = RunAnalysis(
        plan=Plan(kit="none", reference=Path("simulated.fasta")),
        goals=Goals(depth=200),
        contigs={"simulated": regions[-1].end},
        regions=regions,
    )
    random, samples = np.random.default_rng(0), {}
    for number in range(1, 97):
        sample = SampleCounts(Counter(reads=10**5, pass_reads=10**5, matches=97, columns=100))
        sample.bins = random.integers(7_000, 30_000, BINS)
        sample.regions.update(dict(enumerate(random.integers(50_000, 200_000, 100).tolist())))
        samples[f"barcode{number:02}"] = sample.stored()
    with closing(Ledger(state)) as ledger, ledger.transaction():
        output_set = ledger.latest_set()
        assert output_set
        run = output_set.load(RunRecord)[0]
        output_set.save_analysis(run.id, analysis)
        output_set.save_samples(run.id, samples)


def _load(board: SimulatedBoard) -> float:
    """It falls as the pores die off."""
    return float(np.exp(-board.seconds / 250_000) * (0.96 + 0.04 * np.sin(board.seconds / 900)))


class _Sensors:
    def __init__(self, board: SimulatedBoard) -> None:
        self._board = board

    def read(self, now: float) -> Reading:
        self._board.advance(1, _load(self._board))
        return self._board.reading()

    def close(self) -> None:
        """There is nothing to release."""


def invent_board(state: Path, hours: float) -> SimulatedBoard:
    """The real governor on the simulated board, whose battery is changed when it runs low."""
    history, board, governor = History(state), SimulatedBoard(_DESIGN), Governor(Power(), Battery())
    for _ in range(int(3600 * hours / _STEP_SECONDS)):
        board.advance(_STEP_SECONDS, _load(board) * governor.pace)
        board.used_watt_hours *= board.battery_percent > 25
        reading, before = board.reading(), governor.decision
        governor.observe(reading, Charge(board.battery_percent, True, None, False), _STEP_SECONDS)
        if governor.decision != before:
            history.record(governor.decision.action, governor.decision.reason)
        names = ("watts", "celsius", "gpu_percent")
        point = {"battery_percent": board.battery_percent, "pace": governor.pace}
        history.add({name: getattr(reading, name) for name in names} | point, _STEP_SECONDS)
    history.save()
    return board


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8790)
    parser.add_argument("--reads", type=int, default=1_500_000)
    parser.add_argument("--hours", type=float, default=30)
    arguments = parser.parse_args()
    start_logging()
    with tempfile.TemporaryDirectory() as scratch, closing(Rig(Path(scratch), DEMO_MODEL)) as rig:
        os.environ["EDGED_MODELS"] = f"{scratch}/models"
        library = Library(0, 1500, int(1000 * (time.time() - 3600 * arguments.hours)))
        library.run = replace(library.run, sample_id="river-mouth-3")
        stop, reads = threading.Event(), library.reads()
        pace = Pace(channels=2, file_seconds=120, flush_reads=1)
        threading.Thread(target=play, args=(reads, rig.watch, pace, stop), daemon=True).start()
        rig.start().wait(lambda status: status["published_reads"])
        rig.stop()
        invent_run(rig.state, arguments.reads, arguments.hours)
        board = invent_board(rig.state, arguments.hours)
        folders = {"watch": [rig.watch], "output": rig.output, "state": rig.state}
        flags = {
            "model": DEMO_MODEL,
            "port": arguments.port,
            "battery": {"capacity_watt_hours": 100},
        }
        with started_daemon(
            load_settings(None, folders | flags), sensors=_Sensors(board)
        ) as daemon:
            daemon.run()
        stop.set()


if __name__ == "__main__":
    main()
