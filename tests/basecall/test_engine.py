"""There is no GPU here, so the GPU is faked: the real graph runs on the CPU under its name."""

import onnxruntime
import pytest

from edged.analysis.edit_distance import identity
from edged.basecall import providers
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT, Gpu
from edged.core.errors import DeviceError
from edged.simulate.library import Library


@pytest.fixture
def gpu(monkeypatch):
    real_session = onnxruntime.InferenceSession

    class Session:
        working = (TENSORRT, CUDA)
        made, shapes = [], set()

        def __init__(self, graph, settings, providers, **_):
            self.stack = dict(p if isinstance(p, tuple) else (p, {}) for p in providers)
            self.inner = real_session(graph, settings, providers=[CPU])
            self.disable_fallback = self.inner.disable_fallback
            self.is_gpu = CUDA in self.stack  # else it is the known-answer test's reference
            self.made.extend([self] * self.is_gpu)

        def get_providers(self):  # as the real one does, it drops what fails to load
            return [*(name for name in self.stack if name in self.working), CPU]

        def run(self, names, inputs):
            self.shapes.update([inputs["signal"].shape] * self.is_gpu)
            return self.inner.run(names, inputs)

    monkeypatch.setattr(onnxruntime, "InferenceSession", Session)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [TENSORRT, CUDA, CPU])
    monkeypatch.setattr(providers, "find_gpus", lambda: [Gpu(0, "Fake"), Gpu(1, "Fake")])
    return Session


@pytest.fixture
def engine_for(store, demo_folder):
    def engine_for(device, batch_chunks=4):
        options = EngineOptions(device, batch_chunks=batch_chunks)
        return open_engine(store.add(demo_folder), store, options)

    return engine_for


@pytest.mark.parametrize(
    ("working", "expected"), [((TENSORRT, CUDA), TENSORRT), ((CUDA,), CUDA), ((), CPU)]
)
def test_auto_reports_the_provider_that_really_runs(gpu, engine_for, working, expected):
    gpu.working = working
    engine = engine_for("auto")
    assert (engine.provider, engine.precision) == (
        expected,
        "int8" if expected == CPU else "float16",
    )
    assert bool(engine.warnings) == (expected != TENSORRT)


@pytest.mark.parametrize(
    ("device", "why"), [("tensorrt", "took its place"), ("cuda:2", "no GPU 2")]
)
def test_a_named_device_never_falls_back(gpu, engine_for, device, why):
    gpu.working = (CUDA,)
    with pytest.raises(DeviceError, match=why):
        engine_for(device)


@pytest.mark.parametrize("device", ["cuda:all", "tensorrt:1"])
def test_a_gpu_sees_one_shape_and_calls_correctly(gpu, engine_for, device):
    library = Library(0, 300)
    calls = list(Basecaller(engine_for(device)).call(library.reads(9)))
    assert gpu.shapes == {(4, 1, 3000)}
    assert [call.read.read_id for call in calls] == list(library.truth)
    assert min(identity(call.sequence, library.truth[call.read.read_id]) for call in calls) > 0.9
    assert [s.stack[CUDA]["device_id"] for s in gpu.made] == (
        ["1"] if "1" in device else ["0", "1"]
    )


def test_each_shape_has_an_engine_cache_of_its_own(gpu, engine_for):
    for batch_chunks in (2, 2, 4):
        engine_for("tensorrt:0", batch_chunks)
    first, again, other = (session.stack[TENSORRT] for session in gpu.made)
    assert (
        first["trt_engine_cache_path"]
        == again["trt_engine_cache_path"]
        != other["trt_engine_cache_path"]
    )
    assert first["trt_fp16_enable"] == "True"


def test_the_engine_key_depends_on_everything():
    facts = providers.platform_facts("1.23.0", Gpu(0, "Orin"))
    keys = [
        providers.engine_key(b"weights", "float16", (8, 6000), facts),
        providers.engine_key(b"weightz", "float16", (8, 6000), facts),
        providers.engine_key(b"weights", "float32", (8, 6000), facts),
        providers.engine_key(b"weights", "float16", (8, 3000), facts),
        providers.engine_key(
            b"weights", "float16", (8, 6000), providers.platform_facts("1.24.0", Gpu(0, "Orin"))
        ),
        providers.engine_key(
            b"weights", "float16", (8, 6000), providers.platform_facts("1.23.0", Gpu(0, "Thor"))
        ),
    ]
    assert len(set(keys)) == len(keys)
