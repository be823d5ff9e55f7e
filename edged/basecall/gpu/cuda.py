"""The little that edged needs of CuPy, which is imported only when a GPU is about to be used."""

import functools
import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

COMPILER_OPTIONS = ("--std=c++17",)


def library() -> Any:
    import cupy

    return cupy.cuda


def source(name: str, **constants: int) -> str:
    """A kernel's code in one piece, because CuPy's cache would not see a change to a header."""

    def text(file: str) -> str:
        code = Path(__file__).with_name(file).read_text()
        return re.sub('#include "(.+)"', lambda match: text(match[1]), code)

    return "".join(f"#define {key} {value}\n" for key, value in constants.items()) + text(
        f"{name}.cu"
    )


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

    def fill_with_ones(self, stream: Any) -> None:
        """Every bit."""
        library().runtime.memsetAsync(self.address, 0xFF, self._memory.size, stream.ptr)


def uploaded(values: NDArray[Any], stream: Any) -> Buffer:
    buffer, values = Buffer(values.shape, values.dtype), np.ascontiguousarray(values)
    buffer.upload(values, stream)
    wait_for(stream)
    return buffer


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
