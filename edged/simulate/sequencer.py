"""Plays reads into a folder as MinKNOW would: in its layout, and at a sequencer's pace."""

import heapq
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from edged.core import durable
from edged.core.text import path_word
from edged.core.types import Read, RunInfo, iso_time
from edged.output.layout import run_stem
from edged.simulate.pod5_writer import Pod5Writer


@dataclass(frozen=True)
class Pace:
    channels: int = 512  # pores that are busy at any time
    speed: float = 1.0  # times real time; 0 is as fast as possible
    file_seconds: float = 3600.0  # of sequencing time
    flush_reads: int = 10


class RunFolder:
    def __init__(self, root: Path, run: RunInfo, pace: Pace) -> None:
        self._run, self._pace, self._stem = run, pace, run_stem(run)
        start = iso_time(run.protocol_start_milliseconds)[:16].translate(
            str.maketrans("T", "_", "-:")
        )
        name = f"{start}_{path_word(run.position)}_{self._stem.rpartition('_')[0]}"
        below = Path(path_word(run.experiment_name), path_word(run.sample_id), name)
        self._folder, self._temporary = root / below, root / "tmp" / below / "pod5"
        for folder in (self._folder / "pod5", self._temporary):
            folder.mkdir(parents=True, exist_ok=True)
        self._writer: Pod5Writer | None = None
        self._number = 0
        self._opened_seconds = 0.0

    def add(self, read: Read, seconds: float) -> None:
        if seconds - self._opened_seconds >= self._pace.file_seconds:
            self._close_file()
        if self._writer is None:
            while any(path.exists() for path in self._paths()):
                self._number += 1
            self._writer = Pod5Writer(self._paths()[0], self._pace.flush_reads)
            self._opened_seconds = seconds
        self._writer.add(read)

    def finish(self) -> None:
        self._close_file()
        run = self._run
        values = {
            "position": run.position,
            "flow_cell_id": run.flow_cell_id,
            "sample_id": run.sample_id,
            "protocol_group_id": run.experiment_name,
            "protocol_run_id": run.protocol_run_id,
            "acquisition_run_id": run.acquisition_id,
            "started": iso_time(run.acquisition_start_milliseconds),
            "basecalling_enabled": "0",
            "pod5_files_in_final_dest": str(len(list(self._folder.glob(f"pod5/{self._stem}_*")))),
        }
        text = "".join(f"{key}={' '.join(value.split())}\n" for key, value in values.items())
        durable.replace_file(self._folder / f"final_summary_{self._stem}.txt", text.encode())

    def _paths(self) -> tuple[Path, Path]:
        name = f"{self._stem}_{self._number}.pod5"
        return self._temporary / f"{name}.tmp", self._folder / "pod5" / name

    def _close_file(self) -> None:
        if self._writer:
            self._writer.close()
            self._writer = None
            while_open, closed = self._paths()
            while_open.rename(closed)


def play(
    reads: Iterable[Read],
    root: Path,
    pace: Pace,
    stop: threading.Event,
    written: Callable[[Read], None] = lambda read: None,
) -> None:
    """Until the reads run out or `stop` is set. Either way, each run is properly ended."""
    folders: dict[RunInfo, RunFolder] = {}
    started = time.monotonic()
    try:
        for seconds, read in _through_pores(reads, pace.channels):
            if stop.wait(
                max(0, started + seconds / pace.speed - time.monotonic()) if pace.speed else 0
            ):
                break
            if read.run not in folders:
                folders[read.run] = RunFolder(root, read.run, pace)
            if read.run.simulated:  # recorded reads keep the times that they were recorded with
                start_sample = round(seconds * read.run.sample_rate_hertz) - len(read.signal)
                read = replace(read, start_sample=max(0, start_sample))
            folders[read.run].add(read, seconds)
            written(read)
    finally:
        for folder in folders.values():
            folder.finish()


def _through_pores(reads: Iterable[Read], channels: int) -> Iterator[tuple[float, Read]]:
    """Each read takes the next free pore, and is yielded with the time at which it leaves it."""
    in_pores: list[tuple[float, int, Read]] = []
    seconds = 0.0
    for number, read in enumerate(reads):
        if len(in_pores) == channels:
            seconds, _, finished = heapq.heappop(in_pores)
            yield seconds, finished
        heapq.heappush(in_pores, (seconds + read.duration_seconds, number, read))
    for seconds, _, finished in sorted(in_pores):
        yield seconds, finished
