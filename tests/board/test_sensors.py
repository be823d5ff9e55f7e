import os
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.board import pc
from edged.board.power_modes import PowerModes
from edged.board.reading import Supply
from edged.board.sensors import MachineSensors
from edged.core.errors import EdgedError
from tests.board.trees import BOARDS, asleep, battery, make_board, put
from tools.rig import wait_for


def read(root):
    with closing(MachineSensors(root, root)) as sensors:
        return sensors.read(time.monotonic())


@pytest.mark.parametrize("name", BOARDS)
def test_each_board(tmp_path, name):
    reading = read(make_board(tmp_path, name))
    assert (reading.throttle_celsius, reading.watts) == pytest.approx(BOARDS[name][-2:])
    assert (reading.model, reading.celsius, reading.throttling) == (
        f"NVIDIA Jetson {name}",
        52,
        False,
    )
    assert (reading.gpu_percent, reading.gpu_megahertz) == (None if name == "Thor" else 63, 612)
    assert (reading.fan_percent, reading.fan_rpm, reading.power_mode) == (
        pytest.approx(40),
        2100,
        "25W",
    )
    assert min(reading.zones_celsius.values()) > 40
    assert reading.supply is None
    assert 0 < reading.memory_available_bytes < reading.memory_total_bytes


def test_a_sleeping_zone_an_unreadable_rail_and_real_throttling(tmp_path):
    make_board(tmp_path, "AGX Orin")
    descriptor = asleep(tmp_path / "sys/class/thermal/thermal_zone0/temp")
    put(tmp_path / "sys/class/hwmon/hwmon5", curr2_input="")
    put(tmp_path / "sys/class/thermal/cooling_device0", cur_state=3)
    reading = read(tmp_path)
    os.close(descriptor)
    assert (reading.celsius, reading.watts, reading.throttling) == (51, None, True)


def test_a_board_without_sensors_knows_nothing(tmp_path):
    reading = read(tmp_path)
    assert (reading.watts, reading.celsius, reading.throttling, reading.gpu_percent) == (None,) * 4


def test_a_battery(tmp_path):
    battery(make_board(tmp_path), 50)
    put(tmp_path / "sys/class/power_supply/mouse", type="Battery", scope="Device", capacity=1)
    assert read(tmp_path).supply == Supply(50, True, watt_hours=48, watts=12)
    battery(tmp_path, 50, "Unknown")
    put(tmp_path / "sys/class/power_supply/ac", type="Mains", online=1)
    assert not read(tmp_path).supply.discharging


@given(st.data(), st.binary(max_size=12) | st.sampled_from([b"nan", b"inf", b"-1", b"1e99", b"0"]))
def test_rubbish_in_any_file_raises_nothing(tmp_path_factory, draw, content):
    battery(root := make_board(tmp_path_factory.mktemp("board")), 50)
    draw.draw(st.sampled_from(sorted(p for p in root.rglob("*") if p.is_file()))).write_bytes(
        content
    )
    assert 40 < read(root).celsius < 150


def test_modes_go_by_name_and_never_through_a_reboot(tmp_path):
    modes = PowerModes(make_board(tmp_path))
    assert [mode.name for mode in modes.without_reboot()] == ["15W", "25W", "MAXN_SUPER"]
    assert modes.reachable("maxn_super").number == 2
    with pytest.raises(EdgedError, match="7W needs a reboot"):
        modes.reachable("7W")


FAKE_JTOP = """
import time, types
class jtop:
    power = {"rail": {n: {"power": w, "online": True} for n, w in [("VDD_GPU_SOC", 20000),
             ("VDD_CPU_CV", 4000), ("VIN_SYS_5V0", 6000), ("VDDQ_VDD2_1V8AO", 2000)]},
             "tot": {"power": 32000, "avg": 1}}
    temperature = {"cpu": {"temp": 61.0, "online": True}, "cv0": {"temp": -256, "online": False}}
    gpu = {"gpu": {"status": {"load": 0.0}, "freq": {"cur": 918000}}}
    fan = {"pwmfan": {"speed": [55.0], "rpm": [3000]}}
    nvpmodel = types.SimpleNamespace(name="MAXN")
    def __init__(self, interval): print("a message of its own")
    def __enter__(self): START; return self
    def __exit__(self, *_): pass
    def ok(self): time.sleep(0.05); return OK
"""


@pytest.fixture
def with_jtop(tmp_path, monkeypatch):
    def with_jtop(start="pass", ok="True"):
        (tmp_path / "jtop.py").write_text(FAKE_JTOP.replace("START", start).replace("OK", ok))
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path))
        return closing(MachineSensors(make_board(tmp_path / "board", "AGX Orin"), tmp_path))

    return with_jtop


@pytest.mark.parametrize("then", ["False", "time.sleep(999)"])
def test_jetson_stats_is_used_while_it_answers(with_jtop, tmp_path, then):
    with with_jtop(ok=f"not __import__('os').path.exists('{tmp_path}/quiet') or {then}") as sensors:
        reading = wait_for(
            lambda: r if (r := sensors.read(time.monotonic())).source != "sysfs" else None
        )
        assert (reading.watts, reading.celsius, reading.power_mode) == (30, 61, "MAXN")
        assert (reading.gpu_percent, reading.gpu_megahertz, reading.throttle_celsius) == (
            0,
            918,
            99,
        )
        assert "jtop" not in sys.modules
        (tmp_path / "quiet").touch()
        assert wait_for(lambda: sensors.read(time.monotonic()).watts == 20)


@pytest.mark.parametrize(
    ("start", "said"),
    [
        ("raise Exception('Mismatch version jtop service')", "Mismatch version"),
        ("time.sleep(999)", "does not answer"),
    ],
)
def test_a_jetson_stats_that_never_starts_is_given_up(with_jtop, caplog, start, said):
    caplog.set_level("INFO")
    with with_jtop(start) as sensors:
        for tick in range(1, 2000):  # its clock runs fast only where nothing will ever come
            assert sensors.read(tick if "sleep" in start else 1).watts == 20
            if caplog.records:
                break
            time.sleep(0.02)
        assert said in caplog.text
        assert not [c for c in psutil.Process().children() if "jtop" in " ".join(c.cmdline())]


def test_a_pc_through_psutil_and_nvml(monkeypatch):
    import pynvml

    def unsupported(*_):
        raise pynvml.NVMLError(pynvml.NVML_ERROR_NOT_SUPPORTED)

    answers = {
        "Init": None,
        "DeviceGetCount": 2,
        "DeviceGetHandleByIndex": 0,
        "DeviceGetPowerUsage": 75_000,
    }
    answers |= {"DeviceGetTemperature": 66, "DeviceGetUtilizationRates": SimpleNamespace(gpu=90)}
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, f"nvml{name}", lambda *_, answer=answer: answer)
    monkeypatch.setattr(pynvml, "nvmlDeviceGetClockInfo", unsupported)
    monkeypatch.setattr(
        psutil, "sensors_temperatures", lambda: {"k10temp": [SimpleNamespace(label="", current=71)]}
    )
    reading = pc.Nvml().add_to(pc.read_pc())
    assert (reading.watts, reading.watts_cover, reading.celsius) == (150, "GPU", 71)
    assert (reading.gpu_percent, reading.gpu_megahertz, reading.throttle_celsius) == (
        90,
        None,
        None,
    )

    monkeypatch.setattr(psutil, "sensors_temperatures", lambda: float(None))  # as on EAGAIN
    assert pc.read_pc().celsius is None
