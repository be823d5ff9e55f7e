"""Opens an engine as `edged tune` found best, wherever the user has left a choice open."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from edged.basecall.engine import Engine, open_engine
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU
from edged.core.devices import parse_device
from edged.core.errors import DeviceError
from edged.core.text import counted
from edged.networks.store import Model, ModelStore
from edged.pipeline.hardware import find_devices
from edged.pipeline.tunings import Setting, TuningError, Tunings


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
            return Opened(open_with(tuned.setting, model, store, options), tuned=True)
    except TuningError as error:
        warnings.append(str(error))
    except DeviceError as error:
        warnings.append(
            f"The setting in {tunings.path(model, processor)} no longer works, so default settings "
            f"are used. Run `edged tune {model.name}` again. {error}"
        )
    engine = open_engine(model, store, options)
    engine.warnings += warnings
    return Opened(engine, tuned=False)


def open_with(setting: Setting, model: Model, store: ModelStore, options: EngineOptions) -> Engine:
    on_cpu = setting.provider == "cpu"
    detail = setting.workers if on_cpu else options.device.partition(":")[2]
    options = replace(
        options,
        device=f"{setting.provider}:{detail}" if detail else setting.provider,
        precision=setting.precision,
        batch_chunks=setting.batch_chunks,
    )
    engine = open_engine(model, store, options)
    engine.lanes = setting.workers or engine.lanes
    return engine


def limit_threads(engine: Engine, device: str, most: int) -> None:
    """On the CPU, unless `device` gives their number."""
    if engine.provider == CPU and not parse_device(device).names_workers:
        engine.lanes = min(engine.lanes, most)
