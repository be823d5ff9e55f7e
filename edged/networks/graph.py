"""Builds the ONNX graph of a basecalling model.

In: `signal` [batch, 1, samples]. Out: `scores` [batch, samples / stride, 4^(k+1)]. Both float32.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TensorProto, ValueInfoProto, helper

from edged.networks.architecture import Architecture
from edged.networks.factorised import add_factorised_lstms
from edged.networks.nodes import LARGEST_INT8, Graph, lstm_weights, quantise
from edged.networks.nodes import Weights as Weights
from edged.networks.transformer import add_transformer

_OPSET = 17  # TensorRT 10.0 takes 9 to 20
_SWISH_CEILING = 3.5
_SCORE_LIMIT = 5.0
# An LSTM multiplies all its input before its first step. For a whole chunk the products fall out
# of the cache before they are used, so the int8 graph takes this many steps at a time.
_SEGMENT_STEPS = 50


def build_graph(architecture: Architecture, weights: Weights, precision: str) -> bytes:
    """`precision` is float32, float16 or int8, which is for the CPU alone."""
    graph = Graph(precision)
    x = _convolutions(graph, graph.narrowed("signal"), architecture, weights)
    if architecture.transformer:
        x = add_transformer(graph, x, architecture.transformer, weights)
    else:
        x = _head(graph, _recurrent(graph, x, architecture, weights), architecture, weights)
    graph.widened(x)
    graph.nodes[-1].output[0] = "scores"

    signal = helper.make_tensor_value_info("signal", TensorProto.FLOAT, ["batch", 1, "samples"])
    scores = helper.make_tensor_value_info(
        "scores", TensorProto.FLOAT, ["batch", "steps", architecture.transitions]
    )
    opsets = [helper.make_opsetid("", _OPSET)]
    if precision == "int8":
        opsets.append(helper.make_opsetid("com.microsoft", 1))
    model = helper.make_model(
        helper.make_graph(graph.nodes, "basecaller", [signal], [scores]),
        opset_imports=opsets,
        ir_version=8,
        producer_name="edged",
    )
    while graph.constants:  # moved one by one, since a transformer's are 300 MB
        model.graph.initializer.append(graph.constants.pop(0))
    return bytes(model.SerializeToString())


def _convolutions(graph: Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    # As images of height 1: the CPU provider's fast kernels take only two dimensions.
    height_axis = graph.integers(2)
    x = graph.add("Unsqueeze", x, height_axis)
    for index, layer in enumerate(architecture.convolutions):
        prefix = architecture.convolution_prefix(index)
        x = graph.convolution(x, layer, weights, prefix, layer.window // 2)
        if layer.activation == "clamped_swish":
            x = graph.add("Min", x, graph.constant(_SWISH_CEILING))
    return graph.add("Squeeze", x, height_axis)


def _recurrent(graph: Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    """The LSTMs and the first linear layer: [batch, width, steps] -> [batch, steps, outputs]."""
    x = graph.add("Transpose", x, perm=[2, 0, 1])  # to [steps, batch, width]
    if architecture.lstm_rank:
        x = add_factorised_lstms(graph, x, architecture, weights)
    elif graph.precision == "int8":
        x = _int8_lstms(graph, x, architecture, weights)
    else:
        for layer in range(architecture.lstm_layers):
            x = _lstm(graph, x, architecture, weights, layer)
    if graph.precision == "int8":
        return _int8_linear(graph, x, architecture, weights)
    x = graph.add("Transpose", x, perm=[1, 0, 2])
    return _linear(graph, x, weights, architecture.linear_prefixes()[0])


def _lstm_parts(
    architecture: Architecture, weights: Weights, layer: int
) -> tuple[list[NDArray[np.float32]], NDArray[np.float32], dict[str, Any]]:
    """The input and recurrent matrices, the biases, and the operator's attributes."""
    return (
        *lstm_weights(weights, architecture.lstm_prefix(layer)),
        {"hidden_size": architecture.width, "direction": "forward" if layer % 2 else "reverse"},
    )


def _lstm(graph: Graph, x: str, architecture: Architecture, weights: Weights, layer: int) -> str:
    matrices, biases, attributes = _lstm_parts(architecture, weights, layer)
    bias = graph.constant(biases)
    x = graph.add("LSTM", x, *(graph.constant(m[None]) for m in matrices), bias, **attributes)
    return graph.add("Squeeze", x, graph.integers(1))  # the axis of directions


def _int8_lstms(graph: Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    """[steps, batch, width] in and out. In between, [segments, steps of one, batch, width]."""
    add, integers = graph.add, graph.integers
    steps, batch = add("Shape", x, end=1), add("Shape", x, start=1, end=2)
    one, segment, width = integers(1), integers(_SEGMENT_STEPS), integers(architecture.width)

    # The last segment is filled up, and the layers are told how much of it is real.
    missing = add("Mod", add("Neg", steps), segment)
    x = add("Pad", x, add("Concat", integers(0, 0, 0), missing, integers(0, 0), axis=0))
    limits = add("Squeeze", steps), *(graph.constant(n, np.int64) for n in (0, -_SEGMENT_STEPS))
    lengths = add("Cast", add("Min", add("Range", *limits), segment), to=TensorProto.INT32)
    lengths = add("Expand", add("Unsqueeze", lengths, one), batch)  # [segments, batch]

    at_rest = add("ConstantOfShape", add("Concat", one, batch, width, axis=0))
    segmented = add("Concat", integers(-1), segment, batch, width, axis=0)
    for layer in range(architecture.lstm_layers):
        backwards = 1 - layer % 2
        add(
            "Scan",
            *(at_rest, at_rest, add("Reshape", x, segmented), lengths),
            body=_int8_segment(architecture, weights, layer),
            num_scan_inputs=2,
            scan_input_directions=[backwards] * 2,
            scan_output_directions=[backwards],
        )
        x = graph.add_outputs(3)[-1]
    x = add("Reshape", x, add("Concat", integers(-1), batch, width, axis=0))
    return add("Slice", x, integers(0), steps)


def _int8_segment(architecture: Architecture, weights: Weights, layer: int) -> GraphProto:
    """One layer over one segment, from the state in which the segment before left it."""
    prefix = f"layer_{layer}_"
    body = Graph("int8", prefix)
    hidden, cell, x, lengths = (prefix + name for name in ("hidden", "cell", "input", "lengths"))
    matrices, biases, attributes = _lstm_parts(architecture, weights, layer)
    values, scalings = [], []
    for rounded, scales in map(quantise, matrices):
        values.append(body.constant(rounded[None], np.int8))
        scalings += [body.constant(scales[None]), body.constant(0 * scales[None], np.int8)]
    no_peepholes = ""
    inputs = [x, *values, body.constant(biases), lengths, hidden, cell, no_peepholes, *scalings]
    body.add("DynamicQuantizeLSTM", *inputs, domain="com.microsoft", **attributes)
    y, *state = body.add_outputs(3)

    def typed(*names: str) -> list[ValueInfoProto]:
        kinds = (TensorProto.INT32 if name == lengths else TensorProto.FLOAT for name in names)
        return [
            helper.make_tensor_value_info(*pair, None) for pair in zip(names, kinds, strict=True)
        ]

    ends = typed(hidden, cell, x, lengths), typed(*state, y)
    return helper.make_graph(body.nodes, prefix + "segment", *ends, body.constants)


def _int8_linear(graph: Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    """The first linear layer, from [steps, batch, width] to [batch, steps, outputs]."""
    prefix = architecture.linear_prefixes()[0]
    # An LSTM's output is within +-1, so its scale need not be searched for.
    level, zero = graph.constant(1 / LARGEST_INT8), graph.constant(128, np.uint8)
    x = graph.add("Transpose", graph.add("QuantizeLinear", x, level, zero), perm=[1, 0, 2])
    rounded, scales = quantise(weights[f"{prefix}.weight"])
    inputs = [x, graph.constant(rounded, np.int8), level, graph.constant(scales), zero]
    if f"{prefix}.bias" in weights:
        inputs += ["", graph.constant(weights[f"{prefix}.bias"])]
    return graph.add("MatMulIntegerToFloat", *inputs, domain="com.microsoft")


def _linear(graph: Graph, x: str, weights: Weights, prefix: str) -> str:
    x = graph.add("MatMul", x, graph.constant(weights[f"{prefix}.weight"].T))
    if f"{prefix}.bias" in weights:
        x = graph.add("Add", x, graph.constant(weights[f"{prefix}.bias"]))
    return x


def _head(graph: Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    """All that follows the first linear layer."""
    for prefix in architecture.linear_prefixes()[1:]:
        x = _linear(graph, x, weights, prefix)
    if architecture.tanh_head:
        x = graph.add("Mul", graph.add("Tanh", x), graph.constant(_SCORE_LIMIT))
    if architecture.clipped_head:
        x = graph.add("Clip", x, graph.constant(-_SCORE_LIMIT), graph.constant(_SCORE_LIMIT))
    return x
