from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from edged.core.settings import load_settings
from edged.core.types import RunInfo
from edged.live.crew import Crew
from edged.live.inflow import Inflow
from edged.live.run_models import RunModels
from edged.live.throughput import Throughput
from edged.live.tiers import Demand, choose_tier
from edged.pipeline.search import Trial
from edged.pipeline.tunings import Setting, Tunings

TIERS = [
    SimpleNamespace(
        name=name, config=SimpleNamespace(architecture=SimpleNamespace(weights_a_sample=cost))
    )
    for name, cost in (("fast", 1), ("hac", 9), ("sup", 36))
]
SPEEDS = {"fast": 8.5e6, "hac": 1.6e6, "sup": 0.44e6}  # Guppy's, on an AGX Xavier


def follow(inflows, pace=1.0):
    """The tier in each second of a run. A model's speed is known once it has run for a while."""
    current, since, backlog, worked = None, 0, 0.0, dict.fromkeys(SPEEDS, 0)
    for second, inflow in enumerate(inflows):
        demand = Demand(inflow if second > 30 else None, backlog, pace, False)
        model, reason = choose_tier(
            TIERS,
            current,
            second - since,
            demand,
            lambda m: SPEEDS[m.name] if worked[m.name] > 5 else None,
        )
        if model is not current:
            assert reason
            current, since = model, second
        worked[current.name] += 1
        backlog = max(0.0, backlog + inflow - pace * SPEEDS[current.name])
        assert backlog < 30 * inflow
        yield current.name


@pytest.mark.parametrize(
    ("inflow", "pace", "tier"),
    [(2.5e6, 1, "fast"), (1e6, 1, "hac"), (1e6, 0.5, "fast"), (0.2e6, 1, "sup")],
)
def test_it_settles_on_the_most_accurate_tier_that_keeps_up(inflow, pace, tier):
    assert set(list(follow([inflow] * 3600, pace))[600:]) == {tier}


def test_it_follows_a_fading_flow_cell_and_a_reload():
    chosen = list(follow([2e6] * 1000 + [1e6] * 1000 + [0.3e6] * 1000 + [2e6] * 1000))
    assert chosen[999::1000] == ["fast", "hac", "sup", "fast"]


def test_backlog_gets_the_best_tier_unless_the_battery_comes_first():
    for saving, tier in ((False, "sup"), (True, "fast")):
        assert (
            choose_tier(TIERS, None, 0, Demand(0, 10**9, 1, saving), lambda _: None)[0].name == tier
        )


def test_the_rest_of_a_run_that_has_ended_keeps_its_model():
    assert (
        choose_tier(TIERS, TIERS[0], 999, Demand(0, 10**9, 1, False), lambda _: None)[0].name
        == "fast"
    )


@pytest.mark.parametrize("every_seconds", [1, 60, 3600])
def test_inflow_is_measured_from_arrivals_of_any_size(every_seconds):
    inflow = Inflow()
    inflow.add(100, 10**12)  # what was there at the start
    assert inflow.samples_per_second(200) is None
    for now in range(100 + every_seconds, 7301, every_seconds):
        inflow.add(now, 1000 * every_seconds)
    assert inflow.samples_per_second(7300 + every_seconds) == pytest.approx(1000)
    assert inflow.samples_per_second(30_000) < 200


@pytest.mark.parametrize(
    ("speeds", "inflow", "tier"),
    [
        ({"fast": 40e6, "hac": 12e6, "sup": 1.5e6}, None, "hac"),
        ({"fast": 40e6, "hac": 12e6, "sup": 1.5e6}, 1e6, "sup"),
        ({"hac": 3e6}, None, "fast"),
        ({}, 1e6, "fast"),
    ],
)
def test_a_run_starts_on_the_best_tier_that_was_tuned_to_keep_up(
    tmp_path, store, demo_folder, speeds, inflow, tier
):
    demo = store.add(demo_folder)
    models = [replace(demo, config=replace(demo.config, name=name)) for name in SPEEDS]
    for model in models:
        if model.name in speeds:
            trials = [Trial(Setting("cpu", "int8", 8, 1), int(speeds[model.name]))]
            Tunings(tmp_path, Path("/")).save(model, "cpu", 3000, "speed", trials)
    folders = {"watch": [tmp_path], "output": tmp_path / "out", "models_directory": tmp_path}
    crew = Crew(load_settings(None, {**folders, "device": "cpu"}), tmp_path, lambda action: None)
    chooser, demand = SimpleNamespace(candidates=lambda run: models), Demand(inflow, 0, 1, False)
    choice = RunModels(chooser, crew, lambda: demand, Throughput().speed, lambda *record: None)
    assert choice.choose(RunInfo(5000), 0).name == tier
