import pytest

from edged.board.disks import Trend
from edged.board.drives import list_drives
from tests.board.service import plug_in
from tests.board.trees import put


def test_only_spare_usb_drives_are_listed(tmp_path):
    for name in ("sda", "sda1", "sdb", "sdc1", "sdc2", "sdd1", "sde1"):
        plug_in(tmp_path, name)
    plug_in(tmp_path, "sdf1", "ata1/host0")
    plug_in(tmp_path, "sdg", sectors=0)
    mounts = {"sdc1": "/", "sdd1": "/media/me/RAW", "sde1": "/media/me/My\\040Stick"}
    lines = [f"none /run/{number} tmpfs rw 0 0" for number in range(500)]
    lines += [f"/dev/{name} {place} vfat rw 0 0" for name, place in mounts.items()]
    put(tmp_path / "proc", mounts="\n".join(lines))
    (tmp_path / "dev/disk/by-label").mkdir(parents=True)
    (tmp_path / "dev/disk/by-label/My\\x20Stick").symlink_to("../../sde1")
    drives = list_drives(tmp_path, [tmp_path / "media/me/RAW/minknow"])
    assert [(drive.name, drive.label, drive.folder) for drive in drives] == [
        ("sda1", "USB drive", None),
        ("sdb", "USB drive", None),
        ("sde1", "My Stick", tmp_path / "media/me/My Stick"),
    ]
    assert drives[0].size_bytes == 32e9


def test_a_disks_forecast_follows_its_filling_and_starts_again_when_room_is_made():
    trend = Trend()
    hours = [
        trend.hours_left(second, 38_000_000_000 - 2_000_000 * second) for second in (0, 30, 1000)
    ]
    assert hours == [None, None, pytest.approx(5)]
    assert trend.hours_left(1010, 72_200_000_000) is None
    assert trend.hours_left(1110, 72_000_000_000) == pytest.approx(10)
