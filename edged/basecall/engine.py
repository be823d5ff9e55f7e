"""A model's network on a device, through ONNX Runtime."""

import gc
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edged.basecall import known_answer, on_cpu, providers
from edged.basecall.chunks import Chunking
from edged.basecall.gpu import decoder, memory, sessions
from edged.basecall.gpu.networks import FusedNetwork
from edged.basecall.gpu.pipeline import Pipeline
from edged.basecall.gpu.sessions import Plan
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT, Gpu
from edged.basecall.stopwatch import Stopwatch
from edged.core.devices import DeviceRequest, parse_device
from edged.core.errors import DeviceError, EdgedError, UsageError, cause
from edged.networks.store import Model, ModelStore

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
    fused_lstm: bool = False

    @property
    def decodes_on_gpu(self) -> bool:
        return isinstance(self.sessions[0], Pipeline)

    @property
    def fixed_shape(self) -> bool:
        """Any other shape would make a GPU plan or rebuild its engine in the middle of a run."""
        return self.provider != CPU

    def scores(self, signal: NDArray[np.float32]) -> NDArray[np.float32]:
        """[chunks, samples] -> [chunks, steps, transitions]"""
        session, chunks = self._next_session(), len(signal)
        with self._explaining_failure():
            if isinstance(session, Pipeline):
                return session.scores(signal)
            if self.fixed_shape:
                signal = np.pad(signal, ((0, self.batch_chunks - chunks), (0, 0)))
            scores: NDArray[np.float32] = session.run(None, {"signal": signal[:, None]})[0]
        return scores[:chunks]

    def call(
        self, signal: NDArray[np.float32], steps: Sequence[int], stopwatch: Stopwatch
    ) -> list[on_cpu.Decoded]:
        """Runs [chunks, samples] through the network, and decodes the first `steps` of each."""
        try:
            if self.decodes_on_gpu:
                pipeline: Pipeline = self._next_session()
                with self._explaining_failure():
                    return pipeline.call(signal, steps, stopwatch)
            with stopwatch.stage("network", on_device=self.fixed_shape):
                scores = self.scores(signal)
            with stopwatch.stage("decode"):
                return on_cpu.decode_batch(scores, steps, self.model.config)
        except FloatingPointError as error:
            raise DeviceError(
                f"{self.provider} gave scores that are not numbers for {self.model.name}. "
                "Try the precision float32, or another device."
            ) from error

    def _next_session(self) -> Any:
        return self.sessions[next(self._turns) % len(self.sessions)]

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except FloatingPointError:
            raise
        except Exception as error:  # ONNX Runtime's and CuPy's exceptions share no base class
            raise DeviceError(
                f"{self.provider} failed while running {self.model.name}: {cause(error)}. "
                "Try a smaller batch size, or another device."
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
            engine = _on_gpus(provider, chosen_gpus(gpus, request), model, store, chunking, options)
            return _with_warnings(engine, failures)
        except DeviceError as error:
            if request.kind != "auto":
                raise DeviceError(
                    f"The device {options.device} cannot be used: {error}. See docs/devices.md, "
                    "or choose the device auto or cpu."
                ) from error
            # Without a GPU the CPU is what the user expects, and many builds lack TensorRT.
            if gpus and (provider == CUDA or _in_build(provider)):
                failures.append(f"{provider}: {error}")
    # What int8 costs a transformer's real weights is unknown, and sup is chosen for its accuracy.
    automatic = ("float32",) if model.config.architecture.transformer else ("int8", "float32")
    for precision in automatic if options.precision == "auto" else (options.precision,):
        try:
            engine = _on_cpu(request, model, store, chunking, replace(options, precision=precision))
            return _with_warnings(_proven(engine, store), failures)
        except DeviceError as error:
            failures.append(f"{precision} on the CPU: {error}")
    raise DeviceError(f"{model.name} cannot run ({'; '.join(failures)}). Import it again.")


def _with_warnings(engine: Engine, failures: list[str]) -> Engine:
    if engine.model.config.experimental:
        engine.warnings.append(
            f"Support for {engine.model.name} is experimental: its network is built from a "
            "second-hand description. Check its calls against Dorado's with `edged compare`."
        )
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


def chosen_gpus(gpus: list[Gpu], request: DeviceRequest) -> list[Gpu]:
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
    family = model.config.architecture.family
    batch_chunks = options.batch_chunks or on_cpu.batch_chunks(chunking, family)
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
    batch_chunks = options.batch_chunks or min(
        memory.batch_chunks(
            gpu, model.config.architecture, chunking, precision, options.memory_bytes
        )
        for gpu in gpus
    )
    plans = [Plan(provider, gpu, model, store, precision, batch_chunks, chunking) for gpu in gpus]
    try:
        for gpu in gpus:
            decoder.prove(gpu, model.config)
        return _decoding_on_gpus(plans, options.fused_lstm)
    except DeviceError as error:
        why = cause(error)
    engine = _fitted(plans, sessions.open_unbound)
    engine.warnings.append(
        f"{model.name} is decoded on the CPU, which is slower: {why}. See docs/gpu.md."
    )
    return engine


def _decoding_on_gpus(plans: list[Plan], fused_lstm: bool) -> Engine:
    if not (fused_lstm and all(map(FusedNetwork.suits, plans))):
        return _fitted(plans, Pipeline)
    try:
        engine = _fitted(plans, lambda plan: Pipeline(plan, fused_lstm=True))
        return replace(engine, fused_lstm=True)
    except DeviceError as error:
        why = cause(error)
    engine = _fitted(plans, Pipeline)
    engine.warnings.append(
        f"{engine.model.name} runs on cuDNN's LSTM, which is slower, because edged's own failed: "
        f"{why}. See docs/gpu.md."
    )
    return engine


def _fitted(plans: list[Plan], opener: Callable[[Plan], Any]) -> Engine:
    """A proven engine, with the batch halved until it fits in the memory."""
    plan = plans[0]
    chunks = plan.batch_chunks
    while True:
        gc.collect()  # the traceback of an attempt that failed may still hold its memory
        try:
            opened = [opener(replace(each, batch_chunks=chunks)) for each in plans]
            break
        except Exception as error:
            if chunks == 1 or not memory.is_exhausted(error):
                if isinstance(error, EdgedError):
                    raise
                raise DeviceError(cause(error)) from error
        chunks //= 2
    # One lane more than a GPU holds batches, to gather the next one meanwhile.
    lanes = (memory.SLOTS + 1) * len(plans)
    engine = Engine(plan.model, plan.chunking, plan.provider, plan.precision, chunks, lanes, opened)
    if chunks < plan.batch_chunks:
        engine.warnings.append(
            f"{plan.model.name} runs in batches of {chunks} chunks, because the GPU ran out of "
            f"memory with {plan.batch_chunks}. Close other programs, or set a smaller batch size."
        )
    return _proven(engine, plan.store)
