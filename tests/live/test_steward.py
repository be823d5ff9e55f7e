"""The real daemon on a sensor tree."""

import json
import shutil
import sys
import time
import urllib.request

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.board.trees import BOARDS, battery, heat, make_board, put
from tests.support import alerts, arrive, edged, simulated, with_start_up_code
from tools.rig import audit, published_ids, wait_for


@pytest.fixture
def board(tmp_path):
    return make_board(tmp_path / "board")


def metrics(rig):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    families = text_string_to_metric_families(opener.open(f"{rig.url}/metrics").read().decode())
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@pytest.mark.parametrize("name", BOARDS)
def test_each_board_shows_in_the_status_without_an_alarm(rig, tmp_path, name):
    heat(root := make_board(tmp_path / "board", name), 75)  # past the hot-surface notice
    status = rig.start("--board-root", root).wait(lambda status: status["board"]["watts"])
    assert (status["board"]["watts"], status["board"]["celsius"]) == (BOARDS[name][-1], 75)
    assert (status["alerts"], status["governor"]["action"]) == ([], "run")


def test_heat_pauses_the_work_and_cooling_resumes_it(rig, board):
    heat(board, 99)
    expected = arrive(rig.watch / "a.pod5", simulated(5))
    rig.start("--board-root", board)
    wait_for(lambda: " on CPUExecutionProvider" in rig.log.read_text())
    status = rig.wait(lambda status: status["backlog_samples"])
    time.sleep(1)
    assert (status["state"], rig.get()["reads"]) == ("paused", 0)
    assert "reached 99 °C" in alerts(status)
    assert metrics(rig)["edged_state", "paused"] == 1

    heat(board, 60)
    audit(rig.output, expected, rig.wait(lambda status: status["files"]["done"], 60))
    (run,) = rig.wait(lambda status: status["runs"][0]["watt_hours_per_gigabase"])["runs"]
    assert run["watt_hours"] == pytest.approx(
        12 * rig.get("board/history")["seconds"] / 3600, rel=0.4
    )
    assert run["watt_hours_per_gigabase"] == pytest.approx(
        1e9 * run["watt_hours"] / run["bases"], rel=0.01
    )
    shown = metrics(rig)
    assert (
        shown["edged_reads_total",],
        shown["edged_board_watts",],
        shown["edged_rail_watts", "VDD_SOC"],
    ) == (5, 12, 3)
    assert ("edged_battery_percent",) not in shown
    assert "Board: 12.0 W, 60.0 °C" in edged("status", "--state", rig.state).stdout.decode()

    rig.stop()
    after = rig.start("--board-root", board).wait(lambda status: status["runs"])["runs"][0]
    assert after["watt_hours"] >= run["watt_hours"]
    assert rig.get("board/history")["decisions"][0]["action"] == "pause"


def test_heat_near_the_limit_and_a_cap_hold_work_back(rig, board):
    heat(board, 98.5)
    rig.start("--board-root", board, "--device", "cpu:1")
    assert (
        "Slowing"
        in rig.wait(lambda status: status["governor"]["action"] == "pace")["governor"]["reason"]
    )
    rig.config.write_text("[power]\ncap_watts = 5")  # the tree always reads 12 W
    rig.stop()
    heat(board, 50)
    arrive(rig.watch / "a.pod5", simulated(5))
    status = rig.start("--board-root", board).wait(lambda s: s["state"] == "basecalling")
    time.sleep(2)
    assert (status["governor"]["cause"], rig.get()["reads"]) == ("cap", 0)


def test_a_low_battery_pauses_then_flushes_and_shuts_down(rig, board, tmp_path):
    battery(board, 60)
    published = f"len(glob.glob('{rig.output}/*/*.gz'))"
    program = f"import glob; open('{tmp_path}/off', 'a').write(str({published}))"
    rig.config.write_text(
        f"[battery]\nshutdown_command = {json.dumps([sys.executable, '-c', program])}"
    )
    expected = arrive(rig.watch / "a.pod5", simulated(1))
    charge = rig.start("--board-root", board).wait(lambda status: status["reads"])["board"][
        "battery"
    ]
    assert (charge["hours_left"], charge["hours_to_reserve"]) == (4.8, 3.2)  # 57.6 Wh at 12 W
    assert rig.wait(lambda status: status["board"]["battery"]["outlasts_work"])

    battery(board, 19)
    assert "sequencing keeps the power" in alerts(
        rig.wait(lambda status: status["state"] == "paused")
    )
    expected |= arrive(rig.watch / "b.pod5", simulated(3, seed=1))
    battery(board, 4)
    rig.wait(lambda status: status["governor"]["action"] == "shut down")
    wait_for(lambda: "shutdown command has run" in rig.log.read_text())
    assert len(published_ids(rig.output)) == 1
    battery(board, 90, "Charging")
    audit(rig.output, expected, rig.wait(lambda status: status["files"]["done"] == 2))
    assert (tmp_path / "off").read_text() == "1"  # once, and after publishing


def test_a_power_bank_is_counted_down_across_restarts(rig, board):
    rig.config.write_text(
        '[battery]\ncapacity_watt_hours = 60\nefficiency = 1\nshutdown_command = "true"'
    )

    def restart():
        if rig.process:
            rig.stop()
        return rig.start("--board-root", board).wait(lambda s: s["board"]["battery"])["board"][
            "battery"
        ]

    assert restart()["hours_left"] == pytest.approx(5, abs=0.05)
    edged("battery", 50, "--state", rig.state)
    rig.wait(lambda status: status["board"]["battery"]["percent"] < 50)
    assert 49 < restart()["percent"] < 50
    edged("battery", 2, "--state", rig.state)
    wait_for(lambda: "shutdown command has run" in rig.log.read_text())
    assert restart()["percent"] > 99  # or a board on a new battery would switch off again


def test_sensors_that_hang_go_stale_and_stall_nothing(rig, board, tmp_path):
    code = f"""
        import os, time, psutil
        real = psutil.virtual_memory
        def slow():
            while os.path.exists('{tmp_path}/hang'): time.sleep(0.1)
            return real()
        psutil.virtual_memory = slow
    """
    rig.start("--board-root", board, env=with_start_up_code(tmp_path, code)).wait(
        lambda s: s["board"]["watts"]
    )
    (tmp_path / "hang").touch()
    shown = rig.wait(lambda status: status["board"]["stale"])["board"]
    assert (shown["watts"], shown["celsius"]) == (None, None)
    expected = arrive(rig.watch / "a.pod5", simulated(3))
    audit(rig.output, expected, rig.wait(lambda status: status["files"]["done"]))
    rig.wait(lambda status: "temperature sensor has stopped" in alerts(status))
    (tmp_path / "hang").unlink()
    rig.wait(lambda status: status["board"]["watts"] == 12 and not status["alerts"])


def test_a_clock_that_jumps_by_decades_changes_no_figure(rig, board, tmp_path):
    code = f"""
        import pathlib, time
        real = time.time
        time.time = lambda: real() + int(pathlib.Path('{tmp_path}/jump').read_text())
        time.time_ns = lambda: int(time.time() * 1e9)
    """
    put(tmp_path, jump=0)
    rig.config.write_text("[battery]\ncapacity_watt_hours = 60\nefficiency = 1")
    started = time.monotonic()
    rig.start("--board-root", board, env=with_start_up_code(tmp_path, code))
    reads = simulated(9)
    for number, years in enumerate((0, -50, 40)):
        put(tmp_path, jump=years * 31_557_600)
        arrive(rig.watch / f"{number}.pod5", reads[3 * number : 3 * number + 3])
        rig.wait(lambda status, number=number: status["published_reads"] == 3 * number + 3)
        time.sleep(1.5)  # for a reading under this clock
        status = rig.get()
        most_watt_hours = 12 * (time.monotonic() - started) / 3600
        assert 0 < status["runs"][0]["watt_hours"] <= most_watt_hours
        assert 5 - most_watt_hours / 12 - 0.001 <= status["board"]["battery"]["hours_left"] <= 5
        assert 0 <= status["samples_per_second"] <= sum(len(read.signal) for read in reads)
        assert status["alerts"] == []


def test_auto_and_a_second_pass_with_a_better_model(rig, board, demo_folder, tmp_path):
    store = ("--models-directory", tmp_path / "store")
    fast, sup = (f"dna_r10.4.1_e8.2_400bps_{tier}@v9.0.0" for tier in ("fast", "sup"))
    for name in (fast, sup):  # the demo's weights, under names that give them tiers
        edged("models", "import", shutil.copytree(demo_folder, tmp_path / name), *store)
    reads = simulated(6, flow_cell_product_code="FLO-MIN114", sequencing_kit="SQK-LSK114")
    expected = arrive(rig.watch / "run" / "a.pod5", reads)
    battery(board, 40)
    rig.model = "auto"
    rig.config.write_text('second_pass_model = "sup"')
    status = rig.start("--board-root", board, *store).wait(
        lambda s: s["reads"] == 6 and s["state"] == "idle"
    )
    assert (status["runs"][0]["model"], status["second_pass"]["reads"]) == (fast, 0)
    assert (
        "until the inflow has been measured" in rig.get("board/history")["decisions"][0]["reason"]
    )

    (rig.watch / "run" / "final_summary.txt").write_text(
        f"acquisition_run_id={reads[0].run.run_id}"
    )
    rig.wait(lambda status: status["runs"][0]["ended"])
    time.sleep(1)
    assert not rig.get()["second_pass"]["working"]  # there is time to spare, but no power
    battery(board, 40, "Charging")
    rig.wait(lambda status: status["second_pass"]["reads"] == 6)
    rig.stop()
    shutil.rmtree(rig.state)  # a rebuild keeps the two passes apart
    assert rig.run_until_idle("--board-root", board, *store) == 0
    audit(rig.output / "run", expected, rig.ledger_status())
    assert sorted(published_ids(rig.output / "second_pass" / "run")) == sorted(expected)
    assert sup in next(rig.output.glob("second_pass/run/*.txt")).read_text()
    shutil.rmtree(rig.output / "second_pass")
    assert rig.run_until_idle("--board-root", board, *store) == 1
    assert "The second pass is waiting" in rig.log.read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            "[battery]\ncapacity_watt_hours = -5",
            "battery.capacity_watt_hours: it should be greater than 0",
        ),
        (
            '[power]\nprofile = "turbo"',
            "power.profile: it should be 'performance', 'balanced' or 'battery'",
        ),
        ("[battery]\ncritical_percent = 30", "must not exceed battery.reserve_percent"),
    ],
)
def test_bad_settings_are_refused_by_name(rig, settings, message):
    rig.config.write_text(settings)
    assert rig.run_until_idle() == 2
    assert message in rig.log.read_text()
