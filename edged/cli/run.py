"""edged run"""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edged.cli import arguments
from edged.core.errors import UsageError

if TYPE_CHECKING:
    from edged.core.settings import Settings
    from edged.live.daemon import Daemon

log = logging.getLogger(__name__)


def run(
    watch: Annotated[
        list[Path] | None, typer.Option(help="A folder where signal arrives. May be repeated.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Where calls are published.")] = None,
    model: Annotated[
        str | None, typer.Option(help=f"{arguments.MODEL_HELP} Default: auto.")
    ] = None,
    device: Annotated[
        str | None, typer.Option("--device", "-x", help=f"{arguments.DEVICE_HELP} Default: auto.")
    ] = None,
    state: arguments.State = None,
    config: arguments.Config = None,
    host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    port: arguments.Port = None,
    until_idle: Annotated[
        bool, typer.Option("--until-idle", help="Exit once everything complete has been called.")
    ] = False,
    new_output: Annotated[
        bool,
        typer.Option("--new-output", help="The output folder was removed on purpose: start anew."),
    ] = False,
    models_directory: arguments.ModelsDirectory = None,
) -> None:
    """Watch folders, call reads as they arrive, and serve the dashboard."""
    from edged.core.settings import load_settings

    flags = {"watch": watch or None, "output": output, "model": model, "device": device}
    flags |= {"state": state, "host": host, "models_directory": models_directory}
    settings = load_settings(config, {**flags, "port": port})
    for folder in settings.watch:
        # A service outlives a share that is mounted late, so only a one-off job gives up.
        if folder.is_file() or (until_idle and not folder.is_dir()):
            raise UsageError(f"{folder} is not a folder that exists. Check the path for --watch.")
    with started_daemon(settings, new_output) as daemon:
        raise typer.Exit(daemon.run(until_idle))


@contextmanager
def started_daemon(
    settings: "Settings", new_output: bool = False, extras: Callable[[], dict[str, Any]] = dict
) -> Iterator["Daemon"]:
    """A daemon that is ready to run, with its dashboard up. `extras` adds to its status."""
    from edged.live import state_folder
    from edged.live.daemon import Daemon
    from edged.server.app import create_app
    from edged.server.serve import serve

    with state_folder.claim(settings.state) as scratch:
        daemon = Daemon(settings, scratch, new_output)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: daemon.stop())
        bulletin = daemon.bulletin
        app = create_app(lambda: bulletin.status | extras(), lambda: bulletin.accounts.files)
        url = serve(app, settings.host, settings.port)
        state_folder.announce(settings.state, url)
        log.info("Dashboard: %s", url)
        log.info("Watching %s", ", ".join(map(str, settings.watch)))
        log.info("Publishing in %s", settings.output)
        yield daemon
