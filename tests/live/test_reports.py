import json
import shutil
import sqlite3
import tarfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

from edged.live.ledger import LEDGER_FORMAT
from edged.report.figures import figures
from edged.simulate.sequencer import Pace, play
from tests.live.desk import Desk, calls
from tests.support import edged, simulated
from tools.rig import audit, summary_rows, wait_for

CALLS = calls(9)


@pytest.fixture
def released(tmp_path):
    """As the release of ledger format 1 left them: four reads published, and three staged."""
    with tarfile.open(Path(__file__).with_name("released") / "format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(tmp_path / "state/ledger.sqlite")) as ledger, ledger:
        assert ledger.execute("PRAGMA user_version").fetchone() == (1,)
        ledger.execute("UPDATE output_sets SET path = ?", [bytes(tmp_path / "output")])
    return tmp_path


def plotted(desk):
    (run,) = desk.inventory.runs.values()
    return figures(run.statistics, "")


def test_a_ledger_of_format_1_opens_whole_and_gains_its_plots(released, tmp_path_factory):
    report = json.loads(edged("report", "--json", "--state", released / "state").stdout)
    assert report["statistics"]["reads"] == report["run"]["reads"] == 7

    desk, fresh = Desk(released, CALLS), Desk(tmp_path_factory.mktemp("fresh"), CALLS)
    assert plotted(desk) == report["statistics"]
    audit(released / "output", {call.read.read_id for call in CALLS}, desk.finish())
    fresh.finish()
    assert plotted(desk) == plotted(fresh)
    assert [each.part.run.record.stored_bytes > 0 for each in (desk, fresh)] == [False, True]
    with closing(sqlite3.connect(released / "state/ledger.sqlite")) as ledger:
        assert ledger.execute("PRAGMA user_version").fetchone() == (LEDGER_FORMAT,)

    shutil.rmtree(released / "state")
    with closing((rebuilt := Desk(released, CALLS)).storage):
        assert plotted(rebuilt) == plotted(fresh)


def test_a_run_gets_its_report_when_it_ends_and_on_demand(rig, tmp_path):
    sample = "<script>alert(1)</script>"
    play(simulated(12, sample_id=sample), rig.watch, Pace(speed=0), threading.Event())
    rig.start()
    report = json.loads(
        wait_for(lambda: next(rig.output.rglob("edged_report_*.json"), None)).read_text()
    )
    lengths = [int(row["sequence_length_template"]) for row in summary_rows(rig.output)]
    assert (report["run"]["state"], report["run"]["sample_id"]) == ("finished", sample)
    assert sum(report["statistics"]["timeline"]["pass_bases"]) == sum(lengths)
    assert report["statistics"]["longest_bases"] == max(lengths)
    page = next(rig.output.rglob("edged_report_*.html")).read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert "Simulated data" in page
    assert not any(text in page for text in ("<script", "http:", "https:", "src=", "url("))

    rig.stop()
    command = ("report", "--state", rig.state, "-o", tmp_path / "reports")
    written = edged(*command, sample).stdout.decode().split()
    again = json.loads(Path(written[1]).read_text())
    assert (again["statistics"], again["run"]["state"]) == (report["statistics"], "finished")
    assert "No run is called 'other'" in edged(*command, "other", expect=2).stderr
