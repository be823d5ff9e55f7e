"""What many tests share."""

import importlib
import os
import subprocess
import textwrap
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from edged.reads.formats import open_signal_file
from edged.simulate.library import Library
from edged.simulate.pod5_writer import write_pod5
from tools.rig import EDGED

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
REAL_MODEL_NAME = "dna_r9.4.1_e8.1_fast@v3.4"


def missing(what):
    """CI must have everything, so that no test passes there by not running."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


def need(module):
    try:
        return importlib.import_module(module)
    except ImportError:
        missing(f"the package {module}")


def edged(*arguments, expect=0, **options):
    result = subprocess.run(
        [*EDGED, *map(str, arguments)], capture_output=True, timeout=300, **options
    )
    result.stderr = result.stderr.decode()
    assert "Traceback" not in result.stderr
    assert result.returncode == expect, result.stderr
    return result


def simulated(count, seed=0, bases=300, **run_changes):
    library = Library(seed, bases)
    library.run = replace(library.run, **run_changes)
    return list(library.reads(count))


def ids(reads):
    return {read.read_id for read in reads}


def arrive(path, reads):
    """A whole file appears at once."""
    path.parent.mkdir(parents=True, exist_ok=True)
    write_pod5(path.with_name(".arriving"), reads).rename(path)
    return ids(reads)


def read_all(path):
    with closing(open_signal_file(path)) as file:
        return [file.read(entry) for entry in file.entries()]


def corrupt_signal(path, read):
    """Spoils the start of one read's compressed signal, and nothing else."""
    import pod5

    content = path.read_bytes()
    start = content.index(pod5.vbz_compress_signal(read.signal).tobytes())
    path.write_bytes(content[:start] + b"\xff" * 16 + content[start + 16 :])


def alerts(status):
    return " ".join(alert["message"] for alert in status["alerts"])


def stand_ins(folder, *names):
    """Programs that only note how they were called. Returns a function that lists the calls."""
    folder.mkdir(exist_ok=True)
    (folder / "calls").touch()
    for name in names:
        (folder / name).write_text(f'#!/bin/sh\necho {name} "$@" >> "{folder}/calls"\n')
        (folder / name).chmod(0o755)
    return lambda: (folder / "calls").read_text().splitlines()


def with_start_up_code(folder, code):
    """An environment in which every Python process runs `code` first."""
    (folder / "sitecustomize.py").write_text(textwrap.dedent(code))
    paths = filter(None, [str(folder), os.environ.get("PYTHONPATH")])
    return {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
