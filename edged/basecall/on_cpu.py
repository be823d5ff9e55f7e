"""The network and the decoder on the CPU."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from edged.basecall.chunks import Chunking
from edged.basecall.decode import decode, to_odds
from edged.basecall.providers import CPU
from edged.core.errors import ModelError, cause
from edged.networks.architecture import LSTM, TRANSFORMER
from edged.networks.config import ModelConfig

_BATCH_SAMPLES = 48_000  # larger batches fall out of the cache and gain nothing

Decoded = tuple[NDArray[np.uint8], NDArray[np.uint8]]  # a chunk's letters and qualities, by step


def batch_chunks(chunking: Chunking, family: str = LSTM) -> int:
    if family == TRANSFORMER:  # which multiplies all the steps of a chunk at once anyway
        return 1
    return max(1, _BATCH_SAMPLES // chunking.chunk_samples)


def session_settings(threads: int = 1) -> Any:
    settings = onnxruntime.SessionOptions()
    settings.log_severity_level = 3  # errors only
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # Whole batches side by side use the cores far better than threads within one LSTM step.
    settings.intra_op_num_threads = threads
    # It would keep a block of memory for every shape, and a GPU's second batch would take it again.
    settings.enable_mem_pattern = False
    return settings


def open_session(graph: Path, threads: int = 1) -> Any:
    settings = session_settings(threads)
    try:
        return onnxruntime.InferenceSession(graph.read_bytes(), settings, providers=[CPU])
    except Exception as error:
        raise ModelError(
            f"{graph} cannot be loaded: {cause(error)}. Delete it, and it will be made again."
        ) from error


def decode_batch(
    scores: NDArray[np.float32], steps: Sequence[int], config: ModelConfig
) -> list[Decoded]:
    """Only the first `steps` of each chunk are signal; the rest is padding."""
    return [
        decode(to_odds(chunk_scores[:count]), config.quality_scale, config.quality_bias)
        for chunk_scores, count in zip(scores, steps, strict=True)
    ]
