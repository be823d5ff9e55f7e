"""Opens an engine as `edged tune` found best, wherever the user has left a choice open."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edged.basecall import providers
from edged.basecall.chunks import Chunking
from edged.basecall.engine import Engine, open_engine
from edged.basecall.gpu import memory
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU
from edged.core.devices import parse_device
from edged.core.errors import DeviceError
from edged.core.text import counted
from edged.networks.store import Model, ModelStore
from edged.pipeline.hardware import find_devices
from edged.pipeline.tunings import MOST_BATCH_CHUNKS, ON_CPU, Setting, TuningError, Tunings

# Each thread holds a batch's activations, and the memory is MinKNOW's first.
MOST_LIVE_THREADS = 8


class Opened(NamedTuple):
    engine: Engine
    tuned: bool

    @property
    def description(self) -> str:
        engine = self.engine
        return (
            f"{engine.model.name} on {engine.provider} in {engine.precision}, batches of "
            f"{engine.batch_chunks}, {counted(engine.lanes, 'worker')}"
            f"{', as tuned' if self.tuned else ''}"
        )


def open_tuned(model: Model, store: ModelStore, options: EngineOptions, board_root: Path) -> Opened:
    """A tuning that cannot be used costs a warning, and the engine opens without it."""
    tunings, warnings = Tunings(store.root, board_root), []
    processor = next(iter(find_devices(options.device).values()))
    try:
        if tuned := tunings.find(model, processor, options):
            engine = open_with(tuned.setting, model, store, options)
            if engine.batch_chunks != tuned.setting.batch_chunks and not options.batch_chunks:
                engine.warnings.append(
                    f"{model.name} is tuned for batches of {tuned.setting.batch_chunks}, and there "
                    f"is memory for {engine.batch_chunks}. Close other programs, or tune it again."
                )
            return Opened(engine, tuned=True)
    except TuningError as error:
        warnings.append(str(error))
    except DeviceError as error:
        warnings.append(
            f"The setting in {tunings.path(model, processor)} no longer works, so default settings "
            f"are used. Run `edged tune {model.name}` again. {error}"
        )
    opened = Opened(open_engine(model, store, options), tuned=False)
    if opened.engine.provider == CPU and processor != ON_CPU:  # the CPU has a tuning of its own
        warnings += opened.engine.warnings
        opened = open_tuned(model, store, replace(options, device="cpu"), board_root)
    opened.engine.warnings[:] = dict.fromkeys(warnings + opened.engine.warnings)
    return opened


def open_with(setting: Setting, model: Model, store: ModelStore, options: EngineOptions) -> Engine:
    on_cpu, batch_chunks = setting.provider == "cpu", setting.batch_chunks
    if batch_chunks and not on_cpu and not options.batch_chunks:
        batch_chunks = min(batch_chunks, _room_chunks(model, setting.precision, options))
    detail = setting.workers if on_cpu else options.device.partition(":")[2]
    device = f"{setting.provider}:{detail}" if detail else setting.provider
    options = replace(
        options, device=device, precision=setting.precision, batch_chunks=batch_chunks
    )
    engine = open_engine(model, store, options)
    engine.lanes = setting.workers or engine.lanes
    return engine


def _room_chunks(model: Model, precision: str, options: EngineOptions) -> int:
    """A Jetson may have been tuned while idle, and too large a batch takes MinKNOW's memory."""
    chunking = Chunking.for_model(model.config, options.chunk_samples, options.overlap_samples)
    for gpu in providers.find_gpus():
        if gpu.shares_memory:
            # Only the memory is to limit it, and not the estimate of what the GPU can use.
            vast = replace(gpu, multiprocessors=MOST_BATCH_CHUNKS)
            architecture, allowed_bytes = model.config.architecture, options.memory_bytes
            return memory.batch_chunks(vast, architecture, chunking, precision, allowed_bytes)
    return MOST_BATCH_CHUNKS


def limit_threads(engine: Engine, device: str, most: int) -> None:
    """On the CPU, unless `device` gives their number."""
    if engine.provider == CPU and not parse_device(device).names_workers:
        engine.lanes = min(engine.lanes, most)
