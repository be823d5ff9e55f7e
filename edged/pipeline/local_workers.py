"""A worker process for each of this machine's GPUs."""

import queue
import tempfile
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from edged.core.devices import Device
from edged.core.errors import EdgedError
from edged.pipeline import machine
from edged.pipeline.child import Child, Died
from edged.pipeline.dispatch import Answer
from edged.pipeline.pieces import Piece, Recipe


class LocalWorkers:
    def __init__(self, devices: list[Device], recipe: Recipe) -> None:
        self._devices = {device.name: device for device in devices}
        self._recipe = recipe
        self._scratch = tempfile.TemporaryDirectory()
        self._children: dict[str, Child] = {}
        self._owners: dict[int, str] = {}
        # Both are bounded by the pieces under way.
        self._posted: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._answers: list[Answer] = []

    def present(self) -> Collection[str]:
        return self._devices

    def start(self, worker: str, number: int, piece: Piece) -> None:
        device = self._devices[worker]
        if worker not in self._children:
            scratch, hear = Path(self._scratch.name), partial(self._hear, worker)
            child = Child("piece_worker", scratch, self._posted.put, hear, device.variables)
            self._children[worker] = child
        self._owners[number] = worker
        options = replace(self._recipe.options, device=device.argument)
        # Under `auto` they may all fall back to the CPU, and must then share its cores.
        threads = max(1, machine.cores() // len(self._devices))
        self._children[worker].send(
            (number, piece, replace(self._recipe, options=options), threads)
        )

    def answers(self, seconds: float) -> list[Answer]:
        with suppress(queue.Empty):
            self._posted.get(timeout=seconds)()
            while True:
                self._posted.get_nowait()()
        answers, self._answers = self._answers, []
        return answers

    def close(self) -> None:
        for child in self._children.values():
            child.stop()
            child.wait(1)
        self._scratch.cleanup()

    def _hear(self, worker: str, message: object) -> None:
        if isinstance(message, tuple):
            if not isinstance(message[1], EdgedError):
                del self._owners[message[0]]
                self._answers.append(message)
                return
            message = message[1]
        assert isinstance(message, Died | EdgedError)
        # A GPU's context stays broken after an error; only a new process has a new one.
        self._children.pop(worker).stop()
        for number in [number for number, owner in self._owners.items() if owner == worker]:
            del self._owners[number]
            self._answers.append((number, message))
