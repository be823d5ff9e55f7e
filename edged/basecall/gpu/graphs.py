"""The graphs that a GPU runs, derived from a stored float graph."""

from typing import NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper


class Parts(NamedTuple):
    """A float16 network around its LSTMs, whose `features` are [batch, steps, width]."""

    convolutions: bytes  # signal -> features
    weights: NDArray[np.float16]  # [layers, input or recurrent, 4 * width, width]
    biases: NDArray[np.float32]  # [layers, 4 * width]
    head: bytes  # features -> scores


def with_float16_scores(graph: bytes) -> bytes:
    model = onnx.load_from_string(graph)
    last = model.graph.node[-1]
    if last.op_type == "Cast":  # from the float16 that the graph computes in
        model.graph.node.pop()
        model.graph.node[-1].output[0] = "scores"
    else:
        last.output[0] = "wide_scores"
        cast = helper.make_node("Cast", ["wide_scores"], ["scores"], to=TensorProto.FLOAT16)
        model.graph.node.append(cast)
    model.graph.output[0].type.tensor_type.elem_type = TensorProto.FLOAT16
    return bytes(model.SerializeToString())


def product(width: int) -> bytes:
    """features [batch, steps, width] and a matrix [width, 4 * width] -> gates"""
    shapes = {
        "features": ["batch", "steps", width],
        "matrix": [width, 4 * width],
        "gates": ["batch", "steps", 4 * width],
    }
    *inputs, gates = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT16, shape)  # type: ignore[arg-type]
        for name, shape in shapes.items()
    )
    node = helper.make_node("MatMul", ["features", "matrix"], ["gates"])
    graph = helper.make_graph([node], "product", inputs, [gates])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return bytes(model.SerializeToString())


def split(graph: bytes) -> Parts:
    """Cuts a float16 graph at the two transpositions that enclose its LSTMs."""
    model = onnx.load_from_string(with_float16_scores(graph))
    nodes = list(model.graph.node)
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    layers = [
        [numpy_helper.to_array(constants[name])[0] for name in node.input[1:4]]
        for node in nodes
        if node.op_type == "LSTM"
    ]
    weights = np.array([layer[:2] for layer in layers])
    biases = np.array([layer[2].reshape(2, -1).sum(axis=0, dtype=np.float32) for layer in layers])

    def part(
        nodes: list[NodeProto], source: onnx.ValueInfoProto, target: onnx.ValueInfoProto
    ) -> bytes:
        used = [tensor for name, tensor in constants.items() if any(name in n.input for n in nodes)]
        cut = helper.make_graph(nodes, "part", [source], [target], used)
        versions = {"opset_imports": model.opset_import, "ir_version": model.ir_version}
        return bytes(helper.make_model(cut, **versions).SerializeToString())

    before, after = (index for index, node in enumerate(nodes) if node.op_type == "Transpose")
    features = helper.make_tensor_value_info(
        "features", TensorProto.FLOAT16, ["batch", "steps", weights.shape[-1]]
    )
    by_step = helper.make_node("Transpose", nodes[before].input, ["features"], perm=[0, 2, 1])
    nodes[after + 1].input[0] = "features"
    return Parts(
        part([*nodes[:before], by_step], model.graph.input[0], features),
        weights,
        biases,
        part(nodes[after + 1 :], features, model.graph.output[0]),
    )
