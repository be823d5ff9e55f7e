"""edged models list | fetch | import"""

import difflib
import itertools
import json
import logging
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from edged.cli import arguments
from edged.cli.terminal import progress_bar
from edged.core.errors import ModelError, UsageError
from edged.networks.catalogue import DEMO_MODEL, OfficialModel, load_catalogue, tier_of
from edged.networks.modification_catalogue import (
    DEMO_MODIFICATION_MODEL,
    modification_of,
    official_modification_models,
)
from edged.networks.store import ModelStore

_BUILT_IN = "built in, for simulated signal only"
_MODIFIED_BASES = "modified bases"

app = typer.Typer(
    help="List, fetch and import basecalling and modified-base models.", no_args_is_help=True
)
log = logging.getLogger(__name__)


@app.command("list")
def list_models(
    models_directory: arguments.ModelsDirectory = None, as_json: arguments.Json = False
) -> None:
    """Show the official models for each chemistry, and which models are installed."""
    store = arguments.open_store(models_directory)
    unlisted = {model.name: model for model in store.installed()}
    installed = set(unlisted)
    groups: dict[str, dict[str, str]] = {}
    for chemistry in load_catalogue().chemistries:
        states = groups[chemistry.name] = {
            model.name: "can be fetched" if model.supported else f"not supported ({model.family})"
            for model in chemistry.models
        }
        for name in sorted(installed):
            if name in unlisted and (name in states or chemistry.suits(unlisted[name].config)):
                states[unlisted.pop(name).name] = "installed"
    groups["Other"] = dict.fromkeys(unlisted, "installed")
    groups["Other"][DEMO_MODEL] = _BUILT_IN
    modifiers = _modification_states(store)
    rows: list[dict[str, str | None]] = []
    for group, states in groups.items():
        for name, state in states.items():
            rows.append(_row(name, group, state, "basecalling"))
            for own in sorted(each for each in modifiers if modification_of(each, name)):
                rows.append(_row(own, group, modifiers.pop(own), _MODIFIED_BASES))
    rows += [_row(name, "Other", state, _MODIFIED_BASES) for name, state in modifiers.items()]
    if as_json:
        print(json.dumps(rows))
        return
    for chemistry_name, members in itertools.groupby(rows, lambda row: row["chemistry"]):
        print(chemistry_name)
        for row in members:
            indent = "  " if row["kind"] == _MODIFIED_BASES else ""
            print(f"  {indent + str(row['name']):52} {row['state']}")


def _modification_states(store: ModelStore) -> dict[str, str]:
    return {
        **dict.fromkeys(official_modification_models(), "can be fetched"),
        **{model.name: "installed" for model in store.installed_modifications()},
        DEMO_MODIFICATION_MODEL: _BUILT_IN,
    }


def _row(name: str, chemistry: str, state: str, kind: str) -> dict[str, str | None]:
    tier = None if kind == _MODIFIED_BASES else tier_of(name)
    return {"name": name, "chemistry": chemistry, "tier": tier, "state": state, "kind": kind}


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="A name from `edged models list`.")],
    url: Annotated[
        str | None, typer.Option(envvar="EDGED_MODELS_URL", help="A mirror that holds NAME.zip.")
    ] = None,
    catalogue: Annotated[
        Path | None, typer.Option(help="Another catalogue, for models newer than this release.")
    ] = None,
    models_directory: arguments.ModelsDirectory = None,
) -> None:
    """Download a model from Oxford Nanopore, check it and install it."""
    from edged.networks.download import download

    known, store = load_catalogue(catalogue), arguments.open_store(models_directory)
    model, modifiers = known.official(name), official_modification_models()
    if name in modifiers:
        model = model or OfficialModel(name, modifiers[name], "lstm")
    if model is None:
        names = [model.name for chemistry in known.chemistries for model in chemistry.models]
        names += modifiers
        close = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, names, 1))
        raise UsageError(f"The catalogue has no {name!r}.{close} `edged models list` shows it all.")
    if not model.supported:
        raise ModelError(
            f"{name} is of the {model.family} family, which edged cannot run. "
            "Choose a DNA LSTM model from `edged models list`."
        )
    log.info("%s", known.licence)
    with tempfile.TemporaryDirectory() as scratch:
        with progress_bar("Downloading", "B") as show:
            archive = download(model, url or known.download_url, Path(scratch), show)
        print(f"Installed {store.install_any(archive).name} in {store.root}")


@app.command("import")
def import_model(
    path: Annotated[Path, typer.Argument(help="A Dorado model folder, or its zip.")],
    models_directory: arguments.ModelsDirectory = None,
) -> None:
    """Install a model from a folder or zip. Needs no network."""
    store = arguments.open_store(models_directory)
    print(f"Installed {store.install_any(path).name} in {store.root}")
