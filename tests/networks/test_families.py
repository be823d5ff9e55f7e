"""The transformer, the factorised LSTM and the layered LSTM, against Bonito."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.basecall.chunks import Chunking
from edged.basecall.engine import open_engine
from edged.basecall.gpu import memory
from edged.basecall.gpu.graphs import with_float16_scores
from edged.basecall.known_answer import known_signal
from edged.basecall.options import EngineOptions
from edged.basecall.providers import Gpu
from edged.core.errors import ModelError
from edged.core.types import RunInfo
from edged.networks.choice import ModelChooser
from edged.networks.config import parse_config
from edged.networks.store import ModelStore
from tests.networks.families import (
    LSTM_CONFIG,
    TRANSFORMER_CONFIG,
    edited,
    factorised_config,
    transformer_config,
    write_model,
)
from tools.bench_families import SUP_V5

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit", "ignore:flex_attention called")

PREFIX = "dna_r10.4.1_e8.2_400bps_"
R10 = RunInfo(5000, flow_cell_product_code="FLO-MIN114", sequencing_kit="SQK-LSK114")


@pytest.fixture(scope="module")
def models(data, tmp_path_factory):
    """By name, the folder and Bonito's network."""
    root = tmp_path_factory.mktemp("families")
    configs = {
        "sup@v5.0.0": transformer_config(data),
        "hac@v6.0.0": factorised_config(data),
        "hac@v4.3.0": edited(data, LSTM_CONFIG, ("= 384", "= 32")),
    }
    folders = {name: root / (PREFIX + name) for name in configs}
    return {name: (folders[name], write_model(folders[name], configs[name])) for name in configs}


def scores(store, folder, precision, signal):
    graph = store.graph(store.add(folder), precision)
    onnx.checker.check_model(graph, full_check=precision != "int8")
    return onnxruntime.InferenceSession(graph).run(None, {"signal": signal[:, None]})[0]


def two_chunks(samples):
    return known_signal(2 * samples).reshape(2, samples)


# For the transformer: less than a block of queries, and windows with a part of a block left over.
@pytest.mark.parametrize(
    ("name", "samples"),
    [("sup@v5.0.0", 192), ("sup@v5.0.0", 12 * 400), ("hac@v6.0.0", 600), ("hac@v4.3.0", 600)],
)
def test_random_weights_match_bonito(store, models, name, samples):
    (folder, network), signal = models[name], two_chunks(samples)
    expected = network.scores(signal)
    spread = np.abs(expected[0] - expected[1]).mean()
    assert spread > 0.1  # the signal does reach the scores
    np.testing.assert_allclose(scores(store, folder, "float32", signal), expected, atol=5e-3)
    for precision, share in (("float16", 0.02), ("int8", 0.25)):
        assert np.abs(scores(store, folder, precision, signal) - expected).mean() < share * spread


def test_a_window_that_is_one_token_off_would_be_noticed(store, data, models, tmp_path):
    config = transformer_config(data, ("127, 128", "128, 127"))
    network, signal = write_model(tmp_path / "shifted", config), two_chunks(12 * 400)
    found = scores(store, tmp_path / "shifted", "float32", signal)
    np.testing.assert_allclose(found, network.scores(signal), atol=5e-3)
    assert np.abs(found - scores(store, models["sup@v5.0.0"][0], "float32", signal)).max() > 0.5


@pytest.mark.parametrize("name", ["sup@v5.0.0", "hac@v6.0.0"])
def test_int8_scores_do_not_depend_on_the_rest_of_the_batch(store, models, name):
    signal = two_chunks(768) * np.float32([[1], [30]])
    alone, together = (scores(store, models[name][0], "int8", x)[0] for x in (signal[:1], signal))
    np.testing.assert_allclose(alone, together, atol=1e-4)


def test_every_tensor_of_the_transformer_is_linear_in_the_chunk(store, models, tmp_path):
    """And at a GPU's fixed shape, no angle is left for it to work out in float16."""
    graph = with_float16_scores(
        store.graph(store.add(models["sup@v5.0.0"][0]), "float32").read_bytes()
    )

    def elements(samples):
        settings = onnxruntime.SessionOptions()
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        settings.optimized_model_filepath = str(tmp_path / "fixed.onnx")
        settings.add_free_dimension_override_by_name("batch", 1)
        settings.add_free_dimension_override_by_name("samples", samples)
        onnxruntime.InferenceSession(graph, settings)
        fixed = onnx.shape_inference.infer_shapes(onnx.load(tmp_path / "fixed.onnx")).graph
        assert not {node.op_type for node in fixed.node} & {"Shape", "Range", "Cos", "Sin", "Where"}
        shapes = {each.name: each.type.tensor_type.shape.dim for each in fixed.value_info}
        results = [name for node in fixed.node[:-1] for name in node.output]
        return np.array([np.prod([axis.dim_value for axis in shapes[name]]) for name in results])

    short, long = elements(12_288), elements(4 * 12_288)
    assert short.all()
    assert (long == 4 * short).all()


def test_the_published_transformer(data):
    config = parse_config(edited(data, TRANSFORMER_CONFIG).encode(), "sup", "")
    architecture = config.architecture
    assert (architecture.stride, architecture.transitions) == (6, 4096)
    assert (config.quality_scale, config.quality_bias) == (1.05, 1.3)
    assert architecture == SUP_V5
    assert Chunking.for_model(config, None, None) == Chunking(12_288, 600, 6, 192)
    assert Chunking.for_model(config, 10_000, 500) == Chunking(9984, 492, 6, 192)
    chunking = Chunking.for_model(config, None, None)
    for allowed in (memory.SMALL_BOARD_BYTES, 8 * 10**9):
        chunks = memory.batch_chunks(Gpu(0, "Orin"), architecture, chunking, "float16", allowed)
        assert chunks * memory.chunk_bytes(architecture, 12_288, "float16") < allowed - 1.6e9
        assert (chunks < 16) == (allowed == memory.SMALL_BOARD_BYTES)


@given(st.integers(1, 40_000), st.integers(4, 70), st.booleans())
def test_a_transformers_chunks_are_whole_tokens_and_cover_the_read(samples, units, fixed_length):
    chunks = Chunking(192 * units, 600, 6, 192).cut(samples, fixed_length)
    assert all(chunk.samples % 192 == 0 for chunk in chunks)
    assert sum(chunk.end_kept_step - chunk.first_kept_step for chunk in chunks) == samples // 6
    for start, length, first_kept, end_kept in chunks:
        assert start <= 6 * first_kept <= 6 * end_kept <= start + length


@given(st.data(), st.sampled_from(["0", "-1", "7", '"x"', "[]", "[1]", "nan", "1e99", "true"]))
def test_any_spoilt_value_is_harmless_or_named(data, draw, value):
    text = draw.draw(st.sampled_from([transformer_config, factorised_config]))(data)
    start, end = draw.draw(st.sampled_from([m.span() for m in re.finditer("(?<== ).*", text)]))
    try:
        config = parse_config((text[:start] + value + text[end:]).encode(), "m", "here")
        outcome = min(map(min, config.architecture.tensor_shapes().values()))
    except ModelError as error:
        outcome = str(error).startswith("here ")
    assert outcome >= 1


def test_the_tiers_take_an_experimental_model_only_for_want_of_another(models, tmp_path):
    store = ModelStore(tmp_path)
    sup, experimental = (store.install(models[name][0]) for name in ("sup@v5.0.0", "hac@v6.0.0"))
    assert ModelChooser("sup", store).choose(R10) == sup
    assert ModelChooser("hac", store).choose(R10) == experimental
    proven = store.install(models["hac@v4.3.0"][0])
    assert ModelChooser("auto", store).candidates(R10) == [proven, sup]
    with pytest.raises(ModelError, match="models fetch rna004_130bps_hac@"):
        ModelChooser("auto", store).choose(
            RunInfo(4000, flow_cell_product_code="FLO-MIN004RA", sequencing_kit="SQK-RNA004")
        )


@pytest.mark.parametrize(
    ("name", "asked", "precision"),
    [
        ("sup@v5.0.0", "auto", "float32"),
        ("sup@v5.0.0", "int8", "int8"),
        ("hac@v6.0.0", "auto", "int8"),
    ],
)
def test_the_cpus_precision_and_what_is_called_experimental(store, models, name, asked, precision):
    engine = open_engine(store.add(models[name][0]), store, EngineOptions("cpu", asked))
    assert engine.precision == precision
    assert ["experimental" in warning for warning in engine.warnings] == [True] * ("v6" in name)
