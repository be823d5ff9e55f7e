"""A network that reads and writes the GPU's memory, on the network's stream."""

from functools import partial
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edged.basecall.gpu import cuda, sessions
from edged.basecall.gpu.sessions import Plan
from edged.basecall.providers import CUDA
from edged.networks.architecture import LSTM

_NARROW_WIDTHS = range(8, 129, 8)
_WIDE_WIDTHS = range(192, 385, 64)  # any wider, and 8 units would not fit in a warp's registers
_BLOCK_UNITS = 64
_TILE_CHUNKS = 16
DO_NOT_WAIT = "disable_synchronize_execution_providers"


class BoundGraph:
    """A graph that is run by ONNX Runtime."""

    def __init__(self, plan: Plan, graph: bytes, waits: bool = False) -> None:
        self._gpu_index, self._waits = plan.gpu.index, waits
        self._session = sessions.open_session(plan, graph, cuda.network_stream(plan.gpu.index).ptr)
        self._names = [end.name for end in self._session.get_inputs() + self._session.get_outputs()]
        self._options = onnxruntime.RunOptions()
        self._options.log_severity_level = 4
        self._options.add_run_config_entry(DO_NOT_WAIT, "0" if waits else "1")

    def queue(self, *buffers: cuda.Buffer) -> None:
        """The inputs, then the output."""
        binding = self._session.io_binding()
        binders = [binding.bind_input] * (len(buffers) - 1) + [binding.bind_output]
        for bind, name, buffer in zip(binders, self._names, buffers, strict=True):
            bind(name, "cuda", self._gpu_index, buffer.data_type.type, buffer.shape, buffer.address)
        try:
            self._session.run_with_iobinding(binding, self._options)
        except Exception:
            if self._waits:
                run = partial(self._session.run_with_iobinding, binding)
                sessions.abandon(self._session, self._gpu_index, run)
            # Its buffers are about to be freed, and work on them may still be queued.
            cuda.wait_for(cuda.network_stream(self._gpu_index))
            raise


def whole_network(plan: Plan) -> BoundGraph:
    from edged.basecall.gpu import graphs  # onnx is slow to import

    # ONNX Runtime's LSTM borrows host memory that only a run which waits gives back. Otherwise it
    # piles up, and freeing the session aborts the process.
    return BoundGraph(plan, graphs.with_float16_scores(plan.stored_graph()), waits=True)


class FusedNetwork:
    """ONNX Runtime's convolutions and head, around LSTM kernels of our own."""

    @staticmethod
    def suits(plan: Plan) -> bool:
        width = plan.model.config.architecture.width
        return (
            (plan.provider, plan.precision) == (CUDA, "float16")
            and plan.model.config.architecture.family == LSTM
            and plan.gpu.capability >= (8, 0)  # for the shape of their matrix instruction
            and (
                width in _NARROW_WIDTHS
                or (width in _WIDE_WIDTHS and width <= _BLOCK_UNITS * plan.gpu.multiprocessors)
            )
        )

    def __init__(self, plan: Plan) -> None:
        from edged.basecall.gpu import graphs  # onnx is slow to import

        parts = graphs.split(plan.stored_graph())
        width = plan.model.config.architecture.width
        self._convolutions = BoundGraph(plan, parts.convolutions)
        self._head = BoundGraph(plan, parts.head)
        self._features = cuda.Buffer((plan.batch_chunks, plan.steps, width), np.float16)
        self._lstms = (
            _NarrowLstms(plan, parts.weights, parts.biases)
            if width in _NARROW_WIDTHS
            else _WideLstms(plan, parts.weights, parts.biases, graphs.product(width))
        )

    def queue(self, signal: cuda.Buffer, scores: cuda.Buffer) -> None:
        self._convolutions.queue(signal, self._features)
        self._lstms.queue(self._features)
        self._head.queue(self._features, scores)


class _NarrowLstms:
    """See lstm.cu."""

    def __init__(
        self, plan: Plan, weights: NDArray[np.float16], biases: NDArray[np.float32]
    ) -> None:
        layers, _, _, width = weights.shape
        self._stream = cuda.network_stream(plan.gpu.index)
        self._kernel = cuda.Kernel(cuda.source("lstm", WIDTH=width), "lstm", 4 * width)
        self._blocks = -(-plan.batch_chunks // _TILE_CHUNKS)
        self._arguments: tuple[Any, ...] = (
            cuda.uploaded(_by_thread(weights), self._stream),
            cuda.uploaded(biases, self._stream),
            *map(np.int32, (plan.batch_chunks, plan.steps, layers)),
        )

    def queue(self, features: cuda.Buffer) -> None:
        self._kernel.launch(self._stream, self._blocks, features, *self._arguments)


class _WideLstms:
    """See wide_lstm.cu."""

    def __init__(
        self, plan: Plan, weights: NDArray[np.float16], biases: NDArray[np.float32], product: bytes
    ) -> None:
        layers, _, _, width = weights.shape
        self._stream = cuda.network_stream(plan.gpu.index)
        self._kernel = cuda.Kernel(cuda.source("wide_lstm", WIDTH=width), "wide_lstm", 256)
        team = width // _BLOCK_UNITS
        tiles = -(-plan.batch_chunks // _TILE_CHUNKS)
        self._blocks = team * min(tiles, plan.gpu.multiprocessors // team)
        self._product = BoundGraph(plan, product)
        self._gates = cuda.Buffer((plan.batch_chunks, plan.steps, 4 * width), np.float16)
        # A thread finds the four gates of its two units side by side.
        matrices = weights[:, 0].reshape(layers, 4, -1, 2, width).transpose(0, 4, 2, 1, 3)
        self._layers = [
            [cuda.uploaded(values, self._stream) for values in layer]
            for layer in zip(
                matrices.reshape(layers, width, -1), _by_thread(weights[:, 1:]), biases, strict=True
            )
        ]

    def queue(self, features: cuda.Buffer) -> None:
        for layer, (matrix, *recurrence) in enumerate(self._layers):
            self._product.queue(features, matrix, self._gates)
            features.fill_with_ones(self._stream)
            sizes = map(np.int32, (*features.shape[:2], layer % 2 == 0))
            self._kernel.launch(
                self._stream, self._blocks, self._gates, features, *recurrence, *sizes
            )


def _by_thread(weights: NDArray[np.float16]) -> NDArray[np.float16]:
    """[layers, sides, 4 * width, width] -> [layers, warp, side, slice, gate, unit, 32 terms]"""
    layers, sides, _, width = weights.shape
    padded = np.pad(weights, [(0, 0)] * 3 + [(0, -width % 32)])
    return padded.reshape(layers, sides, 4, width // 8, 8, -1, 32).transpose(0, 3, 1, 5, 2, 4, 6)
