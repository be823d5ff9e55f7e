"""The daemon with a very large ledger, with a very long read, idle, and behind an open file."""

import argparse
import os
import sqlite3
import tempfile
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from edged.live.ledger import FILE_NAME, Ledger
from edged.live.records import FileRecord, PartRecord, RunRecord
from edged.reads.formats import open_signal_file
from edged.simulate.library import Library
from edged.simulate.pod5_writer import write_pod5
from edged.simulate.sequencer import Pace, play
from tools.measure import cost, family, resident_megabytes
from tools.rig import Rig, fastq_records, wait_for

FILES = 10_000


def invent_history(rig: Rig, reads: int) -> None:
    """Random read keys, and FILES placeholder files that the ledger takes to be done."""
    with closing(sqlite3.connect(rig.state / FILE_NAME)) as connection, connection:
        connection.execute("PRAGMA cache_size = -1000000")
        connection.execute(
            "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) "
            "INSERT INTO reads SELECT 1, randomblob(16) FROM n "
            "LIMIT ? - (SELECT count(*) FROM reads)",
            [reads],
        )
    with closing(Ledger(rig.state)) as ledger, ledger.transaction():
        output_set = ledger.latest_set()
        assert output_set
        run, part = output_set.load(RunRecord)[0], output_set.load(PartRecord)[0]
        for number in range(len(output_set.load(FileRecord)), FILES):
            (path := rig.watch / f"old_{number}.pod5").touch()
            fingerprint = f"0:{path.stat().st_mtime_ns}"
            file = output_set.save(FileRecord(0, path, fingerprint, str(number), closed=True))
            output_set.save(replace(part, id=0, file=file.id, run=run.id))


def large_ledger(root: Path, model: Path) -> None:
    with closing(Rig(root, model)) as rig:
        library = Library(0, 500)
        write_pod5(rig.watch / "first.pod5", library.reads(1))
        assert rig.run_until_idle() == 0
        for reads in (1_000_000, 10_000_000):
            invent_history(rig, reads)
            write_pod5(rig.watch / f"new_{reads}.pod5", library.reads(300))
            restart(rig, reads)


def restart(rig: Rig, reads: int) -> None:
    before, started = len(list(rig.output.rglob("*.gz"))), time.monotonic()
    rig.start()
    assert rig.process
    wait_for(lambda: len(list(rig.output.rglob("*.gz"))) > before)
    first_read_seconds = time.monotonic() - started
    answers = []
    for _ in range(200):
        asked = time.monotonic()
        rig.get()
        answers.append(1000 * (time.monotonic() - asked))
    status = rig.wait(lambda status: status["state"] == "idle")
    megabytes = resident_megabytes(rig.process.pid)
    time.sleep(6)
    processes = family(rig.process.pid)
    busy_seconds = -sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(30)
    busy_seconds += sum(sum(process.cpu_times()[:2]) for process in processes)
    rig.stop()
    print(
        f"{reads:,} reads, {status['files']['done']:,} files: first new read after "
        f"{first_read_seconds:.1f} s; status while calling, median {np.median(answers):.1f} ms, "
        f"99th percentile {np.percentile(answers, 99):.1f} ms, slowest {max(answers):.1f} ms; "
        f"{megabytes:.0f} MB; idle {busy_seconds / 30:.2%} of a core",
        flush=True,
    )


def long_read(root: Path, model: Path, source: Path) -> None:
    with closing(open_signal_file(source)) as file:
        read = file.read(next(file.entries()))
    with closing(Rig(root, model)) as rig:
        write_pod5(rig.watch / "a.pod5", [replace(read, signal=np.resize(read.signal, 50_000_000))])
        spent = cost(rig.start("--until-idle").process)
        # The read is split where its copies meet.
        parts = [record[1] for path in rig.output.rglob("*.gz") for record in fastq_records(path)]
    print(f"50 million samples: {sum(map(len, parts)):,} bases, peak {spent.peak_megabytes:.0f} MB")


def latency(root: Path, model: Path) -> None:
    """From a read's being handed to the writer, which is before it is readable, to its file."""
    with closing(Rig(root, model)) as rig:
        rig.start().wait(lambda status: status["state"] == "idle")
        written: dict[str, float] = {}
        pace = Pace(channels=40, file_seconds=15, flush_reads=1)
        sequencer = threading.Thread(
            target=play,
            args=(Library(0, 1000).reads(600), rig.watch, pace, threading.Event()),
            kwargs={"written": lambda read: written.update({read.read_id: time.monotonic()})},
        )
        sequencer.start()
        seen: set[Path] = set()
        delays: list[float] = []
        while len(delays) < 600:
            for path in wait_for(lambda: set(rig.output.rglob("*.gz")) - seen):
                seen.add(path)
                read_ids = (header.split()[0] for header, _, _ in fastq_records(path))
                delays += [time.monotonic() - written[read_id] for read_id in read_ids]
        sequencer.join()
    print(
        f"latency: median {np.median(delays):.2f} s, "
        f"95th percentile {np.percentile(delays, 95):.2f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("reads", type=Path, help="its first read is repeated into the long one")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EDGED_MODELS"] = f"{scratch}/models"
        large_ledger(Path(scratch, "ledger"), arguments.model)
        latency(Path(scratch, "latency"), arguments.model)
        long_read(Path(scratch, "long"), arguments.model, arguments.reads)


if __name__ == "__main__":
    main()
