"""The real installer below a scratch root. Whatever would change this machine is a stand-in."""

import os
import shutil
import subprocess
import sys

import pytest
import tomli
from packaging.requirements import Requirement

from edged.core.settings import load_settings
from tests.board.trees import put
from tests.support import ROOT, stand_ins
from tools import install as installer

MACHINE_COMMANDS = ("systemctl", "useradd", "usermod", "groupadd", "setfacl", "chown", "apt-get")


@pytest.fixture
def machine(tmp_path):
    calls = stand_ins(tmp_path / "bin", *MACHINE_COMMANDS)
    (tmp_path / "bin" / "install").write_text('#!/bin/sh\nfor last; do :; done; mkdir -p "$last"\n')
    (tmp_path / "bin" / "install").chmod(0o755)
    put(tmp_path / "root/var/lib/minknow/data", **{"a.pod5": "signal"})
    environment = {**os.environ, "PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    environment["PIP_COMPILE"] = "false"  # which is most of an install's time

    def install(*flags, script=ROOT / "tools" / "install.py", expect=0):
        command = [sys.executable, script, "--root", tmp_path / "root", *flags]
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == expect, result.stdout + result.stderr
        return result.stdout + result.stderr

    return install, calls, tmp_path / "root"


@pytest.mark.parametrize(
    ("release", "flags", "wanted"),
    [
        (
            "R36 (release), REVISION: 4.3",
            ["--gpu-index", "file:///wheels"],
            ["numpy==1.26", "cupy-cuda12x==13", "onnxruntime-gpu==1.23.0 --index-url"],
        ),
        (
            "R39 (release), REVISION: 2.1",
            [],
            ["numpy==2", "cupy-cuda13x==", "onnxruntime-gpu==1.3"],
        ),
    ],
)
def test_a_dry_run_picks_the_boards_packages_and_changes_nothing(machine, release, flags, wanted):
    install, calls, root = machine
    put(root / "etc", nv_tegra_release=f"# {release}, GCID: 1, BOARD: generic")
    before = sorted(root.rglob("*"))
    plan = install("--dry-run", *flags)
    assert all(text in plan for text in wanted)
    assert "onnxruntime==" not in plan
    assert (calls(), sorted(root.rglob("*"))) == ([], before)


@pytest.mark.parametrize(
    ("release", "message"),
    [
        ("R35 (release), REVISION: 6.0", "older than 6.1"),
        ("R36 (release), REVISION: 4.0", "--gpu-wheel"),
    ],
)
def test_what_cannot_work_is_refused_before_any_change(machine, release, message):
    install, calls, root = machine
    put(root / "etc", nv_tegra_release=f"# {release}")
    assert message in install("--dry-run", expect=1)
    assert calls() == []


@pytest.mark.parametrize("target", ["jetpack6", "jetpack7", "pc", "cpu"])
def test_the_pinned_lists_satisfy_the_project(target):
    lines = (ROOT / "tools" / "pins" / f"{target}.txt").read_text().splitlines()[1:]
    pins = [
        (pin.name.removesuffix("-gpu"), next(iter(pin.specifier)).version)
        for pin in map(Requirement, lines)
    ]
    for wanted in map(
        Requirement, tomli.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    ):
        versions = [version for name, version in pins if name == wanted.name]
        assert versions, wanted
        assert all(version in wanted.specifier for version in versions), wanted


def test_mappy_is_built_where_it_can_be_and_never_stops_the_install(tmp_path, monkeypatch):
    (tmp_path / "mappy").mkdir()
    source, builder = tmp_path / "mappy/mappy-2.tar.gz", tmp_path / "mappy/cython-3.whl"
    source.touch()
    builder.touch()
    monkeypatch.setattr(installer, "HERE", tmp_path)
    monkeypatch.setattr(installer, "IN_BUNDLE", True)
    board = installer.Machine(tmp_path, dry_run=False)
    (tmp_path / "opt/edged/venv").mkdir(parents=True)
    calls = stand_ins(tmp_path / "opt/edged/venv/bin", "python")

    monkeypatch.setenv("PATH", "")
    assert "without a C compiler" in installer.build_mappy(board)
    assert calls() == []
    monkeypatch.setattr(installer, "missing_build_tools", list)
    assert installer.build_mappy(board) is None
    assert [call.partition("--no-index ")[2] for call in calls()] == [
        str(builder),
        f"--no-build-isolation {source}",
    ]
    (tmp_path / "opt/edged/venv/bin/python").write_text("#!/bin/sh\nexit 1\n")
    assert "failed to build" in installer.build_mappy(board)


@pytest.mark.thorough
def test_a_bundle_installs_twice_and_uninstalls_without_touching_data(
    machine, tmp_path, demo_folder
):
    install, calls, root = machine
    bundle = tmp_path / "bundle"
    install("--make-bundle", bundle, "--target", "cpu", "--model", demo_folder, "--no-alignment")
    flags = {"script": bundle / "install.py"}
    assert "this bundle lacks mappy" in install("--target", "cpu", **flags)
    assert f"setfacl -R -m u:edged:rX,d:u:edged:rX {root}/var/lib/minknow/data" in calls()
    assert "systemctl enable --now edged-privileged.socket edged.service" in calls()
    assert (root / "var/lib/edged/models/names" / demo_folder.name).is_file()
    settings = root / "etc/edged/edged.toml"
    assert load_settings(settings, {}).battery.shutdown_command[1:] == ("system", "power-off")
    settings.write_text(edited := settings.read_text() + "capacity_watt_hours = 99\n")
    put(root / "var/lib/edged/calls", **{"a.fastq.gz": "calls"})

    # A second run fails half way, and the first install is back in place.
    (bundle / "wheels" / "broken-1.0-py3-none-any.whl").write_text("not a wheel")
    assert "run the installer again" in install("--target", "cpu", expect=1, **flags)
    assert calls()[-1] == "systemctl start edged.service"
    assert (root / "opt/edged/venv/bin/edged").is_file()
    (bundle / "wheels" / "broken-1.0-py3-none-any.whl").unlink()
    install("--target", "cpu", **flags)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    subprocess.run(
        [root / "opt/edged/venv/bin/edged", "bench", "--seconds", "0"],
        check=True,
        cwd="/",
        env=environment,
    )

    install("--uninstall", **flags)
    assert not [*root.glob("opt/*"), *root.glob("etc/systemd/*/*"), *root.glob("usr/local/bin/*")]
    assert (settings.read_text(), (root / "var/lib/edged/calls/a.fastq.gz").read_text()) == (
        edited,
        "calls\n",
    )
    shutil.rmtree(bundle)
