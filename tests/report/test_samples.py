import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.regions import Region
from edged.report.coverage import coverage
from edged.report.goals import Goals, Yield, assess
from edged.report.samples import SampleCounts, add_into, count_rows
from edged.report.targets import Targets

COLUMNS = [
    *("alias", "passes_filtering", "sequence_length_template", "alignment_genome"),
    *(f"alignment_{name}" for name in ("genome_start", "genome_end", "num_correct", "length")),
    "modified_bases",
]
CONTIGS = {"a": 300, "+b": 2100}
TILES = [Region("+b", 200 * n, 200 * n + 300, f"tile_{n}") for n in range(10)]
STEADY = {"reads": 1000, "seconds": 7200, "timeline": {"bin_seconds": 900, "pass_bases": [1e6] * 8}}


def row(alias, contig, start, end, passed="TRUE"):
    cells = (alias, passed, end - start, contig.replace("+", "'+"), start, end, 9, 10, "C:1/4")
    return "\t".join(map(str, cells)).encode()


SPAN = st.sampled_from(list(CONTIGS)).flatmap(
    lambda contig: st.lists(
        st.integers(0, CONTIGS[contig]), min_size=2, max_size=2, unique=True
    ).map(lambda ends: (contig, *sorted(ends)))
)


@given(st.lists(st.lists(SPAN, min_size=1, max_size=8), min_size=1, max_size=3))
def test_coverage_agrees_with_a_pile_up(batches):
    targets, stored, pile = Targets(CONTIGS, TILES), b"", np.zeros(2400)
    for spans in batches:
        rows = [row("s", *span, passed) for span in spans for passed in ("TRUE", "FALSE")]
        stored = add_into(
            SampleCounts.load(stored), count_rows(rows, COLUMNS, targets)["s"]
        ).stored()
        for contig, start, end in spans:
            pile[300 * (contig != "a") :][start:end] += 1
    found, edges = coverage(stored, targets), targets.bin_edges
    assert found["depths"] == pytest.approx(
        np.add.reduceat(pile, edges[:-1]) / np.diff(edges), abs=0.01
    )
    assert [c["depth"] for c in found["contigs"]] == pytest.approx(
        [pile[:300].mean(), pile[300:].mean()], abs=0.01
    )
    assert found["regions"][3]["depth"] == pytest.approx(pile[1000:1100].mean(), abs=0.01)
    described = SampleCounts.load(stored).describe(targets)
    assert (described["identity"], described["modified_shares"]) == (0.9, {"C": 0.25})


def assessed(depths, goals, roster=None, is_over=False, missing=()):
    targets = Targets(CONTIGS, TILES)
    rows = [
        row(alias, "+b", tile.start, tile.end)
        for alias, depth in depths.items()
        for tile in TILES * depth
        if (alias, tile.name) not in missing
    ]
    stored = {name: each.stored() for name, each in count_rows(rows, COLUMNS, targets).items()}
    return assess(stored, roster or {}, targets, goals, STEADY, is_over)


def test_each_sample_is_met_on_course_or_short_and_blanks_and_dropouts_are_warned_of():
    depths = {"done": 25, "half": 10, "gappy": 40, "blank": 1, "unclassified": 9}
    roster = dict.fromkeys(("done", "half", "gappy", "empty"), ("barcode", "test_sample"))
    roster |= dict.fromkeys(("blank", "clean"), ("barcode", "negative_control"))
    found = assessed(
        depths, Goals(depth=20), roster, missing=[("gappy", "tile_2"), ("gappy", "tile_7")]
    )
    assert {s["name"]: (s["state"], s["seconds_left"]) for s in found["samples"] if s["state"]} == {
        "done": ("met", None),
        "half": ("on course", 7200),
        "gappy": ("short", None),
        "empty": ("short", None),
    }
    assert (found["goal"]["short"], found["goal"]["seconds_left"]) == (["empty", "gappy"], 7200)
    blank, dropouts = found["warnings"]
    assert "negative control blank has reads" in blank
    assert "tile_2, tile_7" in dropouts


def test_without_a_sheet_stray_barcodes_do_not_hold_the_run_up():
    depths, goals = {"barcode01": 100, "barcode02": 50, "barcode77": 1}, Goals(megabases=0.15)
    assert assessed(depths, goals)["goal"]["state"] == "met"
    assert assessed(depths, Goals(megabases=0.2), is_over=True)["goal"]["short"] == ["barcode02"]


def test_the_forecast_follows_a_dying_flow_cell():
    def total(hours):
        return 1e9 * (1 - np.exp(-hours / 20))

    timeline = {"bin_seconds": 360, "pass_bases": np.diff(total(np.arange(101) / 10))}
    future = Yield.from_timeline({"seconds": 36_000, "timeline": timeline}, run_hours=72)
    assert future.seconds_until(total(30) / total(10)) / 3600 == pytest.approx(20, rel=0.01)
    assert future.seconds_until(total(80) / total(10)) == future.seconds_until(3) == math.inf
