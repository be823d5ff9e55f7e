import io
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.errors import ModelError
from edged.networks.tensors import read_tensor


def test_a_model_file_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "sprung",)

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("top/data.pkl", pickle.dumps(Trap(), 2))
    with pytest.raises(ModelError, match=r"trap\.tensor .* not allowed"):
        read_tensor(content.getvalue(), (1,), "trap.tensor")
    assert not (tmp_path / "sprung").exists()


def test_the_shape_must_be_the_configs(demo_folder):
    with pytest.raises(ModelError, match=r"shape is \(8,\), but the config needs \(9,\)"):
        read_tensor((demo_folder / "0.conv.bias.tensor").read_bytes(), (9,), "bias")


@given(st.integers(0, 1200), st.integers(1, 255))
def test_a_changed_byte_never_changes_the_weights_unnoticed(demo_folder, place, change):
    content = bytearray((demo_folder / "0.conv.weight.tensor").read_bytes())
    sound = read_tensor(bytes(content), (8, 1, 5), "")
    content[place] ^= change
    try:
        values = read_tensor(bytes(content), (8, 1, 5), "")
    except ModelError:
        return
    assert np.array_equal(values, sound)
