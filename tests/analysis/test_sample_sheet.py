import os
import re
from contextlib import suppress
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.analysis.kits import find_kit
from edged.analysis.sample_sheet import Sample, read_sample_sheet
from edged.core.errors import UsageError
from edged.core.types import RunInfo

SHEET = """flow_cell_id,experiment_id,kit,barcode,alias,type,notes
FAX00001,river,SQK-NBD114-24,barcode01,upstream,test_sample,"cold, clear; café"
FAX00001,river,SQK-NBD114-24,barcode02,007,,
FAX00001,river,SQK-NBD114-24,barcode24,water,negative_control,
FAX00002,river,SQK-NBD114-24,barcode01,lake,test_sample,
"""
SAMPLES = {
    "barcode01": Sample("upstream", "test_sample"),
    "barcode02": Sample("007"),
    "barcode24": Sample("water", "negative_control"),
}
RUN = RunInfo(5000, flow_cell_id="FAX00001", experiment_name="river", position="X1")
KIT = find_kit("SQK-NBD114-24")


def read(folder, text=SHEET, encoding="utf-8"):
    (folder / "sheet.csv").write_bytes(text.encode(encoding))
    return read_sample_sheet(folder / "sheet.csv")


@given(
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n,,,\n\n", ",,\n"]),
    st.sampled_from([",", ";", "\t", ", "]),
    st.sampled_from(["", "sep=,\n", "River survey,,\n\n"]),
    st.sampled_from(["barcode0", "Barcode ", "NB0", ""]),
)
def test_a_sheet_is_read_however_it_was_saved(
    tmp_path_factory, encoding, line_end, separator, title, barcode
):
    text = SHEET.replace("flow_cell_id", "Flow Cell ID").replace("tive_control", "tive Control")
    text = (title + text).replace("barcode0", barcode).replace("\n", line_end)
    sheet = read(tmp_path_factory.getbasetemp(), text.replace(",", separator), encoding)
    assert (sheet.kit_name, sheet.samples_for(RUN, KIT)) == (KIT.name, SAMPLES)


def test_two_columns_are_enough_and_barcodes_may_share_an_alias(tmp_path):
    sheet = read(tmp_path, "barcode,alias\nbarcode01,pool\nbarcode02,pool\nbarcode03\n")
    assert sheet.kit_name is None
    aliases = [sample.alias for sample in sheet.samples_for(RUN, KIT).values()]
    assert aliases == ["pool", "pool", "barcode03"]


def test_the_sheet_of_a_run_without_barcodes_has_no_samples(tmp_path):
    sheet = read(tmp_path, "position_id,kit,sample_id\nx1,SQK-LSK114,soil\n")
    assert (sheet.kit_name, sheet.samples_for(RUN, None)) == (None, {})


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("upstream", "../up stream", "line 2: .* such as up_stream"),
        ("upstream", "-rf", "line 2: .* cannot name a folder"),
        ("upstream", "x" * 41, "line 2: .* up to 40"),
        ("upstream", "Unclassified", "line 2: .* other reads"),
        ("upstream", "barcode02", "line 2: .* other reads"),
        ("007,", "UPSTREAM,test_sample", "line 3: .* line 2 only in letter case"),
        ("007", "water", "line 4: .* line 3 only in letter case or type"),
        ("barcode02", "barcode01", "line 3: line 2 already gives barcode01"),
        ("river", "river.", "line 3: experiment_id is 'river', but 'river.' on line 2"),
        ("barcode02", "two", "line 3: 'two' is not a barcode"),
        ("barcode02", "", "line 3: '' is not a barcode"),
        ("negative_control", "blank", "line 4: 'blank' is not a type"),
        ("007,,", "007,,,stray", "line 3: the cells do not line up"),
        ('café"', "café", "line 2: .* quotation mark"),
        ("kit,barcode", "kit,code", "line 1: .* need a barcode column"),
        ("notes", "alias", "line 1: remove one alias"),
        (SHEET.splitlines()[0], "", "line 1: this is not a sample sheet's header"),
        (SHEET.split("\n", 1)[1], "", "no rows"),
        (SHEET, "PK\3\4\24\0\6\0", "as CSV"),
        ("café", "x" * 2_000_000, "over 2 MB"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_sheet_is_refused_with_its_line(tmp_path, old, new, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, SHEET.replace(old, new, 1))


def test_what_is_no_file_is_refused_at_once(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe", tmp_path / "absent"):
        with pytest.raises(UsageError, match=re.escape(str(path))):
            read_sample_sheet(path)


@pytest.mark.parametrize(
    ("changes", "kit", "message"),
    [
        ({"flow_cell_id": "FAY1"}, KIT, "'FAX00001' or 'FAX00002', but the run's .* is 'FAY1'"),
        ({"experiment_name": "sea"}, KIT, "experiment 'river', but the run's experiment is 'sea'"),
        ({"flow_cell_id": ""}, KIT, "line 5: line 2 already gives barcode01"),
        ({}, find_kit("EXP-NBD104"), "line 4: EXP-NBD104 has no barcode24"),
        ({}, None, "no barcoding kit"),
    ],
)
def test_a_sheet_for_another_run_says_why(tmp_path, changes, kit, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path).samples_for(replace(RUN, **changes), kit)


@given(st.integers(0, len(SHEET)), st.text(',;"\n/.\0é1 ', max_size=4))
def test_no_slip_of_the_hand_gives_a_crash_or_an_unsafe_alias(tmp_path_factory, place, typed):
    with suppress(UsageError):
        sheet = read(tmp_path_factory.getbasetemp(), SHEET[:place] + typed + SHEET[place + 1 :])
        for sample in sheet.samples_for(RUN, KIT).values():
            assert re.fullmatch("[A-Za-z0-9_-]+", sample.alias)
