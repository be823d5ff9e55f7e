"""The real control code on the simulated board."""

import statistics

import pytest

from edged.board.battery import Charge
from edged.board.governor import Governor
from edged.board.history import History
from edged.board.reading import Reading
from edged.core.settings import Battery, Power
from edged.simulate.board import BoardDesign
from edged.simulate.closed_loop import best_constant_pace, run_loop


@pytest.mark.parametrize("ambient", [25, 45])
def test_72_hours_under_the_throttle_point_without_waste_or_oscillation(ambient):
    design = BoardDesign(ambient_celsius=ambient)
    assert run_loop(design, 1, constant_pace=1).hottest_celsius >= design.throttle_celsius
    trace = run_loop(design, 72)
    assert trace.hottest_celsius < design.throttle_celsius
    assert trace.work_seconds >= 0.9 * 72 * 3600 * best_constant_pace(design)
    assert [decision.action for _, decision in trace.decisions] == ["pace"]
    settled = trace.minute_paces[30:]
    assert max(settled) - min(settled) < 0.12
    assert statistics.pstdev(settled) < 0.025


@pytest.mark.parametrize(
    "change",
    [
        {"sink_seconds": 60},
        {"sink_seconds": 900},
        {"work_watts": 45},
        {"chip_celsius_a_watt": 0.15},
        {"throttle_celsius": 90},
    ],
)
def test_it_holds_other_boards_too(change):
    design = BoardDesign(ambient_celsius=45, daily_swing_celsius=20, **change)
    trace = run_loop(design, 3)
    assert design.throttle_celsius - 5 < trace.hottest_celsius < design.throttle_celsius
    assert len(trace.decisions) == 1


@pytest.mark.parametrize("cap", [8, 10, 12, 15, 19])
def test_a_cap_in_watts_is_held_and_used(cap):
    trace = run_loop(BoardDesign(), 1, Power(cap_watts=cap))
    assert 0.9 * cap < statistics.fmean(trace.minute_watts) <= cap
    assert max(trace.minute_watts) < 1.1 * cap
    assert [decision.cause for _, decision in trace.decisions] == ["cap"]


def test_a_cap_below_the_idle_draw_is_explained():
    _, decision = run_loop(BoardDesign(), 0.1, Power(cap_watts=4)).decisions[-1]
    assert decision.action == "pause"
    assert "Raise power.cap_watts" in decision.reason


@pytest.mark.parametrize("ambient", [25, 45])
@pytest.mark.parametrize("reports", [True, False])
def test_the_battery_forecast_at_half_charge(ambient, reports):
    design = BoardDesign(ambient_celsius=ambient, battery_watt_hours=100, battery_reports=reports)
    capacity = None if reports else 100
    trace = run_loop(
        design,
        72,
        battery=Battery(capacity_watt_hours=capacity, reserve_percent=0, critical_percent=0),
    )
    hour, forecast = trace.half_charge
    assert forecast == pytest.approx(trace.hours - hour, rel=0.1)


def test_the_battery_stops_the_work_and_then_the_board():
    trace = run_loop(BoardDesign(ambient_celsius=0, battery_watt_hours=20), 72)
    (paused_at, pause), (stopped_at, stop) = trace.decisions
    assert (pause.action, stop.action) == ("pause", "shut down")
    assert "20%" in pause.reason
    assert not any(trace.minute_paces[int(60 * paused_at) + 2 :])
    assert stopped_at - paused_at > 0.4


def states(readings):
    governor = Governor(Power(), Battery())
    for celsius, charge in readings:
        zones = {"tj": celsius} if celsius else {}
        governor.observe(Reading(zones_celsius=zones, throttle_celsius=99), charge, 1)
        yield governor.decision.action


def test_a_pause_for_heat_ends_soon_after_cooling():
    actions = list(states((celsius, None) for celsius in [72] * 5 + [99] + [98] * 100 + [85] * 10))
    assert actions[:6] == ["run"] * 5 + ["pause"]
    assert set(actions[5:106]) == {"pause"}
    assert actions[-1] != "pause"


def test_a_pause_for_heat_does_not_outlast_its_sensor_for_ever():
    actions = list(states([(100, None)] + [(None, None)] * 70))
    assert (actions[30], actions[-1]) == ("pause", "pace")


def test_one_wild_reading_or_a_charging_battery_shuts_nothing_down():
    def at(percent, discharging=True):
        return 50, Charge(percent, discharging, None, False)

    assert list(states([at(80), at(0), at(80)])) == ["run", "pause", "run"]
    assert set(states([at(2, discharging=False)] * 100)) == {"run"}
    assert list(states([at(20)] + [at(21)] * 50 + [at(21, False)] * 30))[-31::30] == [
        "pause",
        "run",
    ]


def test_a_gauge_that_dozes_does_not_end_the_pause_for_the_reserve():
    low = (50, Charge(15, True, None, False))
    actions = list(states([low] + [(50, None)] * 5 + [low] + [(50, None)] * 70))
    assert (set(actions[:60]), actions[-1]) == ({"pause"}, "run")


def test_the_history_is_bounded_survives_restarts_and_writes_rarely(tmp_path, monkeypatch):
    history, saves = History(tmp_path), []
    with monkeypatch.context() as patch:
        patch.setattr(history, "save", lambda real=history.save: saves.append(real()))
        for _ in range(3600):
            history.add({"watts": 10, "celsius": None}, 1)
    assert len(saves) == 12
    monkeypatch.setattr("edged.board.history._SAVE_SECONDS", 86_400)
    for minute in range(8 * 24 * 60):
        history.add({"watts": minute, "celsius": None}, 60)
        history.record("pace", f"Reason {minute}")
    history.save()
    again = History(tmp_path)
    assert (again.series, again.seconds) == (history.series, history.seconds)
    assert [len(rows) for rows in again.series.values()] == [7 * 24 * 60, 1000]
    assert again.series["points"][-1]["celsius"] is None

    (tmp_path / "board.sqlite").write_bytes(b"rubbish" * 999)
    assert History(tmp_path).seconds == 0
