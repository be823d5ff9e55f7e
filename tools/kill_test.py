"""Kills the daemon and its workers at random during simulated runs, then audits the output."""

import argparse
import os
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import psutil
from watchdog.events import FileCreatedEvent, FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from edged.networks.catalogue import DEMO_MODEL
from edged.simulate.library import Library
from edged.simulate.sequencer import Pace, play
from tools.rig import Rig, audit, wait_for

KILLS_A_RUN = 100
WEIGHTS = {
    "daemon, starting": 30,
    "daemon, calling": 12,
    "daemon, publishing": 20,
    "all processes": 8,
    "worker": 15,
    "indexer": 15,
}


class HiddenFileAlarm(FileSystemEventHandler):
    """Publishing takes milliseconds, so kills at uniformly random times would seldom hit it."""

    def __init__(self) -> None:
        self.rung = threading.Event()

    def on_created(self, event: FileSystemEvent) -> None:
        if os.fsdecode(event.src_path).endswith(".part"):
            self.rung.set()


def wait_until_calling(rig: Rig) -> None:
    before = rig.wait(lambda status: status["runs"])["reads"]
    rig.wait(lambda status: status["reads"] > before)


def kill_once(rig: Rig, kind: str, chance: random.Random, alarm: HiddenFileAlarm) -> None:
    """The daemon is running before and after."""
    if kind in ("worker", "indexer"):
        wait_until_calling(rig)
        time.sleep(chance.uniform(0, 0.5))
        with suppress(psutil.NoSuchProcess):
            wait_for(lambda: rig.child(kind)).kill()
        return
    if kind == "daemon, starting":
        time.sleep(chance.uniform(0, 1.2))
    elif kind == "daemon, publishing":
        alarm.rung.clear()
        assert alarm.rung.wait(90), rig.log.read_text()
        time.sleep(chance.uniform(0, 0.006))
    else:
        wait_until_calling(rig)
        time.sleep(chance.uniform(0, 0.5))
    if kind == "all processes":
        rig.close()
    else:
        assert rig.stop(signal.SIGKILL) == -signal.SIGKILL, rig.log.read_text()


def one_run(root: Path, seed: int, kills: int, device: str = "auto") -> Counter[str]:
    chance, counts = random.Random(seed), Counter[str]()
    library, stop, sequenced = Library(seed, 300), threading.Event(), set[str]()
    settings = f'device = "{device}"\n[publishing]\nalways_live = true\nformats = ["fastq", "bam"]'
    alarm, observer = HiddenFileAlarm(), Observer()
    with closing(Rig(root, DEMO_MODEL, settings)) as rig:
        rig.output.mkdir()
        observer.schedule(alarm, str(rig.output), recursive=True, event_filter=[FileCreatedEvent])
        observer.start()
        pace = Pace(channels=24, file_seconds=20, flush_reads=4)
        sequencer = threading.Thread(
            target=play,
            args=(library.reads(), rig.watch, pace, stop, lambda read: sequenced.add(read.read_id)),
        )
        sequencer.start()
        try:
            rig.start()
            for kind in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=kills):
                kill_once(rig, kind, chance, alarm)
                counts[f"kills: {kind}"] += 1
                if kind not in ("worker", "indexer"):
                    counts["kills that left a hidden file"] += any(rig.output.rglob("*.part"))
                    rig.start()
        finally:
            stop.set()
            sequencer.join()
            observer.stop()
        rig.close()
        assert rig.run_until_idle() == 0, rig.log.read_text()
        audit(rig.output, sequenced, rig.ledger_status())
        assert "Traceback" not in rig.log.read_text(), rig.log.read_text()
        counts["rebuilds of the ledger"] += rig.log.read_text().count("did not match")
    counts["reads, each published exactly once"] = len(sequenced)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="auto", help="cpu:2 has two workers")
    arguments = parser.parse_args()
    totals, started = Counter[str](), time.monotonic()
    with tempfile.TemporaryDirectory() as store:
        os.environ["EDGED_MODELS"] = store
        for done in range(0, arguments.kills, KILLS_A_RUN):
            kills = min(KILLS_A_RUN, arguments.kills - done)
            with tempfile.TemporaryDirectory() as root:
                totals.update(one_run(Path(root), arguments.seed + done, kills, arguments.device))
            print(
                f"{done + kills} kills, audit passed, {time.monotonic() - started:.0f} s",
                flush=True,
            )
    for name, count in sorted(totals.items()):
        print(f"{count:8,} {name}")


if __name__ == "__main__":
    main()
