"""The cores' arithmetic peak, and the speed at which a model's multiplications alone would run."""

import math
import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from edged.networks.config import Architecture

# Rows, depth and columns: the operands stay in the cache, and are long enough to hide all set-up.
_SHAPE = (384, 1024, 1024)
_TRIALS = 200


class Peak(NamedTuple):
    """Multiply-adds a second, of all cores together."""

    float32: float
    int8: float

    def samples_per_second(self, architecture: Architecture) -> float:
        """For the int8 graph, whose convolutions and second linear layer are in float32."""
        seconds, stride = 0.0, 1
        for layer in architecture.convolutions:
            stride *= layer.stride
            seconds += layer.inputs * layer.outputs * layer.window / stride / self.float32
        in_float32 = tuple(architecture.linear_prefixes()[1:])
        for name, shape in architecture.tensor_shapes().items():
            if len(shape) == 2:
                rate = self.float32 if name.startswith(in_float32) else self.int8
                seconds += math.prod(shape) / stride / rate
        return 1 / seconds


def measure_peak() -> Peak:
    return Peak(
        _best_rate("MatMul", np.float32, np.float32, TensorProto.FLOAT),
        _best_rate("MatMulInteger", np.uint8, np.int8, TensorProto.INT32),
    )


def _best_rate(operator: str, left_type: type, right_type: type, product_type: int) -> float:
    """Of one matrix product, over and over on every core at once."""
    rows, depth, columns = _SHAPE
    left: NDArray[Any] = np.ones((rows, depth), left_type)
    graph = helper.make_graph(
        [helper.make_node(operator, ["left", "right"], ["product"])],
        "peak",
        [helper.make_tensor_value_info("left", helper.np_dtype_to_tensor_dtype(left.dtype), None)],
        [helper.make_tensor_value_info("product", product_type, None)],
        [numpy_helper.from_array(np.ones((depth, columns), right_type), "right")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), settings, providers=["CPUExecutionProvider"]
    )

    def trial() -> float:
        started = time.thread_time()
        session.run(None, {"left": left})
        return math.prod(_SHAPE) / (time.thread_time() - started)

    cores = len(os.sched_getaffinity(0))
    with ThreadPoolExecutor(cores) as pool:
        return sum(pool.map(lambda _: max(trial() for _ in range(_TRIALS)), range(cores)))
