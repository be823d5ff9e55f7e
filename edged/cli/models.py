"""edged models list | fetch | import"""

import difflib
import json
import logging
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from edged.cli import arguments
from edged.cli.terminal import progress_bar
from edged.core.errors import ModelError, UsageError
from edged.networks.catalogue import DEMO_MODEL, load_catalogue, tier_of

app = typer.Typer(help="List, fetch and import basecalling models.", no_args_is_help=True)
log = logging.getLogger(__name__)


@app.command("list")
def list_models(
    models_directory: arguments.ModelsDirectory = None, as_json: arguments.Json = False
) -> None:
    """Show the official models for each chemistry, and which models are installed."""
    unlisted = {model.name: model for model in arguments.open_store(models_directory).installed()}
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
    groups["Other"][DEMO_MODEL] = "built in, for simulated signal only"
    if as_json:
        rows = [
            {"name": name, "chemistry": group, "tier": tier_of(name), "state": state}
            for group, states in groups.items()
            for name, state in states.items()
        ]
        print(json.dumps(rows))
        return
    for group, states in groups.items():
        print(group, *(f"  {name:40} {state}" for name, state in states.items()), sep="\n")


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
    model = known.official(name)
    if model is None:
        names = [model.name for chemistry in known.chemistries for model in chemistry.models]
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
        print(f"Installed {store.install(archive).name} in {store.root}")


@app.command("import")
def import_model(
    path: Annotated[Path, typer.Argument(help="A Dorado model folder, or its zip.")],
    models_directory: arguments.ModelsDirectory = None,
) -> None:
    """Install a model from a folder or zip. Needs no network."""
    store = arguments.open_store(models_directory)
    print(f"Installed {store.install(path).name} in {store.root}")
