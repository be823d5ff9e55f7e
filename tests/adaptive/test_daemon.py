"""Adaptive sampling inside the real daemon, switched from a real browser."""

import json
from contextlib import closing

import pytest

from edged.basecall.caller import Basecaller
from edged.basecall.options import EngineOptions
from edged.basecall.right_of_way import RightOfWay
from edged.core.settings import load_settings
from edged.live.choices import Choices
from edged.live.messages import Prepare
from edged.live.worker import Worker
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.choice import ModelChooser
from tests.adaptive.sequencer import Sequencer, decisions
from tests.board.trees import heat
from tests.server.conftest import expect, field, open_page  # noqa: F401
from tests.server.screen import SIZES, audit, tap
from tests.server.test_api import Client
from tests.support import alerts, arrive, edged, simulated
from tools.rig import summary_rows, wait_for

# ruff: noqa: F811


def in_state(state, **fields):
    return lambda status: {"state": state, **fields}.items() <= status["adaptive"].items()


def test_from_the_switch_to_the_report(field, open_page, expect, tmp_path):
    with closing(Sequencer(tmp_path, 12, field.watch)) as sequencer:
        field.config.write_text(f"{field.config.read_text()}\n{sequencer.settings}")
        page = open_page(f"{field.start().url}/#/targets")
        field.wait(lambda status: status["adaptive"]["unwanted_strands"])
        expect(page.locator("#sampling")).to_contain_text("This is a dry run")
        assert not sequencer.ejected

        tap(page, "Eject", "Switch on")
        expect(page.locator("#sampling")).to_contain_text("Enriching")
        expect(page.locator("#ejected-length")).to_contain_text("b")
        expect(page.locator("#ejecting")).to_be_visible()
        expect(page.locator("#simulated")).to_be_visible()
        audit(page, SIZES)

        # A pause by hand is for the files alone. Heat stops this too, and says so.
        ask = Client(field.url)
        ask("PATCH choices", {"paused": True})
        assert field.get()["adaptive"]["ejecting"]
        ask("PATCH choices", {"paused": False})
        heat(field.board, 99)
        assert "is suspended. Paused, because" in alerts(field.wait(in_state("suspended")))
        wait_for(lambda: find_figures(field)["ejections"])  # saved as the stream closes
        heat(field.board, 60)

        # The switch outlives the process.
        field.child("sampler").kill()
        field.wait(in_state("sampling", ejecting=True))
        before = len(sequencer.ejected)
        wait_for(lambda: len(sequencer.ejected) > before)
        ask.document = ask("GET openapi.json")
        for schema in ask.document["components"]["schemas"].values():
            schema["additionalProperties"] = False
        tap(page, "Goal", "5", "Save")
        wait_for(lambda: ask("GET adaptive")["figures"]["goal_depth"] == 5)

        sequencer.end_run()
        status = field.wait(lambda s: s["runs"] and s["runs"][0]["state"] == "finished")
        ejected, run_id = sequencer.ejected, sequencer.live.run.run_id
        rows = {row["read_id"]: row for row in decisions(field.output)}
        ended = "data_service_unblock_mux_change"
        joined = [
            (rows[row["parent_read_id"]], row)
            for row in summary_rows(field.output)
            if row["end_reason"] == ended
        ]
        assert len(joined) == len(ejected)
        for decision, summary in joined:
            assert decision["decision"] == "eject"
            assert (decision["run_id"], decision["channel"]) == (run_id, summary["channel"])

        report = ask("GET runs/1/report.json")["adaptive"]
        assert report["ejections"] > 0
        assert report["ejected_bases"]["median"] > 300
        assert report["decision_seconds"]["p95"] > 0
        assert (
            json.loads(edged("report", "--json", "--state", field.state).stdout)["adaptive"]
            == report
        )
        page.goto(f"{field.url}/api/v1/runs/1/report.html")
        expect(page.get_by_role("img", name="Ejected reads")).to_be_visible()
        ask("POST runs/1/export", {"drive": "sda1"})
        field.wait(lambda status: status["job"]["state"] == "done")
        assert len(list(field.drive.rglob("adaptive_sampling_*.tsv"))) == 1

        # The next run is another sample.
        sequencer.next_run()
        status = field.wait(in_state("sampling"))
        assert (status["choices"]["adaptive"], status["adaptive"]["ejecting"]) == ("dry_run", False)
        assert "Ejection has ended with its run" in alerts(status)
        ask("PATCH choices", {"adaptive": "off"})
        wait_for(lambda: not field.child("sampler"))
        assert not sequencer.ejected


def find_figures(rig):
    return json.loads(next(rig.output.glob("adaptive/*.json")).read_text())


def test_targets_that_cannot_be_used_do_not_stop_the_files(rig, sequencer):
    sequencer.bed_file.write_text("chr9\t1\t500\n")
    rig.config.write_text(sequencer.settings + 'switch = "eject"')
    arrive(rig.watch / "a.pod5", simulated(3))
    status = rig.start().wait(lambda s: s["reads"] == 3 and in_state("error")(s))
    assert "line 1: the reference has no sequence 'chr9'" in alerts(status)
    assert "Every strand is sequenced" in alerts(status)
    assert not sequencer.live.has_listener.is_set()


def test_a_worker_gives_way_before_each_batch(store, tmp_path, monkeypatch):
    waits = []
    monkeypatch.setattr(RightOfWay, "give_way", lambda self: waits.append(self._path))
    model = ModelChooser(DEMO_MODEL, store).fixed
    worker = Worker(type("Parent", (), {"send": lambda *_: None})())
    worker.load(Prepare(model, store.root, EngineOptions("cpu:1", batch_chunks=1), state=tmp_path))
    caller: Basecaller = worker._basecallers[model]
    (read,) = simulated(1, bases=1000)
    list(caller.call([read]))
    chunks = caller.engine.chunking.cut(len(read.signal) - 10, False)
    assert waits == [tmp_path / "adaptive-cpu.lock"] * len(chunks)


@pytest.mark.parametrize(
    ("setting", "expected"), [("dry_run", ("eject", "A")), ("off", ("off", ""))]
)
def test_the_switch_outlives_a_restart_unless_its_setting_has_changed(tmp_path, setting, expected):
    def choices(switch):
        folders = {"watch": ["w"], "output": "o", "state": tmp_path}
        return Choices(load_settings(None, {**folders, "adaptive": {"switch": switch}}))

    (tmp_path / "choices.json").write_text('{"format": 1, "paused": true}')  # from before this
    first = choices("dry_run")
    first.choose(adaptive="eject")
    first.choose(adaptive_run="A")
    first.save()
    later = choices(setting).current
    assert (later.adaptive, later.adaptive_run, later.paused) == (*expected, True)
