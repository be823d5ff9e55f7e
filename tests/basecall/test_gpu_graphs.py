"""The graphs that TensorRT gets, against the limits of its ONNX importer."""

from dataclasses import replace

import onnx
import pytest
from onnx import TensorProto

from edged.basecall.gpu.graphs import with_float16_scores
from edged.basecall.gpu.stand_ins import SIZES, StandInStore, stand_in
from edged.networks.config import parse_config
from tests.networks.families import edited, factorised_config, transformer_config

# For each operator that it takes, the inputs that must be constants.
OPERATORS = {
    **dict.fromkeys(["Add", "Cast", "MatMul", "Min", "Mul", "Sigmoid", "Tanh", "Transpose"], ()),
    **dict.fromkeys(["Squeeze", "Unsqueeze"], (1,)),
    **dict.fromkeys(["Clip", "Conv"], (1, 2)),
    "LSTM": (1, 2, 3),
    **dict.fromkeys(["Concat", "Div", "Expand", "Gather", "Identity", "Pow", "ReduceMean"], ()),
    **dict.fromkeys(["Cos", "Equal", "Max", "Range", "Shape", "Sin", "Sub", "Where"], ()),
    **dict.fromkeys(["Scan", "Softmax", "Split", "Sqrt"], ()),
    "Reshape": (1,),
    "Slice": (3, 4),
}
CONFIGS = [
    "dna_r9.4.1_e8_hac@v3.3",
    "dna_r10.4.1_e8.2_260bps_fast@v4.0.0",
    "dna_r10.4.1_e8.2_400bps_hac@v4.2.0",
    "dna_r10.4.1_e8.2_400bps_hac@v4.3.0",
]


def architecture_of(data, name):
    text = name(data) if callable(name) else edited(data, name)
    return parse_config(text.encode(), "model", "config.toml").architecture


def objections(graph):
    model = onnx.load_from_string(graph)
    onnx.checker.check_model(model, full_check=True)
    parts = [model.graph, *(a.g for n in model.graph.node for a in n.attribute if a.name == "body")]
    constants = {tensor.name for part in parts for tensor in part.initializer}
    found = {
        f"opset {o.domain}" for o in model.opset_import if o.domain or not 9 <= o.version <= 20
    }
    for node in (node for part in parts for node in part.node):
        values = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
        if (
            node.op_type not in OPERATORS
            or {name for i, name in enumerate(node.input) if i in OPERATORS[node.op_type]}
            - constants
            or values.get("layout")
            or values.get("input_forget")
            or len(values.get("kernel_shape", [1, 1])) not in (2, 3)
            or values.get("to", TensorProto.FLOAT) not in (TensorProto.FLOAT, TensorProto.FLOAT16)
        ):
            found.add(node.op_type)
    return found


@pytest.mark.parametrize("name", [*CONFIGS, transformer_config, factorised_config])
def test_tensorrt_takes_every_operator(data, tmp_path, name):
    model = stand_in("fast")
    model = replace(model, config=replace(model.config, architecture=architecture_of(data, name)))
    graph = StandInStore(tmp_path).graph(model, "float32").read_bytes()
    assert objections(graph) == objections(with_float16_scores(graph)) == set()


def test_it_would_not_take_the_graph_for_the_cpu(store, demo_folder):
    graph = store.graph(store.add(demo_folder), "int8").read_bytes()
    assert objections(graph) > {"opset com.microsoft"}


def test_the_stand_in_for_hac_has_the_published_layers(data):
    assert SIZES["hac"] == architecture_of(data, "dna_r10.4.1_e8.2_400bps_hac@v4.3.0")
