"""An install from git runs the demo, far from the checkout, and a wheel has the same files."""

import os
import shutil
import subprocess
import sys

from tests.support import ROOT, missing


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def files_in(site):
    return {path.relative_to(site) for path in site.glob("edged/**/*") if path.is_file()}


def test_an_installed_copy_runs_the_demo(tmp_path):
    if not (shutil.which("git") and (ROOT / ".git").exists()):
        missing("git and a git checkout")
    pip = (sys.executable, "-m", "pip")
    only_edged = ("--no-deps", "--no-build-isolation", "--no-index")
    run(*pip, "wheel", *only_edged, "--wheel-dir", tmp_path, ROOT)
    sources = {"site": f"git+{ROOT.as_uri()}", "from_wheel": next(tmp_path.glob("edged-*.whl"))}
    for folder, source in sources.items():
        run(*pip, "install", *only_edged, "--no-compile", "--target", tmp_path / folder, source)
    assert files_in(tmp_path / "site") <= files_in(tmp_path / "from_wheel")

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
