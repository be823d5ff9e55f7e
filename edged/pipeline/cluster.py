"""The workers of a Dask cluster. Each piece is pinned to one, so that edged decides on retries."""

import logging
import pickle
import queue
import threading
import time
import uuid
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

from edged import __version__
from edged.core.errors import EdgedError, UsageError, cause
from edged.pipeline.child import Died
from edged.pipeline.dispatch import Answer
from edged.pipeline.pieces import Piece, Recipe

_CONNECT_SECONDS = 10
_ANSWER_SECONDS = 60
_LOOK_SECONDS = 0.5

log = logging.getLogger(__name__)


def connect(address: str) -> Any:
    try:
        import dask.config
        import dask.utils
        import distributed
    except ImportError as error:
        raise UsageError(
            "--cluster needs Dask, which is not installed. Run: pip install distributed"
        ) from error
    # Dask logs a traceback for each thing that goes wrong, and our own message says what to do.
    for name in ("distributed", "distributed.client", "tornado", "asyncio"):
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    configured = dask.utils.parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    seconds = min(configured, _CONNECT_SECONDS)
    try:
        distributed.comm.get_address_host_port(address)
    except (ValueError, NotImplementedError) as error:
        raise UsageError(
            f"{address!r} is not the address of a Dask scheduler. Give the one that "
            "`dask scheduler` prints, such as tcp://base:8786."
        ) from error
    try:
        return distributed.Client(address, timeout=seconds, set_as_default=False)
    except Exception as error:  # each of Dask's transports has its own
        raise EdgedError(
            f"The Dask scheduler at {address} cannot be reached: {cause(error)}. "
            "Check the address, and that `dask scheduler` runs there. See docs/cluster.md."
        ) from error


class ClusterWorkers:
    def __init__(self, client: Any, recipe: Recipe) -> None:
        self._client, self._recipe = client, recipe
        self._address = client.scheduler.address
        self._job = uuid.uuid4().hex
        self._threads: dict[str, int] = {}  # by the worker's address
        self._look_at = 0.0
        self._futures: dict[int, tuple[str, Any]] = {}
        self._finished: queue.SimpleQueue[Answer] = queue.SimpleQueue()  # one for each future

    def present(self) -> Collection[str]:
        return self._threads

    def start(self, worker: str, number: int, piece: Piece) -> None:
        order = pickle.dumps((piece, self._recipe, self._threads[worker]))
        key = f"edged-{self._job}-{number}"
        future = self._ask(self._client.submit, _task(), order, key=key, workers=[worker])
        self._futures[number] = worker, future
        # Fetching waits without end if the worker has just left, so it has a thread of its own.
        threading.Thread(target=self._fetch, args=(number, future), daemon=True).start()

    def answers(self, seconds: float) -> list[Answer]:
        answers: list[Answer] = []
        with suppress(queue.Empty):
            while True:
                answers.append(self._finished.get(timeout=0 if answers else seconds))
        answers = [answer for answer in answers if self._futures.pop(answer[0], None)]
        # If it is the scheduler that has gone, that is what must be said.
        if time.monotonic() >= self._look_at or any(isinstance(a, Died) for _, a in answers):
            answers += self._look()
        return answers

    def close(self) -> None:
        with suppress(Exception):
            self._client.cancel([future for _, future in self._futures.values()])
            self._client.run(_release(), wait=False, on_error="ignore", callback_timeout=5)

    def _fetch(self, number: int, future: Any) -> None:
        try:
            self._finished.put((number, pickle.loads(future.result())))
        except ImportError as error:
            remedy = f"Install edged {__version__} in the environment of every worker."
            self._finished.put((number, EdgedError(f"It cannot run edged: {error}. {remedy}")))
        except Exception as error:
            self._finished.put((number, Died(cause(error), killed_from_outside=False)))

    def _look(self) -> list[Answer]:
        before, is_first = self._threads, not self._look_at
        self._threads = self._ask(self._client.nthreads, callback_timeout=_ANSWER_SECONDS)
        self._look_at = time.monotonic() + _LOOK_SECONDS
        if not self._threads and (before or is_first):
            log.warning("The cluster at %s has no workers. Waiting for one.", self._address)
        lost = [n for n, (worker, _) in self._futures.items() if worker not in self._threads]
        for number in lost:
            self._ask(self._futures.pop(number)[1].cancel)
        return [(number, Died("it left the cluster", killed_from_outside=True)) for number in lost]

    def _ask(self, function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            return function(*arguments, **keywords)
        except Exception as error:
            raise EdgedError(
                f"The Dask scheduler at {self._address} no longer answers. Start it again."
            ) from error


# Inner functions travel by value and orders as bytes, so the scheduler needs no edged, and a worker
# without it can say so.
def _task() -> Callable[[bytes], bytes]:
    version = __version__

    def call_piece(order: bytes) -> bytes:
        import edged

        if edged.__version__ != version:
            raise ImportError(f"it has version {edged.__version__}")
        from edged.pipeline import piece_worker

        return pickle.dumps(piece_worker.call_piece(*pickle.loads(order)))

    return call_piece


def _release() -> Callable[[], Any]:
    async def release() -> None:
        import sys

        if module := sys.modules.get("edged.pipeline.piece_worker"):
            module.release()

    return release
