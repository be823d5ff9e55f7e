"""Stops a process before every step of the publishing protocol, then restarts and audits.

A program, so that it can fork. A step is any call that changes the disk. The disk's model knows
nothing of the protocol: it keeps a file's data only as of that file's last fsync, and a folder's
names only as of that folder's last fsync. SQLite is trusted to keep its committed transactions.
"""

import itertools
import os
import pickle
import random
import shutil
import sqlite3
import sys
import traceback
from pathlib import Path

import pysam

from tests.live.desk import Desk, calls
from tools.rig import audit, published_ids

# Which of the unsynced names and the unsynced data survive.
CRASHES = {"kill": (1, 1), "power cut": (0, 0), "names first": (1, 0), "data first": (0, 1)}
STOPPED = 77
CALLS = calls(5)


class Disk:
    def __init__(self, root):
        self.output, self.kept, self.journal = root / "output", root / "kept", root / "synced"
        self.kept.mkdir(exist_ok=True)
        self.synced = pickle.loads(self.journal.read_bytes()) if self.journal.exists() else {}

    def fsync(self, descriptor):
        path = Path(f"/proc/self/fd/{descriptor}").readlink()
        if path.is_relative_to(self.output):
            self.synced[self.key(path)] = self.names(path) if path.is_dir() else path.read_bytes()
            self.journal.write_bytes(pickle.dumps(self.synced))

    def key(self, path):
        if path.is_dir():
            return path
        # A second link keeps the inode, and its number, for as long as the model needs it.
        if not (link := self.kept / str(path.stat().st_ino)).exists():
            os.link(path, link)
        return link.name

    def names(self, folder):
        return {path.name: self.key(path) for path in folder.iterdir()}

    def crash(self, keeps_names, keeps_data):
        if keeps_names and keeps_data:
            return

        def survivors(folder):
            names = self.names(folder) if keeps_names else self.synced.get(folder, {})
            for name, key in names.items():
                if isinstance(key, Path):
                    yield folder / name, None
                    yield from survivors(key)
                else:
                    data = (
                        (self.kept / key).read_bytes() if keeps_data else self.synced.get(key, b"")
                    )
                    yield folder / name, data

        tree = list(survivors(self.output))
        shutil.rmtree(self.output)
        self.output.mkdir()
        for path, data in tree:
            path.mkdir() if data is None else path.write_bytes(data)
        paths = [self.output, *(path for path, _ in tree)]
        synced = {self.key(p): self.names(p) if p.is_dir() else p.read_bytes() for p in paths}
        self.journal.write_bytes(pickle.dumps(synced))


def live(root, steps):
    """One life of the daemon. False if it was stopped before it had finished."""
    if pid := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        assert code in (0, STOPPED)
        return code == 0
    try:
        disk, counter, connect, busy = Disk(root), itertools.count(), sqlite3.connect, []

        def step(*_):
            if not busy and next(counter) == steps:
                os._exit(STOPPED)

        def fsync(descriptor):
            step()
            busy.append(True)
            disk.fsync(descriptor)
            busy.clear()

        def traced(*arguments, **options):
            connection = connect(*arguments, **options)
            connection.set_trace_callback(lambda sql: sql.startswith("COMMIT") and step())
            return connection

        def on_event(event, arguments):
            writing = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if writing or event in ("os.rename", "os.remove", "os.truncate", "os.mkdir"):
                step()

        os.fsync, sqlite3.connect = fsync, traced
        sys.addaudithook(on_event)
        totals = Desk(root, CALLS).finish()
        busy.append(True)
        (root / "totals").write_bytes(pickle.dumps(totals))
        os._exit(0)
    except BaseException:
        traceback.print_exc()
        os._exit(1)


def check(root, seen):
    assert live(root, None)
    Disk(root).crash(*CRASHES["power cut"])  # what has been published stays published
    assert live(root, None)
    expected = {call.read.read_id for call in CALLS}
    audit(root / "output", expected, pickle.loads((root / "totals").read_bytes()))
    bams = (pysam.AlignmentFile(path, check_sq=False) for path in root.glob("output/**/*.bam"))
    assert sorted(record.query_name for bam in bams for record in bam) == sorted(expected)
    for path, content in seen.items():
        assert not path.exists() or path.read_bytes() == content, "a published file has changed"


def main(scratch, crash, lose_ledger):
    chance = random.Random(0)
    for steps in itertools.count():
        (root := scratch / str(steps)).joinpath("output").mkdir(parents=True)
        if live(root, steps):
            print(f"{steps} steps")
            return
        Disk(root).crash(*CRASHES[crash])
        visible = published_ids(root / "output")  # whole files, and no read twice, at every instant
        assert len(visible) == len(set(visible))
        seen = {path: path.read_bytes() for path in root.glob("output/**/*.fastq.gz")}
        if lose_ledger:
            shutil.rmtree(root / "state", ignore_errors=True)
        # The recovery is stopped too.
        live(root, chance.randrange(25))
        Disk(root).crash(*chance.choice(list(CRASHES.values())))
        try:
            check(root, seen)
        except AssertionError as error:
            raise AssertionError(f"after a stop at step {steps}") from error
        shutil.rmtree(root)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3] == "lost")
