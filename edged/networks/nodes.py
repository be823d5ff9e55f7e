"""Collects the nodes and constants of an ONNX graph, in one precision."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

from edged.networks.architecture import Convolution

Weights = Mapping[str, NDArray[np.float32]]

LARGEST_INT8 = 127


class Graph:
    def __init__(self, precision: str, prefix: str = "") -> None:
        self.precision = precision
        self._prefix = prefix  # a subgraph sees its parent's names, and may not reuse them
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []
        self.real_type = TensorProto.FLOAT16 if precision == "float16" else TensorProto.FLOAT

    def constant(self, values: Any, data_type: Any = None) -> str:
        name = f"{self._prefix}constant_{len(self.constants)}"
        data_type = data_type or helper.tensor_dtype_to_np_dtype(self.real_type)
        self.constants.append(numpy_helper.from_array(np.array(values, data_type, order="C"), name))
        return name

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{self._prefix}{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def add_outputs(self, count: int) -> list[str]:
        """Gives the last node `count` outputs, and returns them all."""
        node = self.nodes[-1]
        node.output.extend(f"{node.name}_{index}" for index in range(1, count))
        return list(node.output)

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def split(self, x: str, parts: int, axis: int) -> list[str]:
        self.add("Split", x, axis=axis)
        return self.add_outputs(parts)

    def swish(self, x: str) -> str:
        return self.add("Mul", x, self.add("Sigmoid", x))

    def convolution(
        self, x: str, layer: Convolution, weights: Weights, prefix: str, padding: int
    ) -> str:
        """On an image of height 1, with the layer's swish or tanh."""
        x = self.add(
            "Conv",
            x,
            self.constant(weights[f"{prefix}.weight"][:, :, None]),
            self.constant(weights[f"{prefix}.bias"]),
            kernel_shape=[1, layer.window],
            strides=[1, layer.stride],
            pads=[0, padding] * 2,
        )
        return self.add("Tanh", x) if layer.activation == "tanh" else self.swish(x)

    def widened(self, x: str) -> str:
        """To float32, for what float16 is too coarse or too narrow for."""
        return self.add("Cast", x, to=TensorProto.FLOAT) if self.precision == "float16" else x

    def narrowed(self, x: str) -> str:
        return self.add("Cast", x, to=self.real_type) if self.precision == "float16" else x

    def dense(
        self, x: str, matrix: NDArray[np.float32], bias: NDArray[np.float32] | None = None
    ) -> str:
        """A linear layer on the last axis. `matrix` is [outputs, inputs]."""
        if self.precision == "int8":
            x = self._int8_product(x, matrix)
        else:
            x = self.add("MatMul", x, self.constant(matrix.T))
        return x if bias is None else self.add("Add", x, self.constant(bias))

    def _int8_product(self, x: str, matrix: NDArray[np.float32]) -> str:
        # Each row has its own scale, so one large value blurs no other step, nor another read.
        largest = self.add("ReduceMax", self.add("Abs", x), axes=[-1])
        largest = self.add("Max", largest, self.constant(1e-12))
        level, zero = self.constant(1 / LARGEST_INT8), self.constant(128, np.uint8)
        x = self.add("QuantizeLinear", self.add("Div", x, largest), level, zero)
        rounded, scales = quantise(matrix)
        inputs = x, self.constant(rounded, np.int8), level, self.constant(scales), zero
        return self.add(
            "Mul", self.add("MatMulIntegerToFloat", *inputs, domain="com.microsoft"), largest
        )


def lstm_weights(
    weights: Weights, prefix: str
) -> tuple[list[NDArray[np.float32]], NDArray[np.float32]]:
    """The input and recurrent matrices, and the biases [1, 8 * width]."""

    def gates(name: str) -> NDArray[np.float32]:
        """From PyTorch's order of gates to ONNX's."""
        entry, forget, cell, out = np.split(weights[f"{prefix}.{name}_l0"], 4)
        return np.concatenate([entry, out, forget, cell])

    biases = np.concatenate([gates("bias_ih"), gates("bias_hh")])[None]
    return [gates("weight_ih"), gates("weight_hh")], biases


def quantise(matrix: NDArray[np.float32]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """[outputs, inputs] -> whole numbers [inputs, outputs], and a scale for each output."""
    # Without VNNI, x86 adds the products of inputs 2i and 2i + 1 in 16 bits. That cannot overflow
    # while the sum of their two weights, once rounded, is within +-128.
    pair_sums = np.add.reduceat(matrix, range(0, matrix.shape[1], 2), axis=1)
    scales = np.abs(np.hstack([matrix, pair_sums])).max(axis=1, initial=1e-12) / LARGEST_INT8
    return np.rint(matrix / scales[:, None]).T, scales
