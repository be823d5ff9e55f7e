"""python -m tools.bench_families: what each family's network costs on one core.

The weights are random, in the published sizes. Times are CPU times, the best of two.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from edged.basecall import on_cpu
from edged.basecall.chunks import Chunking
from edged.basecall.gpu.stand_ins import SIZES, StandInStore, stand_in, stand_in_layers
from edged.basecall.known_answer import known_signal
from edged.networks.architecture import Architecture, Convolution, Transformer

_CHUNK_SAMPLES = 12_288
_SUP_CONVOLUTIONS = (
    (1, 64, 5, 1),
    (64, 64, 5, 1),
    (64, 128, 9, 3),
    (128, 128, 9, 2),
    (128, 512, 5, 2),
)
SUP_V5 = Architecture(
    tuple(Convolution(*sizes) for sizes in _SUP_CONVOLUTIONS),
    lstm_layers=0,
    state_length=5,
    transformer=Transformer(18, 8, 2048, 2.4494897, 127, 128, 10_000, 2, 5),
)
HAC_V6 = Architecture(
    stand_in_layers(1024, 4).convolutions, 7, 4, bottleneck=128, tanh_head=True, lstm_rank=128
)


def microseconds_a_sample(
    architecture: Architecture, precision: str, shapes: list[tuple[int, int]]
) -> list[float]:
    model = stand_in("fast")
    model = replace(model, config=replace(model.config, architecture=architecture))
    with tempfile.TemporaryDirectory() as scratch:
        session = on_cpu.open_session(StandInStore(Path(scratch)).graph(model, precision))
    times = np.empty((2, len(shapes)))
    for trial, index in np.ndindex(times.shape):
        chunks, samples = shapes[index]
        signal = known_signal(chunks * samples).reshape(chunks, 1, samples)
        started = time.thread_time()
        session.run(None, {"signal": signal})
        times[trial, index] = (time.thread_time() - started) / signal.size
    return list(1e6 * times.min(axis=0))


def main() -> None:
    assert SUP_V5.transformer
    # With little else left, any cost that grew faster than the chunk would show.
    attention = replace(SUP_V5.transformer, layers=2, hidden_width=16)
    lengths = [_CHUNK_SAMPLES * quarters // 4 for quarters in (1, 2, 4, 8, 16, 32)]
    costs = microseconds_a_sample(
        replace(SUP_V5, state_length=1, transformer=attention), "float32", [(1, n) for n in lengths]
    )
    print("Two attention layers of sup v5: samples a chunk, and the cost of a sample")
    for samples, cost in zip(lengths, costs, strict=True):
        print(f"{samples:>8,} {cost / costs[2]:6.2f}")

    print("Whole networks: microseconds a sample, and times hac v4.3 in int8")
    baseline = 0.0
    for size, layers in (("hac v4.3", SIZES["hac"]), ("hac v6", HAC_V6), ("sup v5", SUP_V5)):
        chunks = on_cpu.batch_chunks(Chunking(_CHUNK_SAMPLES, 600, 6), layers.family)
        for precision in ("int8", "float32"):
            (cost,) = microseconds_a_sample(layers, precision, [(chunks, _CHUNK_SAMPLES)])
            baseline = baseline or cost
            print(f"{size:12} {precision:8} {cost:7.1f} {cost / baseline:6.1f}")


if __name__ == "__main__":
    main()
