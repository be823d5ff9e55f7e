"""The one basecalling path, set up for the starts of strands that are still in their pores."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edged.adaptive.minknow import Calibration
from edged.basecall import providers
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.core.devices import parse_device
from edged.core.types import Read, RunInfo
from edged.networks.store import Model, ModelStore
from edged.pipeline.tuned import MOST_LIVE_THREADS, limit_threads

# A GPU pads to one shape. One of these holds MinKNOW's chunk of 0.8 s at 5 kHz, and two hold two.
_CHUNK_SAMPLES, _OVERLAP_SAMPLES = 4224, 192
_GPU_BATCH_CHUNKS = 64  # what a MinION sends in 0.1 s


def open_caller(model: Model, store: ModelStore, device: str) -> Basecaller:
    """Its kernels are compiled by the time it returns, so the first strands are not late."""
    options = EngineOptions(device, chunk_samples=_CHUNK_SAMPLES, overlap_samples=_OVERLAP_SAMPLES)
    if parse_device(device).kind != "cpu" and providers.find_gpus():
        options = replace(options, batch_chunks=_GPU_BATCH_CHUNKS)
    engine = open_engine(model, store, options)
    limit_threads(engine, device, MOST_LIVE_THREADS)
    caller = Basecaller(engine)
    noise = np.random.default_rng(0).integers(300, 700, _CHUNK_SAMPLES, np.int16)
    list(caller.call([live_read("", noise, RunInfo(5000), Calibration(0, 0.18))]))
    return caller


def live_read(
    read_id: str, signal: NDArray[np.int16], run: RunInfo, calibration: Calibration
) -> Read:
    return Read(read_id, signal, run, calibration.offset, calibration.scale)
