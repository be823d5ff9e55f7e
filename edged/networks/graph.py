"""Builds the ONNX graph of an LSTM model.

In: `signal` [batch, 1, samples]. Out: `scores` [batch, samples / stride, 4^(k+1)]. Both float32.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edged.networks.config import Architecture

Weights = Mapping[str, NDArray[np.float32]]

_OPSET = 17  # TensorRT 10.0 takes 9 to 20
_SWISH_CEILING = 3.5
_SCORE_LIMIT = 5.0
# Without VNNI, x86 adds pairs of 8-bit products in 16 bits. Weights within +-64 cannot overflow.
_LARGEST_INT8_WEIGHT = 64


class _Graph:
    def __init__(self, precision: str) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self._real_type = np.float16 if precision == "float16" else np.float32

    def constant(self, values: Any, data_type: Any = None) -> str:
        name = f"constant_{len(self.constants)}"
        array = np.array(values, data_type or self._real_type, order="C")
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name


def build_graph(architecture: Architecture, weights: Weights, precision: str) -> bytes:
    """`precision` is float32, float16 or int8, which quantises the LSTMs and is for the CPU."""
    graph = _Graph(precision)
    x = "signal"
    if precision == "float16":
        x = graph.add("Cast", x, to=TensorProto.FLOAT16)
    x = _convolutions(graph, x, architecture, weights)
    x = graph.add("Transpose", x, perm=[2, 0, 1])  # to [steps, batch, width]
    for layer in range(architecture.lstm_layers):
        x = _lstm(graph, x, architecture, weights, layer, quantised=precision == "int8")
    x = _head(graph, graph.add("Transpose", x, perm=[1, 0, 2]), architecture, weights)
    if precision == "float16":
        graph.add("Cast", x, to=TensorProto.FLOAT)
    graph.nodes[-1].output[0] = "scores"

    signal = helper.make_tensor_value_info("signal", TensorProto.FLOAT, ["batch", 1, "samples"])
    scores = helper.make_tensor_value_info(
        "scores", TensorProto.FLOAT, ["batch", "steps", architecture.transitions]
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    if precision == "int8":
        opsets.append(helper.make_opsetid("com.microsoft", 1))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "basecaller", [signal], [scores], graph.constants),
        opset_imports=opsets,
        ir_version=8,
        producer_name="edged",
    )
    return bytes(model.SerializeToString())


def _convolutions(graph: _Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    # As images of height 1: the CPU provider's fast kernels take only two dimensions.
    height_axis = graph.constant([2], np.int64)
    x = graph.add("Unsqueeze", x, height_axis)
    for index, layer in enumerate(architecture.convolutions):
        x = graph.add(
            "Conv",
            x,
            graph.constant(weights[f"{index}.conv.weight"][:, :, None]),
            graph.constant(weights[f"{index}.conv.bias"]),
            kernel_shape=[1, layer.window],
            strides=[1, layer.stride],
            pads=[0, layer.window // 2] * 2,
        )
        if layer.activation == "tanh":
            x = graph.add("Tanh", x)
        else:
            x = graph.add("Mul", x, graph.add("Sigmoid", x))
        if layer.activation == "clamped_swish":
            x = graph.add("Min", x, graph.constant(_SWISH_CEILING))
    return graph.add("Squeeze", x, height_axis)


def _lstm(
    graph: _Graph, x: str, architecture: Architecture, weights: Weights, layer: int, quantised: bool
) -> str:
    def gates(name: str) -> NDArray[np.float32]:
        """From PyTorch's order of gates to ONNX's."""
        entry, forget, cell, out = np.split(weights[f"{architecture.lstm_prefix(layer)}.{name}"], 4)
        return np.concatenate([entry, out, forget, cell])

    matrices = gates("weight_ih_l0"), gates("weight_hh_l0")
    bias = graph.constant(np.concatenate([gates("bias_ih_l0"), gates("bias_hh_l0")])[None])
    shape = {"hidden_size": architecture.width, "direction": "forward" if layer % 2 else "reverse"}
    if quantised:
        (forward, *forward_scaling), (recurrent, *recurrent_scaling) = (
            _quantise(graph, matrix) for matrix in matrices
        )
        unused = [""] * 4  # lengths, two initial states and peepholes
        inputs = [x, forward, recurrent, bias, *unused, *forward_scaling, *recurrent_scaling]
        x = graph.add("DynamicQuantizeLSTM", *inputs, domain="com.microsoft", **shape)
    else:
        x = graph.add("LSTM", x, *(graph.constant(m[None]) for m in matrices), bias, **shape)
    return graph.add("Squeeze", x, graph.constant([1], np.int64))  # the axis of directions


def _quantise(graph: _Graph, matrix: NDArray[np.float32]) -> tuple[str, str, str]:
    """Values, scales and zero points, with a scale for each output."""
    scales = np.maximum(np.abs(matrix).max(axis=1), 1e-12) / _LARGEST_INT8_WEIGHT
    return (
        graph.constant(np.rint(matrix / scales[:, None]).T[None], np.int8),
        graph.constant(scales[None]),
        graph.constant(np.zeros((1, len(scales))), np.int8),
    )


def _head(graph: _Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    for prefix in architecture.linear_prefixes():
        x = graph.add("MatMul", x, graph.constant(weights[f"{prefix}.weight"].T))
        if f"{prefix}.bias" in weights:
            x = graph.add("Add", x, graph.constant(weights[f"{prefix}.bias"]))
    if architecture.tanh_head:
        x = graph.add("Mul", graph.add("Tanh", x), graph.constant(_SCORE_LIMIT))
    if architecture.clipped_head:
        x = graph.add("Clip", x, graph.constant(-_SCORE_LIMIT), graph.constant(_SCORE_LIMIT))
    return x
