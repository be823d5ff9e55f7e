"""ONNX Runtime's sessions on a GPU, with none of its silent fallbacks."""

import ctypes
import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import onnxruntime

from edged.basecall import on_cpu, providers
from edged.basecall.chunks import Chunking
from edged.basecall.providers import CUDA, TENSORRT, Gpu
from edged.core.errors import DeviceError
from edged.networks.store import Model, ModelStore

_CORE_LAYERS = {"LSTM": "LSTM", "Scan": "LSTM", "Softmax": "attention"}  # by operator


@dataclass(frozen=True)
class Plan:
    """How one GPU is to run a model."""

    provider: str
    gpu: Gpu
    model: Model
    store: ModelStore
    precision: str
    batch_chunks: int
    chunking: Chunking

    @property
    def signal_shape(self) -> tuple[int, int, int]:
        return self.batch_chunks, 1, self.chunking.chunk_samples

    @property
    def steps(self) -> int:
        return self.chunking.chunk_samples // self.chunking.stride

    def stored_graph(self) -> bytes:
        # TensorRT chooses for itself which layers of a float32 graph to run in float16.
        precision = "float32" if self.provider == TENSORRT else self.precision
        return self.store.graph(self.model, precision).read_bytes()


def open_session(plan: Plan, graph: bytes, stream_address: int | None = None) -> Any:
    stack = [(CUDA, providers.cuda_options(plan.gpu, stream_address))]
    if plan.provider == TENSORRT:
        facts = providers.platform_facts(onnxruntime.__version__, plan.gpu)
        shape = (plan.batch_chunks, plan.chunking.chunk_samples)
        cache = plan.store.engine_folder(providers.engine_key(graph, plan.precision, shape, facts))
        options = providers.tensorrt_options(plan.gpu, plan.precision, cache, stream_address)
        stack.insert(0, (TENSORRT, options))
    onnxruntime.set_default_logger_severity(3)  # it warns of plug-ins that nothing asked for
    settings = on_cpu.session_settings()
    settings.log_severity_level = 4  # its errors reach us as exceptions, and some are retried
    settings.add_free_dimension_override_by_name("batch", plan.batch_chunks)
    settings.add_free_dimension_override_by_name("samples", plan.chunking.chunk_samples)
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    # It reports failures on standard output, where they would land inside a BAM file.
    try:
        with redirect_stdout(sys.stderr):
            session = onnxruntime.InferenceSession(
                graph, settings, providers=stack, enable_fallback=0
            )
    except RuntimeError as error:
        if "install TensorRT" in str(error):  # after a long line of C++
            raise DeviceError(f"{TENSORRT} did not load its libraries") from error
        raise
    session.disable_fallback()
    _confirm(session, plan.provider)
    return session


def open_unbound(plan: Plan) -> Any:
    """A session whose scores come back to the host, with all its memory taken."""
    session = open_session(plan, plan.stored_graph())
    run = partial(session.run, None, {"signal": np.zeros(plan.signal_shape, np.float32)})
    try:
        run()
    except Exception:
        abandon(session, plan.gpu.index, run)
        raise
    _confirm(session, plan.provider)
    return session


def abandon(session: Any, gpu_index: int, run: Callable[[Any], object]) -> None:
    """For a session with LSTMs whose `run` has failed. Freeing it would abort the process.

    So it is never freed, even at exit. One more run makes it give back its arena's memory.
    """
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))
    options = onnxruntime.RunOptions()
    options.log_severity_level = 4
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", f"gpu:{gpu_index}")
    with suppress(Exception):
        run(options)


def _confirm(session: Any, provider: str) -> None:
    """ONNX Runtime falls back to other providers with no more than a line in its log."""
    if (actual := session.get_providers()[0]) != provider:
        raise DeviceError(f"{provider} did not load its libraries, and {actual} took its place")
    # Older releases cannot say where each node runs.
    for part in getattr(session, "get_provider_graph_assignment_info", list)():
        for node in part.get_nodes() if part.ep_name != provider else ():
            if layers := _CORE_LAYERS.get(node.op_type):
                raise DeviceError(f"{provider} left the {layers} layers to {part.ep_name}")
