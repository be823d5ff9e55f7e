"""A wheel and an install from git both run the demo, far from the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT, missing


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(tmp_path, source):
    pip = (sys.executable, "-m", "pip")
    only_edged = ("--no-deps", "--no-build-isolation", "--no-index")
    if source == "wheel":
        run(*pip, "wheel", *only_edged, "--wheel-dir", tmp_path, ROOT)
        requirement = next(tmp_path.glob("edged-*.whl"))
    elif shutil.which("git") and (ROOT / ".git").exists():
        requirement = f"git+{ROOT.as_uri()}"
    else:
        missing("git and a git checkout")
    run(*pip, "install", *only_edged, "--target", tmp_path / "site", requirement)

    elsewhere = {"cwd": "/", "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    program = "from edged.core.locations import bundled; print(bundled('web'))"
    assert run(sys.executable, "-c", program, **elsewhere).startswith(str(tmp_path))
    assert list(tmp_path.glob("site/edged/bundled/web/index.html"))
    command = [tmp_path / "site/bin/edged", "demo", "--port", "0", "--seconds", "200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **elsewhere) as demo:
        line = demo.stdout.readline()
        demo.terminate()
        demo.communicate(timeout=60)
    assert "measured identity 9" in line or "measured identity 100" in line
    assert demo.returncode == 0
