#!/usr/bin/env python3
"""Sets edged up in .venv, with nothing but Python, and runs it.

python3 tools/start.py demo     or any other edged command
python3 tools/start.py test     lint, types, import rules and tests
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / "bin" / "python"


def install(extras: str) -> bool:
    """Only once for each version of pyproject.toml, so later starts need no network."""
    stamp = ENVIRONMENT / f"installed-{extras}"
    wanted = hashlib.sha256(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return True
    print(f"Installing edged[{extras}] in {ENVIRONMENT}", file=sys.stderr)
    pip = [str(PYTHON), "-m", "pip", "install", "--quiet", "--editable", f".[{extras}]"]
    if extras == "test":  # of PyTorch's thousands of modules, the tests import few
        pip.append("--no-compile")
    if subprocess.call(pip, cwd=ROOT, stdout=sys.stderr):
        return False
    stamp.write_text(wanted)
    return True


def set_up(testing: bool, sampling: bool = False) -> None:
    if is_new := not (ENVIRONMENT / "bin" / "pip").exists():
        try:
            venv.create(ENVIRONMENT, with_pip=True, symlinks=True)
        except (OSError, subprocess.CalledProcessError, SystemExit):
            sys.exit(f"{ENVIRONMENT} could not be made. On Ubuntu: sudo apt install python3-venv")
    if not install("test" if testing else "fast5"):
        sys.exit("The packages could not be installed. Check the network, and see pip's message.")
    if testing and not install("all"):
        print("mappy or pyslow5 needs a C compiler here, so some tests will skip.", file=sys.stderr)
    if (is_new or sampling) and not testing and not install("adaptive"):
        print("mappy needs a C compiler here, so nothing can be aligned.", file=sys.stderr)


def test(pytest_arguments: "list[str]") -> int:
    # The tests start hundreds of processes, each of which would compile edged again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # its idle threads spin at each of those starts
    quick = [["ruff", "check", "."], ["ruff", "format", "--check", "."], ["lint-imports"]]
    # A third process uses the time in which the daemon's tests only wait.
    slow = [["mypy"], ["pytest", "--numprocesses", "3", "--dist", "worksteal", *pytest_arguments]]
    for checks in (quick, slow):
        started = [
            subprocess.Popen([str(PYTHON.with_name(program)), *arguments], cwd=ROOT)
            for program, *arguments in checks
        ]
        if failures := [code for process in started if (code := process.wait())]:
            return failures[0]
    return 0


def main() -> None:
    if sys.version_info < (3, 10):  # noqa: UP036 (this runs before anything has checked)
        sys.exit("edged needs Python 3.10 or later.")
    arguments = sys.argv[1:] or ["demo"]
    set_up(testing=arguments[0] == "test", sampling=arguments[0] in ("adaptive", "simulate"))
    if arguments[0] == "test":
        sys.exit(test(arguments[1:]))
    edged = PYTHON.with_name("edged")
    os.execv(edged, [str(edged), *arguments])


if __name__ == "__main__":
    main()
