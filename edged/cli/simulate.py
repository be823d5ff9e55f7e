"""edged simulate"""

import json
import logging
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from edged.cli import adaptive_lines, arguments
from edged.cli.terminal import stop_on_signals

log = logging.getLogger(__name__)


def simulate(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="For its genome, certificate and POD5 files.")
    ],
    channels: Annotated[int, typer.Option(min=1, max=512, help="Pores.")] = 128,
    seconds: Annotated[
        float, typer.Option(min=1, max=1e6, callback=arguments.finite, help="The run's length.")
    ] = 600,
    seed: Annotated[int, typer.Option(min=0, help="Of the genome and its strands.")] = 0,
    recorded: Annotated[
        Path | None, typer.Option(help=f"Play these reads. {arguments.DATA_HELP}")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="On loopback. Default: any that is free.")
    ] = None,
    as_json: arguments.Json = False,
) -> None:
    """Serve a simulated MinKNOW, to rehearse adaptive sampling with the daemon or readfish."""
    from edged.core import durable
    from edged.reads.formats import find_signal_files
    from edged.simulate.scenario import Scenario, play

    folder = folder.absolute()
    files = tuple(find_signal_files(recorded, True)) if recorded else ()
    scenario = Scenario(folder, channels, seconds, seed, files, folder / "signal", port)

    def listening(adaptive: dict[str, Any]) -> None:
        config = folder / "simulated.toml"
        lines = ['watch = "signal"', 'output = "calls"', 'state = "state"', "", "[adaptive]"]
        lines += [
            f"{key} = {json.dumps(value.name if isinstance(value, Path) else value)}"
            for key, value in adaptive.items()
        ]
        durable.replace_file(config, "".join(f"{line}\n" for line in lines).encode())
        log.info(
            "A simulated MinKNOW is on port %d. Its run starts with its first client:",
            adaptive["minknow_port"],
        )
        if recorded:
            log.info("  add your reference to [adaptive] in the file, then")
        log.info("  edged run --config %s", shlex.quote(str(config)))

    truth = play(scenario, listening, stop_on_signals())
    result = {"format": 1, "simulated": True, **truth}
    print(json.dumps(result) if as_json else "\n".join(adaptive_lines.of_truth(truth)))
