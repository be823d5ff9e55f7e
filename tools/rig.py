"""Runs the real daemon as a process, and audits its output with none of edged's own code."""

import csv
import gzip
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

EDGED = [sys.executable, "-m", "edged"]
Value = TypeVar("Value")


def wait_for(look: Callable[[], Value | None], seconds: float = 90, pause: float = 0.05) -> Value:
    deadline = time.monotonic() + seconds
    while not (value := look()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s in vain")
        time.sleep(pause)
    return value


class Rig:
    """The folders of one daemon, and the daemon itself while it runs."""

    def __init__(self, root: Path, model: object = "auto", settings: str = "") -> None:
        self.watch, self.output, self.state = root / "watch", root / "output", root / "state"
        self.log, self.config = root / "daemon.log", root / "settings.toml"
        self.watch.mkdir(parents=True, exist_ok=True)
        self.config.write_text(settings)
        self.model = model
        self.process: subprocess.Popen[bytes] | None = None

    def start(self, *flags: object, **options: Any) -> "Rig":
        (self.state / "daemon.url").unlink(missing_ok=True)
        folders = ("--watch", self.watch, "--output", self.output, "--state", self.state)
        rest = ("--model", self.model, "--config", self.config, "--port", 0, *flags)
        with self.log.open("ab") as log:
            command = [*EDGED, "run", *map(str, (*folders, *rest))]
            self.process = subprocess.Popen(command, stderr=log, start_new_session=True, **options)
        return self

    def run_until_idle(self, *flags: object, **options: Any) -> int:
        self.start("--until-idle", *flags, **options)
        assert self.process
        return self.process.wait(600)

    @property
    def url(self) -> str:
        wait_for(lambda: self._alive() and (self.state / "daemon.url").exists())
        return (self.state / "daemon.url").read_text()

    def get(self, route: str = "status") -> Any:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"{self.url}/api/v1/{route}", timeout=20) as response:
            return json.load(response)

    def wait(self, condition: Callable[[Any], object], seconds: float = 90) -> Any:
        """The first status that meets the condition."""
        try:
            return wait_for(lambda: s if condition(s := self.get()) else None, seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{self.get()}\n{self.log.read_text()}") from error

    def child(self, role: str) -> psutil.Process | None:
        assert self.process
        for child in psutil.Process(self.process.pid).children():
            with suppress(psutil.Error):
                if role in child.cmdline():
                    return child
        return None

    def stop(self, number: int = signal.SIGTERM) -> int:
        assert self.process
        self.process.send_signal(number)
        return self.process.wait(30)

    def close(self) -> None:
        if self.process:
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def ledger_status(self) -> Any:
        command = [*EDGED, "status", "--json", "--state", str(self.state)]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    def _alive(self) -> bool:
        assert self.process
        assert self.process.poll() is None, f"the daemon has exited:\n{self.log.read_text()}"
        return True


def fastq_records(path: Path) -> list[tuple[str, str, str]]:
    """Header without its @, sequence and qualities."""
    lines = gzip.decompress(path.read_bytes()).decode().splitlines()
    assert len(lines) % 4 == 0, f"{path} ends inside a record"
    return [(lines[i][1:], lines[i + 1], lines[i + 3]) for i in range(0, len(lines), 4)]


def published_ids(output: Path) -> list[str]:
    files = output.rglob("*.fastq.gz")
    return [header.split()[0] for path in files for header, _, _ in fastq_records(path)]


def summary_rows(output: Path) -> list[dict[str, str]]:
    tables = (path.read_text().splitlines() for path in output.rglob("sequencing_summary*.txt"))
    return [row for lines in tables for row in csv.DictReader(lines, delimiter="\t")]


def audit(output: Path, expected_ids: set[str], status: Any) -> None:
    """Every read is there exactly once, and summary, files and counters agree."""
    in_files = [
        (header.split()[0], path.name, len(sequence))
        for path in output.rglob("*.fastq.gz")
        for header, sequence, _ in fastq_records(path)
    ]
    counts = Counter(read_id for read_id, _, _ in in_files)
    repeated = [read_id for read_id, count in counts.items() if count > 1]
    assert not repeated, f"{len(repeated)} reads are repeated, such as {repeated[0]}"
    assert not expected_ids - set(counts), f"{len(expected_ids - set(counts))} reads are lost"
    assert not set(counts) - expected_ids, "there are reads that were never sequenced"
    in_summary = [
        (row["read_id"], row["filename_fastq"], int(row["sequence_length_template"]))
        for row in summary_rows(output)
    ]
    assert sorted(in_summary) == sorted(in_files), "the summary does not match the files"
    assert not list(output.rglob("*.part")), "hidden files were left behind"
    assert status["reads"] == status["published_reads"] == len(in_files), "read counters are off"
    assert status["bases"] == sum(bases for _, _, bases in in_files), "the base counter is off"
