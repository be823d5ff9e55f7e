"""The real privileged service behind a socket of our own. Its commands are stand-ins."""

import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress

from tests.board.trees import put
from tests.support import stand_ins


def plug_in(root, name, bus="usb2/2-1", sectors=62_500_000):
    put(device := root / "sys/devices" / bus / "block" / name, size=sectors)
    (root / "sys/class/block").mkdir(parents=True, exist_ok=True)
    (root / "sys/class/block" / name).symlink_to(device)


@contextmanager
def privileged_service(folder, root):
    """Yields its socket, and a function that lists the commands that it has run."""
    commands = stand_ins(folder / "bin", "nvpmodel", "systemctl", "date", "systemd-mount")
    with (folder / "bin/systemd-mount").open("a") as mount:  # it keeps the table of mounts
        mount.write(
            f'if [ "$1" = --umount ]; then /bin/sed -i "\\|$2 |d" {root}/proc/mounts\n'
            f'else echo "$5 $6 vfat rw 0 0" >> {root}/proc/mounts; /bin/mkdir -p {root}$6; fi\n'
        )
    program = [sys.executable, "-m", "edged.board.privileged", "--board-root", root]

    def accept():  # as systemd does for a socket with Accept=yes
        with suppress(OSError):
            while True:
                with listener.accept()[0] as connection:
                    streams = {
                        "stdin": connection,
                        "stdout": connection,
                        "stderr": subprocess.DEVNULL,
                    }
                    subprocess.run(program, env={"PATH": str(folder / "bin")}, **streams)

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "s"))
        listener.listen()
        threading.Thread(target=accept, daemon=True).start()
        yield folder / "s", commands
        listener.shutdown(socket.SHUT_RDWR)
