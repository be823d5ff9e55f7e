"""The model store: each model converted once, and kept under the hash of its content.

store.json                      {"format": 1}
names/<name>                    the hash that an installed basecalling model's name stands for
modification_names/<name>       the same for modified-base models
content/<hash>/                 the model's own files, so any release can convert them again
cache/<hash>/v<N>-<type>.onnx   graphs; with engines/, safe to delete
engines/<key>/                  TensorRT engines
tuning/                         what `edged tune` found
"""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edged.core import durable
from edged.core.errors import ModelError, cause
from edged.networks.config import ModelConfig, parse_config
from edged.networks.modification_config import (
    LEVELS,
    ModificationConfig,
    describes_modifications,
    parse_modification_config,
)
from edged.networks.source import CONFIG, Config, ModelSource, Parser, load_source, read_source

STORE_FORMAT = 1
GRAPH_VERSION = 2  # raise it whenever graph.py would write other bytes
MODIFICATION_GRAPH_VERSION = 1  # the same for modification_graph.py

_NAMES = "names"
_MODIFICATION_NAMES = "modification_names"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    config: ModelConfig
    digest: str

    @property
    def name(self) -> str:
        return self.config.name


@dataclass(frozen=True)
class ModificationModel:
    config: ModificationConfig
    digest: str

    @property
    def name(self) -> str:
        return self.config.name


_AnySource = ModelSource[ModelConfig | ModificationConfig]


def _parse_any(content: bytes, name: str, origin: str) -> ModelConfig | ModificationConfig:
    parse = parse_modification_config if describes_modifications(content) else parse_config
    return parse(content, name, origin)


class ModelStore:
    def __init__(self, root: Path) -> None:
        self.root = root.absolute()
        self._reported: set[str] = set()
        marker = self.root / "store.json"
        try:
            found = json.loads(marker.read_bytes())["format"]
        except (FileNotFoundError, NotADirectoryError):
            return
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{marker} cannot be read: {cause(error)}. Check its permissions, or delete it."
            ) from error
        if found != STORE_FORMAT:
            raise ModelError(
                f"{self.root} is a model store of format {found}, and this release reads format "
                f"{STORE_FORMAT}. Upgrade edged, or choose another --models-directory."
            )

    def add(self, path: Path) -> Model:
        """Check a model folder or zip and keep its content, without installing its name."""
        source = load_source(path)
        return Model(source.config, self._added(source))

    def add_modification(self, path: Path) -> ModificationModel:
        source = read_source(path, parse_modification_config)
        return ModificationModel(source.config, self._added(source))

    def install(self, path: Path) -> Model:
        """Add and convert a model, and let its name, its tier and `auto` find it."""
        source = load_source(path)
        model = Model(source.config, source.digest())
        self._install(source, model)
        return model

    def install_any(self, path: Path) -> Model | ModificationModel:
        """Install a basecalling model or a modified-base model, whichever `path` holds."""
        source = read_source(path, _parse_any)
        model: Model | ModificationModel
        if isinstance(source.config, ModificationConfig):
            model = ModificationModel(source.config, source.digest())
        else:
            model = Model(source.config, source.digest())
        self._install(source, model)
        return model

    def installed(self) -> list[Model]:
        """The basecalling models."""
        return [Model(*each) for each in self._named(_NAMES, parse_config)]

    def installed_modifications(self) -> list[ModificationModel]:
        named = self._named(_MODIFICATION_NAMES, parse_modification_config)
        return [ModificationModel(*each) for each in named]

    def graph(self, model: Model, precision: str) -> Path:
        path = self._cache(model) / f"v{GRAPH_VERSION}-{precision}.onnx"
        if not path.is_file():
            from edged.networks.graph import build_graph  # onnx is slow to import

            graph = build_graph(model.config.architecture, self._weights(model), precision)
            self._write(path, graph)
        return path

    def modification_graph(self, model: ModificationModel) -> Path:
        path = self._cache(model) / f"v{MODIFICATION_GRAPH_VERSION}-float32.onnx"
        if not path.is_file():
            from edged.networks.modification_graph import build_modification_graph

            graph = build_modification_graph(model.config.architecture, self._weights(model))
            self._write(path, graph)
        return path

    def kmer_levels(self, model: ModificationModel) -> NDArray[np.float32] | None:
        """The signal that the model expects of each k-mer, if it wants reads rescaled to that."""
        return self._weights(model)[LEVELS] if model.config.architecture.has_levels else None

    def verify(self, model: Model | ModificationModel) -> None:
        if not self._is_intact(model.digest, model.name):
            raise ModelError(
                f"{self._content(model.digest)} is damaged. Import {model.name} again."
            )

    def engine_folder(self, key: str) -> Path:
        with self._writing():
            durable.make_folder(self.root / "engines" / key)
        return self.root / "engines" / key

    def _added(self, source: _AnySource) -> str:
        if not self._content(digest := source.digest()).is_dir():
            self._keep(source, digest)
        return digest

    def _install(self, source: _AnySource, model: Model | ModificationModel) -> None:
        if not self._is_intact(model.digest, model.name):
            self._keep(source, model.digest)
        if isinstance(model, Model):
            self.graph(model, "float32")
        else:
            self.modification_graph(model)
        names = _NAMES if isinstance(model, Model) else _MODIFICATION_NAMES
        self._write(self.root / names / model.name, model.digest.encode())

    def _named(self, names: str, parse: Parser[Config]) -> Iterator[tuple[Config, str]]:
        for link in sorted((self.root / names).glob("[!.]*")):
            try:
                digest = link.read_text(errors="replace").strip()
                config = self._content(digest) / CONFIG
                yield parse(config.read_bytes(), link.name, str(config)), digest
            except (OSError, ValueError, ModelError) as error:
                if link.name not in self._reported:
                    self._reported.add(link.name)
                    log.warning("%s is damaged (%s). Import the model again.", link, cause(error))

    def _weights(self, model: Model | ModificationModel) -> dict[str, NDArray[np.float32]]:
        source = read_source(self._content(model.digest), _parse_any, model.name)
        if source.digest() != model.digest:
            raise ModelError(f"{source.origin} has been altered. Import {model.name} again.")
        return source.weights()

    def _write(self, path: Path, content: bytes) -> None:
        with self._writing():
            durable.make_folder(path.parent)
            durable.replace_file(path, content)

    def _keep(self, source: _AnySource, digest: str) -> None:
        source.weights()  # refuse a broken model before any of it is stored
        target = self._content(digest)
        staging = target.with_name(f".{digest}.{os.getpid()}")
        with self._writing():
            try:
                durable.make_folder(staging)
                durable.replace_file(self.root / "store.json", b'{"format": %d}\n' % STORE_FORMAT)
                for name, content in source.files.items():
                    (staging / name).write_bytes(content)
                    durable.sync(staging / name)
                durable.sync(staging)
                if target.is_dir() and not self._is_intact(digest, source.config.name):
                    shutil.rmtree(target)
                staging.rename(target)
                durable.sync(target.parent)
            except OSError:
                # Another process may have just stored it.
                if not self._is_intact(digest, source.config.name):
                    raise
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def _is_intact(self, digest: str, name: str) -> bool:
        folder = self._content(digest)
        try:
            return folder.is_dir() and read_source(folder, _parse_any, name).digest() == digest
        except ModelError:
            return False

    def _content(self, digest: str) -> Path:
        return self.root / "content" / digest

    def _cache(self, model: Model | ModificationModel) -> Path:
        return self.root / "cache" / model.digest

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise ModelError(
                f"The model store {self.root} cannot be written: {cause(error)}. "
                "Make room, or choose another folder with --models-directory."
            ) from error
