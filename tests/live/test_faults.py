"""The real daemon, when files, workers and disks fail."""

import os
import resource
import shutil
import signal
from contextlib import closing

import pytest

from edged.simulate.pod5_writer import Pod5Writer, write_pod5
from tests.support import alerts, arrive, corrupt_signal, edged, ids, read_all, simulated
from tools.kill_test import one_run
from tools.rig import audit, published_ids, wait_for


def fates(rig):
    return {file["path"].rpartition("/")[2]: file for file in rig.get("files")["files"]}


def test_every_file_is_accounted_for_and_a_changed_one_is_tried_again(rig, tmp_path):
    reads, late = simulated(5), simulated(3, seed=1)
    corrupt_signal(write_pod5(rig.watch / "one-bad.pod5", reads), reads[2])
    (rig.watch / "text.pod5").write_text("not signal")
    whole = write_pod5(tmp_path / "whole", late).read_bytes()
    (rig.watch / "copying.pod5").write_bytes(whole[:-30])
    assert rig.run_until_idle() == 1
    assert set(published_ids(rig.output)) == ids(reads) - {reads[2].read_id}
    shown = edged("status", "--state", rig.state).stdout.decode()
    assert "Files: 2 damaged, 0 done, 1 waiting" in shown
    assert f"read {reads[2].read_id} is corrupt" in shown

    rig.start().wait(lambda status: status["state"] == "idle")
    files = fates(rig)
    assert (files["one-bad.pod5"]["damaged_reads"], files["one-bad.pod5"]["state"]) == (
        1,
        "damaged",
    )
    assert "is not a POD5" in files["text.pod5"]["reason"]
    assert "has no footer" in files["copying.pod5"]["reason"]

    arrive(rig.watch / "one-bad.pod5", reads)
    (rig.watch / "copying.pod5").write_bytes(whole)
    (rig.watch / "text.pod5").unlink()
    status = rig.wait(lambda status: status["files"] == {"done": 2, "waiting": 0, "damaged": 0})
    audit(rig.output, ids(reads + late), status)
    assert status["alerts"] == []


def test_a_file_whose_writer_died_is_salvaged_unchanged(rig, tmp_path):
    reads = simulated(10)
    (tmp_path / "live").mkdir()
    with closing(Pod5Writer(tmp_path / "live" / "a.pod5", flush_reads=4)) as writer:
        for read in reads:
            writer.add(read)
        wait_for(lambda: len(read_all(tmp_path / "live" / "a.pod5")) == 8)
        shutil.copytree(tmp_path / "live", rig.watch, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in rig.watch.iterdir()}
    rig.config.write_text("[watching]\nabandoned_after_seconds = 1")
    status = rig.start().wait(lambda status: status["files"]["damaged"])
    audit(rig.output, ids(reads[:8]), status)
    assert "8 reads could be salvaged" in alerts(status)
    assert {path: path.read_bytes() for path in rig.watch.iterdir()} == before

    # The writer was only slow after all.
    with (rig.watch / "a.pod5").open("wb") as file:
        file.write((tmp_path / "live" / "a.pod5").read_bytes())
    audit(rig.output, ids(reads), rig.wait(lambda status: status["files"]["done"]))


@pytest.fixture
def poison(tmp_path, monkeypatch):
    """Makes the POD5 library crash or hang on chosen input, as no file that we know of does."""

    def poison(method, condition, effect):
        (tmp_path / "sitecustomize.py").write_text(
            "import os, sys, time\n"
            "if {'worker', 'indexer'} & set(sys.argv):\n"
            "    from edged.reads.signal_file import SignalFile\n"
            f"    sound = SignalFile.{method}\n"
            "    def poisoned(self, entry=0):\n"
            f"        if {condition}: {effect}\n"
            "        return sound(self, entry)\n"
            f"    SignalFile.{method} = poisoned\n"
        )
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")

    return poison


@pytest.mark.parametrize("effect", ["os.abort()", "time.sleep(999)"])
def test_a_read_that_stops_the_worker_costs_that_read_alone(rig, poison, effect):
    reads = simulated(6)
    arrive(rig.watch / "a.pod5", reads)
    rig.config.write_text("[basecalling]\nworker_timeout_seconds = 3")
    poison("read", f"entry.read_id == '{reads[2].read_id}'", effect)
    assert rig.run_until_idle() == 1
    status = rig.ledger_status()
    audit(rig.output, ids(reads) - {reads[2].read_id}, status)
    assert f"read {reads[2].read_id} is left out" in alerts(status)

    poison("read", "False", effect)  # it was the machine's fault, and a restart finds that out
    assert rig.run_until_idle() == 0
    audit(rig.output, ids(reads), rig.ledger_status())


@pytest.mark.parametrize("method", ["read", "entries"])
def test_a_file_that_keeps_crashing_workers_is_isolated(rig, poison, method):
    arrive(rig.watch / "bad.pod5", simulated(20))
    expected = arrive(rig.watch / "good.pod5", simulated(5, seed=1))
    poison(method, "self.path.name == 'bad.pod5'", "os.abort()")
    assert rig.run_until_idle() == 1
    status = rig.ledger_status()
    audit(rig.output, expected, status)
    assert "bad.pod5 is set aside" in alerts(status)


def test_a_vanished_output_pauses_and_resumes(rig, tmp_path):
    expected = arrive(rig.watch / "a.pod5", simulated(3))
    rig.start().wait(lambda status: status["published_reads"] == 3)
    rig.output.rename(tmp_path / "away")
    rig.output.mkdir()  # the empty mount point
    rig.wait(lambda status: status["state"] == "paused")
    expected |= arrive(rig.watch / "b.pod5", simulated(3, seed=1))
    for _ in range(2):  # a restart does not take it for a new folder either
        status = rig.wait(lambda status: status["state"] == "paused" and status["backlog_samples"])
        assert "has gone" in alerts(status)
        rig.stop()
        rig.start()
    rig.wait(lambda status: status["state"] == "paused")
    assert not list(rig.output.iterdir())
    (tmp_path / "away").replace(rig.output)
    status = rig.wait(lambda status: status["files"]["done"] == 2)
    audit(rig.output, expected, status)
    assert status["alerts"] == []

    rig.stop()
    shutil.rmtree(rig.output)
    assert rig.run_until_idle() == 1
    assert rig.run_until_idle("--new-output") == 0
    audit(rig.output, expected, rig.ledger_status())


def test_the_reserve_pauses_work_until_there_is_room(rig, tmp_path):
    """A disk's free space is faked, since filling a real one needs privileges."""
    (tmp_path / "sitecustomize.py").write_text(
        "import os, shutil\nreal = shutil.disk_usage\n"
        f"free = lambda: 10**9 if os.path.exists('{tmp_path}/full') else 10**10\n"
        "shutil.disk_usage = lambda path: real(path)._replace(total=10**12, free=free())"
    )
    (tmp_path / "full").touch()
    expected = arrive(rig.watch / "a.pod5", simulated(3))
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    rig.start(env={**os.environ, "PYTHONPATH": paths})
    status = rig.wait(
        lambda status: status["state"] == "paused" and status["provider"] and status["runs"]
    )
    assert "reserve of 2 GB" in alerts(status)
    assert status["reads"] == 0
    (tmp_path / "full").unlink()
    audit(rig.output, expected, rig.wait(lambda status: status["files"]["done"]))


def test_writes_that_fail_pause_work_and_lose_nothing(rig):
    expected = arrive(rig.watch / "a.pod5", simulated(3))
    rig.start().wait(lambda status: status["published_reads"] == 3)
    # A file stands where the batches' folder should be.
    (rig.output / "fastq_pass").rename(rig.output / "aside")
    (rig.output / "fastq_pass").touch()
    expected |= arrive(rig.watch / "b.pod5", simulated(3, seed=1))
    rig.wait(lambda status: status["state"] == "paused" and "cannot be written" in alerts(status))
    (rig.output / "fastq_pass").unlink()
    rig.wait(lambda status: status["published_reads"] == 6)
    # The kernel refuses to let the ledger grow.
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    expected |= arrive(rig.watch / "c.pod5", simulated(3, seed=2))
    rig.wait(lambda status: status["state"] == "paused" and "ledger" in alerts(status))
    resource.prlimit(rig.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    audit(rig.output, expected, rig.wait(lambda status: status["published_reads"] == 9))


def test_a_corrupt_ledger_is_rebuilt_and_said_to_be(rig):
    expected = arrive(rig.watch / "a.pod5", simulated(4))
    assert rig.run_until_idle() == 0
    (rig.state / "ledger.sqlite").write_bytes(b"not a database" * 999)
    expected |= arrive(rig.watch / "b.pod5", simulated(6)[2:])
    status = rig.start().wait(lambda status: status["files"]["done"] == 2)
    audit(rig.output, expected, status)
    assert "was rebuilt from the output" in alerts(status)
    assert len(status["runs"]) == 1


def test_a_file_that_vanishes_uncalled_is_shown(rig):
    rig.model = "auto"
    arrive(rig.watch / "a.pod5", simulated(2, flow_cell_product_code="FLO-UNKNOWN"))
    rig.start().wait(lambda status: "No model is known" in alerts(status))
    (rig.watch / "a.pod5").unlink()
    status = rig.wait(lambda status: "a.pod5 disappeared" in alerts(status))
    assert (len(status["alerts"]), status["backlog_samples"]) == (1, 0)
    assert rig.stop(signal.SIGINT) == 0


def test_random_kills(tmp_path):
    counts = one_run(tmp_path, seed=1, kills=8)  # it audits the output itself
    assert counts["reads, each published exactly once"] > 0
