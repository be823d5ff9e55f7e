"""ONNX Runtime's execution providers: their options, and the key of the engine cache."""

import ctypes
import hashlib
import json
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from edged.core.errors import DeviceError

TENSORRT = "TensorrtExecutionProvider"
CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"

_WORKSPACE_BYTES = 1 << 30  # newer releases leave it uncapped, and a Jetson's memory is shared
_MULTIPROCESSORS, _INTEGRATED, _MAJOR, _MINOR = 16, 18, 75, 76  # the driver's attributes


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    capability: tuple[int, int] = (0, 0)
    multiprocessors: int = 8
    shares_memory: bool = True  # with the CPU, as on a Jetson


def find_gpus() -> list[Gpu]:
    """Asks the CUDA driver, because a GPU build of ONNX Runtime lists its providers regardless."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count = ctypes.c_int()
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return []
    gpus = []
    for index in range(count.value):
        device, name = ctypes.c_int(), ctypes.create_string_buffer(256)
        driver.cuDeviceGet(ctypes.byref(device), index)
        driver.cuDeviceGetName(name, len(name), device)
        values = {key: ctypes.c_int() for key in (_MAJOR, _MINOR, _MULTIPROCESSORS, _INTEGRATED)}
        for key, value in values.items():
            driver.cuDeviceGetAttribute(ctypes.byref(value), key, device)
        major, minor, multiprocessors, integrated = (value.value for value in values.values())
        text = name.value.decode(errors="replace")
        gpus.append(Gpu(index, text, (major, minor), multiprocessors, bool(integrated)))
    return gpus


def available_bytes(gpu: Gpu) -> int:
    """On a Jetson, CUDA's own figure leaves out the page cache, which the kernel would give up."""
    if gpu.shares_memory:
        return int(psutil.virtual_memory().available)
    driver = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    driver.cuDeviceGet(ctypes.byref(device), gpu.index)
    if code := driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device):
        raise DeviceError(
            f"GPU {gpu.index} is full, or kept for another program (CUDA error {code})"
        )
    driver.cuCtxPushCurrent_v2(context)
    driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
    driver.cuCtxPopCurrent_v2(ctypes.byref(context))
    driver.cuDevicePrimaryCtxRelease_v2(device)
    return free.value


def platform_facts(runtime_version: str, gpu: Gpu) -> dict[str, str]:
    """Everything about this machine that a TensorRT engine is built for."""
    facts = {"onnxruntime": runtime_version, "gpu": gpu.name, "machine": platform.machine()}
    for name in ("/proc/device-tree/model", "/etc/nv_tegra_release"):
        with suppress(OSError):
            facts[name] = Path(name).read_text(errors="replace")
    for major in range(8, 16):
        with suppress(OSError, AttributeError):
            library = ctypes.CDLL(f"libnvinfer.so.{major}")
            facts[f"tensorrt {major}"] = str(library.getInferLibVersion())
    version = ctypes.c_int()
    runtimes = [(f"libcudart.so.{major}", "cudaRuntimeGetVersion") for major in range(11, 16)]
    for name, function in [("libcuda.so.1", "cuDriverGetVersion"), *runtimes]:
        with suppress(OSError, AttributeError):
            getattr(ctypes.CDLL(name), function)(ctypes.byref(version))
            facts[name] = str(version.value)
    return facts


def engine_key(graph: bytes, precision: str, shape: tuple[int, int], facts: dict[str, str]) -> str:
    """ONNX Runtime's own key ignores weights and shapes: two models could share an engine."""
    described = [hashlib.sha256(graph).hexdigest(), precision, shape, _WORKSPACE_BYTES, facts]
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:32]


def cuda_options(gpu: Gpu, stream_address: int | None = None) -> dict[str, str]:
    return {
        **_placement(gpu, stream_address),
        "arena_extend_strategy": "kSameAsRequested",
        "cudnn_conv_algo_search": "HEURISTIC",
    }


def tensorrt_options(
    gpu: Gpu, precision: str, cache: Path, stream_address: int | None = None
) -> dict[str, str]:
    return {
        **_placement(gpu, stream_address),
        "trt_fp16_enable": str(precision == "float16"),
        "trt_layer_norm_fp32_fallback": "True",  # a transformer's squares can overflow float16
        "trt_max_workspace_size": str(_WORKSPACE_BYTES),
        "trt_engine_cache_enable": "True",
        "trt_engine_cache_path": str(cache),
        "trt_timing_cache_enable": "True",
        "trt_timing_cache_path": str(cache),
    }


def _placement(gpu: Gpu, stream_address: int | None) -> dict[str, str]:
    stream = {"user_compute_stream": str(stream_address)} if stream_address else {}
    return {"device_id": str(gpu.index), **stream}
