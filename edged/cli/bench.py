"""edged bench"""

import json
import logging
from contextlib import closing
from typing import Annotated, Any

import typer

from edged.basecall.options import EngineOptions
from edged.cli import arguments
from edged.core.devices import parse_device
from edged.core.text import printable
from edged.core.types import MINION_SAMPLES_PER_SECOND
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser

_WARM_UP_SHARE = 0.2

log = logging.getLogger(__name__)


def _number(explanation: str, *names: str) -> Any:
    return typer.Option(*names, min=0, callback=arguments.finite, help=explanation)


def bench(
    model: Annotated[str, typer.Argument(help=arguments.MODEL_HELP)] = DEMO_MODEL,
    data: arguments.SampleData = None,
    device: arguments.Device = "auto",
    recursive: arguments.Recursive = False,
    seconds: Annotated[float, _number("Repeat the data for this long.")] = 5,
    chunksize: arguments.ChunkSize = None,
    overlap: arguments.Overlap = None,
    batchsize: arguments.BatchSize = 0,
    precision: arguments.PrecisionOption = arguments.Precision.AUTO,
    models_directory: arguments.ModelsDirectory = None,
    as_json: arguments.Json = False,
    warm_up: Annotated[
        float | None, _number("Seconds of work to discard first. Default: a fifth of --seconds.")
    ] = None,
    price_per_hour: Annotated[
        float | None, _number("Of this machine, in any currency.", "--price-per-hour", "--price")
    ] = None,
    price_per_kwh: Annotated[float | None, _number("Of electricity. Needs a power sensor.")] = None,
    untuned: Annotated[bool, typer.Option("--untuned", help="Ignore `edged tune`.")] = False,
    board_root: arguments.BoardRoot = None,
) -> None:
    """Measure the speed, energy and cost of basecalling, and the share of each stage."""
    parse_device(device)
    root = arguments.board_root(board_root)
    chooser = ModelChooser(model, arguments.open_store(models_directory))
    options = EngineOptions(device, precision.value, chunksize, overlap, batchsize or None)

    from edged.board.sensors import MachineSensors
    from edged.cli.sample import sample
    from edged.pipeline.benchmark import figures
    from edged.pipeline.hardware import find_devices
    from edged.pipeline.measure import Request, measure

    devices = find_devices(device)
    with (
        sample(model, chooser, data, recursive) as backlog,
        closing(MachineSensors(root, root)) as sensors,
    ):
        request = Request(
            backlog,
            options,
            seconds,
            _WARM_UP_SHARE * seconds if warm_up is None else warm_up,
            whole_pass=True,
            tuning_root=None if untuned else root,
        )
        measurement = measure(request, list(devices), sensors)
    for problem in dict.fromkeys(text for each in measurement.results for text in each.problems):
        backlog.tally.problem(problem)
    for warning in dict.fromkeys(text for each in measurement.results for text in each.warnings):
        log.warning("%s", warning)
    if price_per_kwh is not None and measurement.watts is None:
        log.warning("No sensor measures this device's power, so --price-per-kwh gives no cost.")
    processors = list(devices.values())
    result = figures(measurement, backlog, processors, root, price_per_hour, price_per_kwh)
    print(json.dumps(result) if as_json else _table(result))
    if result["problems"]:
        raise typer.Exit(1)


def _table(result: dict[str, Any]) -> str:
    mode = f", power mode {result['power_mode']}" if result["power_mode"] else ""
    energy, genome = "no sensor", f"{result['hours_per_genome']:,g} hours"
    if result["watts"]:
        energy = (
            f"{result['joules_per_gigabase']:,.0f} J a gigabase, "
            f"at {result['watts']:g} W for the {result['watts_cover']}"
        )
    if result["cost_per_genome"] is not None:
        genome += f", at a cost of {result['cost_per_genome']:,g}"
    rows = [
        ("board", f"{result['board']}{mode}"),
        ("model", result["model"]),
        (
            "device",
            f"{result['provider']}, {result['precision']}, {result['lanes']} lanes, batches of "
            f"{result['batch_chunks']}, {'tuned' if result['tuned'] else 'not tuned'}",
        ),
        (
            "signal",
            f"{result['samples']:,} {'simulated' if result['simulated'] else 'real'} samples, "
            f"after a warm-up of {result['warm_up_seconds']:.1f} s",
        ),
        ("speed", f"{result['samples_per_second']:,} samples/s"),
        *(
            ("", f"{device['samples_per_second']:,} on {device['name']}")
            for device in result["devices"]
            if len(result["devices"]) > 1
        ),
        ("MinIONs", f"{result['minions']} full MinIONs, at {MINION_SAMPLES_PER_SECOND:,}/s each"),
        ("energy", energy),
        ("30x human", genome),
        *((f"  {name}", f"{share:6.1%}") for name, share in result["stage_shares"].items()),
    ]
    return "\n".join(printable(f"{name:10} {value}") for name, value in rows)
