"""The factorised LSTM layers of hac v6. Experimental: their description is second-hand.

ONNX's LSTM has no clipped cell input, and multiplying the factors out would cost six times the
arithmetic, so each layer is a Scan over the steps.
"""

import numpy as np
from onnx import GraphProto, helper

from edged.networks.architecture import Architecture
from edged.networks.nodes import Graph, Weights

_GATE_SLOPE, _GATE_MIDDLE = 0.2, 0.5


def add_factorised_lstms(graph: Graph, x: str, architecture: Architecture, weights: Weights) -> str:
    """[steps, batch, width] in and out."""
    add, integers = graph.add, graph.integers
    state_shape = add("Slice", add("Shape", x), integers(1), integers(3))
    at_rest = add("Expand", graph.constant(0), state_shape)
    for layer in range(architecture.lstm_layers):
        prefix, backwards = architecture.lstm_prefix(layer), 1 - layer % 2
        add(
            "Scan",
            *(at_rest, at_rest, graph.dense(x, weights[f"{prefix}.dn_weight_ih"])),
            body=_step(graph.precision, prefix, weights),
            num_scan_inputs=1,
            scan_input_directions=[backwards],
            scan_output_directions=[backwards],
        )
        x = graph.add_outputs(3)[-1]
    return x


def _step(precision: str, prefix: str, weights: Weights) -> GraphProto:
    body = Graph(precision, f"{prefix}.")
    add = body.add
    inputs = hidden, cell, thin_input = [f"{prefix}.{name}" for name in ("hidden", "cell", "input")]
    matrix = np.hstack([weights[f"{prefix}.up_weight_{side}"] for side in ("ih", "hh")])
    bias = weights[f"{prefix}.up_bias_ih"] + weights[f"{prefix}.up_bias_hh"]
    # A hard sigmoid's slope and middle go into the weights, which leaves only its clipping.
    is_gate = np.repeat([True, True, False, True], len(bias) // 4)
    matrix[is_gate] *= _GATE_SLOPE
    bias[is_gate] = _GATE_SLOPE * bias[is_gate] + _GATE_MIDDLE

    thin_hidden = body.dense(hidden, weights[f"{prefix}.dn_weight_hh"])
    sums = body.dense(add("Concat", thin_input, thin_hidden, axis=1), matrix, bias)
    entry, forget, candidate, out = (
        add("Clip", part, body.constant(lowest), body.constant(1))
        for part, lowest in zip(body.split(sums, 4, axis=1), (0, 0, -1, 0), strict=True)
    )
    cell = add("Add", add("Mul", forget, cell), add("Mul", entry, candidate))
    hidden = add("Mul", out, add("Tanh", cell))
    ends = (
        [helper.make_tensor_value_info(name, body.real_type, [None, None]) for name in names]
        for names in (inputs, (hidden, cell, add("Identity", hidden)))
    )
    return helper.make_graph(body.nodes, f"{prefix}.step", next(ends), next(ends), body.constants)
