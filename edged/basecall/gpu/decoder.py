"""Decodes a batch of scores where they are, with the kernel in decoder.cu."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edged.basecall import known_answer, on_cpu
from edged.basecall.gpu import cuda
from edged.basecall.providers import Gpu
from edged.core.errors import DeviceError, cause
from edged.networks.config import ModelConfig

STATE_COUNTS = (64, 256, 1024)
# The two decoders add in different orders, which can tip a tie between paths, or a quality.
LEAST_AGREEMENT = 0.99

_KNOWN_STEPS = (301, 64, 7)


class Decoder:
    """The memory for one batch on the current GPU, and a stream of its own."""

    def __init__(self, config: ModelConfig, chunks: int, steps: int) -> None:
        states = config.architecture.transitions // 4
        self.stream = cuda.library().Stream(non_blocking=True)
        self.scores = cuda.Buffer((chunks, steps, 4 * states), np.float16)
        self._kernel = cuda.Kernel(cuda.source("decoder", STATES=states), "decode", states // 4)
        self._steps = cuda.MirroredBuffer((chunks,), np.int32)
        self._calls = cuda.MirroredBuffer((chunks, 2, steps), np.uint8)
        self._broken = cuda.MirroredBuffer((chunks,), np.int32)
        self._arguments: tuple[Any, ...] = (
            self.scores,
            self._steps,
            cuda.Buffer((chunks, steps, states), np.float32),
            cuda.Buffer((chunks, steps, states // 4), np.uint16),
            self._calls,
            self._broken,
            np.int32(steps),
            np.float32(config.quality_scale),
            np.float32(config.quality_bias),
        )

    def start(self, steps: Sequence[int]) -> None:
        """Queues the decoding of the first `steps` of each chunk in `scores`."""
        if not 0 <= min(steps) <= max(steps) <= self.scores.shape[1]:
            raise ValueError(f"a chunk has 0 to {self.scores.shape[1]} steps")
        self._steps.send(steps, self.stream)
        self._kernel.launch(self.stream, len(steps), *self._arguments)
        self._calls.fetch(len(steps), self.stream)
        self._broken.fetch(len(steps), self.stream)

    def finish(self, steps: Sequence[int]) -> list[on_cpu.Decoded]:
        cuda.wait_for(self.stream)
        if self._broken.host[: len(steps)].any():
            raise FloatingPointError("the network's scores are not numbers")
        calls = self._calls.host[: len(steps)].copy()
        return [
            (call[0, :count], call[1, :count]) for call, count in zip(calls, steps, strict=True)
        ]


def decode(
    scores: NDArray[np.float16], steps: Sequence[int], config: ModelConfig
) -> list[on_cpu.Decoded]:
    """For checks: scores from the host, on the current GPU."""
    decoder, scores = Decoder(config, *scores.shape[:2]), np.ascontiguousarray(scores)
    decoder.scores.upload(scores, decoder.stream)
    decoder.start(steps)
    return decoder.finish(steps)


def agreement(first: list[on_cpu.Decoded], second: list[on_cpu.Decoded]) -> float:
    """The share of steps with the same letter or none, and qualities at most 1 apart."""
    ours, theirs = (np.concatenate(calls, axis=1).astype(int) for calls in (first, second))
    return float(np.mean((ours[0] == theirs[0]) & (np.abs(ours[1] - theirs[1]) <= 1)))


def prove(gpu: Gpu, config: ModelConfig) -> float:
    """The kernel's agreement with the CPU. If it cannot be used, a DeviceError says why."""
    states = config.architecture.transitions // 4
    if states not in STATE_COUNTS:
        raise DeviceError(f"the GPU's decoder takes no model with {states} states")
    scores = known_answer.known_scores(len(_KNOWN_STEPS), max(_KNOWN_STEPS), states)
    try:
        with cuda.library().Device(gpu.index):
            decoded = decode(scores, _KNOWN_STEPS, config)
            refuses = _refuses_nan(scores[:1, :4].copy(), config)
    except Exception as error:  # CuPy's exceptions share no base class
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            raise DeviceError("CuPy is not installed") from error
        raise DeviceError(f"CuPy cannot run the decoder: {cause(error)}") from error
    expected = on_cpu.decode_batch(scores.astype(np.float32), _KNOWN_STEPS, config)
    if (share := agreement(decoded, expected)) < LEAST_AGREEMENT:
        raise DeviceError(f"the GPU's decoder gets only {share:.0%} of a known answer right")
    if not refuses:
        raise DeviceError("the GPU's decoder does not notice scores that are not numbers")
    return share


def _refuses_nan(scores: NDArray[np.float16], config: ModelConfig) -> bool:
    scores[0, 1, -1] = np.nan
    try:
        decode(scores, [scores.shape[1]], config)
    except FloatingPointError:
        return True
    return False
