import os
import shutil
import sqlite3
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edged.core.errors import UsageError
from edged.core.settings import Publishing
from edged.live.ledger import Ledger
from tests.live.desk import Desk, calls
from tests.support import ROOT
from tools.rig import audit, published_ids, summary_rows

CALLS = calls(12)
IDS = {call.read.read_id for call in CALLS}


USUAL = {"kill": "lost", "power cut": "kept", "names first": "kept", "data first": "lost"}


@pytest.mark.parametrize(
    ("crash", "ledger"),
    [
        pytest.param(crash, ledger, marks=[] if ledger == USUAL[crash] else pytest.mark.thorough)
        for crash in USUAL
        for ledger in ("kept", "lost")
    ],
)
def test_a_stop_at_every_step_loses_and_repeats_nothing(tmp_path, crash, ledger):
    command = [sys.executable, "-m", "tests.live.crashes", tmp_path, crash, ledger]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout.split()[0]) > 50


ACTIONS = ["call", "call FASTQ only", "publish", "restart", "lose", "corrupt", "back up", "restore"]


@settings(max_examples=60)
@given(st.lists(st.sampled_from([*ACTIONS, "call", "publish"]), max_size=14))
def test_whatever_befalls_the_ledger_each_read_is_published_once(tmp_path_factory, actions):
    root = tmp_path_factory.mktemp("ledger")
    desk, state, backup = Desk(root, CALLS), root / "state", root / "backup"
    for action in actions:
        if action.startswith("call"):
            desk.call(2, *([Publishing()] if "FASTQ" in action else []))
        elif action == "publish":
            desk.publish()
        else:
            desk.storage.close()
            if action == "lose":
                shutil.rmtree(state)
            elif action == "corrupt":
                with (state / "ledger.sqlite").open("r+b") as file:
                    file.seek(8192)
                    file.write(b"\xff" * 20_000)
            elif action == "back up":
                shutil.copytree(state, backup, dirs_exist_ok=True)
            elif action == "restore" and backup.exists():
                shutil.copytree(backup, state, dirs_exist_ok=True)
            desk = Desk(root, CALLS)
    audit(root / "output", IDS, desk.finish())


@pytest.fixture
def half_done(tmp_path):
    desk = Desk(tmp_path, CALLS)
    desk.call(6)
    desk.publish()
    desk.storage.close()
    return tmp_path / "output"


@pytest.mark.parametrize("lose_ledger", [False, True])
def test_files_that_the_user_removed_are_not_called_again(half_done, tmp_path, lose_ledger):
    for folder in half_done.glob("run/*/"):
        shutil.rmtree(folder, ignore_errors=True)
    if lose_ledger:
        shutil.rmtree(tmp_path / "state")
    assert Desk(tmp_path, CALLS).finish()["reads"] == len(summary_rows(half_done)) == 12
    assert sorted(published_ids(half_done)) == sorted(call.read.read_id for call in CALLS[6:])


def test_without_ledger_and_summary_the_calls_themselves_are_read(half_done, tmp_path):
    next(half_done.glob("run/*.txt")).unlink()
    shutil.rmtree(tmp_path / "state")
    audit(half_done, IDS, Desk(tmp_path, CALLS).finish())


def test_a_summary_saved_again_on_windows_is_not_cut(half_done, tmp_path):
    summary = next(half_done.glob("run/*.txt"))
    summary.write_bytes(b"\xef\xbb\xbf" + summary.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    audit(half_done, IDS, Desk(tmp_path, CALLS).finish())


def test_another_programs_files_are_left_alone(half_done, tmp_path):
    other = tmp_path / "other"
    theirs = [other / "output" / p.relative_to(half_done) for p in half_done.glob("run/**/[!.]*.*")]
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("theirs\n")
    assert Desk(other, CALLS).finish()["published_reads"] == 12
    assert {path.read_text() for path in theirs} == {"theirs\n"}
    assert len(next(other.glob("output/run/*_edged.txt")).read_text().splitlines()) == 13


def test_the_ledger_syncs_fully_and_refuses_a_read_twice(tmp_path):
    ledger = Ledger(tmp_path)
    pragmas = (
        ledger.connection.execute(f"PRAGMA {name}") for name in ("journal_mode", "synchronous")
    )
    assert [cursor.fetchone()[0] for cursor in pragmas] == ["wal", 2]
    first, second = ledger.add_set("first"), ledger.add_set("second")
    first.add_reads(["a"])
    with pytest.raises(sqlite3.IntegrityError), ledger.transaction():
        first.add_reads(["b", "A"])
    assert (first.knows("a"), first.knows("b"), second.knows("a")) == (True, False, False)
    ledger.close()


def test_a_ledger_from_a_later_release_is_refused_untouched(half_done, tmp_path):
    connection = sqlite3.connect(tmp_path / "state" / "ledger.sqlite")
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    with pytest.raises(UsageError, match=r"format 99.*Upgrade"):
        Desk(tmp_path, CALLS)
    assert not list(tmp_path.glob("state/*.corrupt"))
