"""With a real GPU: what `edged doctor --gpu` cannot check without data or the whole card."""

import statistics

import pytest

from edged.analysis.edit_distance import identity
from edged.basecall import providers
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.gpu import cuda
from edged.basecall.gpu.stand_ins import StandInStore
from edged.basecall.options import EngineOptions
from edged.networks.config import parse_config
from edged.networks.store import Model
from edged.simulate.amplicons import SAMPLES, AmpliconLibrary
from tests.networks.families import factorised_config, transformer_config
from tests.support import alerts, arrive, read_all
from tools.rig import audit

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


@pytest.mark.parametrize("config", [transformer_config, factorised_config])
def test_the_newer_families_pass_their_known_answer(data, tmp_path, config):
    model = Model(parse_config(config(data).encode(), "model", ""), "digest")
    engine = open_engine(model, StandInStore(tmp_path), EngineOptions("cuda:0", batch_chunks=32))
    assert (engine.precision, engine.decodes_on_gpu) == ("float16", True)
    assert len(calls_of(engine, data)) == 100


def test_the_daemon_calls_barcodes_and_modified_bases(rig):
    library = AmpliconLibrary(0)
    expected = arrive(rig.watch / "a.pod5", list(library.reads(300)))
    sheet = library.write_inputs(rig.watch)["sample_sheet"]
    rig.start("--device", "cuda", "--sample-sheet", sheet, "--modified-bases", "5mCG")
    status = rig.wait(lambda status: status["published_reads"] == 300)
    audit(rig.output, expected, status)
    assert status["provider"] == providers.CUDA
    assert "CPU" not in alerts(status)
    first = rig.get("runs/1/samples")["samples"][0]
    assert first["modified_shares"]["C"] == pytest.approx(SAMPLES[0].methylated_share, abs=0.05)
