import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.live.accounts import Accounts
from edged.live.reports import samples_of
from edged.report.document import as_html, make_report
from edged.report.figures import figures
from edged.report.flow_cells import FLONGLE, MINION, PROMETHION
from edged.report.statistics import RunStatistics
from edged.server.run_schemas import Run

COLUMNS = [
    *("passes_filtering", "sequence_length_template", "mean_qscore_template", "channel"),
    *("start_time", "duration", "template_duration"),
]
READ = st.tuples(
    st.sampled_from(["TRUE", "FALSE"]),
    st.one_of(st.integers(1, 2000), st.integers(1, 4_000_000)),
    st.floats(0, 50),
    st.integers(1, 512),
    st.one_of(st.floats(0, 100), st.floats(0, 72 * 3600)),
    st.just(2.0),
    st.just(2.0),
)


def tallied(*batches):
    stored = b""
    for reads in batches:
        statistics = RunStatistics(stored)
        statistics.add(("\t".join(map(str, read)).encode() for read in reads), COLUMNS)
        stored = statistics.stored()
    return stored


@given(st.lists(st.lists(READ, min_size=1, max_size=20), min_size=1, max_size=4))
def test_the_histograms_agree_with_a_scan_of_the_reads(batches):
    reads, found = [read for batch in batches for read in batch], figures(tallied(*batches), "")
    lengths = sorted((read[1] for read in reads), reverse=True)
    for stream, verdict in (("pass", "TRUE"), ("fail", "FALSE")):
        members = [read for read in reads if read[0] == verdict]
        for plot in ("timeline", "lengths", "qualities"):
            assert sum(found[plot][f"{stream}_reads"]) == len(members)
        by_bin = [0] * len(found["timeline"]["pass_bases"])
        for read in members:
            by_bin[int((read[4] + 2) // found["timeline"]["bin_seconds"])] += read[1]
        assert found["timeline"][f"{stream}_bases"] == by_bin
    # Rounding the lengths can tip a near tie at the half.
    low, high = (
        next(
            length
            for n, length in enumerate(lengths, 1)
            if sum(lengths[:n]) >= share * sum(lengths)
        )
        for share in (0.505, 0.495)
    )
    assert 0.995 * low <= found["n50_bases"] <= 1.005 * high
    assert found["longest_bases"] == lengths[0]
    assert found["channels"]["bases"] == [
        sum(read[1] for read in reads if read[3] == channel) for channel in range(1, 513)
    ]


def test_known_figures():
    reads = [("TRUE", 800, 12.2, 1, 0, 2, 2), ("TRUE", 810, 12.3, 2, 3000, 2, 2)]
    found = figures(tallied([*reads, ("FALSE", 100, 4, 2, 3001, 1, 1)]), "FLO-MIN114")
    assert (found["n50_bases"], found["median_bases"], found["median_quality"]) == (800, 800, 12.25)
    assert found["median_bases_per_second"] == 405
    assert found["channels"]["active"][:3] == [False, True, False]
    assert found["timeline"]["mean_bases_per_second"][:2] == [400, None]


CELL = st.sampled_from(["", "nan", "inf", "-1", "0", "7", "1e300", "999999999999", "x", "0.5"])


@given(
    st.lists(st.tuples(st.just("TRUE"), st.sampled_from(["0", "5", "x"]), *[CELL] * 5), max_size=6)
)
def test_rows_with_odd_or_missing_cells_still_count_and_make_a_report(rows):
    run = dict.fromkeys(Run.model_fields, 0) | {"name": "a", "state": "idle"}
    report = make_report(run, tallied(rows), [], False, samples_of(0, Accounts()))
    assert report["statistics"]["reads"] == sum(row[1] != "x" for row in rows)
    assert b"nan" not in as_html(report)


@pytest.mark.parametrize("cell", [MINION, FLONGLE, PROMETHION])
def test_each_channel_has_a_place_of_its_own(cell):
    places = {cell.place(index) for index in range(cell.channels)}
    assert len(places) == cell.channels
    assert all(0 <= column < cell.columns and 0 <= row < cell.rows for column, row in places)


def test_the_minions_geometry():
    places = {1: (31, 0), 32: (28, 7), 33: (31, 15), 89: (0, 0), 121: (0, 15), 512: (24, 8)}
    assert {channel: MINION.place(channel - 1) for channel in places} == places
