"""Reads the kernel's one-line files, any of which may be absent, asleep or odd."""

import math
import os
from pathlib import Path


def text(path: Path) -> str | None:
    # Unbuffered, because Python's buffered read turns a sleeping zone's EAGAIN into a TypeError.
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            return os.read(descriptor, 4096).decode(errors="replace").strip("\0 \r\n")
        finally:
            os.close(descriptor)
    except OSError:
        return None


def number(path: Path | None, divisor: float = 1) -> float | None:
    try:
        value = float((path and text(path)) or "") / divisor
    except ValueError:
        return None
    return value if math.isfinite(value) else None
