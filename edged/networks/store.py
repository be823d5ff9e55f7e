"""The model store: each model converted once, and kept under the hash of its content.

store.json                      {"format": 1}
names/<name>                    the hash that an installed name stands for
content/<hash>/                 the model's own files, so any release can convert them again
cache/<hash>/v<N>-<type>.onnx   graphs; with engines/, safe to delete
engines/<key>/                  TensorRT engines
"""

import json
import logging
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from edged.core import durable
from edged.core.errors import ModelError, cause
from edged.networks.config import ModelConfig, parse_config
from edged.networks.source import CONFIG, ModelSource, load_source

STORE_FORMAT = 1
GRAPH_VERSION = 2  # raise it whenever graph.py would write other bytes

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Model:
    config: ModelConfig
    digest: str

    @property
    def name(self) -> str:
        return self.config.name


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
        model = Model(source.config, source.digest())
        if not self._content(model.digest).is_dir():
            self._keep(source, model)
        return model

    def install(self, path: Path) -> Model:
        """Add and convert a model, and let its name, its tier and `auto` find it."""
        source = load_source(path)
        model = Model(source.config, source.digest())
        if not self._is_intact(model):
            self._keep(source, model)
        self.graph(model, "float32")
        with self._writing():
            durable.make_folder(self.root / "names")
            durable.replace_file(self.root / "names" / model.name, model.digest.encode())
        return model

    def installed(self) -> list[Model]:
        models = []
        for link in sorted((self.root / "names").glob("[!.]*")):
            try:
                digest = link.read_text(errors="replace").strip()
                config = self._content(digest) / CONFIG
                parsed = parse_config(config.read_bytes(), link.name, str(config))
                models.append(Model(parsed, digest))
            except (OSError, ValueError, ModelError) as error:
                if link.name not in self._reported:
                    self._reported.add(link.name)
                    log.warning("%s is damaged (%s). Import the model again.", link, cause(error))
        return models

    def graph(self, model: Model, precision: str) -> Path:
        path = self._cache(model) / f"v{GRAPH_VERSION}-{precision}.onnx"
        if not path.is_file():
            from edged.networks.graph import build_graph  # onnx is slow to import

            source = load_source(self._content(model.digest), model.name)
            if source.digest() != model.digest:
                raise ModelError(f"{source.origin} has been altered. Import {model.name} again.")
            graph = build_graph(model.config.architecture, source.weights(), precision)
            with self._writing():
                durable.make_folder(path.parent)
                durable.replace_file(path, graph)
        return path

    def verify(self, model: Model) -> None:
        if not self._is_intact(model):
            raise ModelError(
                f"{self._content(model.digest)} is damaged. Import {model.name} again."
            )

    def engine_folder(self, key: str) -> Path:
        with self._writing():
            durable.make_folder(self.root / "engines" / key)
        return self.root / "engines" / key

    def _keep(self, source: ModelSource, model: Model) -> None:
        source.weights()  # refuse a broken model before any of it is stored
        target = self._content(model.digest)
        staging = target.with_name(f".{model.digest}.{os.getpid()}")
        with self._writing():
            try:
                durable.make_folder(staging)
                durable.replace_file(self.root / "store.json", b'{"format": %d}\n' % STORE_FORMAT)
                for name, content in source.files.items():
                    (staging / name).write_bytes(content)
                    durable.sync(staging / name)
                durable.sync(staging)
                if target.is_dir() and not self._is_intact(model):
                    shutil.rmtree(target)
                staging.rename(target)
                durable.sync(target.parent)
            except OSError:
                if not self._is_intact(model):  # else another process has just stored it
                    raise
            finally:
                shutil.rmtree(staging, ignore_errors=True)

    def _is_intact(self, model: Model) -> bool:
        folder = self._content(model.digest)
        try:
            return folder.is_dir() and load_source(folder, model.name).digest() == model.digest
        except ModelError:
            return False

    def _content(self, digest: str) -> Path:
        return self.root / "content" / digest

    def _cache(self, model: Model) -> Path:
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
