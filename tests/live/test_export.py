import os
import shutil
import subprocess
from pathlib import Path

import pytest

from edged.core import durable
from edged.core.errors import EdgedError
from edged.live import export
from edged.live.accounts import take_accounts
from edged.live.jobs import CancelledError, Job
from edged.live.reports import report_of
from tests.live.desk import Desk, calls
from tools.rig import published_ids, summary_rows


@pytest.fixture
def desk(tmp_path):
    (tmp_path / "drive").mkdir()
    desk = Desk(tmp_path, calls(9))
    desk.call(6)
    desk.publish()
    yield desk
    desk.storage.close()


def exporter(desk, job=None):
    """For the run as it is now."""
    (run,), accounts = desk.inventory.runs.values(), take_accounts(desk.inventory, 0)
    report = report_of(
        accounts.totals["runs"][0] | {"watt_hours_per_gigabase": None}, accounts, False
    )
    output, record = desk.settings.output, run.record
    return lambda: export.export(
        job or Job(1, "export", "sda1"),
        export.published_items(output, record),
        report,
        output.with_name("drive"),
    )


def test_an_export_is_one_moment_of_a_growing_run_and_a_second_mends_it(desk, tmp_path):
    drive, first = tmp_path / "drive", exporter(desk, job := Job(1, "export", "sda1"))
    desk.call(3)
    desk.publish()
    assert "verified" in first()
    assert job.done_bytes == job.total_bytes
    assert len(published_ids(drive)) == len(summary_rows(drive)) == 6

    spoilt, sound = sorted(drive.rglob("*.fastq.gz"))
    spoilt.write_bytes(bytes(spoilt.stat().st_size))
    untouched = sound.stat().st_ino
    exporter(desk)()
    assert sorted(published_ids(drive)) == sorted(published_ids(tmp_path / "output"))
    assert sound.stat().st_ino == untouched
    checksums = next(drive.rglob("SHA256SUMS"))
    subprocess.run(["sha256sum", "--quiet", "-c", checksums], cwd=checksums.parent, check=True)


def test_a_drive_that_spoils_what_it_is_given_is_caught(desk, tmp_path, monkeypatch):
    def faulty(path):
        if path.suffix == ".part":
            path.write_bytes(path.read_bytes()[:-1] + b"?")

    monkeypatch.setattr(durable, "sync", faulty)
    with pytest.raises(EdgedError, match="reads back differently"):
        exporter(desk)()
    assert not [path for path in (tmp_path / "drive").rglob("*") if path.is_file()]


def test_a_small_drive_or_a_cancelled_job_leaves_no_half_file(desk, tmp_path, monkeypatch):
    (job := Job(1, "export", "sda1")).cancel.set()
    with pytest.raises(CancelledError):
        exporter(desk, job)()
    usage = shutil.disk_usage(tmp_path)._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(EdgedError, match=r"needs 2\.1 MB, and the drive has 1 kB free"):
        exporter(desk)()
    assert not [path for path in (tmp_path / "drive").rglob("*") if path.is_file()]


def test_signal_files_get_names_that_fat_can_hold(tmp_path):
    paths = [tmp_path / name for name in ("a<b>.pod5", "A?b*.pod5", os.fsdecode(b"\xff.pod5"))]
    for path in paths:
        path.touch()
    names = [item.name for item in export.signal_items(paths)]
    assert names == [Path("signal", name) for name in ("a_b_.pod5", "1_A_b_.pod5", "_.pod5")]
