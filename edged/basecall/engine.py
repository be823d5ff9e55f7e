"""A model's network on a device, through ONNX Runtime."""

import itertools
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edged.basecall import known_answer, on_cpu, providers
from edged.basecall.chunks import Chunking
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT, Gpu
from edged.basecall.stopwatch import Stopwatch
from edged.core.devices import DeviceRequest, parse_device
from edged.core.errors import DeviceError, EdgedError, UsageError, cause
from edged.networks.store import Model, ModelStore

_GPU_BATCH_SCORE_BYTES = 256 << 20
_KNOWN_STEPS = 500
_GPU_PROVIDERS = {"auto": (TENSORRT, CUDA), "tensorrt": (TENSORRT,), "cuda": (CUDA,), "cpu": ()}


@dataclass
class Engine:
    model: Model
    chunking: Chunking
    provider: str  # as the session reports it after running a batch
    precision: str
    batch_chunks: int
    lanes: int  # threads that should call `scores` at once
    sessions: list[Any]  # one for each GPU, or one that all the CPU's lanes share
    warnings: list[str] = field(default_factory=list)
    _turns: "itertools.count[int]" = field(default_factory=itertools.count)

    @property
    def fixed_shape(self) -> bool:
        """Any other shape would make a GPU plan or rebuild its engine in the middle of a run."""
        return self.provider != CPU

    def scores(self, signal: NDArray[np.float32]) -> NDArray[np.float32]:
        """[chunks, samples] -> [chunks, steps, transitions]"""
        chunks = len(signal)
        if self.fixed_shape:
            signal = np.pad(signal, ((0, self.batch_chunks - chunks), (0, 0)))
        session = self.sessions[next(self._turns) % len(self.sessions)]
        try:
            scores: NDArray[np.float32] = session.run(None, {"signal": signal[:, None]})[0]
        except Exception as error:  # ONNX Runtime's exceptions share no base class
            raise DeviceError(
                f"{self.provider} failed while running {self.model.name}: {cause(error)}. "
                "Try a smaller batch size, or another device."
            ) from error
        return scores[:chunks]

    def call(
        self, signal: NDArray[np.float32], steps: Sequence[int], stopwatch: Stopwatch
    ) -> list[on_cpu.Decoded]:
        """Runs [chunks, samples] through the network, and decodes the first `steps` of each."""
        with stopwatch.stage("network", on_device=self.fixed_shape):
            scores = self.scores(signal)
        try:
            with stopwatch.stage("decode"):
                return on_cpu.decode_batch(scores, steps, self.model.config)
        except FloatingPointError as error:
            raise DeviceError(
                f"{self.provider} gave scores that are not numbers for {self.model.name}. "
                "Try the precision float32, or another device."
            ) from error


def open_engine(model: Model, store: ModelStore, options: EngineOptions) -> Engine:
    """Under `auto`, the first provider that passes the known-answer test; else the one named."""
    request = parse_device(options.device)
    chunking = Chunking.for_model(model.config, options.chunk_samples, options.overlap_samples)
    gpus = [] if request.kind == "cpu" else providers.find_gpus()
    failures: list[str] = []
    for provider in _GPU_PROVIDERS[request.kind]:
        try:
            if provider in options.dropped_providers:
                raise DeviceError("it failed earlier")
            engine = _on_gpus(provider, _chosen(gpus, request), model, store, chunking, options)
            return _with_warning(_proven(engine, store), failures)
        except DeviceError as error:
            if request.kind != "auto":
                raise DeviceError(
                    f"The device {options.device} cannot be used: {error}. See docs/devices.md, "
                    "or choose the device auto or cpu."
                ) from error
            # Without a GPU the CPU is what the user expects, and many builds lack TensorRT.
            if gpus and (provider == CUDA or _in_build(provider)):
                failures.append(f"{provider}: {error}")
    for precision in ("int8", "float32") if options.precision == "auto" else (options.precision,):
        try:
            engine = _on_cpu(request, model, store, chunking, replace(options, precision=precision))
            return _with_warning(_proven(engine, store), failures)
        except DeviceError as error:
            failures.append(f"{precision} on the CPU: {error}")
    raise DeviceError(f"{model.name} cannot run ({'; '.join(failures)}). Import it again.")


def _with_warning(engine: Engine, failures: list[str]) -> Engine:
    if failures:
        engine.warnings.append(
            f"{engine.model.name} runs on {engine.provider} in {engine.precision}, because of "
            f"{'; '.join(failures)}. See docs/devices.md."
        )
    return engine


def _proven(engine: Engine, store: ModelStore) -> Engine:
    stride = engine.chunking.stride
    samples = engine.chunking.chunk_samples if engine.fixed_shape else _KNOWN_STEPS * stride
    signal = known_answer.known_signal(samples)
    reference = on_cpu.open_session(store.graph(engine.model, "float32"))
    expected = reference.run(None, {"signal": signal[:, None]})[0][0]
    for _ in engine.sessions:  # they take turns
        known_answer.check("it", engine.scores(signal)[0], expected)
    return engine


def _chosen(gpus: list[Gpu], request: DeviceRequest) -> list[Gpu]:
    if not gpus:
        raise DeviceError("no NVIDIA GPU was found, or this user may not use it")
    if request.gpu_indices and max(request.gpu_indices) >= len(gpus):
        raise DeviceError(f"there is no GPU {max(request.gpu_indices)}, only 0 to {len(gpus) - 1}")
    return [gpus[index] for index in request.gpu_indices or range(len(gpus))]


def _in_build(provider: str) -> bool:
    return provider in onnxruntime.get_available_providers()


def _on_cpu(
    request: DeviceRequest,
    model: Model,
    store: ModelStore,
    chunking: Chunking,
    options: EngineOptions,
) -> Engine:
    precision = options.precision
    if precision == "float16":
        raise UsageError("The precision float16 needs a GPU. On the CPU use int8 or float32.")
    session = on_cpu.open_session(store.graph(model, precision))
    batch_chunks = options.batch_chunks or on_cpu.batch_chunks(chunking)
    provider = session.get_providers()[0]
    return Engine(
        model, chunking, provider, precision, batch_chunks, request.cpu_workers, [session]
    )


def _on_gpus(
    provider: str,
    gpus: list[Gpu],
    model: Model,
    store: ModelStore,
    chunking: Chunking,
    options: EngineOptions,
) -> Engine:
    if not _in_build(provider):
        raise DeviceError(f"this build of ONNX Runtime has no {provider}")
    precision = "float16" if options.precision == "auto" else options.precision
    if precision == "int8":
        raise DeviceError("the precision int8 runs only on the CPU")
    steps = chunking.chunk_samples // chunking.stride
    fitting = _GPU_BATCH_SCORE_BYTES // (4 * steps * model.config.architecture.transitions)
    shape = (options.batch_chunks or max(8, fitting // 8 * 8), chunking.chunk_samples)
    try:
        sessions = [_gpu_session(provider, gpu, model, store, precision, shape) for gpu in gpus]
    except EdgedError:
        raise
    except Exception as error:
        raise DeviceError(cause(error)) from error
    # Two lanes a GPU: one decodes while the other's batch is on the device.
    return Engine(model, chunking, provider, precision, shape[0], 2 * len(gpus), sessions)


def _gpu_session(
    provider: str, gpu: Gpu, model: Model, store: ModelStore, precision: str, shape: tuple[int, int]
) -> Any:
    # TensorRT chooses for itself which layers of a float32 graph to run in float16.
    graph = store.graph(model, "float32" if provider == TENSORRT else precision).read_bytes()
    stack = [(CUDA, providers.cuda_options(gpu))]
    if provider == TENSORRT:
        facts = providers.platform_facts(onnxruntime.__version__, gpu)
        cache = store.engine_folder(providers.engine_key(graph, precision, shape, facts))
        stack.insert(0, (TENSORRT, providers.tensorrt_options(gpu, precision, cache)))
    settings = on_cpu.session_settings()
    settings.add_free_dimension_override_by_name("batch", shape[0])
    settings.add_free_dimension_override_by_name("samples", shape[1])
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    # It reports failures on standard output, where they would land inside a BAM file.
    with redirect_stdout(sys.stderr):
        session = onnxruntime.InferenceSession(graph, settings, providers=stack, enable_fallback=0)
    session.disable_fallback()
    _confirm(session, provider)
    session.run(None, {"signal": np.zeros(shape, np.float32)[:, None]})
    _confirm(session, provider)
    return session


def _confirm(session: Any, provider: str) -> None:
    """ONNX Runtime falls back to other providers with no more than a line in its log."""
    if (actual := session.get_providers()[0]) != provider:
        raise DeviceError(f"{provider} did not load its libraries, and {actual} took its place")
    # Older releases cannot say where each node runs.
    for part in getattr(session, "get_provider_graph_assignment_info", list)():
        if part.ep_name != provider and any(node.op_type == "LSTM" for node in part.get_nodes()):
            raise DeviceError(f"{provider} left the LSTM layers to {part.ep_name}")
