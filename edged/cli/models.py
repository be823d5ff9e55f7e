"""edged models list | fetch | import"""

import difflib
import itertools
import json
import logging
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass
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
from edged.networks.store import Model, ModelStore

_BUILT_IN = "built in, for simulated signal only"
_EXPERIMENTAL = " (experimental)"
_MODIFIED_BASES = "modified bases"

app = typer.Typer(
    help="List, fetch and import basecalling and modified-base models.", no_args_is_help=True
)
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Row:
    name: str
    chemistry: str
    tier: str | None
    state: str
    kind: str  # basecalling or modified bases
    experimental: bool = False


@app.command("list")
def list_models(
    models_directory: arguments.ModelsDirectory = None, as_json: arguments.Json = False
) -> None:
    """Show the official models for each chemistry, and which models are installed."""
    rows = list(_rows(arguments.open_store(models_directory)))
    if as_json:
        print(json.dumps([asdict(row) for row in rows]))
        return
    for chemistry, members in itertools.groupby(rows, lambda row: row.chemistry):
        print(chemistry)
        for row in members:
            name = f"  {row.name}" if row.kind == _MODIFIED_BASES else row.name
            print(f"  {name:52} {row.state}{_EXPERIMENTAL if row.experimental else ''}")


def _rows(store: ModelStore) -> Iterator[_Row]:
    """Each basecalling model is followed by its modified-base models."""
    installed = store.installed()
    experimental = {model.name for model in installed if model.config.experimental}
    modifiers = {
        **dict.fromkeys(official_modification_models(), "can be fetched"),
        **{model.name: "installed" for model in store.installed_modifications()},
        DEMO_MODIFICATION_MODEL: _BUILT_IN,
    }
    for chemistry, states in _states_by_chemistry(installed).items():
        for name, state in states.items():
            yield _Row(name, chemistry, tier_of(name), state, "basecalling", name in experimental)
            for own in sorted(each for each in modifiers if modification_of(each, name)):
                yield _Row(own, chemistry, None, modifiers.pop(own), _MODIFIED_BASES)
    for name, state in modifiers.items():
        yield _Row(name, "Other", None, state, _MODIFIED_BASES)


def _states_by_chemistry(installed: list[Model]) -> dict[str, dict[str, str]]:
    unlisted = {model.name: model for model in installed}
    groups: dict[str, dict[str, str]] = {}
    for chemistry in load_catalogue().chemistries:
        states = groups[chemistry.name] = {
            model.name: "can be fetched" for model in chemistry.models
        }
        for name, model in sorted(unlisted.items()):
            if name in states or chemistry.suits(model.config):
                states[unlisted.pop(name).name] = "installed"
    groups["Other"] = {**dict.fromkeys(unlisted, "installed"), DEMO_MODEL: _BUILT_IN}
    return groups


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
            "Upgrade edged, or choose another from `edged models list`."
        )
    log.info("%s", known.licence)
    with tempfile.TemporaryDirectory() as scratch:
        with progress_bar("Downloading", "B") as show:
            archive = download(model, url or known.download_url, Path(scratch), show)
        _install(store, archive)


@app.command("import")
def import_model(
    path: Annotated[Path, typer.Argument(help="A Dorado model folder, or its zip.")],
    models_directory: arguments.ModelsDirectory = None,
) -> None:
    """Install a model from a folder or zip. Needs no network."""
    store = arguments.open_store(models_directory)
    _install(store, path)


def _install(store: ModelStore, path: Path) -> None:
    model = store.install_any(path)
    remark = _EXPERIMENTAL if isinstance(model, Model) and model.config.experimental else ""
    print(f"Installed {model.name}{remark} in {store.root}")
