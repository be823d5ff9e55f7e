"""Arguments that several commands share."""

import math
import os
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from edged.core.errors import UsageError
from edged.core.locations import SERVICE_SETTINGS, default_models_directory, default_state_directory
from edged.networks.store import ModelStore


class Precision(str, Enum):
    AUTO = "auto"
    INT8 = "int8"
    FLOAT16 = "float16"
    FLOAT32 = "float32"


MODEL_HELP = "auto, fast, hac, sup, a model's name, or the path of a Dorado model folder or zip."
DEVICE_HELP = "auto, cpu[:WORKERS], cuda[:N,M|:all] or tensorrt[:N,M|:all]."
DATA_HELP = "A POD5, FAST5 or BLOW5 file, or a folder of them."

Device = Annotated[str, typer.Option("--device", "-x", help=DEVICE_HELP)]
Recursive = Annotated[bool, typer.Option("--recursive", "-r", help="Look in subfolders too.")]
ChunkSize = Annotated[
    int | None, typer.Option("--chunksize", "-c", help="Samples a chunk. Default: the model's.")
]
Overlap = Annotated[
    int | None, typer.Option("--overlap", help="Samples that chunks share. Default: the model's.")
]
BatchSize = Annotated[
    int, typer.Option("--batchsize", "-b", min=0, max=8192, help="Chunks a batch; 0 chooses.")
]
PrecisionOption = Annotated[
    Precision,
    typer.Option("--precision", help="auto is float16 on a GPU; on the CPU, int8 for LSTMs."),
]
ModelsDirectory = Annotated[
    Path | None,
    typer.Option(
        "--models-directory",
        help="The model store. Default: $EDGED_MODELS, else ~/.local/share/edged/models.",
    ),
]
State = Annotated[
    Path | None, typer.Option("--state", help="The ledger's folder. Default: ~/.local/state/edged.")
]
Config = Annotated[
    Path | None, typer.Option("--config", envvar="EDGED_CONFIG", help="A TOML file of settings.")
]
Port = Annotated[
    int | None, typer.Option("--port", min=0, max=65535, help="The dashboard's. Default: 8790.")
]
BoardRoot = Annotated[
    Path | None, typer.Option("--board-root", help="A prefix for /sys and the board's other files.")
]
SampleData = Annotated[Path | None, typer.Argument(help=f"{DATA_HELP} Default: simulated reads.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_store(directory: Path | None) -> ModelStore:
    return ModelStore(directory or default_models_directory())


def board_root(folder: Path | None) -> Path:
    if folder and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder. Check the path for --board-root.")
    return (folder or Path("/")).absolute()


def finite(value: float | None) -> float | None:
    """A callback for numbers, since a range lets `nan` through."""
    if value is not None and not math.isfinite(value):
        raise typer.BadParameter(f"{value} is not a number that can be used.")
    return value


def settings_file(config: Path | None) -> Path | None:
    """For commands that look at a daemon: the installed service's file, unless another is named."""
    return config or (SERVICE_SETTINGS if os.access(SERVICE_SETTINGS, os.R_OK) else None)


def state_folder(state: Path | None, config: Path | None) -> Path:
    from edged.core.settings import state_in

    file = settings_file(config)
    return state or (file and state_in(file)) or default_state_directory()
