"""A modified-base model's network on a device, through ONNX Runtime."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edged.basecall import on_cpu, providers
from edged.basecall.engine import chosen_gpus
from edged.basecall.providers import CPU, CUDA, Gpu
from edged.core.devices import parse_device
from edged.core.errors import DeviceError, cause
from edged.networks.store import ModelStore, ModificationModel

_CPU_BATCH_SAMPLES = 16_384  # larger batches fall out of the cache
_GPU_BATCH_SAMPLES = 65_536  # the basecaller has sized its own batches to most of the memory
_GPU_TOLERANCE = 0.02  # of a probability: a GPU multiplies with fewer digits


class ModificationNetwork:
    """On the first GPU of `device` if it gives the CPU's answers there, else on the CPU."""

    def __init__(self, model: ModificationModel, store: ModelStore, device: str) -> None:
        self.model = model
        self.warnings: list[str] = []
        self.before_batch: Callable[[], None] = lambda: None
        request, graph = parse_device(device), store.modification_graph(model)
        self.provider, self._session = CPU, on_cpu.open_session(graph, request.cpu_workers)
        gpus = [] if request.kind == "cpu" else providers.find_gpus()
        if gpus or request.kind not in ("auto", "cpu"):
            try:
                self._session = self._proven_on(chosen_gpus(gpus, request)[0], graph)
                self.provider = CUDA
            except Exception as error:  # ONNX Runtime's exceptions share no base class
                self.warnings.append(
                    f"{model.name} runs on the CPU, which is slower, because {cause(error)}. "
                    "See docs/devices.md."
                )
        self.batch_chunks = self._batch_chunks(self.provider)

    def probabilities(
        self, signal: NDArray[np.float32], kmers: NDArray[np.uint8]
    ) -> NDArray[np.float32]:
        """[chunks, answers of a chunk, classes], for at most `batch_chunks`."""
        self.before_batch()
        chunks = len(signal)
        if self.provider != CPU:
            # A GPU plans anew for every shape, so it gets few of them.
            repeated = np.arange(min(self.batch_chunks, 1 << (chunks - 1).bit_length())) % chunks
            signal, kmers = signal[repeated], kmers[repeated]
        try:
            return _run(self._session, signal, kmers)[:chunks]
        except Exception as error:
            raise DeviceError(
                f"{self.provider} failed while running {self.model.name}: {cause(error)}. "
                "Try a smaller batch size, or another device."
            ) from error

    def _batch_chunks(self, provider: str) -> int:
        samples = _CPU_BATCH_SAMPLES if provider == CPU else _GPU_BATCH_SAMPLES
        return max(1, samples // self.model.config.architecture.chunk_samples)

    def _proven_on(self, gpu: Gpu, graph: Path) -> Any:
        if CUDA not in onnxruntime.get_available_providers():
            raise DeviceError(f"this build of ONNX Runtime has no {CUDA}")
        settings = on_cpu.session_settings()
        settings.log_severity_level = 4  # its errors reach us as exceptions
        stack = [(CUDA, providers.cuda_options(gpu))]
        with redirect_stdout(sys.stderr):  # its complaints would land inside a BAM file
            session = onnxruntime.InferenceSession(
                graph.read_bytes(), settings, providers=stack, enable_fallback=0
            )
        session.disable_fallback()
        if session.get_providers()[0] != CUDA:
            raise DeviceError(f"{CUDA} did not load its libraries")
        # A whole batch, so that too little memory shows now.
        network, random = self.model.config.architecture, np.random.default_rng(0)
        chunks, samples = self._batch_chunks(CUDA), network.chunk_samples
        signal = random.standard_normal((chunks, samples), np.float32)
        shape = (chunks, network.kmer_bases, samples // network.samples_a_kmer)
        kmers = random.integers(0, 4, shape, np.uint8)
        expected = _run(self._session, signal[:4], kmers[:4])
        if not np.allclose(_run(session, signal, kmers)[:4], expected, 0, _GPU_TOLERANCE):
            raise DeviceError(f"{CUDA} gave other answers than the CPU")
        return session


def _run(
    session: Any, signal: NDArray[np.float32], kmers: NDArray[np.uint8]
) -> NDArray[np.float32]:
    probabilities: NDArray[np.float32] = session.run(None, {"signal": signal, "kmers": kmers})[0]
    if not np.isfinite(probabilities).all():
        raise FloatingPointError("the network's answers were not numbers")
    return probabilities
