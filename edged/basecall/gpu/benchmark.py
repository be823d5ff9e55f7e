"""One benchmark of `edged doctor --gpu`, in a process of its own.

There its memory can be told from all else, and a runtime that aborts takes nothing with it.
"""

import os
import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

from edged.basecall import known_answer, providers
from edged.basecall.engine import Engine, open_engine
from edged.basecall.gpu import decoder
from edged.basecall.gpu.stand_ins import StandInStore
from edged.basecall.on_cpu import Decoded
from edged.basecall.options import EngineOptions
from edged.basecall.providers import Gpu
from edged.basecall.stopwatch import Stopwatch
from edged.core.errors import DeviceError, EdgedError
from edged.networks.store import Model

_SECONDS = 1.0
_LEAST_BATCHES = 3
_SIGNALS = 5  # they repeat down the batch, out of step with every tile and block
_LEAST_AGREEMENT = 0.9  # a library may round the rows of one product differently


@dataclass(frozen=True)
class Figures:
    provider: str
    fused_lstm: bool
    decodes_on_gpu: bool
    batch_chunks: int
    network_seconds: float  # for one batch
    decode_seconds: float
    samples_per_second: int  # from scaled signal to each chunk's calls
    warnings: list[str]
    host_bytes: int
    memory_bytes: int = 0  # on the host and the GPU together


def run(gpu: Gpu, model: Model, options: EngineOptions, scratch: Path) -> Figures:
    before_bytes = providers.available_bytes(gpu)
    command = [sys.executable, "-c", f"from {__name__} import main; main()"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        assert child.stdin
        assert child.stdout
        pickle.dump((model, options, scratch), child.stdin)
        child.stdin.flush()
        answer: Figures | EdgedError | None = None
        with suppress(EOFError):
            answer = pickle.load(child.stdout)
        taken_bytes = before_bytes - providers.available_bytes(gpu)
    if isinstance(answer, EdgedError):
        raise answer
    if child.returncode or not answer:
        raise DeviceError(f"Its process ended with status {child.returncode}. Please report it.")
    # Where the memory is shared, what the board has lost includes the process's own.
    return replace(answer, memory_bytes=taken_bytes + (not gpu.shares_memory) * answer.host_bytes)


def measure(engine: Engine) -> Figures:
    chunks, samples = engine.batch_chunks, engine.chunking.chunk_samples
    known = known_answer.known_signal(samples)[0]
    signal = np.stack(
        [np.roll(known, row % _SIGNALS * samples // _SIGNALS) for row in range(chunks)]
    )
    steps = [samples // engine.chunking.stride] * chunks
    expected = engine.call(signal, steps, Stopwatch())[:_SIGNALS]

    # One batch at a time, so that neither stage is slowed by the other.
    alone, batches, deadline = Stopwatch(), 0, time.perf_counter() + _SECONDS
    while batches < _LEAST_BATCHES or time.perf_counter() < deadline:
        engine.call(signal, steps, alone)
        batches += 1

    def keep_busy(lane: int) -> list[Decoded]:
        for _ in range(batches):
            calls = engine.call(signal, steps, Stopwatch())
        return calls

    with ThreadPoolExecutor(engine.lanes) as lanes:
        started = time.perf_counter()
        last_batches = list(lanes.map(keep_busy, range(engine.lanes)))
        seconds = time.perf_counter() - started
    for calls in last_batches:
        for row, call in enumerate(calls):
            if decoder.agreement([call], [expected[row % _SIGNALS]]) < _LEAST_AGREEMENT:
                raise DeviceError(f"Chunk {row} of a batch gets other calls than its equal.")
    return Figures(
        provider=engine.provider,
        fused_lstm=engine.fused_lstm,
        decodes_on_gpu=engine.decodes_on_gpu,
        batch_chunks=chunks,
        network_seconds=alone.seconds["network"] / batches,
        decode_seconds=alone.seconds["decode"] / batches,
        samples_per_second=round(engine.lanes * batches * signal.size / seconds),
        warnings=engine.warnings,
        host_bytes=psutil.Process().memory_info().rss,
    )


def main() -> None:
    parent = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the libraries print as they please
    model, options, scratch = pickle.load(sys.stdin.buffer)
    try:
        engine = open_engine(model, StandInStore(scratch), options)
        pickle.dump(measure(engine), parent)
    except EdgedError as error:
        pickle.dump(error, parent)
    parent.flush()
    sys.stdin.read()  # meanwhile the parent sees how much memory is gone
