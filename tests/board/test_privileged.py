import pytest

from edged.board.privileged import serve
from tests.board.service import plug_in, privileged_service
from tests.board.trees import make_board, put
from tests.support import alerts, edged
from tools.rig import wait_for


@pytest.fixture
def service(tmp_path):
    root = make_board(tmp_path / "board")
    for name, bus in (("sda1", "usb2/2-1"), ("sdb1", "ata1/host0"), ("sdc2", "usb2/2-2")):
        plug_in(root, name, bus)
    put(root / "proc", mounts="/dev/sdc1 / ext4 rw 0 0\n/dev/sda2 /media/edged/sda2 vfat rw 0 0")
    with privileged_service(tmp_path, root) as service:
        yield service


def test_each_action_runs_its_one_command(service):
    path, commands = service
    for request in (
        ["power-mode", "15w"],
        ["mount", "/dev/sda1"],
        ["eject", "sda1"],
        ["set-clock", "2027-01-01T00:00Z"],
        ["power-off"],
    ):
        edged("system", *request, "--socket", path)
    assert commands() == [
        "nvpmodel -m 0",
        "systemd-mount --collect --automount=no --owner=edged "
        "--options=nosuid,nodev,noexec /dev/sda1 /media/edged/sda1",
        "systemd-mount --umount /media/edged/sda1",
        "date --utc --set @1798761600",
        "systemctl poweroff",
    ]


def test_what_is_refused_runs_nothing(service):
    path, commands = service
    for request, message in (
        (["power-mode", "7W"], "needs a reboot"),
        (["power-mode", "0; reboot"], "no power mode"),
        (["mount", "sdb1"], "not a USB drive"),
        (["mount", "../sda1"], "not a USB drive"),
        (["eject", "sdc2"], "in use at /"),
        (["set-clock", "1970-01-02"], "between 2023 and 2100"),
    ):
        assert message in edged("system", *request, "--socket", path, expect=1).stderr
    assert commands() == []
    assert (
        "does not answer"
        in edged("system", "power-off", "--socket", f"{path}-not", expect=1).stderr
    )


@pytest.mark.parametrize(
    "line", [b"", b"[]", b"\xff", b'{"action": "shell"}', b'{"action": "mount", "argument": 1}']
)
def test_a_malformed_request_gets_an_answer(tmp_path, line):
    assert serve(line, tmp_path)["ok"] is False


def test_the_daemon_switches_modes_only_when_told_to(rig, service, tmp_path):
    path, commands = service

    def start(settings):
        rig.close()
        rig.config.write_text(f'[power]\nprivileged_socket = "{path}"\n{settings}')
        return rig.start("--board-root", tmp_path / "board")

    start('profile = "performance"').wait(lambda status: status["state"] == "idle")
    start('switch_modes = true\nmodes.balanced = "7W"').wait(
        lambda s: "needs a reboot" in alerts(s)
    )
    assert start('modes.battery = "9W"').process.wait(60) == 2
    assert "no power mode '9W'. This board's modes are: 15W, 25W" in rig.log.read_text()
    assert commands() == []
    start('profile = "performance"\nswitch_modes = true')
    assert "now MAXN_SUPER" in wait_for(lambda: rig.get("board/history")["decisions"])[-1]["reason"]
    assert commands() == ["nvpmodel -m 2"]
