import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.types import RunInfo
from edged.live.final_summary import read_final_summary

NAME = "final_summary_PAM83464_136e9f68_a6bd7a6d.txt"


@pytest.mark.parametrize(
    "save",
    [
        str,
        str.upper,
        lambda t: "\ufeff" + t.replace("\n", " \r\n\r\n"),
        lambda t: t.replace("=", " = "),
    ],
)
def test_a_real_summary_however_it_is_saved(data, tmp_path, save):
    (tmp_path / NAME).write_bytes(save((data / "minknow" / NAME).read_text()).encode())
    summary = read_final_summary(tmp_path / NAME)
    assert summary.signal_files == 49
    assert summary.ends(RunInfo(4000, "a6bd7a6db91d367d2e8d991ffd6bea8b7d026092"))
    # A protocol can hold several acquisitions, and the end of one is not the end of the next.
    assert not summary.ends(RunInfo(4000, "other", summary.protocol_run_id))


def test_every_real_summary_names_its_run(data):
    summaries = [read_final_summary(path) for path in (data / "minknow").iterdir()]
    assert [len(summary.acquisition_id) for summary in summaries] == [40] * 3


@given(st.binary())
def test_other_bytes_end_no_run(tmp_path_factory, content):
    (path := tmp_path_factory.mktemp("summary") / NAME).write_bytes(content)
    assert read_final_summary(path) is None
