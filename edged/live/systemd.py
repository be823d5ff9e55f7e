"""systemd's notify protocol."""

import os
import socket
import time
from contextlib import suppress


class Notifier:
    """Does nothing unless systemd started this process."""

    def __init__(self) -> None:
        # Taken out of the environment, so that no child can speak for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._ping_seconds = int(microseconds) / 3e6 if ours and microseconds.isdecimal() else None
        self._pinged_at = 0.0
        self._status = ""

    def send(self, message: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(message.encode(), socket.MSG_DONTWAIT, self._address)

    def ping(self) -> None:
        """Call it only from the main loop: its silence is how systemd learns of a hang."""
        if self._ping_seconds and time.monotonic() - self._pinged_at >= self._ping_seconds:
            self._pinged_at = time.monotonic()
            self.send("WATCHDOG=1")

    def show(self, status: str) -> None:
        if status != self._status:
            self._status = status
            self.send(f"STATUS={status}")
