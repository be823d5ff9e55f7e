"""File operations whose result survives a power cut."""

import errno
import fcntl
import os
from pathlib import Path


def sync(path: Path) -> None:
    """Push a file's contents, or a folder's names, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def claim(descriptor: int) -> bool:
    """Locks a file or folder until it is closed. False if another has it."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:
        pass  # some network file systems have no locks
    return True


def make_folder(folder: Path, inside: Path | None = None) -> None:
    """Create `folder` and its parents, but never `inside`, which may be an unmounted disk."""
    if folder == inside or folder.is_dir():
        return
    make_folder(folder.parent, inside)
    folder.mkdir(exist_ok=True)
    sync(folder.parent)


def replace_file(path: Path, content: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.new")
    try:
        temporary.write_bytes(content)
        sync(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    sync(path.parent)
