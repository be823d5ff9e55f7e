"""Child processes, from both ends. A child never writes to the ledger, or publishes a call."""

import os
import queue
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

Post = Callable[[Callable[[], None]], None]  # hands a function to the main thread


@dataclass(frozen=True)
class Died:
    """Made by the main process when a child's connection closes."""

    how: str
    killed_from_outside: bool


class Child:
    """`handle` gets each message, and last of all Died, on the main thread."""

    package = __package__  # a role is a module of this package, with a function `main`

    def __init__(
        self,
        role: str,
        scratch: Path,
        post: Post,
        handle: Callable[[object], None],
        variables: Mapping[str, str] | None = None,
    ) -> None:
        ours, theirs = socket.socketpair()
        package_parent = str(Path(__file__).resolve().parents[2])
        environment = {
            **os.environ,
            "TMPDIR": str(scratch),
            "POD5_MIGRATION_TMP_DIR": str(scratch),
            "OPENBLAS_NUM_THREADS": "1",  # unused, and its idle threads spin at start
            **(variables or {}),
        }
        # The path makes the child run this very code, wherever the parent found it.
        program = (
            "import sys, importlib; "
            "sys.path[0:1] = [] if sys.argv[3] in sys.path else [sys.argv[3]]; "
            f"importlib.import_module('{self.package}.' + sys.argv[1]).main()"
        )
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", program, role, str(theirs.fileno()), package_parent],
                pass_fds=[theirs.fileno()],
                cwd=scratch,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=sys.__stderr__,
            )
        self._connection = Connection(ours.detach())
        self._post, self._handle = post, handle
        # A child holds a few tasks at most, which bounds this.
        self._outgoing: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._stopped = False
        for target in (self._send_all, self._receive_all):
            threading.Thread(target=target, name=role, daemon=True).start()

    def send(self, message: object) -> None:
        """Never blocks, even if the child hangs."""
        self._outgoing.put(message)

    def kill(self, reason: str) -> None:
        """Reported at once, because a process stuck on a dead disk may never exit."""
        self._deliver(Died(reason, killed_from_outside=False))

    def stop(self) -> None:
        """Nothing more is delivered after this."""
        self._stopped = True
        self._process.kill()
        self._outgoing.put(None)

    def wait(self, seconds: float) -> None:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def _deliver(self, message: object) -> None:
        if not self._stopped:
            if isinstance(message, Died):
                self.stop()
            self._handle(message)

    def _send_all(self) -> None:
        with suppress(OSError):
            while (message := self._outgoing.get()) is not None:
                self._connection.send(message)

    def _receive_all(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._forward(self._connection.recv())
        code = self._process.wait()
        how = f"it exited with status {code}" if code >= 0 else f"signal: {signal.strsignal(-code)}"
        self._forward(Died(how, killed_from_outside=code == -signal.SIGKILL))

    def _forward(self, message: object) -> None:
        self._post(lambda: self._deliver(message))


class Parent:
    """The child's end. The child ends the moment its parent does, whatever it is doing."""

    def __init__(self) -> None:
        # Ctrl-C and systemd signal every process; the parent decides when this one goes.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        self._connection = Connection(int(sys.argv[2]))
        self._lock = threading.Lock()
        self._incoming: queue.SimpleQueue[object] = queue.SimpleQueue()
        threading.Thread(target=self._receive_all, daemon=True).start()

    def receive(self, seconds: float | None = None) -> object:
        """None if nothing came in time."""
        try:
            return self._incoming.get(timeout=seconds)
        except queue.Empty:
            return None

    def send(self, message: object) -> None:
        with self._lock, suppress(OSError):
            self._connection.send(message)

    def _receive_all(self) -> None:
        try:
            with suppress(EOFError, OSError):
                while True:
                    self._incoming.put(self._connection.recv())
        finally:
            os._exit(0)
