"""What `edged doctor --gpu` checks and measures. It needs no model and no data."""

import tempfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

import onnxruntime

from edged import __version__
from edged.basecall import providers
from edged.basecall.engine import chosen_gpus
from edged.basecall.gpu import benchmark, decoder, memory
from edged.basecall.gpu.stand_ins import SIZES, stand_in
from edged.basecall.options import EngineOptions
from edged.basecall.providers import TENSORRT, Gpu
from edged.core.devices import parse_device
from edged.core.errors import DeviceError, EdgedError, UsageError
from edged.live.checks import FAILURE, OK, WARNING

DECODER_SHARE = 0.15  # of the network's time, at most

_SMALL_BOARD_SIZES = ("fast", "hac")
_SEE_MANUAL = "See docs/gpu.md."


class Measured(NamedTuple):
    """A Finding, with its numbers."""

    check: str
    result: str
    detail: str
    fix: str = ""
    figures: dict[str, Any] | None = None


def examine_gpus(device: str) -> Iterator[Measured]:
    request = parse_device(device)
    if request.kind == "cpu":
        raise UsageError(f"--gpu cannot examine the device {device}. Add `-x auto`.")
    try:
        gpus = chosen_gpus(providers.find_gpus(), request)
        for gpu in gpus:
            yield _description(gpu)
    except DeviceError as error:
        fix = "Check the driver with `nvidia-smi`, and the permissions with `edged doctor`."
        yield Measured("GPU", FAILURE, f"It cannot be examined: {error}.", fix)
        return
    kinds = [request.kind]
    if request.kind == "auto":
        kinds = ["cuda"] + ["tensorrt"] * (TENSORRT in onnxruntime.get_available_providers())
    with tempfile.TemporaryDirectory() as scratch:
        for gpu in gpus:
            yield from (_decoder(gpu, size) for size in SIZES)
            for kind in kinds:
                for size in SIZES:
                    findings = list(_benchmarks(gpu, kind, size, Path(scratch)))
                    if findings[0].result == FAILURE and kind != kinds[0]:
                        # The GPU build lists TensorRT whether or not it is installed.
                        fix = "CUDA does not need it. To compare the two, install TensorRT."
                        yield findings[0]._replace(result=WARNING, fix=fix)
                        break
                    yield from findings


def _description(gpu: Gpu) -> Measured:
    available_bytes = providers.available_bytes(gpu)
    detail = (
        f"{gpu.name}, sm_{gpu.capability[0]}{gpu.capability[1]}, {gpu.multiprocessors} "
        f"multiprocessors, {available_bytes / 1e9:.1f} GB available"
        f"{' with the CPU' * gpu.shares_memory}, ONNX Runtime {onnxruntime.__version__}."
    )
    figures = {
        **asdict(gpu),
        "available_bytes": available_bytes,
        "edged": __version__,
        "platform": providers.platform_facts(onnxruntime.__version__, gpu),
    }
    return Measured(f"GPU {gpu.index}", OK, detail, figures=figures)


def _decoder(gpu: Gpu, size: str) -> Measured:
    check = f"GPU {gpu.index} decoder, {SIZES[size].transitions // 4} states"
    try:
        share = decoder.prove(gpu, stand_in(size).config)
    except DeviceError as error:
        return Measured(check, FAILURE, f"The CPU must decode, because {error}.", _SEE_MANUAL)
    detail = f"It agrees with the CPU on {share:.1%} of steps, and refuses NaN."
    return Measured(check, OK, detail, figures={"agreement": share})


def _benchmarks(gpu: Gpu, kind: str, size: str, scratch: Path) -> Iterator[Measured]:
    name, model = f"GPU {gpu.index} {kind}, {size}-sized", stand_in(size)
    options = EngineOptions(f"{kind}:{gpu.index}")
    try:
        figures = benchmark.run(gpu, model, options, scratch)
        yield _speed(name, figures)
        if figures.fused_lstm:
            on_cudnn = replace(options, fused_lstm=False, batch_chunks=figures.batch_chunks)
            yield _lstm(name, figures, benchmark.run(gpu, model, on_cudnn, scratch))
        if size in _SMALL_BOARD_SIZES:
            if figures.memory_bytes > memory.SMALL_BOARD_BYTES:
                small = replace(options, memory_bytes=memory.SMALL_BOARD_BYTES)
                figures = benchmark.run(gpu, model, small, scratch)
            yield _memory(name, figures)
    except EdgedError as error:
        yield Measured(name, FAILURE, "The benchmark failed.", str(error))


def _speed(name: str, figures: benchmark.Figures) -> Measured:
    share = figures.decode_seconds / figures.network_seconds
    detail = (
        f"{figures.samples_per_second / 1e6:,.1f} million samples/s in batches of "
        f"{figures.batch_chunks}. The decoder takes {share:.1%} of the network's time."
    )
    fix = " ".join(figures.warnings)
    if not fix and share >= DECODER_SHARE:
        fix = f"It should take under {DECODER_SHARE:.0%}. Calls are not affected; please report it."
    numbers = {**asdict(figures), "decoder_share": share}
    return Measured(name, WARNING if fix else OK, detail, fix, numbers)


def _lstm(name: str, fused: benchmark.Figures, cudnn: benchmark.Figures) -> Measured:
    gain = (cudnn.network_seconds / cudnn.batch_chunks) / (
        fused.network_seconds / fused.batch_chunks
    )
    detail = f"With edged's LSTM kernel the network is {gain:.1f} times as fast as with cuDNN's."
    fix = "" if gain > 1 else "cuDNN is the faster on this GPU; please report it."
    numbers = {**asdict(cudnn), "gain": gain}
    return Measured(f"{name}, beside cuDNN", WARNING if fix else OK, detail, fix, numbers)


def _memory(name: str, figures: benchmark.Figures) -> Measured:
    detail = (
        f"{figures.memory_bytes / 1e9:.2f} GB on the host and the GPU together, for "
        f"{figures.samples_per_second / 1e6:,.1f} million samples/s in batches of "
        f"{figures.batch_chunks}."
    )
    fix = ""
    if figures.memory_bytes > memory.SMALL_BOARD_BYTES:
        fix = "Close other programs and measure again. If it stays, set a smaller batch size."
    check = f"{name}, in {memory.SMALL_BOARD_BYTES / 1e9:g} GB"
    return Measured(check, FAILURE if fix else OK, detail, fix, asdict(figures))
