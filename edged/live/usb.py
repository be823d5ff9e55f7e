"""What the dashboard does with USB drives. Any thread may call it; it can take a minute."""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from edged.board import requests
from edged.board.drives import Drive, list_drives
from edged.core.errors import EdgedError, NotFoundError
from edged.core.settings import Settings
from edged.live.jobs import Job

_DEEPEST_FOLDER = 3
_MOST_FOLDERS = 2000
_MOST_FOUND = 100


class Usb:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def drives(self) -> list[Drive]:
        settings = self._settings
        return list_drives(settings.board_root, (*settings.watch, settings.output, settings.state))

    def drive(self, name: str) -> Drive:
        for drive in self.drives():
            if drive.name == name:
                return drive
        raise NotFoundError(f"There is no USB drive {name!r}. Plug it in again.")

    def mounted(self, name: str) -> Path:
        if self.drive(name).folder is None:
            requests.ask(self._settings.power.privileged_socket, "mount", name)
        if (folder := self.drive(name).folder) is None:
            raise EdgedError(f"{name} could not be mounted. Format it as exFAT or FAT32.")
        if not os.access(folder, os.R_OK | os.X_OK):
            raise EdgedError(
                f"The desktop has mounted {name} at {folder}, where edged may not go. Unmount it "
                "there, and turn the desktop's automatic mounting off."
            )
        return folder

    def eject(self, name: str) -> str:
        if (drive := self.drive(name)).folder:
            requests.ask(self._settings.power.privileged_socket, "eject", name)
        return f"{drive.label} can be unplugged."

    def models_on(self, name: str) -> list[str]:
        def is_model(path: Path) -> bool:
            return path.suffix.lower() == ".zip" or os.path.exists(path / "config.toml")  # noqa: PTH110

        return find(self.mounted(name), is_model)

    def import_model(self, job: Job, path: Path) -> str:
        """In a process of its own: a model may be large, and comes from anywhere."""
        job.message = f"Checking and converting {path.name}."
        store = f"--models-directory={self._settings.models_directory}"
        command = [sys.executable, "-m", "edged", "models", "import", store, str(path)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
            try:
                while process.poll() is None:
                    job.cancel.wait(0.1)
                    job.advance(0)
            finally:
                process.kill()
            said = process.communicate()[0].decode(errors="replace").strip().rpartition("\n")[2]
        if process.returncode:
            raise EdgedError(said.removeprefix("error: ") or f"Reading {path} crashed.")
        return f"{said.partition(' in /')[0]}."


def find(root: Path, is_wanted: Callable[[Path], bool]) -> list[str]:
    """Paths below `root`. The search is bounded, as a drive may hold a million files."""

    def candidates() -> Iterator[Path]:
        for folder, subfolders, names in itertools.islice(os.walk(root), _MOST_FOLDERS):
            paths = (Path(folder, n) for n in sorted(subfolders + names) if not n.startswith("."))
            wanted = [path for path in paths if not path.is_symlink() and is_wanted(path)]
            yield from wanted
            is_deepest = len(Path(folder).relative_to(root).parts) >= _DEEPEST_FOLDER
            subfolders[:] = [
                name
                for name in sorted(subfolders)
                if not (is_deepest or name.startswith(".") or Path(folder, name) in wanted)
            ]

    return [str(path.relative_to(root)) for path in itertools.islice(candidates(), _MOST_FOUND)]
