"""The real daemon, on files that are sound."""

import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import replace

import psutil
import pysam
import pytest

from edged.basecall.providers import find_gpus
from edged.simulate.pod5_writer import Pod5Writer
from tests.support import alerts, arrive, edged, ids, need, read_all, simulated
from tools.rig import Rig, audit, fastq_records, published_ids, summary_rows, wait_for


def test_a_real_file_arrives_and_is_published_in_minknows_layout(rig, data, real_model):
    rig.model = real_model
    rig.config.write_text('[publishing]\nformats = ["fastq", "bam"]')
    status = rig.start("--device", "cpu").wait(lambda status: status["state"] == "idle")
    assert status["provider"] == "CPUExecutionProvider"
    assert status["board"].keys() >= {"watts", "celsius"}
    (rig.watch / "exp/sample/run/pod5").mkdir(parents=True)
    source = data / "r9-sarscov2" / "reads.pod5"
    shutil.copyfile(source, rig.watch / "exp/sample/run/pod5/reads.pod5")
    status = rig.wait(lambda status: status["files"]["done"] == 1)
    audit(rig.output, ids(read_all(source)), status)
    assert (status["backlog_samples"], status["alerts"]) == (0, [])
    assert status["samples_per_second"] > 0

    run = rig.output / "exp/sample/run"
    assert (run / "sequencing_summary_FAL66640_b9daaae4_5c7dcc18.txt").is_file()
    header, _, _ = fastq_records(run / "fastq_pass/FAL66640_pass_b9daaae4_5c7dcc18_0.fastq.gz")[0]
    keys = dict(field.split("=") for field in header.split()[1:])
    assert (keys["runid"][:8], keys["basecall_model_version_id"]) == ("5c7dcc18", real_model.name)
    rows = summary_rows(rig.output)
    assert {row["passes_filtering"] for row in rows} == {"TRUE", "FALSE"}
    for row in rows:
        stream = "pass" if float(row["mean_qscore_template"]) >= 8 else "fail"
        assert (run / f"fastq_{stream}" / row["filename_fastq"]).is_file()
        with pysam.AlignmentFile(
            run / f"bam_{stream}" / row["filename_bam"], check_sq=False
        ) as bam:
            assert row["read_id"] in {record.query_name for record in bam}
    # Neither the network nor any parser of signal is in the main process.
    with open(f"/proc/{rig.process.pid}/maps") as maps:  # noqa: PTH123
        assert not [line for line in maps if "onnxruntime" in line or "pod5" in line]
    assert rig.stop() == 0


def test_all_real_signal_from_a_read_only_directory(rig, data):
    need("pyslow5")
    rig.watch = data
    assert rig.run_until_idle(cwd="/proc") == 0  # not even root can write there
    files = [path for kind in ("pod5", "fast5", "blow5") for path in data.rglob(f"*.{kind}")]
    reads = [read for path in files for read in read_all(path)]
    status = rig.ledger_status()
    assert status["files"] == {"done": len(files), "waiting": 0, "damaged": 0}
    assert status["repeated_reads"] == len(reads) - len(ids(reads)) > 100
    assert status["skipped_reads"] == 0
    audit(rig.output, ids(reads), status)


@pytest.mark.parametrize("name", ["tmp/run/pod5/a.pod5.tmp", "run/pod5/a.pod5"])
def test_an_open_file_is_followed_through_its_closing_and_renaming(rig, name):
    reads, path = simulated(14), rig.watch / name
    path.parent.mkdir(parents=True)
    writer = Pod5Writer(path, flush_reads=4)
    rig.start()
    for count, read in enumerate(reads, 1):
        writer.add(read)
        if count % 4 == 0:
            status = rig.wait(lambda status, count=count: status["published_reads"] == count)
            assert status["files"] == {"done": 0, "waiting": 1, "damaged": 0}
        if count == 8:  # and through a restart
            rig.stop(signal.SIGKILL)
            rig.start()
    writer.close()
    (rig.watch / "run/pod5").mkdir(parents=True, exist_ok=True)
    path.rename(rig.watch / "run/pod5/a.pod5")
    status = rig.wait(lambda status: status["files"] == {"done": 1, "waiting": 0, "damaged": 0})
    audit(rig.output / "run", ids(reads), status)
    assert (status["repeated_reads"], status["alerts"]) == (0, [])


def test_reads_that_turn_up_again_are_counted_not_called(rig):
    reads = simulated(12)
    arrive(rig.watch / "a.pod5", reads[:8])
    shutil.copy(rig.watch / "a.pod5", rig.watch / "copy.pod5")
    rig.start().wait(lambda status: status["files"]["done"] == 2)
    (rig.watch / "a.pod5").rename(rig.watch / "moved.pod5")
    rig.wait(lambda status: status["repeated_reads"] == 16)
    arrive(rig.watch / "recovered.pod5", reads[4:] + reads[10:])
    status = rig.wait(lambda status: status["reads"] == 12 and not status["files"]["waiting"])
    audit(rig.output, ids(reads), status)
    assert (status["repeated_reads"], status["files"]["done"]) == (22, 3)


def test_work_resumes_inside_a_file(rig):
    expected = arrive(rig.watch / "large.pod5", simulated(400, bases=1500))
    before = rig.start("--device", "cpu:1").wait(lambda status: status["reads"] > 0)
    rig.stop(signal.SIGKILL)
    assert before["reads"] <= rig.ledger_status()["file_list"][0]["settled_reads"] < 400
    assert rig.run_until_idle() == 0
    status = rig.ledger_status()
    audit(rig.output, expected, status)
    assert status["repeated_reads"] == 0  # the rows that were done were not even looked at


def test_a_run_waits_for_its_model_while_others_go_on(rig, data, real_model, tmp_path):
    rig.model, store = "auto", ("--models-directory", tmp_path / "store")
    real = read_all(data / "r9-sarscov2" / "reads.pod5")[:5]
    odd = simulated(
        2,
        seed=1,
        flow_cell_product_code="FLO-MIN106",
        sequencing_kit="SQK-LSK109",
        sample_rate_hertz=3012,
    )
    rehearsal = simulated(5)
    arrive(
        rig.watch / "mixed.pod5",
        [read for pair in zip(real, rehearsal, strict=True) for read in pair],
    )
    arrive(rig.watch / "odd.pod5", odd)
    status = rig.start(*store).wait(
        lambda status: status["reads"] == 5 and status["state"] == "idle"
    )
    assert "edged models fetch dna_r9.4.1_e8_hac@v3.3" in alerts(status)
    assert "3012 Hz" in alerts(status)
    assert status["files"]["waiting"] == 2

    edged("models", "import", real_model, *store)
    status = rig.wait(lambda status: status["files"]["done"] == 1)
    audit(rig.output, ids(real + rehearsal), status)
    assert {run["model"] for run in status["runs"]} == {
        real_model.name,
        "simulated_demo_fast@v1.0.0",
        None,
    }
    assert len(status["alerts"]) == 1
    assert "3012 Hz" in edged("status", "--state", rig.state).stdout.decode()
    rig.stop()
    assert rig.run_until_idle(*store) == 1


def test_live_runs_take_turns_ahead_of_old_backlog(rig):
    for seed, name in enumerate(("old", "first", "second")):
        arrive(rig.watch / name / "a.pod5", simulated(300, seed, bases=1500))
    os.utime(rig.watch / "old" / "a.pod5", (time.time() - 86400,) * 2)
    rig.start("--device", "cpu:1")

    def reads(status):
        return {"old": 0, "first": 0, "second": 0} | {
            run["folder"]: run["reads"] for run in status["runs"]
        }

    called = reads(rig.wait(lambda status: reads(status)["first"] + reads(status)["second"] > 250))
    assert min(called["first"], called["second"]) > 40
    assert called["old"] < 30


def test_a_final_summary_or_a_stop_flushes_a_slow_batch(rig):
    reads = simulated(9)
    arrive(rig.watch / "0.pod5", reads[:1])
    assert rig.run_until_idle() == 0
    with closing(sqlite3.connect(rig.state / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("UPDATE runs SET active_seconds = 3600")
    rig.start()

    def add(number):
        arrive(rig.watch / f"{number}.pod5", [reads[number]])
        return rig.wait(lambda status: status["reads"] == number + 1 and status["state"] == "idle")

    assert [add(1)["published_reads"], add(2)["published_reads"]] == [2, 2]
    assert rig.stop() == 0
    assert len(published_ids(rig.output)) == 3

    rig.start()
    assert [add(3)["published_reads"], add(4)["published_reads"]] == [4, 4]
    ending = f"acquisition_run_id={reads[0].run.acquisition_id}\npod5_files_in_final_dest=6\n"
    (rig.watch / "final_summary_x.txt").write_text(ending)
    status = rig.wait(lambda status: status["published_reads"] == 5)
    assert status["runs"][0]["state"] == "missing files"
    assert add(5)["runs"][0]["state"] == "finished"


def test_hostile_metadata_and_an_output_inside_the_watched_folder(rig):
    rig.output = rig.watch / "calls"
    rig.config.write_text('[publishing]\nformats = ["fastq", "bam"]\nfastq_header = "tags"')
    texts = ("acquisition_id", "protocol_run_id", "flow_cell_id", "experiment_name", "sample_id")
    hostile = simulated(
        3, **dict.fromkeys(texts, "=cmd()/../../\t\n<é>"), acquisition_start_milliseconds=2**62
    )
    empty = simulated(3, seed=1, **dict.fromkeys(texts, ""))
    flat = replace(simulated(1, seed=2)[0], run=empty[0].run, signal=empty[0].signal[:11])
    expected = arrive(rig.watch / "a.pod5", hostile) | arrive(rig.watch / "b.pod5", [*empty, flat])
    (rig.watch / "a.pod5").rename(rig.watch / "=odd name\t.pod5")
    assert rig.run_until_idle() == 0
    status = rig.ledger_status()
    audit(rig.output, expected - {flat.read_id}, status)
    assert status["skipped_reads"] == 1
    assert {path.parent for path in rig.watch.parent.rglob("*.fastq.gz")} == {
        rig.output / "fastq_pass"
    }
    assert not [
        cell for row in summary_rows(rig.output) for cell in row.values() if cell[0] in "=+@"
    ]
    for path in rig.output.rglob("*.fastq.gz"):
        assert all(tag[2] == tag[4] == ":" for tag in fastq_records(path)[0][0].split("\t")[1:])


def test_a_folder_that_sends_no_events_and_comes_late(rig, tmp_path):
    rig.watch = tmp_path / "share"
    assert rig.run_until_idle() == 2
    rig.start().wait(lambda status: "share cannot be watched" in alerts(status))
    # inotify does not follow links, just as it does not see another computer's writes.
    (tmp_path / "remote").mkdir()
    rig.watch.mkdir()
    (rig.watch / "run").symlink_to(tmp_path / "remote")
    (rig.watch / "loop").symlink_to(rig.watch)
    rig.wait(lambda status: status["state"] == "idle" and not status["alerts"])
    expected = arrive(tmp_path / "remote" / "a.pod5", simulated(3))
    audit(rig.output / "run", expected, rig.wait(lambda status: status["files"]["done"]))


def test_a_second_daemon_is_refused(rig, tmp_path):
    rig.start().wait(lambda status: status["state"] == "idle")
    for shared, message in (
        ("state", "already running on the state"),
        ("output", "already publishing"),
    ):
        second = Rig(tmp_path / f"same-{shared}")
        setattr(second, shared, getattr(rig, shared))
        flags = ("--watch", rig.watch, "--output", second.output, "--state", second.state)
        assert message in edged("run", *flags, "--port", 0, "--until-idle", expect=2).stderr
    assert rig.get()["state"] == "idle"


def test_an_absent_device_ends_the_daemon_with_a_message(rig):
    rig.model = "auto"
    assert rig.start("--device", f"cuda:{len(find_gpus())}").process.wait(60) == 1
    assert "The device cuda:" in rig.log.read_text()


def test_children_do_not_outlive_a_killed_daemon(rig):
    rig.start().wait(lambda status: status["state"] == "idle")
    children = [rig.child("worker"), rig.child("indexer")]
    rig.stop(signal.SIGKILL)

    def is_gone(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    assert wait_for(lambda: all(map(is_gone, children)), 20)
