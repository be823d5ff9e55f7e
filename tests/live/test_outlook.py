from dataclasses import replace

import pytest

from edged.core.errors import UsageError
from edged.core.settings import load_settings
from edged.live.accounts import Alert
from edged.live.alert_board import AlertBoard
from edged.live.choices import Choices
from edged.live.outlook import Work, progress

LIVE = Work("basecalling", 1_000_000, True, inflow=1e6, capacity=2e6)


@pytest.mark.parametrize(
    ("changes", "verdict", "reason", "hours"),
    [
        ({}, "keeping up", "as they arrive", 1 / 3600),
        ({"backlog_samples": 7.2e9}, "catching up", "stored signal", 2),
        ({"backlog_samples": 7.2e9, "inflow": 8e6}, "falling behind", "25%.*faster model", None),
        (
            {"backlog_samples": 7.2e9, "inflow": 8e6, "slowed_by": "Hot."},
            "falling behind",
            "Hot",
            None,
        ),
        ({"capacity": None}, "calling", "Measuring", None),
        ({"backlog_samples": 0, "is_live": False}, "idle", "Everything", 0),
        ({"silent_seconds": 90}, "stalled", "replaced", 1 / 3600),
        ({"state": "idle", "held_by": "No model."}, "waiting", "No model", 1 / 3600),
        ({"state": "paused", "held_by": "Disk full."}, "paused", "Disk full", 1 / 3600),
    ],
)
def test_the_verdict_says_why_and_when(changes, verdict, reason, hours):
    work = replace(LIVE, **changes)
    assert progress(work).verdict == verdict
    assert all(part in progress(work).reason for part in reason.split(".*"))
    assert work.hours_left == pytest.approx(hours)


def test_an_alert_is_news_again_once_its_cause_has_gone_and_come_back():
    board, hot, died = AlertBoard(), Alert("warning", "Hot."), Alert("warning", "Died.")
    board.announce(died)
    board.see([hot, *board.events], 0)
    assert board.acknowledge(None, 0)
    assert (board.events, board.is_new(hot)) == ((), False)
    for now, alerts, is_new in ((500, [hot], False), (510, [], False), (600, [], True)):
        board.see(alerts, now)
        assert board.is_new(hot) == is_new
    assert not board.acknowledge(board.describe(hot)["id"], 600)


def test_a_choice_outlives_a_restart_but_not_a_later_change_of_the_setting(tmp_path):
    def start(model):
        flags = {"watch": [tmp_path], "output": tmp_path / "o", "state": tmp_path, "model": model}
        (choices := Choices(load_settings(None, flags))).save()
        return choices

    choices = start("auto")
    choices.choose(model="sup", capacity_watt_hours=99.0)
    choices.save()
    assert [start(model).settings.model for model in ("auto", "fast", "auto")] == [
        "sup",
        "fast",
        "auto",
    ]
    assert start("auto").settings.battery.capacity_watt_hours == 99
    for spoilt in ("", "[]", '{"format": 1, "profile": "x"}'):
        (tmp_path / "choices.json").write_text(spoilt)
        assert start("auto").settings.power.profile == "balanced"
    (tmp_path / "choices.json").write_text('{"format": 2}')
    with pytest.raises(UsageError, match="Upgrade"):
        start("auto")
