"""edged demo"""

import logging
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from edged.cli import arguments
from edged.cli.run import started_daemon
from edged.core.errors import EdgedError, cause
from edged.networks.catalogue import DEMO_MODEL

_REPORT_SECONDS = 2
_BATTERY_WATT_HOURS = 100
_LONGEST_SECONDS = 3600  # an hour of the demo is 400 MB of signal

log = logging.getLogger(__name__)


def demo(
    port: arguments.Port = None,
    device: arguments.Device = "auto",
    seconds: Annotated[
        float, typer.Option(min=1, max=_LONGEST_SECONDS, help="Stop after this long.")
    ] = _LONGEST_SECONDS,
) -> None:
    """Run the real daemon on a simulated MinION. Needs no network and no model."""
    from edged.core.settings import load_settings
    from edged.simulate.amplicons import AmpliconLibrary
    from edged.simulate.board import BoardDesign, SimulatedSensors
    from edged.simulate.marking import Marker
    from edged.simulate.sequencer import Pace, play

    with tempfile.TemporaryDirectory(prefix="edged-demo-") as scratch:
        folders = {name: Path(scratch, name) for name in ("output", "state", "models_directory")}
        minknow = Path(scratch, "minknow")
        minknow.mkdir()
        flags = {"watch": [minknow], "model": DEMO_MODEL, "device": device, "port": port}
        library = AmpliconLibrary(seed=0, start_milliseconds=int(1000 * time.time()))
        tables = {
            "publishing": {"always_live": True},
            "battery": {"capacity_watt_hours": _BATTERY_WATT_HOURS},
            "analysis": _analysis(library.write_inputs(Path(scratch))),
        }
        settings = load_settings(None, {**folders, **flags, **tables})
        marker, stop = Marker(settings.output, library.truth), threading.Event()

        def measured() -> dict[str, Any]:
            return {
                "simulated": True,
                "demo": {"reads": marker.reads, "identity": marker.mean_identity},
            }

        def report() -> None:
            marker.mark_new_files()
            if marker.mean_identity is not None:
                identity = f"{marker.mean_identity:.1%}"
                print(
                    f"Simulated run: {marker.reads} reads, measured identity {identity}", flush=True
                )

        def keep_reporting() -> None:
            while not stop.wait(min(_REPORT_SECONDS, max(0.0, deadline - time.monotonic()))):
                if time.monotonic() >= deadline:
                    return
                report()

        design = BoardDesign(ambient_celsius=35, battery_watt_hours=_BATTERY_WATT_HOURS)
        board = SimulatedSensors(design, lambda: daemon.busy_seconds)
        log.info(
            "This is a simulated MinION on a simulated board. Ctrl-C stops it; nothing is kept."
        )
        deadline = time.monotonic() + seconds
        with (
            started_daemon(settings, extras=measured, sensors=board) as daemon,
            ThreadPoolExecutor(2) as pool,
        ):
            pace = Pace(channels=24, file_seconds=30, flush_reads=2)
            jobs = [
                pool.submit(play, library.reads(), minknow, pace, stop),
                pool.submit(keep_reporting),
            ]
            for job in jobs:
                job.add_done_callback(lambda _: daemon.stop())
            try:
                daemon.run()
            finally:
                stop.set()
        for job in jobs:
            if error := job.exception():
                raise EdgedError(
                    f"The simulated MinION failed in {scratch}: {cause(error)}. Make room there."
                ) from error
        report()


def _analysis(inputs: dict[str, Path]) -> dict[str, Any]:
    if find_spec("mappy"):
        return {**inputs, "modified_bases": "5mCG", "goal_depth": 20}
    log.info("Without mappy the demo shows no coverage. `pip install 'edged[align]'` adds it.")
    return {"sample_sheet": inputs["sample_sheet"], "modified_bases": "5mCG", "goal_megabases": 0.2}
