import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.errors import UsageError
from edged.core.settings import Settings, _known_keys, load_settings
from tests.support import ROOT, edged

CLEAN = 'watch = ["in"]\noutput = "out"\n[publishing]\nformats = ["bam"]\nalways_live = true\n'


def load(folder, text, **flags):
    (folder / "edged.toml").write_bytes(text.encode())
    return load_settings(folder / "edged.toml", flags)


def test_paths_are_relative_to_the_file_and_flags_win(tmp_path):
    settings = load(tmp_path, CLEAN, output=tmp_path / "other", model=None)
    assert settings.watch == (tmp_path / "in",)
    assert (settings.output, settings.model) == (tmp_path / "other", "auto")
    assert settings.publishing.formats == ("bam",)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("publishing", "Publishing").replace("bam", "BAM").replace("_", "-"),
        CLEAN.replace('["in"]', '"in"').replace('["bam"]', '"bam"'),
    ],
)
def test_files_as_people_save_them(tmp_path, saved):
    assert load(tmp_path, saved) == load(tmp_path, CLEAN)


def test_all_faults_come_together_with_suggestions(tmp_path):
    text = 'wacth = "in"\ndevice = "gpu"\nalways_live = true\n[publishing]\npass_quality = -1\n'
    (tmp_path / "bad.toml").write_text(text)
    message = edged("run", "--config", tmp_path / "bad.toml", expect=2).stderr
    for part in (
        "bad.toml",
        "wacth: there is no such setting. Did you mean watch?",
        "Did you mean publishing.always_live?",
        "output: it is required",
        "Unknown device 'gpu'",
        "publishing.pass_quality: it should be greater than or equal to 0, not -1",
    ):
        assert part in message


def test_the_output_may_not_be_the_watched_folder(tmp_path):
    with pytest.raises(UsageError) as refusal:
        load(tmp_path, CLEAN, output=tmp_path / "in")
    assert "also watched" in refusal.value.details[0]


@given(
    st.sampled_from([*_known_keys().values(), "other"]),
    st.sampled_from(
        [
            "1",
            "-1",
            "nan",
            "true",
            '""',
            '"~nobody-here/x"',
            '"\\u0000"',
            "[]",
            "[1]",
            "{}",
            "{a=1}",
            "=",
            "2020-01-01",
        ]
    ),
)
def test_any_value_is_taken_or_refused_with_a_message(tmp_path_factory, key, value):
    folder = tmp_path_factory.mktemp("settings")
    required = "".join(f'{name} = "{name}"\n' for name in ("watch", "output") if name != key)
    try:
        outcome = load(folder, f"{required}{key} = {value}\n")
    except UsageError as error:
        outcome = str(error)
    assert isinstance(outcome, Settings) or "edged.toml" in outcome


def test_the_manual_describes_every_setting_and_its_example_loads(tmp_path):
    manual = (ROOT / "docs" / "settings.md").read_text()
    assert [
        key for key in _known_keys() if f"`{key}`" not in manual and f"[{key}]" not in manual
    ] == []
    assert load(tmp_path, re.search("```toml\n(.*?)```", manual, re.DOTALL)[1]).watch
