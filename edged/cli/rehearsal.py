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
_SECONDS_A_STRAND = 3.5  # a pore's mean: 2.2 s for the 94% that are ejected, and 26 s for the rest
_MEASURING_SECONDS = 1.5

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
                sampler.switch_off()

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
    """The best of several rounds, since the first ones share the machine with the start-up."""
    store = ModelStore(settings.models_directory)
    model = ModelChooser(settings.adaptive.model, store).choose(run)
    with closing(open_caller(model, store, settings.adaptive.device or settings.device)) as caller:
        shape = caller.engine.lanes * caller.engine.batch_chunks, _chunk_samples(run)
        noise = np.random.default_rng(0).integers(300, 700, shape, np.int16)
        calibration = Calibration(0, flow_cell.PICOAMPS_A_UNIT)
        reads = [live_read("", signal, run, calibration) for signal in noise]
        rounds_seconds: list[float] = []
        while sum(rounds_seconds) < _MEASURING_SECONDS:
            started = time.monotonic()
            list(caller.call(reads))
            rounds_seconds.append(time.monotonic() - started)
    return noise.size / min(rounds_seconds)


def _sustained_channels(samples_per_second: float, run: RunInfo) -> int:
    needed = _chunk_samples(run) / _SECONDS_A_STRAND
    channels = int(_LOAD_SHARE * samples_per_second / needed) // _LEAST_CHANNELS * _LEAST_CHANNELS
    return min(max(channels, _LEAST_CHANNELS), MINION_CHANNELS)


def _chunk_samples(run: RunInfo) -> int:
    return round(flow_cell.CHUNK_SECONDS * run.sample_rate_hertz)
