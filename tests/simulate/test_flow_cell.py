"""The simulator's own counting, with clients whose results are known beforehand."""

import pytest

from edged.simulate.flow_cell import CHUNK_SECONDS, EJECTED, EJECTION_DELAY_SECONDS, FlowCell
from edged.simulate.molecules import Genome
from edged.simulate.truth import Truth

CHANNELS, RATE = 20, 5000


def is_target(molecule):
    return molecule.target_bases(molecule.samples) > 0


def played(ejects):
    genome, truth, endings = Genome(CHANNELS, 0, 500_000, 2000), Truth(), []

    def finished(passage, samples, reason):
        truth.add(passage, samples, reason)
        endings.append((samples, reason))

    cell = FlowCell(genome, genome.run, CHANNELS, 0, finished)
    for now in range(0, 40 * RATE, RATE // 10):
        for chunk in cell.advance(now):
            assert len(chunk.signal) == CHUNK_SECONDS * RATE
            assert now - RATE // 10 < chunk.start_sample + len(chunk.signal) <= now
            if ejects(chunk.passage.molecule):
                cell.eject(chunk.passage, now, 0.1)
    cell.stop()
    return truth.figures(cell, CHANNELS), endings


def test_a_run_without_ejections_is_its_own_comparison():
    figures, _ = played(lambda molecule: False)
    assert figures["enrichment"] == pytest.approx(1, abs=0.01)
    assert (figures["ejected_reads"], figures["decision_seconds_p95"]) == (0, None)


def test_a_perfect_client_gains_what_the_arithmetic_says():
    figures, endings = played(lambda molecule: not is_target(molecule))
    # A strand and its wait take 6.1 s, or 2.15 s if it is ejected, as 93% are.
    assert figures["enrichment"] == pytest.approx(6.1 / (0.07 * 6.1 + 0.93 * 2.15), rel=0.2)
    assert figures["target_reads_ejected"] == 0
    seconds = [samples / RATE for samples, reason in endings if reason == EJECTED]
    least = CHUNK_SECONDS + EJECTION_DELAY_SECONDS
    assert least <= min(seconds) <= max(seconds) <= least + 0.1


def test_a_client_that_ejects_the_targets_is_found_out():
    figures, _ = played(is_target)
    assert figures["target_reads_ejected"] > 0.8
    assert figures["enrichment"] < 0.3


def test_every_turn_holds_its_share_of_targets_in_a_seeded_order():
    genome, again, other = (Genome(100, seed, 500_000, 1000) for seed in (1, 1, 2))
    assert sum(end - start for start, end in genome.targets) == 0.05 * 500_000
    for turn in range(5):  # 6% of strands touch one
        assert sum(is_target(genome.draw(channel, turn)) for channel in range(100)) in (6, 7)
    assert genome.draw(3, 9).name == again.draw(3, 9).name != other.draw(3, 9).name


def test_a_leap_in_time_makes_no_message_too_large_to_send():
    genome = Genome(1, 0, 100_000)
    cell = FlowCell(genome, genome.run, 1, 0, lambda *_: None)
    (first,), (second,) = cell.advance(15 * RATE), cell.advance(15 * RATE)
    assert len(first.signal) == second.start_sample - first.start_sample == CHUNK_SECONDS * RATE
