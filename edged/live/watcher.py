"""Keeps a picture of the watched folders: by events for speed, and by rescans for certainty."""

import logging
import os
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from watchdog import events
from watchdog.observers import Observer

from edged.core.errors import cause
from edged.core.settings import Settings
from edged.live.child import Post
from edged.live.final_summary import FinalSummary, is_final_summary_name, read_final_summary
from edged.reads.formats import is_signal_name

_GATHER_SECONDS = 0.1  # lets a burst of events, such as both halves of a rename, arrive
_RESCAN_SHARE_OF_A_CORE = 0.005
_LONGEST_RESCAN_SECONDS = 60
_EVENTS: list[type[events.FileSystemEvent]] = [
    *(events.FileCreatedEvent, events.FileModifiedEvent, events.FileMovedEvent),
    *(
        events.FileDeletedEvent,
        events.DirCreatedEvent,
        events.DirMovedEvent,
        events.DirDeletedEvent,
    ),
]

log = logging.getLogger(__name__)


class Sighting(NamedTuple):
    root: Path
    size_bytes: int
    modified_nanoseconds: int

    @property
    def fingerprint(self) -> str:
        return f"{self.size_bytes}:{self.modified_nanoseconds}"


@dataclass
class Picture:
    files: dict[str, Sighting] = field(default_factory=dict)  # by path; strings are much cheaper
    endings: dict[str, FinalSummary] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    roots: dict[Path, tuple[int, int]] = field(default_factory=dict)  # device and inode


class Watcher(events.FileSystemEventHandler):
    """Runs on a thread of its own, because a network mount can hang for minutes."""

    def __init__(self, settings: Settings, post: Post, handle: Callable[[Picture], None]) -> None:
        self._settings, self._post, self._handle = settings, post, handle
        self._excluded = {str(settings.output), str(settings.state), str(settings.models_directory)}
        self._wake = threading.Event()
        self._stopped = False
        self._lock = threading.Lock()
        self._touched: set[str] = set()
        self._rescan_at = 0.0
        self._observer = Observer()
        self._observed: dict[Path, tuple[int, int]] = {}

    def start(self) -> None:
        threading.Thread(target=self._run, name="watcher", daemon=True).start()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        for path in filter(None, map(os.fsdecode, (event.src_path, event.dest_path))):
            name = path.rpartition("/")[2]
            wanted = event.is_directory or is_signal_name(name) or is_final_summary_name(name)
            if wanted and not name.startswith(".") and not self._is_excluded(path):
                with self._lock:
                    self._touched.add(path)
                self._wake.set()

    def _is_excluded(self, path: str) -> bool:
        # A folder that holds a watched one, as the state folder may, hides nothing.
        return any(
            f"{path}/".startswith(f"{folder}/")
            and not any(root.is_relative_to(folder) for root in self._settings.watch)
            for folder in self._excluded
        )

    def _run(self) -> None:
        try:
            self._observer.start()
            shown = None
            while not self._stopped:
                picture = self._look(shown)
                if picture != shown:
                    shown = picture
                    self._post(lambda picture=picture: self._handle(picture))  # type: ignore[misc]
                self._observe(picture.roots)
                if self._wake.wait(max(0.0, self._rescan_at - time.monotonic())):
                    time.sleep(_GATHER_SECONDS)
                    self._wake.clear()
        except BaseException as error:
            failure = error

            def fail() -> None:
                raise failure

            self._post(fail)  # a daemon that no longer sees files must not look healthy
        finally:
            self._observer.stop()

    def _look(self, last: Picture | None) -> Picture:
        with self._lock:
            touched, self._touched = self._touched, set()
        only_files = all(is_signal_name(path.rpartition("/")[2]) for path in touched)
        if last and only_files and time.monotonic() < self._rescan_at:
            picture = Picture(dict(last.files), last.endings, last.problems, last.roots)
            for path in touched:
                picture.files.pop(path, None)
                root = next(
                    root for root in self._settings.watch if Path(path).is_relative_to(root)
                )
                if "/." not in path[len(str(root)) :]:
                    self._note_file(picture, root, path)
            return picture

        started = time.thread_time()
        picture, visited = Picture(), set[tuple[int, int]]()
        for root in self._settings.watch:
            self._scan(picture, root, str(root), visited)
        affordable = (time.thread_time() - started) / _RESCAN_SHARE_OF_A_CORE
        pause = max(
            self._settings.watching.rescan_seconds, min(affordable, _LONGEST_RESCAN_SECONDS)
        )
        self._rescan_at = time.monotonic() + pause
        return picture

    def _scan(self, picture: Picture, root: Path, folder: str, seen: set[tuple[int, int]]) -> None:
        try:
            status = os.stat(folder)  # noqa: PTH116
            if (place := (status.st_dev, status.st_ino)) in seen:  # links can form a loop
                return
            seen.add(place)
            with os.scandir(folder) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(".")]
        except OSError as error:
            if folder == str(root) or not isinstance(error, FileNotFoundError):
                picture.problems.append(
                    f"{folder} cannot be watched: {cause(error)}. Check the path, that its disk is "
                    "connected, and that edged may read it. Watching resumes by itself."
                )
            return
        if folder == str(root):
            picture.roots[root] = place
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir():
                    if entry.path not in self._excluded and entry.name != "lost+found":
                        self._scan(picture, root, entry.path, seen)
                elif is_signal_name(entry.name):
                    self._note_file(picture, root, entry.path)
                elif is_final_summary_name(entry.name) and entry.is_file():
                    ending = read_final_summary(Path(entry.path))
                    if ending:
                        picture.endings[entry.path] = ending

    @staticmethod
    def _note_file(picture: Picture, root: Path, path: str) -> None:
        with suppress(OSError):
            status = os.stat(path)  # noqa: PTH116
            if not stat.S_ISDIR(status.st_mode):
                picture.files[path] = Sighting(root, status.st_size, status.st_mtime_ns)

    def _observe(self, roots: dict[Path, tuple[int, int]]) -> None:
        """Again whenever a watched folder appears or is mounted anew."""
        if roots == self._observed:
            return
        self._observed = roots
        self._observer.unschedule_all()
        for root in roots:
            try:
                self._observer.schedule(self, str(root), recursive=True, event_filter=_EVENTS)
            except OSError as error:
                log.warning("%s sends no events (%s), so it is only rescanned.", root, cause(error))
        self._rescan_at = 0.0  # for whatever came between the scan and the first event
