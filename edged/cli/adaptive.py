"""edged adaptive"""

import json
import logging
import math
import os
import signal
import threading
import time
from contextlib import suppress
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from edged.cli import adaptive_lines, arguments
from edged.core.errors import UsageError, cause

if TYPE_CHECKING:
    from edged.adaptive.messages import Status
    from edged.adaptive.sampler import Sampler
    from edged.core.settings import Settings

_PROGRESS_SECONDS = 10
_REHEARSAL_SECONDS = 60
_SIMULATOR = "With --simulate:"

log = logging.getLogger(__name__)


class Mode(str, Enum):
    ENRICH = "enrich"
    DEPLETE = "deplete"


def adaptive(
    reference: Annotated[
        Path | None, typer.Option(help="A FASTA file. Without a BED file, all of it is the target.")
    ] = None,
    bed_file: Annotated[Path | None, typer.Option(help="The target regions in it.")] = None,
    mode: Annotated[
        Mode | None, typer.Option(case_sensitive=False, help="Default: enrich.")
    ] = None,
    eject: Annotated[bool, typer.Option("--eject", help="Switch ejection on.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Decide and log, but eject nothing. The default.")
    ] = False,
    control_percent: Annotated[
        float | None, typer.Option(help="Of the channels, that are left alone. Default: 10.")
    ] = None,
    reach_bases: Annotated[
        int | None, typer.Option(help="Keep strands this far ahead of a target. Default: 10000.")
    ] = None,
    goal_depth: Annotated[
        float | None, typer.Option(help="Drop each target once it is covered this deep.")
    ] = None,
    model: Annotated[
        str | None, typer.Option(help=f"{arguments.MODEL_HELP} Default: fast.")
    ] = None,
    device: Annotated[
        str | None, typer.Option("--device", "-x", help=f"{arguments.DEVICE_HELP} Default: auto.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The log goes into its folder `adaptive`.")
    ] = None,
    minknow_host: Annotated[str | None, typer.Option(help="Default: 127.0.0.1.")] = None,
    minknow_port: Annotated[int | None, typer.Option(help="The manager's. Default: 9502.")] = None,
    position: Annotated[str | None, typer.Option(help="Such as MN12345, if there are two.")] = None,
    ca_certificate: Annotated[
        Path | None, typer.Option(help="MinKNOW's ca.crt, if it is not in its usual place.")
    ] = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            min=1,
            max=1e6,
            callback=arguments.finite,
            help="Stop after this long, not with the run.",
        ),
    ] = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Rehearse against a simulated MinKNOW.")
    ] = False,
    channels: Annotated[
        int | None, typer.Option(min=1, max=512, help=f"{_SIMULATOR} by default, all it sustains.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help=f"{_SIMULATOR} of the strands.")] = None,
    recorded: Annotated[
        Path | None, typer.Option(help=f"{_SIMULATOR} play these reads. {arguments.DATA_HELP}")
    ] = None,
    state: arguments.State = None,
    config: arguments.Config = None,
    models_directory: arguments.ModelsDirectory = None,
    as_json: arguments.Json = False,
) -> None:
    """Enrich or deplete targets while MinKNOW sequences, by ejecting unwanted strands."""
    from edged.adaptive.tally import FOLDER
    from edged.core.settings import load_settings

    if eject and dry_run:
        raise UsageError("--eject and --dry-run contradict each other. Give one.")
    if not simulate and (channels or recorded or seed is not None):
        raise UsageError("--channels, --seed and --recorded are for a rehearsal. Add --simulate.")
    if simulate and not recorded and (reference or bed_file or model):
        raise UsageError(
            "A rehearsal has its own genome, targets and model. To use yours, give signal of the "
            "same sample with --recorded."
        )
    own: dict[str, Any] = {
        "reference": reference,
        "bed_file": bed_file,
        "mode": mode and mode.value,
        "switch": "dry_run",  # what a file says is for the daemon. Here it takes --eject
        "control_percent": control_percent,
        "reach_bases": reach_bases,
        "goal_depth": goal_depth,
        "model": model,
        "device": device,
        "minknow_host": minknow_host,
        "minknow_port": minknow_port,
        "position": position,
        "ca_certificate": ca_certificate,
    }
    flags = {"adaptive": own, "output": output, "models_directory": models_directory}
    if not simulate:
        flags["state"] = arguments.state_folder(state, config)
    settings = load_settings(config, flags, {"watch": [os.devnull], "output": Path()})
    if simulate:
        from edged.cli.rehearsal import Rehearsal, rehearse

        seconds = seconds or _REHEARSAL_SECONDS
        wanted = Rehearsal(seconds, channels, seed or 0, recorded, output, not dry_run)
        result = rehearse(settings, wanted, make_sampler)
        lines = adaptive_lines.of_rehearsal(result)
    else:
        sampler = make_sampler(settings, eject)
        if seconds:
            timer = threading.Timer(seconds, sampler.switch_off)
            timer.daemon = True
            timer.start()
        sampler.run(one_run=True)
        result = sampler.status.figures or {}
        lines = adaptive_lines.of_figures(result) if result else ["No run was sampled."]
    if result and (output or not simulate):
        log.info("The decisions are in %s", settings.output / FOLDER)
    print(json.dumps({"format": 1, **result}) if as_json else "\n".join(lines))


def make_sampler(settings: "Settings", eject: bool) -> "Sampler":
    """One that logs what it does, and that Ctrl-C switches off."""
    from edged.adaptive.messages import Orders
    from edged.adaptive.sampler import Sampler
    from edged.core import durable

    told: set[str] = set()
    progress_at = math.inf

    def tell(status: "Status") -> None:
        nonlocal told, progress_at
        if status.message not in told:
            if status.state in ("disconnected", "error"):
                log.warning("%s Until then, every strand is sequenced.", status.message)
            else:
                log.info("%s", status.message)
        for warning in sorted(set(status.warnings) - told):
            log.warning("%s", warning)
        told, now = {status.message, *status.warnings}, time.monotonic()
        progress_at = min(progress_at, now + _PROGRESS_SECONDS)
        if status.state == "sampling" and status.figures and now >= progress_at:
            progress_at = now + _PROGRESS_SECONDS
            log.info("%s", adaptive_lines.of_progress(status.figures, status.lag_seconds))

    orders = Orders("eject" if eject else "dry_run", settings.adaptive.goal_depth)
    sampler = Sampler(settings, orders, tell)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sampler.switch_off())
    try:
        durable.make_folder(settings.output)
    except OSError as error:
        raise UsageError(
            f"{settings.output} cannot be written: {cause(error)}. Choose another --output."
        ) from error
    with suppress(OSError):  # the sampler warns of it
        durable.make_folder(settings.state)
    return sampler
