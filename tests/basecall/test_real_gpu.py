"""With a real GPU: what `edged doctor --gpu` cannot check without data or the whole card."""

import statistics

import pytest

from edged.analysis.edit_distance import identity
from edged.basecall import providers
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.gpu import cuda
from edged.basecall.options import EngineOptions
from tests.support import read_all

GPUS = providers.find_gpus()
pytestmark = pytest.mark.skipif(not GPUS, reason="needs an NVIDIA GPU")


def calls_of(engine, data):
    return list(Basecaller(engine).call(read_all(data / "r9-sarscov2" / "reads.pod5")))


@pytest.mark.parametrize("fused_lstm", [True, False])
def test_real_reads_get_the_calls_of_float32(store, real_model, data, fused_lstm):
    model = store.add(real_model)
    engine = open_engine(model, store, EngineOptions("cuda:0", fused_lstm=fused_lstm))
    assert (engine.decodes_on_gpu, engine.warnings) == (True, [])
    exact = open_engine(model, store, EngineOptions("cpu", "float32"))
    pairs = list(zip(calls_of(engine, data), calls_of(exact, data), strict=True))
    assert statistics.fmean(identity(a.sequence, b.sequence) for a, b in pairs) > 0.97
    assert abs(statistics.fmean(a.mean_quality - b.mean_quality for a, b in pairs)) < 0.1


@pytest.mark.skipif(any(gpu.shares_memory for gpu in GPUS), reason="it would starve the system")
@pytest.mark.parametrize("fused_lstm", [True, False])
def test_a_batch_that_does_not_fit_is_halved(store, real_model, data, fused_lstm):
    cuda.network_stream(0)
    ballast = cuda.Buffer((providers.available_bytes(GPUS[0]) - 1_500_000_000,), "uint8")
    options = EngineOptions("cuda:0", batch_chunks=2048, fused_lstm=fused_lstm)
    engine = open_engine(store.add(real_model), store, options)
    (warning,) = engine.warnings
    assert "ran out of memory with 2048" in warning
    assert 64 <= engine.batch_chunks < 2048
    assert len(calls_of(engine, data)) == 100
    del ballast
