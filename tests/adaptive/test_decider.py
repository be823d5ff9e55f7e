"""The real engine, index and log. Only the sequencer and the clock are stand-ins."""

import errno
import os
from collections import Counter
from contextlib import closing, nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from edged.adaptive import advice
from edged.adaptive import decider as decider_module
from edged.adaptive.calling import open_caller
from edged.adaptive.decider import Decider, Tools
from edged.adaptive.minknow import Calibration, Clock
from edged.adaptive.record import Record
from edged.adaptive.rules import judge
from edged.adaptive.stream import Action, Chunk, Delivery
from edged.adaptive.tally import Tally, find_table
from edged.adaptive.targets import Targets, read_targets
from edged.analysis.alignment import Aligner
from edged.analysis.regions import Region
from edged.core.errors import BusyError, StorageError, UsageError
from edged.core.settings import Adaptive
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.simulate.library import Library
from edged.simulate.signal import random_bases, spell, squiggle
from tests.adaptive.sequencer import decisions
from tests.support import need, read_all

RATE, CHUNK = 5000, 4000
RUN = Library(0, 0).run
GENOME = random_bases(60_000, np.random.default_rng(0))
ON, OFF = 41_000, 5000  # the target is from 40,000 to 44,000


def signal_of(bases):
    return np.rint(squiggle(bases, np.random.default_rng(1)).picoamps / 0.18).astype(np.int16)


def strand_at(start):
    return signal_of(GENOME[start : start + 3000])


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, store):
    need("mappy")
    folder = tmp_path_factory.mktemp("targets")
    (folder / "genome.fa").write_text(f">genome\n{spell(GENOME)}\n")
    (folder / "targets.bed").write_text("genome\t40000\t44000\t=cmd()\n")
    settings = Adaptive(reference=folder / "genome.fa", bed_file=folder / "targets.bed")
    with closing(open_caller(ModelChooser(DEMO_MODEL, store).fixed, store, "cpu:1")) as caller:
        yield settings, caller, Aligner(settings.reference)


class Pores:
    """Stands in for the stream. The monotonic clock reads the run's own seconds."""

    def __init__(self, prepared, output):
        self.settings, self._caller, self._aligner = prepared
        self.output, self.now, self.calling_seconds, self.is_on = output, 0.0, 0.0, True
        self.clock, self.sent, self._waiting = Clock(0, 0.0, RATE), [], []
        self.open()

    def open(self, run=RUN):
        targets = Targets(read_targets(self.settings))
        self.record = Record(self.output, RUN, True, DEMO_MODEL, targets, self.settings)
        calibrations = dict.fromkeys(range(1, 513), Calibration(0, 0.18))
        position = SimpleNamespace(run=run, calibrations=calibrations)
        caller = SimpleNamespace(engine=self._caller.engine, call=self._call)
        tools = Tools(caller, self._aligner, nullcontext)
        self.decider = Decider(
            position, self, tools, self.record, self.settings, lambda: self.is_on
        )

    def _call(self, reads):
        self.now += self.calling_seconds
        return self._caller.call(reads)

    def take(self, patience_seconds):
        waiting, self._waiting = self._waiting, []
        return waiting

    def send(self, actions):
        logged = {row["read_id"] for row in decisions(self.output)}
        assert all(action.read_id in logged for action in actions)
        self.sent += actions

    def deliver(self, channel, name, signal, number=0, began=1.0, delay=0.0, is_strand=True):
        first = round(began * RATE)
        self.now = max(self.now, began + (number + 1) * CHUNK / RATE + delay)
        piece = signal[number * CHUNK :][:CHUNK]
        chunk = Chunk(channel, name, first, first + number * CHUNK, piece, is_strand)
        self._waiting.append(Delivery(self.now, [chunk], {}))

    def answer(self, name, outcome):
        self._waiting.append(Delivery(self.now, [], {name: outcome}))

    def settle(self):
        for _ in range(30):
            self.decider.step()
        return {row["read_id"]: (row["decision"], row["reason"]) for row in decisions(self.output)}

    @property
    def ejected(self):
        return [action.read_id for action in self.sent if action.ejects]


@pytest.fixture
def pores(prepared, tmp_path, monkeypatch):
    pores = Pores(prepared, tmp_path)
    monkeypatch.setattr(decider_module, "time", SimpleNamespace(monotonic=lambda: pores.now))
    yield pores
    pores.record.close()


def test_only_unwanted_strands_on_sampled_channels_are_ejected(pores):
    pores.deliver(1, "off", strand_at(OFF))
    pores.deliver(2, "on", strand_at(ON))
    pores.deliver(10, "control", strand_at(OFF))
    pores.deliver(3, "older-than-the-stream", strand_at(OFF), began=0.2)
    pores.deliver(4, "blocked", strand_at(OFF), is_strand=False)
    pores.deliver(9999, "no-such-channel", strand_at(OFF))
    assert pores.settle() == {
        "off": ("eject", "off_target"),
        "on": ("keep", "on_target"),
        "control": ("keep", "off_target"),
    }
    assert sorted(pores.sent) == [Action(1, "off", True), Action(10, "control", False)]
    (wanted,) = (row for row in decisions(pores.output) if row["read_id"] == "on")
    assert (wanted["target"], wanted["direction"]) == ("'=cmd()", "+")
    assert int(wanted["contig_start"]) == pytest.approx(ON, abs=20)


def test_a_dry_run_logs_the_verdict_and_ejects_nothing(pores):
    pores.is_on = False
    pores.deliver(1, "off", strand_at(OFF))
    assert (pores.settle(), pores.ejected) == ({"off": ("keep", "off_target")}, [])
    figures = pores.record.current().figures()
    assert (figures["dry_run"], figures["unwanted_strands"], figures["ejections"]) == (True, 1, 0)


def test_a_foreign_strand_needs_two_chunks_and_a_flat_one_is_never_ejected(pores):
    random = np.random.default_rng(2)
    signals = {
        "foreign": signal_of(random_bases(3000, random)),
        "flat": np.full(3 * CHUNK, 500, np.int16),
    }
    seen = []
    for number in range(3):
        for channel, (name, signal) in enumerate(signals.items(), 1):
            pores.deliver(channel, name, signal, number)
        seen.append(pores.settle())
    assert seen[:2] == [{}, {"foreign": ("eject", "unmapped")}]
    assert seen[2]["flat"] == ("keep", "unsure")
    assert pores.ejected == ["foreign"]


def test_a_model_for_other_signal_proves_nothing_by_not_mapping(pores):
    pores.record.close()
    pores.open(replace(RUN, flow_cell_product_code="FLO-MIN114"))
    foreign = signal_of(random_bases(3000, np.random.default_rng(2)))
    for number in range(3):
        pores.deliver(1, "foreign", foreign, number)
        decided = pores.settle()
    assert (decided, pores.ejected) == ({"foreign": ("keep", "unsure")}, [])


def test_real_starts_are_placed_as_the_whole_reads_are_and_noise_is_not(data, real_model, store):
    folder, mappy = data / "r9-sarscov2", need("mappy")
    aligner, half = Aligner(folder / "reference.fasta"), 15_000
    whole = {
        name: hits[0]
        for name, sequence, _ in mappy.fastx_read(str(folder / "slorado_calls.fastq"))
        if (hits := aligner.align(sequence))
    }
    targets = Targets([Region(next(iter(aligner.contigs)), 0, half, "first half")])
    reads = [replace(read, signal=read.signal[:3200]) for read in read_all(folder / "reads.pod5")]
    noise = np.random.default_rng(0).normal(500, 10, 9600).astype(np.int16)
    with closing(open_caller(store.add(real_model), store, "cpu:1")) as caller:
        *verdicts, of_noise = (
            judge(call, aligner.align(call.sequence, True), targets, Adaptive(reach_bases=400)).kind
            for call in caller.call([*reads, replace(reads[0], signal=noise)])
        )
    counts = Counter(
        (whole[read.read_id].start < half, kind)
        for read, kind in zip(reads, verdicts, strict=True)
        if read.read_id in whole
    )
    assert (counts[True, "unwanted"], of_noise) == (0, "undecided")
    assert counts[True, "wanted"] + counts[False, "unwanted"] >= 80


def test_a_stale_chunk_is_dropped_without_being_called(pores):
    pores.deliver(1, "stale", strand_at(OFF), delay=1.6)
    assert (pores.settle(), pores.ejected) == ({"stale": ("keep", "late")}, [])
    assert pores.record.tally.called_samples == 0
    assert pores.record.recent(pores.now) == (1.6, 1, 1)


def test_a_strand_that_has_gone_too_far_is_left(pores):
    pores.deliver(1, "long", strand_at(OFF), number=4)
    assert (pores.settle(), pores.ejected) == ({"long": ("keep", "late")}, [])


def test_a_verdict_that_comes_late_ejects_nothing(pores):
    pores.calling_seconds = 1.6
    pores.deliver(1, "slow", strand_at(OFF))
    assert (pores.settle(), pores.ejected) == ({"slow": ("keep", "late")}, [])


def test_an_overload_serves_the_newest_and_sequences_the_rest(pores):
    pores.calling_seconds = 0.55
    for channel in range(1, 8):
        pores.deliver(channel, f"s{channel}", strand_at(OFF), began=1 + channel / 100)
    reasons = [reason for _, (_, reason) in sorted(pores.settle().items())]
    assert reasons == ["overloaded"] * 4 + ["late", "off_target", "off_target"]
    assert pores.ejected == ["s7", "s6"]


def test_a_strand_that_ends_first_is_logged_once_and_gets_no_action(pores):
    pores.deliver(1, "short", strand_at(OFF))
    pores.deliver(1, "next", strand_at(ON), began=2)
    assert pores.settle() == {"short": ("keep", "ended"), "next": ("keep", "on_target")}
    assert (pores.sent, len(decisions(pores.output))) == ([], 2)


def test_nothing_is_ejected_that_cannot_be_logged(pores, monkeypatch):
    real_write, before = os.write, pores.record.path.read_bytes()

    def fill_up(descriptor, content):
        real_write(descriptor, content[:50])
        raise OSError(errno.ENOSPC, "No space left on device")

    pores.deliver(1, "off", strand_at(OFF))
    with monkeypatch.context() as patch:
        patch.setattr(os, "write", fill_up)
        with pytest.raises(StorageError, match=r"\.tsv cannot be written: No space left"):
            pores.decider.step()
    assert (pores.sent, pores.record.path.read_bytes()) == ([], before)


def test_lengths_and_enrichment_follow_from_durations(pores):
    signal, channels = strand_at(ON), [1, 10, 20]
    for turn in range(10):  # both control channels together get as many as the sampled one
        for number in range(5):
            for channel in (1, channels[1 + turn % 2]):
                pores.deliver(channel, f"{channel}-{turn}", signal, number, began=1 + 5 * turn)
            pores.decider.step(), pores.decider.step()
    pores.deliver(1, "off", strand_at(OFF), began=60)
    pores.settle()
    pores.now += 0.3
    pores.answer("off", "ejected")
    pores.settle()
    pores.decider.finish()
    figures = pores.record.current().figures()
    assert figures["enrichment"] == pytest.approx(2, rel=0.01)
    assert figures["enrichment_margin"] == 0.89  # ten strands against ten
    assert figures["sampled"]["wanted_bases"] == pytest.approx(10 * 4 * 400, rel=0.05)
    assert figures["targets"][0]["depth"] == pytest.approx(20 * 1600 / 4000, rel=0.05)
    assert figures["ejected_bases"]["median"] == pytest.approx(1.1 * 400, abs=35)


def test_a_target_is_dropped_once_its_strands_have_covered_it(pores):
    pores.record.targets.aim_at(1)
    whole = signal_of(GENOME[39_500:45_000])
    for number in range(len(whole) // CHUNK):
        pores.deliver(1, "covering", whole, number)
        pores.decider.step()
    pores.deliver(2, "before", strand_at(ON), began=14)
    pores.settle()
    pores.deliver(1, "after", strand_at(ON), began=15)
    assert list(pores.settle().values()) == 2 * [("keep", "on_target")] + [("eject", "goal_met")]


def test_warnings_need_their_evidence():
    def warned(missed=0, **counts):
        return " ".join(advice.warnings(Tally(**counts), missed, 100))

    assert warned(9, strands=99, reasons={"unsure": 99}) == ""
    assert "not keeping up" in warned(10)
    assert "unsure of most" in warned(strands=100, reasons={"unsure": 50})
    assert "No strand so far" in warned(strands=5000)
    assert warned(strands=5000, reasons={"on_target": 1}) == ""


def test_a_restart_takes_up_the_table_the_figures_and_the_coverage(pores):
    pores.deliver(1, "before", strand_at(ON))
    pores.settle()
    pores.decider.finish()
    depth = pores.record.targets.depths()[0]
    with pytest.raises(BusyError, match="Another edged is sampling this run"):
        pores.open()
    pores.record.close()
    with pores.record.path.open("ab") as table:
        table.write(b"torn\t" + bytes(100_000))
    pores.open()
    pores.deliver(1, "after", strand_at(OFF), began=5)
    assert list(pores.settle()) == ["before", "after"]
    assert (pores.record.tally.strands, pores.record.targets.depths()[0]) == (2, depth)
    assert depth > 0
    assert find_table(pores.output, RUN.run_id)[0] == pores.record.path
    assert find_table(pores.output, RUN.run_id[:8] + "another") is None


def test_damaged_figures_start_anew_and_later_ones_are_refused(pores):
    pores.record.close()
    for path in pores.output.glob("adaptive/*.[jn][sp]*"):
        path.write_bytes(path.read_bytes()[:100])
    pores.open()
    assert pores.record.tally.run_id == RUN.run_id
    pores.record.path.with_suffix(".json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="format 2"):
        pores.open()
    assert find_table(pores.output, RUN.run_id) is None
