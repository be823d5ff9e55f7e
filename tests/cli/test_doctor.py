import json
import os
import shutil

import pytest

from edged.live.checks import _device_permissions
from tests.board.trees import make_board, put
from tests.support import edged, with_start_up_code

WRITER = "opt/ont/minknow/conf/package/shared"


def doctor(tmp_path, *flags, expect, **options):
    folders = (
        "--watch",
        tmp_path / "in",
        "--output",
        tmp_path / "out",
        "--state",
        tmp_path / "state",
    )
    rest = ("--board-root", tmp_path / "board", "--models-directory", tmp_path / "store", "--json")
    findings = json.loads(edged("doctor", *folders, *rest, *flags, expect=expect, **options).stdout)
    assert all(finding["fix"] for finding in findings if finding["result"] != "ok")
    return {f["check"]: f"{f['detail']} {f['fix']}" for f in findings if f["result"] != "ok"}


def with_free_bytes(count):
    return (
        "import shutil; real = shutil.disk_usage\n"
        f"shutil.disk_usage = lambda path: real(path)._replace(free={count})\n"
    )


def test_a_sound_machine(tmp_path, demo_folder):
    put(
        make_board(tmp_path / "board") / WRITER,
        **{"default_writer.toml": '[writer_configuration.read_pod5]\nbatch_duration = "60s"'},
    )
    (tmp_path / "in").mkdir()
    environment = with_start_up_code(tmp_path, with_free_bytes(10**12))
    assert doctor(tmp_path, "--model", demo_folder, "-x", "cpu", expect=0, env=environment) == {}


def test_each_fault_comes_with_its_fix(tmp_path):
    put(
        make_board(tmp_path / "board") / WRITER,
        **{"default_writer.toml": "[writer_configuration.read_pod5]"},
    )
    shutil.rmtree(tmp_path / "board/sys/class/thermal")
    put(tmp_path / "onnxruntime_gpu-1.0.dist-info", METADATA="Name: onnxruntime-gpu\nVersion: 1.0")
    environment = with_start_up_code(
        tmp_path, with_free_bytes(10**9) + "import time; time.time = lambda: 13.0"
    )
    found = doctor(tmp_path, "-x", "cpu", expect=1, env=environment)
    expected = {
        "providers": "Both the CPU and the GPU build",
        "models": "edged models fetch",
        "folders": "in is not a folder",
        "disk": "1 GB free",
        "sensors": "no temperature",
        "clock": "edged system set-clock",
        "MinKNOW": 'batch_duration = "60s"',
    }
    assert found.keys() == expected.keys()
    assert all(text in found[check] for check, text in expected.items())


@pytest.mark.parametrize("allowed", [True, False])
def test_device_permissions(tmp_path, monkeypatch, allowed):
    put(tmp_path / "dev", nvmap="")
    monkeypatch.setattr(os, "access", lambda *_: allowed)  # root may open anything
    (finding,) = _device_permissions(tmp_path)
    assert (finding.result, "video,render" in finding.fix) == (
        ("ok", False) if allowed else ("failure", True)
    )
