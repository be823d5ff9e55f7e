from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.adaptive.rules import is_control, judge
from edged.adaptive.targets import Span, Targets
from edged.analysis.regions import Region
from edged.core.settings import Adaptive
from edged.core.types import Alignment

REGIONS = [
    Region("a", 50_000, 60_000, "both"),
    Region("b", 50_000, 60_000, "plus", "+"),
    Region("c", 50_000, 60_000, "minus", "-"),
]


def at(contig, start, direction="+", bases=300, mapping_quality=60):
    place = (contig, start, start + bases, direction == "-")
    return Alignment(*place, 0, bases, "", mapping_quality, bases, bases)


def verdict(*alignments, bases=300, quality=12, is_rna=False, targets=None, **settings):
    call = SimpleNamespace(sequence="A" * bases, mean_quality=quality, is_rna=is_rna)
    return judge(call, alignments, targets or Targets(REGIONS), Adaptive(**settings))[:2]


WANTED, OFF = ("wanted", "on_target"), ("unwanted", "off_target")
UNSURE = ("undecided", "unsure")


@pytest.mark.parametrize(
    ("alignment", "expected"),
    [
        (at("a", 55_000), WANTED),
        (at("a", 55_000, "-"), WANTED),
        (at("a", 39_701), WANTED),  # its last base within reach is the target's first
        (at("a", 39_700), OFF),
        (at("a", 45_000, "-"), OFF),  # near, and heading away
        (at("a", 69_999, "-"), WANTED),
        (at("a", 70_000, "-"), OFF),
        (at("a", 60_000), OFF),
        (at("b", 55_000), WANTED),
        (at("b", 55_000, "-"), OFF),
        (at("c", 55_000), OFF),
        (at("c", 65_000, "-"), WANTED),
        (at("other", 55_000), OFF),
        (at("a", 0, bases=99), UNSURE),
        (at("a", 0, mapping_quality=9), UNSURE),
    ],
)
def test_enriching_goes_by_place_direction_and_strand(alignment, expected):
    assert verdict(alignment) == expected


def test_rna_grows_the_other_way():
    assert verdict(at("a", 65_000), is_rna=True) == WANTED
    assert verdict(at("a", 45_000), is_rna=True) == OFF


def test_only_a_long_and_good_call_counts_as_unmapped():
    assert verdict(bases=500, quality=8) == ("unwanted", "unmapped")
    assert verdict(bases=499) == verdict(bases=900, quality=7.9) == UNSURE
    assert verdict(bases=500, mode="deplete") == ("wanted", "unmapped")


def test_a_repeat_is_kept_if_any_copy_may_be_wanted():
    copies = [at("other", 1000 * n, bases=600, mapping_quality=0) for n in range(6)]
    assert verdict(copies[0], at("a", 55_000, mapping_quality=0), bases=600) == WANTED
    assert verdict(*copies[:2], bases=600) == OFF
    assert verdict(*copies, bases=600) == UNSURE  # minimap2 lists no more than these

    inside = [at("a", 51_000 + 1000 * n, mapping_quality=0) for n in range(6)]
    assert verdict(inside[0], copies[0], mode="deplete") == ("wanted", "off_target")
    assert verdict(*inside, mode="deplete", bed_file="host.bed") == UNSURE
    assert verdict(*inside, mode="deplete") == ("unwanted", "on_target")


def test_depleting_ejects_only_what_is_itself_in_a_region():
    assert verdict(at("a", 55_000), mode="deplete") == ("unwanted", "on_target")
    assert verdict(at("a", 49_000), mode="deplete") == ("wanted", "off_target")
    assert verdict(at("b", 55_000, "-"), mode="deplete") == ("wanted", "off_target")
    assert verdict(at("a", 55_000, bases=99), mode="deplete") == UNSURE


def test_a_target_is_dropped_at_its_goal_and_comes_back_with_a_higher_one():
    targets = Targets(REGIONS, breadth_percent=90)
    targets.aim_at(2)
    for _ in range(9):  # a mean depth of 7.2, over too little of it
        targets.cover(Span("a", 0, 58_000, False))
    targets.cover(Span("a", 58_000, 59_000, True))
    assert verdict(at("a", 55_000), targets=targets) == WANTED
    targets.cover(Span("a", 58_000, 59_000, True))
    assert verdict(at("a", 55_000), targets=targets) == ("unwanted", "goal_met")
    assert verdict(at("b", 55_000), targets=targets) == WANTED
    targets.aim_at(3)
    assert verdict(at("a", 55_000), targets=targets) == WANTED


places = st.tuples(st.sampled_from("ab"), st.integers(0, 600), st.integers(1, 400))


@given(
    st.lists(st.tuples(places, st.sampled_from("+-.")), min_size=1, max_size=6),
    st.lists(st.tuples(places, st.booleans()), max_size=12),
)
def test_coverage_is_what_counting_each_base_gives(regions, spans):
    targets = Targets([Region(c, at, at + n, "", strand) for (c, at, n), strand in regions])
    targets.aim_at(1)
    depths = np.zeros(len(regions))
    for (contig, start, bases), is_reverse in spans:
        span, inside = Span(contig, start - 100, start - 100 + bases, is_reverse), set()
        for index, region in enumerate(targets.regions):
            if region.contig == contig and region.strand in (".", "+-"[is_reverse]):
                shared = {*range(region.start, region.end)} & {*range(span.start, span.end)}
                depths[index] += len(shared) / (region.end - region.start)
                inside |= shared
        assert targets.cover(span) == len(inside)
    assert targets.depths() == pytest.approx(depths)
    dropped_on_the_way = targets.dropped.tolist()
    targets.aim_at(1)
    assert targets.dropped.tolist() == dropped_on_the_way


@pytest.mark.parametrize(("percent", "count"), [(0, 0), (3.3, 16), (10, 51), (50, 256)])
def test_the_share_of_control_channels(percent, count):
    assert sum(is_control(channel, percent) for channel in range(1, 513)) == count
