"""The little that edged needs of CuPy, which is imported only when a GPU is about to be used."""

import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

COMPILER_OPTIONS = ("--std=c++17",)


def library() -> Any:
    import cupy

    return cupy.cuda


def source(name: str, **constants: int) -> str:
    definitions = "".join(f"#define {key} {value}\n" for key, value in constants.items())
    return definitions + Path(__file__).with_name(f"{name}.cu").read_text()


@functools.cache
def network_stream(gpu_index: int) -> Any:
    """It is never freed, because it must outlive every session that has been given its address."""
    with library().Device(gpu_index):
        return library().Stream(non_blocking=True)


def wait_for(stream: Any) -> None:
    """Sleeps, where the stream's own `synchronize` would spin on a core."""
    stream.record(library().Event(block=True)).synchronize()


class Buffer:
    """An array on the current GPU. It bypasses CuPy's pool, so that freeing it frees the memory."""

    def __init__(self, shape: tuple[int, ...], data_type: DTypeLike) -> None:
        self.shape, self.data_type = shape, np.dtype(data_type)
        self._memory = library().Memory(math.prod(shape) * self.data_type.itemsize)
        self.address: int = self._memory.ptr

    def upload(self, values: NDArray[Any], stream: Any) -> None:
        """Into the first rows. `values` must be contiguous, and stay until the stream is done."""
        runtime = library().runtime
        kind = runtime.memcpyHostToDevice
        runtime.memcpyAsync(self.address, values.ctypes.data, values.nbytes, kind, stream.ptr)

    def download(self, values: NDArray[Any], stream: Any) -> None:
        runtime = library().runtime
        kind = runtime.memcpyDeviceToHost
        runtime.memcpyAsync(values.ctypes.data, self.address, values.nbytes, kind, stream.ptr)


class MirroredBuffer(Buffer):
    """With a copy in page-locked memory, so that transfers run beside the kernels."""

    def __init__(self, shape: tuple[int, ...], data_type: DTypeLike) -> None:
        import cupyx

        super().__init__(shape, data_type)
        self.host: NDArray[Any] = cupyx.empty_pinned(shape, data_type)

    def send(self, values: Any, stream: Any) -> None:
        self.host[: len(values)] = values
        self.upload(self.host[: len(values)], stream)

    def fetch(self, rows: int, stream: Any) -> None:
        self.download(self.host[:rows], stream)


class Kernel:
    def __init__(self, code: str, function: str, threads: int) -> None:
        import cupy

        self._threads = threads
        self._function = cupy.RawKernel(code, function, options=COMPILER_OPTIONS)
        self._function.compile()

    def launch(self, stream: Any, blocks: int, *arguments: Buffer | np.generic) -> None:
        values = tuple(np.uint64(a.address) if isinstance(a, Buffer) else a for a in arguments)
        with stream:
            self._function((blocks,), (self._threads,), values)
