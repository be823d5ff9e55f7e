"""Turns the names given with --modified-bases into models that suit a basecalling model."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from edged.core.errors import ModelError, UsageError
from edged.core.locations import bundled
from edged.core.text import natural_order
from edged.networks.choice import how_to_install
from edged.networks.modification_catalogue import (
    DEMO_MODIFICATION_MODEL,
    modification_of,
    official_modification_models,
)
from edged.networks.store import Model, ModelStore, ModificationModel

log = logging.getLogger(__name__)


def choose_modification_models(
    names: Sequence[str], model: Model, store: ModelStore
) -> tuple[ModificationModel, ...]:
    """A name is a modification such as 6mA, a model's full name, or the path of its folder or zip.

    The result is in the order A, C, G, T of the bases that the models judge.
    """
    by_base: dict[str, ModificationModel] = {}
    for name in names:
        chosen = _find(name, model, store)
        if chosen.config.is_rna != model.config.is_rna:
            made_for, given = ("RNA", "DNA") if chosen.config.is_rna else ("DNA", "RNA")
            raise UsageError(
                f"{chosen.name} is for {made_for}, but {model.name} calls {given}. "
                "Choose one that `edged models list` shows below the basecalling model."
            )
        other = by_base.setdefault(chosen.config.base, chosen)
        if other != chosen:
            raise UsageError(
                f"{other.name} and {chosen.name} both judge the base {chosen.config.base}. "
                "Choose one model for each base."
            )
        if modification_of(chosen.name, model.name) is None:
            log.warning(
                "%s is not named as a model for %s. It is used as asked, and its calls may be "
                "wrong.",
                chosen.name,
                model.name,
            )
    return tuple(by_base[base] for base in sorted(by_base))


def _find(request: str, model: Model, store: ModelStore) -> ModificationModel:
    installed = {each.name: each for each in store.installed_modifications()}
    at_hand = [*installed, DEMO_MODIFICATION_MODEL]
    if name := _newest(at_hand, request, model):
        return installed.get(name) or store.add_modification(bundled("models") / name)
    if request and Path(request).exists():
        return store.add_modification(Path(request))
    official = official_modification_models()
    if name := _newest(official, request, model):
        raise ModelError(f"The modified-base model {name} is not installed. {how_to_install(name)}")
    known = {modification_of(name, model.name) for name in [*at_hand, *official]}
    raise ModelError(
        f"No modified-base model {request!r} is known for {model.name}, and no such path exists. "
        + (
            f"Choose from {', '.join(choices)}."
            if (choices := sorted(filter(None, known)))
            else "`edged models list` shows which basecalling models have any."
        )
    )


def _newest(names: Iterable[str], request: str, model: Model) -> str | None:
    """Of the names that `request` stands for, in any letter case."""
    wanted, ending = request.lower(), f"{model.name}_{request}".lower()
    matching = (
        name
        for name in names
        if name.lower() in (wanted, ending) or name.lower().rpartition("@")[0] == ending
    )
    return max(matching, key=natural_order, default=None)
