import json
import os
import shutil

import pytest

from edged.live.checks import _device_permissions
from tests.board.trees import make_board, put
from tests.support import ROOT, edged, with_start_up_code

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


def gpu_doctor(tmp_path, code, *flags, expect):
    environment = with_start_up_code(tmp_path, code)
    return edged("doctor", "--gpu", *flags, expect=expect, env=environment).stdout


def test_the_gpu_checks_say_when_there_is_no_gpu(tmp_path):
    code = "from edged.basecall import providers; providers.find_gpus = list"
    assert b"no NVIDIA GPU was found" in gpu_doctor(tmp_path, code, expect=1)


def test_the_gpu_checks_on_faked_hardware(tmp_path, tmp_path_factory):
    """With one tiny model, and a limit on memory that no process can meet."""
    code = f"""
        import dataclasses, operator, pathlib, sys, types
        sys.path.append({str(ROOT)!r})
        from edged.basecall.gpu import benchmark, memory, stand_ins
        from tests.basecall.fake_gpu import FakeGpu
        patch = types.SimpleNamespace(setattr=setattr, setitem=operator.setitem)
        fake = FakeGpu(patch, pathlib.Path({str(tmp_path_factory.getbasetemp())!r}))
        fake.gpus = [dataclasses.replace(fake.gpus[0], shares_memory=False, multiprocessors=1)]
        memory.providers.available_bytes = lambda gpu: 10**10
        stand_ins.SIZES = {{"fast": stand_ins.stand_in_layers(8, 3)}}
        stand_ins._CHUNK_SAMPLES, stand_ins._OVERLAP_SAMPLES = 120, 12
        benchmark._SECONDS, memory.SMALL_BOARD_BYTES = 0, 10**7
    """
    findings = json.loads(gpu_doctor(tmp_path, code, "--json", "-x", "cuda", expect=1))
    board, decoder, speed, lstm, memory = findings
    assert all(finding["fix"] for finding in findings if finding["result"] != "ok")
    assert (board["figures"]["capability"], decoder["result"]) == ([8, 7], "ok")
    assert (speed["figures"]["fused_lstm"], lstm["figures"]["fused_lstm"]) == (True, False)
    assert (speed["result"] == "ok") == (speed["figures"]["decoder_share"] < 0.15)
    assert (lstm["result"] == "ok") == (lstm["figures"]["gain"] > 1)
    assert (memory["result"], memory["figures"]["batch_chunks"]) == ("failure", 16)
