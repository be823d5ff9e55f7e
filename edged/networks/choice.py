"""Turns the MODEL argument into a model for each run."""

import difflib
from pathlib import Path

from edged.core.errors import ModelError, UsageError
from edged.core.locations import bundled
from edged.core.text import natural_order
from edged.core.types import RunInfo
from edged.networks.catalogue import (
    DEMO_MODEL,
    RATE_TOLERANCE_HERTZ,
    TIERS,
    Chemistry,
    load_catalogue,
    tier_of,
)
from edged.networks.store import Model, ModelStore

_AUTO_PREFERENCE = ("hac", "fast", "sup")


class ModelChooser:
    """A name or a path is resolved at once; `auto` and the tiers, for each run as it comes."""

    def __init__(self, request: str, store: ModelStore) -> None:
        self.store = store
        self.change(request)

    def change(self, request: str) -> None:
        tiers = _AUTO_PREFERENCE if request.lower() == "auto" else (request.lower(),)
        self.fixed = None if tiers[0] in TIERS else self._named(request)
        self._tiers = tiers

    def choose(self, run: RunInfo) -> Model:
        model = self.best_of(candidates := self.candidates(run))
        return model or candidates[0]

    def candidates(self, run: RunInfo) -> list[Model]:
        """One model or more: for `auto`, the newest of each installed tier, fastest first."""
        if self.fixed:
            return [self.fixed]
        if run.simulated:
            return [self._named(DEMO_MODEL)]
        chemistry = load_catalogue().chemistry(run)
        if chemistry is None:
            raise ModelError(
                f"No model is known for {run.describe_chemistry()}. Give a model's name or "
                "folder in place of a tier; `edged models list` shows the names."
            )
        suitable = [model for model in self.store.installed() if chemistry.suits(model.config)]
        by_tier = ([m for m in suitable if tier_of(m.name) == tier] for tier in TIERS)
        if models := [model for group in by_tier if (model := self.best_of(group))]:
            return models
        raise ModelError(self._missing(chemistry))

    def best_of(self, candidates: list[Model]) -> Model | None:
        """The newest model of the most wanted tier. An experimental one is the last resort."""
        for tier in self._tiers:
            if models := [model for model in candidates if tier_of(model.name) == tier]:
                return max(models, key=_preference)
        return None

    def _named(self, request: str) -> Model:
        if request == DEMO_MODEL:
            return self.store.add(bundled("models") / DEMO_MODEL)
        installed = {model.name: model for model in self.store.installed()}
        if request and Path(request).exists():
            return self.store.add(Path(request))
        if request in installed:
            return installed[request]
        if load_catalogue().official(request):
            raise ModelError(f"The model {request} is not installed. {how_to_install(request)}")
        close = difflib.get_close_matches(request, [*installed, *TIERS, "auto"], 1)
        raise UsageError(
            f"The model {request!r} is neither a path that exists nor an installed name. "
            + (f"Did you mean {close[0]}?" if close else "`edged models list` shows the names.")
        )

    def _missing(self, chemistry: Chemistry) -> str:
        usable = [model.name for model in chemistry.models if model.supported]
        names = [name for tier in self._tiers for name in usable if tier_of(name) == tier]
        wanted = "model" if len(self._tiers) > 1 else f"{self._tiers[0]} model"
        if not names:
            return f"edged cannot run any {wanted} for {chemistry.name}. Call this run with Dorado."
        return f"No {wanted} for {chemistry.name} is installed. {how_to_install(names[0])}"


def _preference(model: Model) -> tuple[bool, list[tuple[int, str]]]:
    return not model.config.experimental, natural_order(model.name.partition("@")[2])


def how_to_install(name: str) -> str:
    return (
        f"Run `edged models fetch {name}`. Offline, bring "
        f"{load_catalogue().download_url}/{name}.zip and run `edged models import {name}.zip`, "
        "or import it from a USB drive under Controls."
    )


def mismatch(model: Model, run: RunInfo) -> str | None:
    """A warning, if a model that was named outright looks wrong for this run."""
    catalogue = load_catalogue()
    intended = [c for c in catalogue.chemistries if c.suits(model.config)]
    actual = catalogue.chemistry(run)
    rate_hertz = model.config.sample_rate_hertz or (intended and intended[0].sample_rate_hertz)
    if (model.name == DEMO_MODEL) != run.simulated:
        made_for = "simulated signal" if model.name == DEMO_MODEL else "real signal"
    elif intended and actual and actual not in intended:
        made_for = intended[0].name
    elif actual and actual.is_rna != model.config.is_rna:
        made_for = "RNA" if model.config.is_rna else "DNA"
    elif rate_hertz and abs(rate_hertz - run.sample_rate_hertz) > RATE_TOLERANCE_HERTZ:
        made_for = f"{rate_hertz} Hz"
    else:
        return None
    return (
        f"The model {model.name} is for {made_for}, but run {run.run_id[:8]} has "
        f"{run.describe_chemistry()}. It is used as asked, and its calls may be wrong."
    )
