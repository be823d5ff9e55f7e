from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.kits import (
    Kit,
    Mask,
    adapters_of,
    find_kit,
    kit_names,
    primers_of,
    reverse_complement,
)
from edged.analysis.sample_sheet import Sample
from edged.analysis.tidying import Tidier
from edged.core.types import UNCLASSIFIED, Barcode
from edged.simulate.signal import random_bases, spell
from tools.bench_reads import KITS, call_of, sort_simulated, with_errors

INSERT = spell(random_bases(400, np.random.default_rng(0)))
NATIVE = find_kit("SQK-NBD114-24")


def tidied(sequence, kit=None, run_kit="", samples=None, both_ends=False, trim=True):
    call = call_of(sequence, run_kit)
    return Tidier(call.read.run, kit, samples, both_ends, trim).tidy(call)


def barcoded(name, kit=NATIVE, insert=INSERT):
    return insert.join(kit.ends(name))


@pytest.mark.parametrize("kit_name", kit_names())
def test_every_kit_gives_its_barcodes_and_the_bare_insert(kit_name):
    kit = find_kit(kit_name)
    tidier = Tidier(call_of("").read.run, kit, None, both_ends=True, trim=True)
    for name in kit.barcode_names[::-5]:
        call = tidier.tidy(call_of(barcoded(name, kit)))
        assert (call.barcode.kit, call.barcode.name, call.barcode.alias) == (kit.name, name, name)
        assert call.sequence == INSERT


@pytest.mark.parametrize("name", KITS)
def test_96_barcodes_are_told_apart_at_95_percent_identity(name):
    sorting = sort_simulated(find_kit(name), 1056, 0.95, insert_bases=300)
    assert sorting.assigned >= 0.95
    assert sorting.wrong < 0.001


def test_either_strand_is_classified_and_says_where():
    kit = find_kit("SQK-16S114-24")
    forward = barcoded("barcode07", kit)
    first, second = (tidied(each, kit).barcode for each in (forward, reverse_complement(forward)))
    assert (first.name, first.variant, second.name, second.variant) == (
        *("barcode07", "var1"),
        *("barcode07", "var2"),
    )
    assert first.evidence == (1, 26, 50, 1, 26 + 51 + 400 + 50, 50, 1)


def test_a_barcode_from_beyond_the_kit_goes_to_no_sample():
    random, wide = np.random.default_rng(0), find_kit("SQK-NBD114-96")
    tidier = Tidier(call_of("").read.run, NATIVE, None, both_ends=False, trim=True)
    for name in wide.barcode_names[24:] * 3:
        call = call_of(with_errors(barcoded(name, wide), 0.95, random))
        assert tidier.tidy(call).barcode == Barcode(NATIVE.name)


def test_one_end_is_enough_unless_both_are_asked_for():
    before, after = NATIVE.ends("barcode02")
    for sequence in (before + INSERT, INSERT + after):
        call = tidied(sequence, NATIVE)
        assert (call.barcode.name, call.sequence) == ("barcode02", INSERT)
        assert tidied(sequence, NATIVE, both_ends=True).barcode.name == UNCLASSIFIED


@pytest.mark.parametrize(
    "sequence",
    [
        pytest.param(INSERT, id="none"),
        pytest.param(
            NATIVE.ends("barcode01")[0] + INSERT + NATIVE.ends("barcode02")[1][:-19], id="two"
        ),
        pytest.param(barcoded("barcode01") * 2, id="inside"),
        pytest.param(INSERT[:80] + NATIVE.ends("barcode01")[0] + INSERT, id="far from the end"),
    ],
)
def test_a_doubtful_read_is_unclassified(sequence):
    assert tidied(sequence, NATIVE).barcode == Barcode(NATIVE.name)


def test_a_sheet_names_its_barcodes_and_excludes_the_others():
    samples = {"barcode01": Sample("water", "negative_control")}
    listed, other = (tidied(barcoded(f"barcode0{n}"), NATIVE, samples=samples) for n in (1, 2))
    assert (listed.barcode.alias, listed.barcode.sample_type) == ("water", "negative_control")
    assert other.barcode == Barcode(NATIVE.name)


def test_without_trimming_a_read_is_classified_and_whole():
    call = tidied(barcoded("barcode05"), NATIVE, trim=False)
    assert (call.barcode.name, call.sequence) == ("barcode05", barcoded("barcode05"))


@pytest.mark.parametrize("rear_only", [False, True])
def test_a_kit_of_one_barcode_between_short_flanks(rear_only):
    kit = Kit("own", ("barcode01",), (Mask("AC", (INSERT[::-1][:30],), "GT"),), rear_only=rear_only)
    call = tidied(barcoded("barcode01", kit), kit)
    assert (call.barcode.name, call.sequence) == ("barcode01", INSERT)
    assert tidied(INSERT, kit).barcode.name == UNCLASSIFIED


@pytest.mark.parametrize("run_kit", ["sqk-lsk114", "sqk-pcs114-260"])
def test_primers_are_trimmed_and_tell_the_strand(run_kit):
    adapters, primers = adapters_of(run_kit), primers_of(run_kit)
    forward = primers.front + INSERT + reverse_complement(primers.rear)
    for strand, molecule, insert in (
        ("+", forward, INSERT),
        ("-", reverse_complement(forward), reverse_complement(INSERT)),
        ("", primers.front + INSERT + reverse_complement(primers.front), INSERT),
        ("", INSERT, INSERT),
    ):
        call = tidied("TT" + adapters.front + molecule + adapters.rear, run_kit=run_kit)
        assert (call.sequence, call.primer_strand, call.barcode) == (insert, strand, None)


def test_the_rna_adapter_is_cut_from_the_signals_start():
    call = replace(call_of(INSERT + adapters_of("SQK-RNA004").rear, "sqk-rna004"), is_rna=True)
    result = Tidier(call.read.run, None, None, both_ends=False, trim=True).tidy(call)
    assert (result.sequence, result.samples) == (INSERT, call.samples)
    assert result.trimmed_samples == 10 + 20 * 12


def test_a_run_of_an_unknown_kit_is_left_alone():
    assert tidied(barcoded("barcode01"), run_kit="sqk-lsk109").sequence == barcoded("barcode01")


@given(st.integers(0, 60), st.integers(0, 60), st.integers(0, 8))
def test_cuts_that_cross_or_leave_nothing_lose_no_read(lost_front, lost_rear, insert_bases):
    whole = barcoded("barcode01", insert=INSERT[:insert_bases])
    sequence = whole[lost_front : len(whole) - lost_rear]
    call = tidied(sequence, NATIVE)
    assert call.sequence in sequence
    assert len(call.sequence) == len(call.qualities) == call.moves.sum() >= 5


def test_an_adapter_dimer_is_kept_whole():
    dimer = barcoded("barcode01", insert="")
    assert tidied(dimer, NATIVE).sequence == dimer
