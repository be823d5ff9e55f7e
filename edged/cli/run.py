"""edged run"""

import logging
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edged.cli import analysis_arguments, arguments
from edged.cli.terminal import limit_log_rate
from edged.core.errors import UsageError

if TYPE_CHECKING:
    from edged.board.sensors import Sensors
    from edged.core.settings import Settings
    from edged.live.daemon import Daemon

_STOP_SECONDS = 9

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
    board_root: arguments.BoardRoot = None,
    kit_name: analysis_arguments.KitName = None,
    barcode_both_ends: analysis_arguments.BarcodeBothEnds = False,
    barcode_arrangement: analysis_arguments.BarcodeArrangement = None,
    barcode_sequences: analysis_arguments.BarcodeSequences = None,
    sample_sheet: analysis_arguments.SampleSheet = None,
    reference: analysis_arguments.Reference = None,
    bed_file: analysis_arguments.BedFile = None,
    no_trim: analysis_arguments.NoTrim = False,
    modified_bases: analysis_arguments.ModifiedBases = None,
    goal_depth: Annotated[
        float | None, typer.Option(help="The depth that each sample needs over the reference.")
    ] = None,
    goal_breadth_percent: Annotated[
        float | None, typer.Option(help="How much of the reference needs it. Default: 90.")
    ] = None,
    goal_megabases: Annotated[
        float | None, typer.Option(help="The passed bases that each sample needs.")
    ] = None,
) -> None:
    """Watch folders, call reads as they arrive, and serve the dashboard."""
    from edged.core.settings import load_settings

    model, with_model = analysis_arguments.split_model(model) if model else (None, [])
    analysis = {
        "kit_name": kit_name,
        "barcode_both_ends": barcode_both_ends or None,
        "barcode_arrangement": barcode_arrangement,
        "barcode_sequences": barcode_sequences,
        "sample_sheet": sample_sheet,
        "reference": reference,
        "bed_file": bed_file,
        "trim": False if no_trim else None,
        "modified_bases": analysis_arguments.modification_names(
            [*with_model, *(modified_bases or ())]
        )
        or None,
        "goal_depth": goal_depth,
        "goal_breadth_percent": goal_breadth_percent,
        "goal_megabases": goal_megabases,
    }
    flags: dict[str, Any] = {
        "analysis": analysis,
        "watch": watch or None,
        "output": output,
        "model": model,
        "device": device,
    }
    flags |= {"state": state, "host": host, "models_directory": models_directory}
    settings = load_settings(config, {**flags, "port": port, "board_root": board_root})
    for folder in settings.watch:
        # A service outlives a share that is mounted late, so only a one-off job gives up.
        if folder.is_file() or (until_idle and not folder.is_dir()):
            raise UsageError(f"{folder} is not a folder that exists. Check the path for --watch.")
    with started_daemon(settings, new_output) as daemon:
        raise typer.Exit(daemon.run(until_idle))


@contextmanager
def started_daemon(
    settings: "Settings",
    new_output: bool = False,
    extras: Callable[[], dict[str, Any]] = dict,
    sensors: "Sensors | None" = None,
) -> Iterator["Daemon"]:
    """A daemon that is ready to run, with its dashboard up. `extras` adds to its status."""
    from edged.live import state_folder
    from edged.live.daemon import Daemon
    from edged.server.app import create_app
    from edged.server.serve import Server

    limit_log_rate()
    with state_folder.claim(settings.state) as scratch:
        daemon = Daemon(settings, scratch, new_output, sensors)

        def stop(number: int, frame: object) -> None:
            daemon.stop()
            if not signal.getitimer(signal.ITIMER_REAL)[0]:
                signal.setitimer(signal.ITIMER_REAL, _STOP_SECONDS)

        # SIGALRM's default action ends even a process that is stuck on a dead disk. That is as
        # safe as any kill.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        server = Server(settings.host, settings.port)
        parts = (daemon.bulletin, daemon.history, extras, daemon.controls, server)
        server.start(create_app(*parts, lambda: daemon.sampling.latest.figures))
        if daemon.controls.choices.current.network:
            server.join_network()
        state_folder.announce(settings.state, server.url)
        log.info("Dashboard: %s", server.url)
        for _, url in server.network_urls():
            log.info("Devices that have paired reach it at %s", url)
        log.info("Watching %s", ", ".join(map(str, settings.watch)))
        log.info("Publishing in %s", settings.output)
        yield daemon
    signal.setitimer(signal.ITIMER_REAL, 0)
