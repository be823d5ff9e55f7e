"""edged adaptive --simulate: the real sampler against a simulated MinKNOW."""

import logging
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from edged.adaptive.calling import live_read, open_caller
from edged.adaptive.messages import Orders
from edged.adaptive.minknow import Calibration, need_minknow_api
from edged.adaptive.sampler import Sampler
from edged.adaptive.targets import read_targets
from edged.analysis.plan import need_mappy
from edged.core.settings import Settings
from edged.core.types import RunInfo
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from edged.networks.store import ModelStore
from edged.reads.formats import find_signal_files
from edged.simulate import flow_cell, scenario
from edged.simulate.library import Library

MINION_CHANNELS, _LEAST_CHANNELS = 512, 32
_LOAD_SHARE = 0.5  # of the device. Chunks come unevenly, and the simulator needs its share
_MEASURING_SECONDS, _MEASURED_STRANDS = 0.5, 32

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Rehearsal:
    seconds: float
    channels: int | None
    seed: int
    recorded: Path | None
    output: Path | None  # else nothing is kept
    ejects: bool


def rehearse(
    settings: Settings, wanted: Rehearsal, make_sampler: Callable[[Settings, bool], Sampler]
) -> dict[str, Any]:
    need_minknow_api()
    need_mappy()
    with tempfile.TemporaryDirectory(prefix="edged-rehearsal-") as name:
        scratch, kept = Path(name), settings.output if wanted.output else None
        folders = {"state": scratch, "output": kept or scratch}
        # Whatever the settings say of a real MinKNOW, it must not be touched.
        own: dict[str, Any] = dict.fromkeys(("position", "client_certificate", "client_key"))
        recorded: tuple[Path, ...] = ()
        if wanted.recorded:
            read_targets(settings.adaptive)
            recorded = tuple(path.absolute() for path in find_signal_files(wanted.recorded, True))
            run = scenario.recorded_reads(recorded, most_samples=0)[0].run
        else:
            run, own["model"], folders["models_directory"] = Library(0, 0).run, DEMO_MODEL, scratch
        settings = _changed(settings, own).model_copy(update=folders)
        speed = _samples_per_second(settings, run)
        channels = wanted.channels or _sustained_channels(speed, run)
        log.info("Rehearsing for %g s on %d simulated channels.", wanted.seconds, channels)

        samplers: list[Sampler] = []

        def switch_off() -> None:
            for sampler in samplers:
                sampler.orders = Orders("off")

        signal_folder = kept and kept / "signal"
        played = scenario.Scenario(
            settings.output, channels, wanted.seconds, wanted.seed, recorded, signal_folder
        )
        with scenario.apart(played, scratch, switch_off) as (reached_by, finish):
            samplers.append(make_sampler(_changed(settings, reached_by), wanted.ejects))
            samplers[0].run(one_run=True)
            truth = finish()
    figures = samplers[0].status.figures
    channel_seconds = channels * truth["seconds"]
    called = figures["called_samples"] / channel_seconds if figures and channel_seconds else 0
    return {
        "simulated": True,
        **truth,
        "samples_per_second_for_512_channels": round(MINION_CHANNELS * called),
        "capacity_samples_per_second": round(speed),
        "sampler": figures,
    }


def _changed(settings: Settings, adaptive: dict[str, Any]) -> Settings:
    return settings.model_copy(update={"adaptive": settings.adaptive.model_copy(update=adaptive)})


def _samples_per_second(settings: Settings, run: RunInfo) -> float:
    store = ModelStore(settings.models_directory)
    model = ModelChooser(settings.adaptive.model, store).choose(run)
    shape = _MEASURED_STRANDS, round(flow_cell.CHUNK_SECONDS * run.sample_rate_hertz)
    noise = np.random.default_rng(0).integers(300, 700, shape, np.int16)
    reads = [
        live_read("", signal, run, Calibration(0, flow_cell.PICOAMPS_A_UNIT)) for signal in noise
    ]
    with closing(open_caller(model, store, settings.adaptive.device or settings.device)) as caller:
        started, samples = time.monotonic(), 0
        while (seconds := time.monotonic() - started) < _MEASURING_SECONDS:
            list(caller.call(reads))
            samples += noise.size
    return samples / seconds


def _sustained_channels(samples_per_second: float, run: RunInfo) -> int:
    """Were every strand ejected after one chunk."""
    cycle_seconds = (
        flow_cell.CHUNK_SECONDS + flow_cell.EJECTION_DELAY_SECONDS + flow_cell.CAPTURE_SECONDS
    )
    needed = flow_cell.CHUNK_SECONDS * run.sample_rate_hertz / cycle_seconds
    channels = int(_LOAD_SHARE * samples_per_second / needed) // _LEAST_CHANNELS * _LEAST_CHANNELS
    return min(max(channels, _LEAST_CHANNELS), MINION_CHANNELS)
