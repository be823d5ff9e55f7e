"""How many chunks a batch may have, in the memory that is there."""

import re

from edged.basecall import providers
from edged.basecall.chunks import Chunking
from edged.basecall.providers import Gpu
from edged.networks.architecture import BLOCK_TOKENS, Architecture

SLOTS = 2  # batches that one GPU holds at once
SMALL_BOARD_BYTES = 3_000_000_000  # what the fast and hac models must fit in

_RUNTIME_BYTES = 1_600_000_000  # CUDA, cuDNN, ONNX Runtime and Python, on the host and the GPU
_GRAIN_CHUNKS = 16  # a multiprocessor's share of a batch, and the rows of a tensor core's tile
_MOST_CHUNKS = 1024
# As CUDA, CuPy, cuDNN and cuBLAS, ONNX Runtime's arena, TensorRT and C++ put it.
_EXHAUSTED = re.compile("out ?of ?memory|alloc(ation)?_failed|failed to allocate|bad_alloc", re.I)


def allowance_bytes(available_bytes: int) -> int:
    """A Jetson's memory is also MinKNOW's and the browser's, and their needs grow during a run."""
    return min(available_bytes * 3 // 4, max(SMALL_BOARD_BYTES, available_bytes // 4))


def batch_chunks(
    gpu: Gpu,
    architecture: Architecture,
    chunking: Chunking,
    precision: str,
    allowed_bytes: int | None = None,
) -> int:
    allowed_bytes = allowed_bytes or allowance_bytes(providers.available_bytes(gpu))
    weight_bytes = architecture.weight_count * 8
    each_bytes = chunk_bytes(architecture, chunking.chunk_samples, precision)
    fitting = (allowed_bytes - _RUNTIME_BYTES - weight_bytes) // each_bytes
    # Few sizes, so that a little more or less free memory does not make TensorRT build again.
    sizes = [_GRAIN_CHUNKS * count << power for count in (2, 3) for power in range(6)]
    useful = min(_GRAIN_CHUNKS * gpu.multiprocessors, _MOST_CHUNKS)
    # A transformer's steps run side by side, so a few of its large chunks keep a GPU busy.
    least, *small = (1, 2, 4, 8, _GRAIN_CHUNKS) if architecture.transformer else (_GRAIN_CHUNKS,)
    return max([least, *(size for size in small + sizes if size <= min(fitting, useful))])


def chunk_bytes(architecture: Architecture, chunk_samples: int, precision: str) -> int:
    """What one more chunk in a batch costs."""
    steps, states = chunk_samples // architecture.stride, architecture.transitions // 4
    slot_bytes = 8 * chunk_samples + steps * 13 * states
    values = steps * (12 * architecture.width + 2 * architecture.transitions) + 48 * chunk_samples
    if transformer := architecture.transformer:  # the affinities, and the feed-forward part
        keys = transformer.tokens_before + BLOCK_TOKENS + transformer.tokens_after
        tokens = steps // transformer.steps_a_token
        values += tokens * 3 * (transformer.heads * keys + transformer.hidden_width)
    return SLOTS * slot_bytes + values * (2 if precision == "float16" else 4)


def is_exhausted(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or bool(_EXHAUSTED.search(str(error)))
