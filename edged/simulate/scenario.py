"""A simulated MinKNOW with its sample, here or in a process of its own."""

import itertools
import logging
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edged.core import durable
from edged.core.errors import EdgedError, UsageError, cause
from edged.core.types import Read
from edged.pipeline import child
from edged.reads.formats import sound_reads
from edged.simulate.live_run import LiveRun
from edged.simulate.minknow import SimulatedMinknow
from edged.simulate.molecules import Genome, Recording, Sample

_MOST_RECORDED_SAMPLES = 200_000_000  # they are held in memory
_FAREWELL_SECONDS = 2  # in which a client learns that the run is over, and MinKNOW not lost

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Scenario:
    folder: Path  # for the certificate, the genome and its targets
    channels: int
    seconds: float
    seed: int = 0
    recorded: tuple[Path, ...] = ()  # signal files, to play in place of the invented genome
    signal_folder: Path | None = None  # where POD5 files are written, if anywhere
    port: int | None = None


def play(
    scenario: Scenario, listening: Callable[[dict[str, Any]], None], stop: threading.Event
) -> dict[str, Any]:
    """`listening` gets the `[adaptive]` settings that reach it. The first client starts the run."""
    settings: dict[str, Any] = {}
    try:
        durable.make_folder(scenario.signal_folder or scenario.folder)
        sample: Sample
        if scenario.recorded:
            sample = Recording(recorded_reads(scenario.recorded), scenario.seed)
        else:
            sample = genome = Genome(scenario.channels, scenario.seed)
            settings["reference"], settings["bed_file"] = genome.write(scenario.folder)
        live = LiveRun(sample, scenario.channels, scenario.seed, scenario.signal_folder)
        minknow = SimulatedMinknow(live, scenario.folder)
    except OSError as error:
        raise EdgedError(
            f"{scenario.folder} cannot be written: {cause(error)}. Choose another folder."
        ) from error
    with closing(minknow):
        minknow.open(scenario.port)
        settings |= {"minknow_host": "127.0.0.1", "minknow_port": minknow.port}
        listening(settings | {"ca_certificate": minknow.certificate_path})
        while not (live.has_listener.wait(0.1) or stop.is_set()):
            pass
        figures = live.play(scenario.seconds, stop)
        stop.wait(_FAREWELL_SECONDS)
    return figures


def recorded_reads(
    paths: tuple[Path, ...], most_samples: int = _MOST_RECORDED_SAMPLES
) -> list[Read]:
    """Of the first run in them."""
    reads: list[Read] = []
    samples = 0
    for read in (read for path in paths for read in sound_reads(path, log.warning)):
        if len(read.signal) and (not reads or read.run == reads[0].run):
            reads.append(read)
            if (samples := samples + len(read.signal)) > most_samples:
                break
    if not reads:
        raise UsageError(f"{paths[0]} holds no read to play. Give other signal.")
    return reads


class _Child(child.Child):
    package = __package__


@contextmanager
def apart(
    scenario: Scenario, scratch: Path, ended: Callable[[], None]
) -> Iterator[tuple[dict[str, Any], Callable[[], dict[str, Any]]]]:
    """Yields the settings, and a function that stops the run if need be and gives its truth.

    In one process the simulator and its client would wait for each other's Python code.
    """
    said: queue.SimpleQueue[object] = queue.SimpleQueue()
    heard = itertools.count()

    def hear(message: object) -> None:
        said.put(message)
        if next(heard):
            ended()

    def answer() -> dict[str, Any]:
        if isinstance(message := said.get(), child.Died):
            raise EdgedError(f"The simulated MinKNOW has stopped ({message.how}). Try again.")
        if isinstance(message, EdgedError):
            raise message
        assert isinstance(message, dict)
        return message

    def truth() -> dict[str, Any]:
        process.send("stop")
        return answer()

    process = _Child("scenario", scratch, lambda deliver: deliver(), hear)
    try:
        process.send(scenario)
        yield answer(), truth
    finally:
        process.stop()
        process.wait(1)


def main() -> None:
    parent, stop = child.Parent(), threading.Event()
    scenario = parent.receive()
    assert isinstance(scenario, Scenario)

    def await_stop() -> None:
        parent.receive()
        stop.set()

    threading.Thread(target=await_stop, daemon=True).start()
    try:
        parent.send(play(scenario, parent.send, stop))
    except EdgedError as error:
        parent.send(error)
    parent.receive()  # until the parent ends it
