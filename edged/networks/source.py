"""A model as Oxford Nanopore publishes it: a folder, or a zip of one."""

import hashlib
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from edged.core.errors import ModelError, UsageError, cause
from edged.networks.config import ModelConfig, parse_config
from edged.networks.modification_config import ModificationConfig
from edged.networks.tensors import read_tensor

CONFIG = "config.toml"
MOST_MODEL_BYTES = 2 << 30

Config = TypeVar("Config", bound=ModelConfig | ModificationConfig, covariant=True)
Parser = Callable[[bytes, str, str], Config]  # from a config's content, a name and an origin


@dataclass(frozen=True)
class ModelSource(Generic[Config]):
    origin: Path
    config: Config
    files: dict[str, bytes]  # the config, and the tensors that it needs

    def digest(self) -> str:
        """The same for a folder and its zip, whatever they are called."""
        digest = hashlib.sha256()
        for name, content in sorted(self.files.items()):
            digest.update(f"{name}\0{len(content)}\0".encode())
            digest.update(content)
        return digest.hexdigest()

    def weights(self) -> dict[str, NDArray[np.float32]]:
        return {
            name: read_tensor(self.files[f"{name}.tensor"], shape, f"{self.origin}/{name}.tensor")
            for name, shape in self.config.architecture.tensor_shapes().items()
        }


def load_source(path: Path, name: str | None = None) -> ModelSource[ModelConfig]:
    """A basecalling model."""
    return read_source(path, parse_config, name)


def read_source(path: Path, parse: Parser[Config], name: str | None = None) -> ModelSource[Config]:
    try:
        if not path.exists():
            raise UsageError(f"{path} does not exist. Give a Dorado model folder or its zip.")
        if path.is_dir():
            # Unzipping by double click often nests the folder in another of the same name.
            configs = [*path.glob(CONFIG)] or [*path.glob(f"*/{CONFIG}")]
            folder = _only(configs, path).parent
            sizes = {file.name: file.stat().st_size for file in folder.iterdir() if file.is_file()}
            return _gather(folder, name or folder.resolve().name, sizes, folder, parse)
        with zipfile.ZipFile(path) as archive:
            members = {Path(m.filename): m.file_size for m in archive.infolist()}
            inner = _only([m for m in members if m.name == CONFIG], path).parent
            sizes = {m.name: size for m, size in members.items() if m.parent == inner}
            root = zipfile.Path(archive, f"{inner}/" if inner.name else "")
            return _gather(path, name or inner.name or path.stem, sizes, root, parse)
    except (ModelError, UsageError):
        raise
    except Exception as error:  # zipfile raises many kinds on corrupt bytes
        raise ModelError(
            f"{path} cannot be read as a model folder or zip: {cause(error)}. "
            "Download the model again."
        ) from error


def _only(configs: list[Path], path: Path) -> Path:
    if len(configs) != 1:
        problem = "holds several models" if configs else f"has no {CONFIG}"
        raise ModelError(f"{path} {problem}. Give the folder or zip of one Dorado model.")
    return configs[0]


def _gather(
    origin: Path, name: str, sizes: dict[str, int], root: Path | zipfile.Path, parse: Parser[Config]
) -> ModelSource[Config]:
    if sum(sizes.values()) > MOST_MODEL_BYTES or sizes[CONFIG] > 1 << 20:
        raise ModelError(
            f"{origin} is larger than a model may be ({MOST_MODEL_BYTES >> 30} GiB, with a config "
            "of 1 MiB). Check that it is a Dorado model."
        )
    files = {CONFIG: (root / CONFIG).read_bytes()}
    # The name goes into file names and headers.
    name = re.sub(r"^[.-]|[^A-Za-z0-9@._-]", "_", name)[:120] or "model"
    config = parse(files[CONFIG], name, f"{origin}/{CONFIG}")
    for tensor in config.architecture.tensor_shapes():
        if (file_name := f"{tensor}.tensor") not in sizes:
            raise ModelError(f"{origin} lacks {file_name}. Copy or download the whole model again.")
        files[file_name] = (root / file_name).read_bytes()
    return ModelSource(origin, config, files)
