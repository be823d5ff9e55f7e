from pathlib import Path, PurePath

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.types import RunInfo
from edged.output.layout import BatchName, pass_quality, run_folder, run_stem


@pytest.mark.parametrize(
    ("path", "folder", "temporary"),
    [
        ("a.pod5", "", False),
        ("pod5/a.pod5", "", False),
        ("e/s/run/pod5_skip/a.pod5", "e/s/run", False),
        ("e/s/run/pod5_pass/barcode01/a.pod5", "e/s/run", False),
        ("pod5/e/s/a.pod5", "pod5/e/s", False),
        ("reads/tmp/e/s/run/pod5/a.pod5.tmp", "e/s/run", True),
        ("e/s/run/pod5/tmp/a.pod5.tmp", "e/s/run", True),
    ],
)
def test_the_run_folder_of_a_file(path, folder, temporary):
    assert run_folder(PurePath(path)) == (PurePath(folder), temporary)


@given(st.text(), st.text(), st.text(), st.integers(0, 10**6), st.sampled_from(["fastq", "bam"]))
def test_names_from_any_metadata_stay_in_place_and_parse_back(a, b, c, number, kind):
    name = BatchName(run_stem(RunInfo(4000, a, b, c)), "pass", number, kind)
    assert name.path(Path("/run")).parent == Path(f"/run/{kind}_pass")
    assert BatchName.parse(name.name) == BatchName.parse_hidden(name.hidden_path(Path())) == name


@given(st.from_regex("[A-Za-z0-9_-]{1,40}", fullmatch=True) | st.sampled_from(["pass", "a_fail_1"]))
def test_a_barcodes_files_are_in_its_folder_and_parse_back(alias):
    name = BatchName("FA1_p_a", f"pass/{alias}", 3, "bam")
    assert name.path(Path("/run")) == Path(f"/run/bam_pass/{alias}/FA1_pass_{alias}_p_a_3.bam")
    assert BatchName.parse(name.name) == BatchName.parse_hidden(name.hidden_path(Path())) == name
    assert name.run_folder(name.path(Path("/run"))) == Path("/run")


def test_minknows_thresholds():
    assert [pass_quality(f"dna_r9_{tier}@v1") for tier in ("fast", "hac", "sup", "x")] == [
        8,
        9,
        10,
        9,
    ]
