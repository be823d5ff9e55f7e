"""Builds the ONNX graph of a modified-base model.

In: `signal` float32 [batch, samples], and `kmers` uint8 [batch, bases of a k-mer, k-mers], where
A, C, G, T = 0, 1, 2, 3 and anything else is off the read.
Out: `probabilities` float32 [batch, answers of a chunk, classes].
"""

import numpy as np
from onnx import TensorProto, helper

from edged.networks.modification_config import ModificationArchitecture
from edged.networks.nodes import Graph, Weights, lstm_weights


def build_modification_graph(network: ModificationArchitecture, weights: Weights) -> bytes:
    graph = Graph("float32")
    add, integers = graph.add, graph.integers
    kmers = network.chunk_samples // network.samples_a_kmer

    # As images of height 1: the CPU provider's fast kernels take only two dimensions.
    signal = add("Unsqueeze", "signal", integers(1, 2))
    bases = add("Unsqueeze", add("Cast", "kmers", to=TensorProto.INT32), integers(2))
    one_hot = add("Equal", bases, graph.constant(np.arange(4)[:, None], np.int32))
    sequence = add("Reshape", add("Cast", one_hot, to=TensorProto.FLOAT), integers(0, -1, 1, kmers))
    signal = _convolutions(graph, signal, network, weights, "sig_conv")
    sequence = _convolutions(graph, sequence, network, weights, "seq_conv")
    x = _convolutions(
        graph, add("Concat", signal, sequence, axis=1), network, weights, "merge_conv"
    )

    if network.kind == "conv_only":
        x = add("Reshape", x, integers(0, 1, -1))
    else:
        x = add("Transpose", add("Squeeze", x, integers(2)), perm=[2, 0, 1])
        x = _lstm(graph, x, network, weights, "lstm1", "forward")
        if not network.judges_every_step:
            # Only the last step is read, and there the backward layer has seen no other.
            x = add("Slice", x, integers(network.steps - 1), integers(network.steps))
        x = _lstm(graph, x, network, weights, "lstm2", "reverse")
        x = add("Transpose", x, perm=[1, 0, 2])
    x = _linear(graph, x, weights, "fc")
    if network.upsampling:
        x = _linear(graph, x, weights, "linear_up.linear")
        x = add("Reshape", x, integers(0, -1, network.classes))
    add("Softmax", x, axis=2)
    graph.nodes[-1].output[0] = "probabilities"

    typed = helper.make_tensor_value_info
    inputs = [
        typed("signal", TensorProto.FLOAT, ["batch", network.chunk_samples]),
        typed("kmers", TensorProto.UINT8, ["batch", network.kmer_bases, kmers]),
    ]
    outputs = [typed("probabilities", TensorProto.FLOAT, ["batch", "answers", network.classes])]
    model = helper.make_model(
        helper.make_graph(graph.nodes, "modified bases", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17)],
        ir_version=8,
        producer_name="edged",
    )
    return bytes(model.SerializeToString())


def _convolutions(
    graph: Graph, x: str, network: ModificationArchitecture, weights: Weights, prefix: str
) -> str:
    for number, layer in enumerate(network.stacks()[prefix], 1):
        x = graph.convolution(x, layer, weights, f"{prefix}{number}", network.padding(layer))
    return x


def _lstm(
    graph: Graph,
    x: str,
    network: ModificationArchitecture,
    weights: Weights,
    prefix: str,
    direction: str,
) -> str:
    """[steps, batch, width] in and out."""
    matrices, biases = lstm_weights(weights, prefix)
    parts = *(matrix[None] for matrix in matrices), biases
    x = graph.add(
        "LSTM", x, *map(graph.constant, parts), hidden_size=network.width, direction=direction
    )
    x = graph.add("Squeeze", x, graph.integers(1))  # the axis of directions
    return x if network.kind == "conv_lstm_v3" else graph.swish(x)


def _linear(graph: Graph, x: str, weights: Weights, prefix: str) -> str:
    return graph.dense(x, weights[f"{prefix}.weight"], weights[f"{prefix}.bias"])
