from dataclasses import replace

import numpy as np
import pytest

from edged.analysis.kits import find_kit
from edged.analysis.splitting import split, split_signal
from edged.simulate.signal import random_bases, spell
from tools.bench_reads import call_of

ADAPTER = "CCTGTACTTCGTTCAGTTACGTATTGCT"
GARBLED = "CCTGTACTACGTTGAGTTACCTATTGCT"
SAMPLES_PER_BASE = 12


def strand(seed, start=ADAPTER):
    return start + spell(random_bases(600 - len(start), np.random.default_rng(seed)))


def joined(strands, kit_name="", jump_raw=1100, quality="$"):
    """A base of open pore lies between the strands."""
    call = call_of("A".join(strands), kit_name)
    qualities = list(call.qualities)
    for joint in np.cumsum([len(each) + 1 for each in strands[:-1]]) - 1:
        call.read.signal[call.trimmed_samples + joint * SAMPLES_PER_BASE + 3] = jump_raw
        qualities[joint : joint + 5] = quality * 5
    read = replace(call.read, end_reason="signal_positive", start_sample=7000, minknow_events=9)
    return replace(call, read=read, qualities="".join(qualities))


def test_a_concatemer_becomes_its_strands():
    strands = [strand(seed) for seed in range(13)]
    call = joined(strands)
    parts = split(call)
    assert [part.sequence for part in parts] == strands
    for index, part in enumerate(parts):
        offset = 10 + index * 601 * SAMPLES_PER_BASE
        assert (part.parent_id, part.parent_offset_samples) == (call.read.read_id, offset)
        assert (part.trimmed_samples, part.samples) == (0, 600 * SAMPLES_PER_BASE)
        assert np.array_equal(part.read.signal, call.read.signal[offset:][: part.samples])
        assert (part.read.start_sample, part.read.read_number) == (7000 + offset, -1)
        assert part.read.end_reason == ("signal_positive" if index == 12 else "unknown")


@pytest.mark.parametrize(("adapter", "quality"), [(ADAPTER, "5"), (GARBLED, "$")])
def test_either_a_clear_adapter_or_a_poorly_called_jump_is_enough(adapter, quality):
    strands = [strand(0), strand(1, adapter)]
    assert [part.sequence for part in split(joined(strands, quality=quality))] == strands


def test_parts_get_the_ids_that_dorado_gives():
    call = joined([strand(0), strand(1)])
    call = replace(call, read=replace(call.read, read_id="00a2dd45-f6a9-49ba-86ee-5d2a37b861cb"))
    assert [part.read.read_id for part in split(call)] == [
        "e7e47439-5968-4883-96ff-7f2d2040dc43",
        "a62e28ab-c367-4a93-af9b-84130d3df58c",
    ]


@pytest.mark.parametrize(
    "call",
    [
        pytest.param(joined([strand(0), strand(1, "")]), id="no adapter"),
        pytest.param(joined([strand(0), strand(1)], jump_raw=700), id="no jump"),
        pytest.param(joined([strand(0), strand(1, GARBLED)], quality="5"), id="good quality"),
        pytest.param(joined([strand(0), strand(1, "AC" * 20 + ADAPTER)]), id="adapter too late"),
        pytest.param(joined([strand(0)[-200:], strand(1)]), id="its own adapter"),
        pytest.param(replace(joined([strand(0), strand(1)]), is_rna=True), id="RNA"),
    ],
)
def test_a_split_needs_all_its_signs(call):
    assert split(call) == [call]


@pytest.mark.parametrize(("garbled", "jump_raw"), [(True, 700), (False, 1100)])
def test_a_rapid_read_is_split_once_before_its_transposase(garbled, jump_raw):
    start = find_kit("SQK-RBK114-24").ends("barcode03")[0]
    start = start[:18] + "GCCGATA" + start[35:] if garbled else start
    strands = [strand(0, start), strand(1, start)]
    first, second = split(joined(strands, "sqk-rbk114-24", jump_raw))
    assert (first.sequence, second.sequence) == (strands[0], strands[1][4 * garbled :])
    assert len(split(joined(strands, "sqk-lsk114", jump_raw))) == (1 if garbled else 2)


@pytest.mark.parametrize("is_rna", [False, True])
@pytest.mark.parametrize(
    ("end_reason", "poor_bases", "kept"),
    [
        ("mux_change", 100, 499),
        ("unblock_mux_change", 100, 499),
        ("signal_positive", 100, 600),
        ("mux_change", 0, 600),
        ("mux_change", 4, 600),
        ("mux_change", 450, 600),
    ],
)
def test_the_noise_of_a_mux_change_is_cut_from_the_signals_end(
    end_reason, poor_bases, kept, is_rna
):
    call, order = call_of(strand(0)), -1 if is_rna else 1
    qualities = ("5" * (600 - poor_bases) + "$" * poor_bases)[::order]
    read = replace(call.read, end_reason=end_reason)
    (result,) = split(replace(call, read=read, qualities=qualities, is_rna=is_rna))
    assert result.sequence[::order] == call.sequence[::order][:kept]
    assert (result.trimmed_samples, result.samples) == (10, 10 + kept * SAMPLES_PER_BASE)


def test_rna_is_split_where_the_pore_was_empty():
    read = call_of("A" * 1000).read
    read.signal[100] = 2000
    assert split_signal(read) == [(read, 0)]
    read.signal[[4000, 4500, 8000, -1]] = 2000
    parts = split_signal(read)
    assert [(offset, len(part.signal)) for part, offset in parts] == [
        (0, 4000),
        (4501, 3499),
        (8001, 4008),
    ]
    assert len({read.read_id, *(part.read_id for part, _ in parts)}) == 4
