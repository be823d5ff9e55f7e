"""Which official models suit which flow cell, kit and sample rate (models/catalogue.toml)."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import tomli

from edged.core.errors import UsageError, cause
from edged.core.locations import bundled
from edged.core.types import RunInfo
from edged.networks.architecture import FACTORISED_LSTM, LSTM, TRANSFORMER
from edged.networks.config import ModelConfig

TIERS = ("fast", "hac", "sup")
DEMO_MODEL = "simulated_demo_fast@v1.0.0"
RATE_TOLERANCE_HERTZ = 100

_FAMILIES = (LSTM, FACTORISED_LSTM, TRANSFORMER, "rna")


@dataclass(frozen=True)
class OfficialModel:
    name: str
    sha256: str  # of the zip
    family: str  # of its network, or rna

    @property
    def supported(self) -> bool:
        return self.family in _FAMILIES  # a newer catalogue may name others


@dataclass(frozen=True)
class Chemistry:
    name: str
    sample_rate_hertz: int
    flow_cells: tuple[str, ...]
    kits: tuple[str, ...]
    model_prefix: str
    models: tuple[OfficialModel, ...]  # within a tier, the newest first

    @property
    def is_rna(self) -> bool:
        return self.model_prefix.startswith("rna")

    def describes(self, run: RunInfo) -> bool:
        return (
            run.flow_cell_product_code.strip().upper() in self.flow_cells
            and run.sequencing_kit.strip().upper() in self.kits
            and abs(run.sample_rate_hertz - self.sample_rate_hertz) <= RATE_TOLERANCE_HERTZ
        )

    def suits(self, model: ModelConfig) -> bool:
        # Only models from before the 5 kHz chemistry leave their rate out.
        rate_hertz = model.sample_rate_hertz or 4000
        return model.name.startswith(self.model_prefix) and rate_hertz == self.sample_rate_hertz


@dataclass(frozen=True)
class Catalogue:
    download_url: str
    licence: str
    chemistries: tuple[Chemistry, ...]
    chunk_samples: dict[str, int]  # by model, where its own default is measurably worse

    def chemistry(self, run: RunInfo) -> Chemistry | None:
        return next((chemistry for chemistry in self.chemistries if chemistry.describes(run)), None)

    def official(self, name: str) -> OfficialModel | None:
        models = (model for chemistry in self.chemistries for model in chemistry.models)
        return next((model for model in models if model.name == name), None)


def tier_of(model_name: str) -> str | None:
    found = re.search(r"(?:^|_)(fast|hac|sup)(?:@|$)", model_name)
    return found[1] if found else None


@cache
def load_catalogue(path: Path | None = None) -> Catalogue:
    path = path or bundled("models") / "catalogue.toml"
    try:
        return _parse(tomli.loads(path.read_text("utf-8-sig")))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise UsageError(
            f"{path} is not a catalogue: {cause(error)}. Start from a copy of edged's own."
        ) from error


def _parse(content: dict[str, Any]) -> Catalogue:
    chemistries = tuple(
        Chemistry(
            table["name"],
            table["sample_rate_hertz"],
            tuple(table["flow_cells"]),
            tuple(table["kits"]),
            table["model_prefix"],
            tuple(OfficialModel(**model) for model in table["models"]),
        )
        for table in content["chemistry"]
    )
    return Catalogue(
        content["download_url"], content["licence"], chemistries, content["chunk_samples"]
    )
