import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.errors import ModelError
from edged.networks.config import ModelConfig, Scaling, parse_config


def parse(folder, name=None):
    return parse_config((folder / "config.toml").read_bytes(), name or folder.name, "config.toml")


def test_scaling_comes_from_the_config_or_the_family(data, real_model):
    configs = data / "model-configs"
    assert parse(configs / "dna_r10.4.1_e8.2_400bps_hac@v4.3.0").scaling == Scaling(
        "pa", True, 91.88, 22.65
    )
    assert parse(configs / "dna_r10.4.1_e8.2_400bps_hac@v4.2.0").scaling == Scaling("quantile")
    assert parse(real_model).scaling == parse(real_model, "renamed").scaling == Scaling("med_mad")


def test_a_config_saved_on_windows(demo_folder):
    content = b"\xef\xbb\xbf" + (demo_folder / "config.toml").read_bytes().replace(b"\n", b"\r\n")
    assert parse_config(content, demo_folder.name, "") == parse(demo_folder)


@given(st.data(), st.sampled_from(["0", "-1", '"x"', "[]", "{}", "nan", "inf", "1e99", "true", ""]))
def test_any_spoilt_value_is_harmless_or_named(demo_folder, draw, value):
    text = (demo_folder / "config.toml").read_text()
    place = draw.draw(st.sampled_from([found.span() for found in re.finditer("(?<== ).*", text)]))
    try:
        outcome = parse_config((text[: place[0]] + value + text[place[1] :]).encode(), "m", "here")
        assert outcome.architecture.tensor_shapes()
    except ModelError as error:
        outcome = str(error)
    assert isinstance(outcome, ModelConfig) or outcome.startswith("here ")


def test_a_missing_key_is_named():
    with pytest.raises(ModelError, match="it has no 'global_norm'"):
        parse_config(b"[encoder]", "model", "config.toml")
