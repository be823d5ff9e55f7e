import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.numpy_helper import to_array

from edged.basecall.known_answer import known_signal
from edged.core.errors import ModelError
from edged.networks.config import parse_config
from tests.support import need

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")

LSTM_CONFIGS = [
    "dna_r10.4.1_e8.2_260bps_fast@v4.0.0",
    "dna_r10.4.1_e8.2_400bps_hac@v4.2.0",
    "dna_r10.4.1_e8.2_400bps_hac@v4.3.0",
    "dna_r10.4.1_e8.2_400bps_hac@v4.3.0_quantile",
    "dna_r9.4.1_e8_hac@v3.3",
]
SIGNAL = np.random.default_rng(0).normal(size=(3, 75)).repeat(8, axis=1).astype(np.float32)


def oracle(folder):
    need("torch")
    from tests.networks.oracle import Network

    return Network(folder / "config.toml")


def scores(store, folder, precision):
    graph = store.graph(store.add(folder), precision)
    onnx.checker.check_model(graph, full_check=precision != "int8")
    return onnxruntime.InferenceSession(graph).run(None, {"signal": SIGNAL[:, None]})[0]


def test_real_weights_match_pytorch(store, real_model):
    network = oracle(real_model)
    network.load(real_model)
    expected = network.scores(SIGNAL)
    np.testing.assert_allclose(scores(store, real_model, "float32"), expected, atol=2e-3)
    assert np.abs(scores(store, real_model, "float16") - expected).mean() < 0.02
    assert np.abs(scores(store, real_model, "int8") - expected).mean() < 0.15


@pytest.mark.parametrize("name", LSTM_CONFIGS)
def test_random_weights_match_pytorch(store, data, tmp_path, name):
    (folder := tmp_path / name).mkdir()
    shutil.copyfile(data / "model-configs" / name / "config.toml", folder / "config.toml")
    network = oracle(folder)
    network.randomise_into(folder)
    expected = network.scores(SIGNAL)
    assert np.abs(expected[0] - expected[1]).mean() > 0.3  # the signal does reach the scores
    np.testing.assert_allclose(scores(store, folder, "float32"), expected, atol=2e-3)
    assert np.abs(scores(store, folder, "int8") - expected).mean() < 0.1 * expected.std()


def test_every_config_is_taken_or_refused_by_its_kind(data):
    families = []
    for path in (data / "model-configs").glob("*/config.toml"):
        content, name = path.read_bytes(), path.parent.name
        if b"modbases" in content:
            with pytest.raises(ModelError, match="describes a modified-base model"):
                parse_config(content, name, "config.toml")
        else:
            families.append(parse_config(content, name, "config.toml").architecture.family)
    assert sorted(families) == ["lstm"] * 8 + ["transformer"] * 2


def test_int8_follows_float32_whatever_is_left_for_the_last_segment(store, demo_folder):
    model = store.add(demo_folder)
    exact, quantised = (
        onnxruntime.InferenceSession(store.graph(model, name)) for name in ("float32", "int8")
    )
    for chunks, steps in ((1, 1), (2, 49), (1, 50), (3, 51), (2, 173)):
        signal = known_signal(chunks * steps * 6).reshape(chunks, 1, -1)
        expected, found = (each.run(None, {"signal": signal})[0] for each in (exact, quantised))
        assert found.shape == expected.shape == (chunks, steps, 256)
        assert np.abs(found - expected).mean(axis=2).max() < 0.1 * expected.std()


def test_no_pair_of_int8_products_can_overflow_16_bits(store, demo_folder):
    graph = onnx.load(store.graph(store.add(demo_folder), "int8")).graph
    bodies = [a.g for node in graph.node for a in node.attribute if a.name == "body"]
    constants = [to_array(tensor) for part in (graph, *bodies) for tensor in part.initializer]
    matrices = [c.squeeze().astype(int) for c in constants if c.dtype == np.int8 and c.any()]
    assert len(matrices) == 11
    for matrix in matrices:
        assert 120 * 255 < np.abs(matrix[::2] + matrix[1::2]).max() * 255 < 1 << 15
