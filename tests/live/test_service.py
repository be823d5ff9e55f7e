"""The daemon as systemd sees it, through a notify socket of our own."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

from tests.support import ROOT, arrive, edged, missing, simulated, stand_ins, with_start_up_code
from tools.rig import EDGED, audit, wait_for


@pytest.fixture
def systemd(tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(tmp_path / "n"))
        listener.settimeout(60)
        yield listener


def supervised(systemd, environment=os.environ):
    return {**environment, "NOTIFY_SOCKET": systemd.getsockname(), "WATCHDOG_USEC": "600000"}


def hear(systemd, wanted):
    return wait_for(lambda: systemd.recv(200).decode() == wanted, pause=0)


def test_pings_go_on_through_a_long_engine_build(rig, systemd, tmp_path):
    code = f"""
        import os, sys, time
        while 'builder' in sys.argv and os.path.exists('{tmp_path}/building'): time.sleep(0.1)
    """
    (tmp_path / "building").touch()
    expected = arrive(rig.watch / "a.pod5", simulated(300, bases=1500))
    rig.start(env=supervised(systemd, with_start_up_code(tmp_path, code)))
    assert systemd.recv(200) == b"READY=1"
    for _ in range(10):
        hear(systemd, "WATCHDOG=1")
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert json.load(opener.open(f"{rig.url}/healthz")) == {"state": "starting"}
    (tmp_path / "building").unlink()
    hear(systemd, "STATUS=Basecalling")
    rig.process.terminate()
    hear(systemd, "STOPPING=1")
    assert rig.process.wait(30) == 0  # past its own limit of 9 s it would have died of SIGALRM
    assert rig.run_until_idle() == 0
    audit(rig.output, expected, rig.ledger_status())


def test_pings_stop_when_the_main_loop_hangs_and_a_stop_still_ends_it(rig, systemd, tmp_path):
    rig.start(env=supervised(systemd))
    hear(systemd, "STATUS=Idle")
    os.mkfifo(tmp_path / "dead-disk")  # opening it never returns
    (tmp_path / "dead-disk").replace(rig.output / ".edged-output.json")
    systemd.settimeout(2)
    with pytest.raises(TimeoutError, match="timed out"):
        hear(systemd, "nothing")
    assert rig.get()["state"] == "idle"  # the server lives, and cannot vouch for the loop
    assert rig.stop() == -signal.SIGALRM


def test_the_journal_gets_priorities_and_no_flood(rig):
    for number in range(300):
        (rig.watch / f"{number}.pod5").write_text("not signal")
    rig.log.touch()
    stream = f"{rig.log.stat().st_dev}:{rig.log.stat().st_ino}"
    assert rig.run_until_idle(env={**os.environ, "JOURNAL_STREAM": stream}) == 1
    lines = rig.log.read_text().splitlines()
    assert {line[:3] for line in lines} == {"<3>", "<6>"}
    assert len(lines) < 115
    assert rig.ledger_status()["files"]["damaged"] == 300


def test_the_units_pass_systemd_analyze_verify(tmp_path):
    if not shutil.which("systemd-analyze"):
        missing("systemd-analyze")
    stand_ins(tmp_path, "edged", "python")
    for unit in (ROOT / "systemd").iterdir():
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/opt/edged/venv/bin", str(tmp_path))
        )
    system = ["edged.service", "edged-privileged.socket", "edged-privileged@.service"]
    for scope, units in (("--system", system), ("--user", ["edged-kiosk.service"])):
        command = ["systemd-analyze", scope, "verify", *(tmp_path / unit for unit in units)]
        result = subprocess.run(
            command,
            capture_output=True,
            text=True,
            env={**os.environ, "XDG_RUNTIME_DIR": str(tmp_path)},
        )
        assert result.returncode == 0, result.stderr
        assert "edged" not in result.stderr  # unknown keys are only warned of
    hiding_the_gpu = "^(PrivateDevices|DeviceAllow|ProtectClock|ProcSubset|MemoryDenyWriteExecute)="
    assert not re.search(hiding_the_gpu, (tmp_path / "edged.service").read_text(), re.MULTILINE)


def test_the_kiosk_waits_for_the_dashboard(rig, tmp_path):
    calls = stand_ins(tmp_path / "bin", "browser")
    command = [*EDGED, "kiosk", "--state", rig.state, "--browser", f"{tmp_path}/bin/browser --full"]
    with subprocess.Popen(command) as kiosk:
        time.sleep(1)
        assert calls() == []
        url = rig.start().url
        assert kiosk.wait(60) == 0
    assert calls() == [f"browser --full {url}"]
    assert "No browser" in edged("kiosk", "--browser", f"{sys.executable}-not", expect=2).stderr


FAILING_GPU = """
    import sys
    if {'worker', 'builder'} & set(sys.argv):
        import onnxruntime
        from edged.basecall import providers
        real, runs = onnxruntime.InferenceSession, []
        class Session:
            def __init__(self, graph, settings, providers, **_):
                self.name = providers[0][0] if isinstance(providers[0], tuple) else providers[0]
                self.inner = real(graph, settings)
                self.disable_fallback = self.inner.disable_fallback
            def get_providers(self): return [self.name]
            def run(self, names, inputs):
                (scores,) = self.inner.run(names, inputs)
                if self.name == providers.TENSORRT: scores = scores[..., ::-1].copy()
                if self.name == providers.CUDA: runs.append(1)
                if self.name == providers.CUDA and len(runs) > 2: scores[:] = float('nan')
                return [scores]
        onnxruntime.InferenceSession = Session
        onnxruntime.get_available_providers = lambda: [providers.TENSORRT, providers.CUDA]
        providers.find_gpus = lambda: [providers.Gpu(0, 'Fake')]
"""


def test_backends_that_go_wrong_are_dropped_for_the_next(rig, tmp_path):
    """TensorRT gives wrong bases from the start. CUDA passes its test, and later gives NaN."""
    rig.config.write_text("[basecalling]\nbatch_chunks = 2")
    expected = arrive(rig.watch / "a.pod5", simulated(5))
    status = rig.start(env=with_start_up_code(tmp_path, FAILING_GPU)).wait(
        lambda s: s["files"]["done"]
    )
    audit(rig.output, expected, status)
    assert (status["provider"], status["pass_reads"]) == ("CPUExecutionProvider", 5)
    messages = " ".join(alert["message"] for alert in status["alerts"])
    assert re.search("TensorrtExecutionProvider: it gets only .* of a known signal right", messages)
    assert "CUDAExecutionProvider is dropped" in messages
