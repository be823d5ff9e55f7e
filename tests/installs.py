"""Packages that a test needs, but that must stay out of the environment."""

import fcntl
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import missing


def installed_apart(requirement, *companions):
    """A folder with the packages and none of their dependencies. It is kept between runs."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "edged-tests"
    folder = cache / f"{requirement}-{sys.implementation.cache_tag}"
    cache.mkdir(parents=True, exist_ok=True)
    lock_path = cache / f"{requirement}.lock"
    with lock_path.open("w") as lock, tempfile.TemporaryDirectory(dir=cache) as staging:
        fcntl.flock(lock, fcntl.LOCK_EX)  # tests run side by side
        if not folder.is_dir():
            pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile"]
            command = [*pip, "--target", f"{staging}/site", requirement, *companions]
            if (result := subprocess.run(command, capture_output=True, text=True)).returncode:
                missing(f"{requirement}: {result.stderr}")
            Path(staging, "site").rename(folder)
    return folder
