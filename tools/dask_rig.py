"""A real Dask scheduler and its workers, each a process, on this machine's loopback."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from tools.rig import wait_for

_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


class DaskRig:
    def __init__(self, root: Path) -> None:
        self._root, self.log = root, root / "dask.log"
        self._processes: list[subprocess.Popen[bytes]] = []
        file = root / "scheduler.json"
        self.scheduler = self._start("dask_scheduler", "--port", "0", "--scheduler-file", str(file))
        wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address: str = json.loads(file.read_text())["address"]

    def add_worker(self, threads: int = 1, **options: Any) -> "subprocess.Popen[bytes]":
        flags = ("--no-nanny", "--nthreads", str(threads), "--memory-limit", "0")
        folder = ("--local-directory", str(self._root))
        return self._start("dask_worker", self.address, *flags, *folder, **options)

    def wait_for_workers(self, count: int) -> None:
        """Counts those that have ever joined."""
        wait_for(lambda: self.log.read_text().count("Registered to:") >= count)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.wait()

    def _start(self, program: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        command = [sys.executable, "-m", f"distributed.cli.{program}", *arguments, *_LOOPBACK]
        with self.log.open("ab") as log:
            self._processes.append(subprocess.Popen(command, stdout=log, stderr=log, **options))
        return self._processes[-1]
