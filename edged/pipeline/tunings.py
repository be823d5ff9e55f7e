"""What `edged tune` found, in the model store: a file for each model, board and power mode.

tuning/<model>/<board>_<processor>_<power mode>.json
"""

import json
import math
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from edged.basecall.chunks import Chunking
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT
from edged.core import durable
from edged.core.devices import MOST_CPU_WORKERS, parse_device
from edged.core.errors import EdgedError, cause
from edged.core.text import counted, path_word
from edged.networks.store import Model
from edged.pipeline import machine

FORMAT = 1
ON_CPU = "cpu"  # the processor that is not a GPU; a GPU goes by its product name
PROVIDERS = {"cpu": CPU, "cuda": CUDA, "tensorrt": TENSORRT}
KINDS = {provider: kind for kind, provider in PROVIDERS.items()}
MOST_BATCH_CHUNKS = 8192


class TuningError(EdgedError):
    """A tuning file is stale or damaged, or cannot be written."""


@dataclass(frozen=True)
class Setting:
    """None leaves a choice to the engine."""

    provider: str  # cpu, cuda or tensorrt
    precision: str
    batch_chunks: int | None = None
    workers: int | None = None  # threads on the CPU; batches under way on a GPU

    def __str__(self) -> str:
        batches = f"batches of {self.batch_chunks}" if self.batch_chunks else ""
        workers = counted(self.workers, "worker") if self.workers else ""
        return ", ".join(filter(None, [f"{self.provider} in {self.precision}", batches, workers]))


@dataclass(frozen=True)
class Tuned:
    setting: Setting
    samples_per_second: float | None  # None if the user's own values make it another setting


class Tunings:
    def __init__(self, store: Path, board_root: Path) -> None:
        self._folder, self._root = store / "tuning", board_root

    def path(self, model: Model, processor: str) -> Path:
        mode = machine.power_mode(self._root) or "default"
        return self._folder / model.name / f"{self._hardware(processor)}_{path_word(mode)}.json"

    def save(
        self, model: Model, processor: str, chunk_samples: int, goal: str, trials: list[Any]
    ) -> Path:
        """`trials` are dataclasses with a setting and its figures, the winner first."""
        record = {
            "format": FORMAT,
            "model": model.name,
            "board": machine.board_name(self._root),
            "processor": processor,
            "power_mode": machine.power_mode(self._root),
            "valid_for": self._facts(model),
            "chunk_samples": chunk_samples,
            "goal": goal,
            "trials": list(map(asdict, trials)),
        }
        path = self.path(model, processor)
        self.make_folder(model)
        try:
            durable.replace_file(path, json.dumps(record, indent=1).encode())
        except OSError as error:
            raise _unwritable(path, error) from error
        return path

    def make_folder(self, model: Model) -> None:
        try:
            durable.make_folder(self._folder / model.name)
        except OSError as error:
            raise _unwritable(self._folder, error) from error

    def find(self, model: Model, processor: str, options: EngineOptions) -> Tuned | None:
        """The best setting that `options` allow, with every value that they give kept."""
        tuned_chunk_samples, ranking = self._load(model, processor)
        request = parse_device(options.device)
        for tuned in ranking:
            found = tuned.setting
            if (
                request.kind in ("auto", found.provider)
                and options.precision in ("auto", found.precision)
                and PROVIDERS[found.provider] not in options.dropped_providers
            ):
                chunking = Chunking.for_model(
                    model.config, options.chunk_samples, options.overlap_samples
                )
                # Memory and cache go by the samples in a batch.
                scaled = (found.batch_chunks or 1) * tuned_chunk_samples // chunking.chunk_samples
                setting = replace(
                    found,
                    batch_chunks=options.batch_chunks or min(max(1, scaled), MOST_BATCH_CHUNKS),
                    workers=request.cpu_workers if request.names_workers else found.workers,
                )
                speeds = {other.setting: other.samples_per_second for other in ranking}
                return Tuned(setting, speeds.get(setting))
        return None

    def _load(self, model: Model, processor: str) -> tuple[int, list[Tuned]]:
        path = self.path(model, processor)
        remedy = f"Default settings are used. Run `edged tune {model.name}` again."
        try:
            record = json.loads(path.read_bytes())
            if record["format"] != FORMAT:
                raise TuningError(
                    f"{path} is a tuning file of format {record['format']!r:.20}, and this release "
                    f"reads format {FORMAT}. {remedy}"
                )
            then, now = dict(record["valid_for"]), self._facts(model)
            if changes := [
                f"{name} {then.get(name, 'none')}, now {now.get(name, 'none')}"
                for name in {**then, **now}
                if then.get(name) != now.get(name)
            ]:
                raise TuningError(f"{path} is stale: it is for {'; '.join(changes)}. {remedy}")
            kept = (trial for trial in record["trials"] if not trial["rejection"])
            chunk_samples = _whole(record, "chunk_samples", math.inf)
            return chunk_samples, [_parse(trial, processor) for trial in kept]
        except (FileNotFoundError, NotADirectoryError):
            if other := next(path.parent.glob(f"{self._hardware(processor)}_*.json"), None):
                mode = machine.power_mode(self._root) or "an unknown one"
                raise TuningError(
                    f"{other} is for another power mode, and the board is in {mode}. {remedy}"
                ) from None
            return 0, []
        except (OSError, ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            why = f"it lacks {error}" if isinstance(error, KeyError) else cause(error)
            raise TuningError(f"The tuning file {path} cannot be read: {why}. {remedy}") from error

    def _hardware(self, processor: str) -> str:
        return f"{path_word(machine.board_name(self._root), 80)}_{path_word(processor, 60)}"

    def _facts(self, model: Model) -> dict[str, str]:
        own = {"weights": model.digest[:12], "cores": str(machine.cores())}
        return own | machine.software(self._root)


def _parse(trial: dict[str, Any], processor: str) -> Tuned:
    values = trial["setting"]
    setting = Setting(
        values["provider"],
        values["precision"],
        _whole(values, "batch_chunks", MOST_BATCH_CHUNKS),
        _whole(values, "workers", MOST_CPU_WORKERS),
    )
    if (setting.provider, setting.precision) not in variants(processor):
        raise ValueError(f"{processor} cannot run {setting}")
    return Tuned(setting, _whole(trial, "samples_per_second", math.inf))


def variants(processor: str) -> list[tuple[str, str]]:
    """Providers and precisions. CUDA is first, since TensorRT may spend minutes on an engine."""
    if processor == ON_CPU:
        return [("cpu", "int8"), ("cpu", "float32")]
    return [(kind, exact) for exact in ("float16", "float32") for kind in ("cuda", "tensorrt")]


def _whole(values: dict[str, Any], name: str, most: float) -> int:
    if type(value := values[name]) is not int or not 1 <= value <= most:
        raise ValueError(f"{name} cannot be {value!r:.20}")
    return value


def _unwritable(path: Path, error: OSError) -> TuningError:
    return TuningError(
        f"{path} cannot be written: {cause(error)}. "
        "Make room, or choose another folder with --models-directory."
    )
