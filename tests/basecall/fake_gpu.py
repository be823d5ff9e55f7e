"""A GPU's hardware, faked. The real graphs and the real kernels' source run on the CPU.

A stream does its work only when something waits for it, and new memory is full of NaN, so work
that is queued in the wrong order gives wrong calls.
"""

import ctypes
import functools
import hashlib
import subprocess
import sys
import threading
import time
import weakref
from collections import deque
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime

from edged.basecall import providers
from edged.basecall.gpu import cuda
from edged.basecall.gpu.networks import DO_NOT_WAIT
from edged.basecall.providers import CPU, CUDA, TENSORRT, Gpu

SHIM = Path(__file__).with_name("thread_shim.h")

_working = threading.RLock()
_current = threading.local()
_streams = weakref.WeakValueDictionary()  # by address


class Event:
    def __init__(self, block=False):
        self.stream = self.seconds = None

    def synchronize(self):
        with _working:
            while self.seconds is None:
                self.stream.work.popleft()()


class Stream:
    def __init__(self, non_blocking):
        self.work, self.ptr = deque(), id(self)
        _streams[self.ptr] = self

    def __enter__(self):
        _current.stream = self

    def __exit__(self, *_):
        del _current.stream

    def record(self, event):
        event.stream = self
        self.work.append(lambda: setattr(event, "seconds", time.perf_counter()))
        return event

    def wait_event(self, event):
        self.work.append(event.synchronize)


class FakeGpu:
    """`patch` has `setattr` and `setitem`. Compiled kernels are kept in `folder`."""

    def __init__(self, patch, folder):
        self.gpus = [Gpu(index, "Fake", (8, 7), 8, True) for index in range(2)]
        self.working = (TENSORRT, CUDA)
        self.capacity_bytes = 1 << 40
        self.gives_nan = False
        self.edit_source = lambda code: code
        self.sessions, self.shapes, self.downloaded_bytes = [], set(), 0
        self._folder, self._memory = folder, weakref.WeakSet()
        library = SimpleNamespace(
            Device=nullcontext,
            Event=Event,
            Memory=self._allocate,
            Stream=Stream,
            get_elapsed_time=lambda start, end: 1000 * (end.seconds - start.seconds),
            runtime=SimpleNamespace(
                memcpyAsync=self._copy,
                memsetAsync=self._fill,
                memcpyHostToDevice="up",
                memcpyDeviceToHost="down",
            ),
        )
        cupy = SimpleNamespace(cuda=library, RawKernel=self._kernel)
        patch.setitem(sys.modules, "cupy", cupy)
        patch.setitem(sys.modules, "cupyx", SimpleNamespace(empty_pinned=np.empty))
        patch.setattr(onnxruntime, "InferenceSession", self._session_class())
        patch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
        patch.setattr(providers, "find_gpus", lambda: self.gpus)
        patch.setattr(cuda, "network_stream", functools.cache(cuda.network_stream.__wrapped__))

    @property
    def used_bytes(self):
        return sum(memory.size for memory in self._memory)

    def _allocate(self, size):
        if self.used_bytes + size > self.capacity_bytes:
            raise RuntimeError("cudaErrorMemoryAllocation: out of memory")
        memory = _Memory(size)
        self._memory.add(memory)
        return memory

    def _copy(self, target, source, size, kind, stream):
        address = source if kind == "down" else target
        assert any(m.ptr <= address <= m.ptr + m.size - size for m in self._memory)
        self.downloaded_bytes += size * (kind == "down")
        _streams[stream].work.append(lambda: ctypes.memmove(target, source, size))

    def _fill(self, address, byte, size, stream):
        _streams[stream].work.append(lambda: ctypes.memset(address, byte, size))

    def _kernel(self, code, name, options):
        code = f"""{SHIM.read_text()}{self.edit_source(code)}
            extern "C" bool launch(unsigned blocks, unsigned threads, void** values) {{
                return shim::launch({name}, blocks, threads, values);
            }}"""
        path = self._folder / f"{hashlib.sha256(code.encode()).hexdigest()}.so"
        if not path.exists():
            # A fortified longjmp refuses to change stacks.
            flags = "-std=c++20 -O2 -march=native -U_FORTIFY_SOURCE -fno-gnu-unique -shared -fPIC"
            command = ["g++", *flags.split(), "-xc++", "-", "-o", path]
            subprocess.run(command, input=code.encode(), check=True)
        return _Kernel(ctypes.CDLL(str(path)).launch)

    def _session_class(self):
        fake = self

        class Session(onnxruntime.InferenceSession):
            def __init__(self, graph, settings, providers, **_):
                self.stack = dict(p if isinstance(p, tuple) else (p, {}) for p in providers)
                self.has_lstm = b"hidden_size" in graph
                super().__init__(graph, settings, providers=[CPU])
                fake.sessions.extend([self] * (CUDA in self.stack))

            def get_providers(self):  # as the real one does, it drops what fails to load
                return [*(name for name in self.stack if name in fake.working), CPU]

            def get_provider_graph_assignment_info(self):
                return []

            def run(self, names, inputs):
                fake.shapes.update([inputs["signal"].shape] * (CUDA in self.stack))
                return super().run(names, inputs)

            def io_binding(self):
                binding = super().io_binding()

                def on_cpu(bind):
                    def bind_on_cpu(name, device, index, data_type, shape, address):
                        assert (device, str(index)) == ("cuda", self.stack[CUDA]["device_id"])
                        fake.shapes.update([shape] * (name == "signal"))
                        bind(name, "cpu", 0, data_type, shape, address)

                    return bind_on_cpu

                binding.bind_input = on_cpu(binding.bind_input)
                binding.bind_output = on_cpu(binding.bind_output)
                return binding

            def run_with_iobinding(self, binding, options):
                (address,) = {each["user_compute_stream"] for each in self.stack.values()}
                work, run = _streams[int(address)].work, super().run_with_iobinding
                work.append(lambda: run(binding, options))
                if options.get_run_config_entry(DO_NOT_WAIT) == "1":
                    assert not self.has_lstm, "on a real GPU, freeing this session would abort"
                if fake.gives_nan:
                    work.append(lambda: ctypes.memset(binding.get_outputs()[0].data_ptr(), 255, 2))

        return Session


class _Memory:
    def __init__(self, size):
        self.values = np.full(size, 0xFF, np.uint8)
        self.ptr, self.size = self.values.ctypes.data, size


class _Kernel:
    def __init__(self, launch):
        self._launch = launch
        launch.restype = ctypes.c_bool

    def compile(self):
        """It has been."""

    def __call__(self, grid, block, arguments):
        def run():
            values = [np.array(argument) for argument in arguments]
            addresses = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            assert self._launch(*grid, *block, addresses), "the threads part ways at a barrier"

        _current.stream.work.append(run)
