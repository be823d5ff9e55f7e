"""edged tune"""

import json
import logging
import time
from contextlib import closing
from dataclasses import asdict
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from edged.basecall.options import EngineOptions
from edged.cli import arguments
from edged.core.devices import parse_device
from edged.core.errors import DeviceError, EdgedError, UsageError
from edged.core.text import printable
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser

if TYPE_CHECKING:
    from edged.board.reading import Reading
    from edged.core.devices import Device

_START_AND_EXIT_SECONDS = 1

log = logging.getLogger(__name__)


class Aim(str, Enum):
    SPEED = "speed"
    ENERGY = "energy"


def tune(
    model: Annotated[str, typer.Argument(help=arguments.MODEL_HELP)] = DEMO_MODEL,
    data: arguments.SampleData = None,
    device: arguments.Device = "auto",
    recursive: arguments.Recursive = False,
    goal: Annotated[
        Aim, typer.Option(help="The most samples a second, or a joule.", case_sensitive=False)
    ] = Aim.SPEED,
    seconds: Annotated[
        float,
        typer.Option(
            "--seconds", "--budget", min=1, callback=arguments.finite, help="The most time to take."
        ),
    ] = 600,
    trial_seconds: Annotated[
        float | None,
        typer.Option(
            min=0.1, callback=arguments.finite, help="For each setting. Default: by --seconds."
        ),
    ] = None,
    least_identity: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=1,
            callback=arguments.finite,
            help="To the calls of float32 on the CPU. Default: by the model's own error rate.",
        ),
    ] = None,
    chunksize: arguments.ChunkSize = None,
    overlap: arguments.Overlap = None,
    batchsize: arguments.BatchSize = 0,
    precision: arguments.PrecisionOption = arguments.Precision.AUTO,
    models_directory: arguments.ModelsDirectory = None,
    board_root: arguments.BoardRoot = None,
    as_json: arguments.Json = False,
) -> None:
    """Find a model's best settings on this board, for `run` and `basecaller` to use."""
    deadline = time.monotonic() + seconds - _START_AND_EXIT_SECONDS
    parse_device(device)
    root = arguments.board_root(board_root)
    chooser = ModelChooser(model, arguments.open_store(models_directory))
    options = EngineOptions(device, precision.value, chunksize, overlap, batchsize or None)

    from edged.board.sensors import MachineSensors
    from edged.cli.sample import sample
    from edged.pipeline.search import Goal, Search
    from edged.pipeline.tunings import Tunings

    tunings, devices = Tunings(chooser.store.root, root), _one_of_each_kind(options)
    outcomes = []
    with (
        sample(model, chooser, data, recursive) as backlog,
        closing(MachineSensors(root, root)) as sensors,
    ):
        if goal is Aim.ENERGY:
            _require_sensor(sensors.read(time.monotonic()), list(devices))
        jobs = [(each, processor) for each in backlog.models for processor in devices]
        for done, (chosen, processor) in enumerate(jobs):
            tunings.make_folder(chosen)  # before the time is spent
            log.info("Tuning %s on %s for %s", chosen.name, processor, goal.value)
            share_seconds = (deadline - time.monotonic()) / (len(jobs) - done)
            aim = Goal(goal.value, least_identity, share_seconds, trial_seconds)
            search = Search(backlog.only(chosen), options, devices[processor], aim, sensors)
            search.run(processor)
            for problem in search.problems:
                backlog.tally.problem(problem)
            if not search.best:
                why = "every setting was rejected" if search.finished else "the time ran out"
                remedy = (
                    "Try another device, such as -x cpu"
                    if search.finished
                    else "Give more --seconds"
                )
                backlog.tally.problem(
                    f"Nothing is saved for {chosen.name} on {processor}: {why}. {remedy}."
                )
                continue
            if not search.finished:
                log.warning("The time ran out before the search ended. Give more --seconds.")
            file = tunings.save(chosen, processor, search.chunk_samples, aim.name, search.ranking)
            outcome: dict[str, object] = {
                "model": chosen.name,
                "processor": processor,
                "file": str(file),
            }
            outcome |= {"finished": search.finished, "trials": list(map(asdict, search.ranking))}
            outcomes.append(outcome)
            if not as_json:
                print(printable(f"{chosen.name} on {processor} is best with {search.best}"))
                print(printable(f"Saved in {file}"))
    if as_json:
        print(json.dumps({"format": 1, "goal": goal.value, "tunings": outcomes}))
    raise typer.Exit(int(bool(backlog.tally.problems)))


def _one_of_each_kind(options: EngineOptions) -> dict[str, "Device"]:
    """By processor: GPUs of one product share a tuning."""
    from edged.pipeline.hardware import find_devices
    from edged.pipeline.tunings import ON_CPU, variants

    devices = {name: device for device, name in reversed(find_devices(options.device).items())}
    if ON_CPU in devices and parse_device(options.device).kind not in ("auto", "cpu"):
        raise DeviceError(
            f"The device {options.device} cannot be used: no such NVIDIA GPU was found, or this "
            "user may not use it. See docs/devices.md, or choose the device auto or cpu."
        )
    for processor in devices:
        if options.precision not in ("auto", *(exact for _, exact in variants(processor))):
            raise UsageError(
                f"The precision {options.precision} does not run on {processor}. Use another."
            )
    return devices


def _require_sensor(reading: "Reading", processors: list[str]) -> None:
    from edged.pipeline.tunings import ON_CPU

    if not reading.watts or (reading.watts_cover == "GPU" and ON_CPU in processors):
        raise EdgedError(
            "No sensor measures this device's power, so it cannot be tuned for energy. "
            "Use --goal speed, or see `edged doctor`."
        )
