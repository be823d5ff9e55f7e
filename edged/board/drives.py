"""The USB drives that are plugged in. Any user may list them; mounting needs the root service."""

import os
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from edged.board.sysfs import text
from edged.core.text import printable

_SECTOR_BYTES = 512
_PLACES_FOR_DRIVES = ("/media/", "/run/media/", "/mnt/")


@dataclass(frozen=True)
class Drive:
    name: str  # such as sda1
    label: str
    size_bytes: int
    folder: Path | None  # None until it is mounted
    free_bytes: int | None


def list_drives(root: Path, in_use: Collection[Path] = ()) -> list[Drive]:
    """Without the disks that the system runs from, or that hold any folder `in_use`."""
    blocks = sorted((root / "sys/class/block").glob("sd*"))
    devices = {
        block.name: block for block in blocks if re.search("/usb[0-9]+/", str(block.resolve()))
    }
    places, labels = _mount_places(root), _labels(root)
    folders = {name: root / place.lstrip("/") for name, place in places.items()}
    taken = {
        _disk_of(name)
        for name, place in places.items()
        if not place.startswith(_PLACES_FOR_DRIVES)
        or any(folder.is_relative_to(folders[name]) for folder in in_use)
    }
    partitioned = {_disk_of(name) for name in devices if name != _disk_of(name)}
    drives = []
    for name, device in devices.items():
        sectors = text(device / "size") or ""
        # A card reader's empty slot has no sectors.
        if _disk_of(name) in taken or name in partitioned or not sectors.strip("0").isdecimal():
            continue
        label = labels.get(name) or text(device.resolve().parent / "device/model") or "USB drive"
        free_bytes = None
        with suppress(OSError, KeyError):
            free_bytes = shutil.disk_usage(folders[name]).free
        size_bytes = int(sectors) * _SECTOR_BYTES
        drives.append(Drive(name, printable(label), size_bytes, folders.get(name), free_bytes))
    return drives


def _disk_of(name: str) -> str:
    return name.rstrip("0123456789")


def _mount_places(root: Path) -> dict[str, str]:
    """A device that is mounted twice gets its first place. The kernel writes a space as \\040."""
    lines = []
    with suppress(OSError):
        lines = os.fsdecode((root / "proc/mounts").read_bytes()).splitlines()[::-1]
    return {
        found[1]: re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), found[2])
        for line in lines
        if (found := re.match(r"/dev/(sd\w+) (\S+)", line))
    }


def _labels(root: Path) -> dict[str, str]:
    """udev writes a space as \\x20."""
    return {
        link.resolve().name: re.sub(r"\\x(\w\w)", lambda code: chr(int(code[1], 16)), link.name)
        for link in (root / "dev/disk/by-label").glob("*")
    }
