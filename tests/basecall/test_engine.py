"""Engines on a GPU whose hardware is faked."""

import sys
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from edged.adaptive import calling
from edged.analysis.edit_distance import identity
from edged.basecall import providers
from edged.basecall.caller import Basecaller
from edged.basecall.chunks import Chunking
from edged.basecall.engine import open_engine
from edged.basecall.gpu import memory
from edged.basecall.gpu.networks import FusedNetwork
from edged.basecall.gpu.pipeline import Pipeline
from edged.basecall.gpu.sessions import Plan
from edged.basecall.gpu.stand_ins import StandInStore, stand_in, stand_in_layers
from edged.basecall.known_answer import known_signal
from edged.basecall.on_cpu import open_session
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA, TENSORRT, Gpu
from edged.basecall.stopwatch import Stopwatch
from edged.core.errors import DeviceError
from edged.networks.config import parse_config
from edged.networks.store import Model
from edged.simulate.library import Library
from tests.networks.families import factorised_config, transformer_config

# The LSTM kernel is slow on a CPU.
SHORT = {"fused_lstm": True, "chunk_samples": 180, "overlap_samples": 30}


@pytest.fixture
def engine_for(store, demo_folder):
    def engine_for(device, batch_chunks=4, **changes):
        options = EngineOptions(device, batch_chunks=batch_chunks, fused_lstm=False)
        return open_engine(store.add(demo_folder), store, replace(options, **changes))

    return engine_for


def assert_calls_correctly(engine):
    library = Library(0, 300)
    calls = list(Basecaller(engine).call(library.reads(9)))
    assert [call.read.read_id for call in calls] == list(library.truth)
    assert min(identity(call.sequence, library.truth[call.read.read_id]) for call in calls) > 0.9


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
    engine = engine_for(device)
    assert_calls_correctly(engine)
    assert (engine.decodes_on_gpu, engine.warnings, gpu.shapes) == (True, [], {(4, 1, 3000)})
    assert [s.stack[CUDA]["device_id"] for s in gpu.sessions] == (
        ["1"] if "1" in device else ["0", "1"]
    )


@pytest.mark.parametrize("config", [transformer_config, factorised_config])
def test_the_newer_families_take_the_same_path(gpu, data, tmp_path, config):
    gpu.gpus = [replace(gpu.gpus[0], capability=(8, 7))]  # on which an LSTM would be fused
    model = Model(parse_config(config(data).encode(), "model", ""), "digest")
    options = EngineOptions("cuda", chunk_samples=800, overlap_samples=100, batch_chunks=2)
    engine = open_engine(model, StandInStore(tmp_path), options)
    assert (engine.provider, engine.precision, engine.decodes_on_gpu) == (CUDA, "float16", True)
    assert [warning for warning in engine.warnings if "experimental" not in warning] == []
    (call,) = Basecaller(engine).call(Library(0, 100).reads(1))
    assert len(call.moves) == (call.samples - call.trimmed_samples) // 6


def test_only_the_calls_come_back_and_a_run_takes_no_more_memory(gpu, engine_for):
    engine, stopwatch = engine_for("cuda:0"), Stopwatch()
    gpu.downloaded_bytes, gpu.capacity_bytes = 0, gpu.used_bytes
    engine.call(known_signal(9000).reshape(3, -1), [500, 500, 80], stopwatch)
    assert gpu.downloaded_bytes == 3 * (2 * 500 + 4)  # a letter and a quality a step, and a flag
    assert stopwatch.seconds.keys() == {"network", "decode"}


def test_scores_that_are_not_numbers_are_an_error_of_the_device(gpu, engine_for):
    engine, signal = engine_for("cuda:0"), known_signal(6000).reshape(2, -1)
    gpu.gives_nan = True
    for _ in range(memory.SLOTS):
        with pytest.raises(DeviceError, match="not numbers"):
            engine.call(signal, [500, 500], Stopwatch())
    gpu.gives_nan = False
    assert engine.call(signal[:1], [500], Stopwatch())[0][0].any()


@pytest.mark.parametrize("why", ["CuPy is not installed", "known answer", "out of memory"])
def test_without_a_sound_decoder_the_cpu_decodes_and_says_so(gpu, engine_for, monkeypatch, why):
    if "CuPy" in why:
        monkeypatch.setitem(sys.modules, "cupy", None)
    elif "memory" in why:
        gpu.capacity_bytes = 800_000  # enough for the known answer, and not for one chunk
    else:
        gpu.edit_source = lambda code: code.replace('"ACGT"', '"ACTG"')
    engine = engine_for("cuda:0")
    (warning,) = engine.warnings
    assert (engine.provider, engine.decodes_on_gpu) == (CUDA, False)
    assert "decoded on the CPU" in warning
    assert why in warning
    assert_calls_correctly(engine)
    assert gpu.shapes == {(4, 1, 3000)}


@pytest.mark.parametrize(
    ("width", "chunks", "steps"),
    [
        (48, 18, 9),  # its rows need padding
        (128, 5, 8),  # half of its weights are not in registers
        (192, 131, 3),  # two teams of three blocks, one of which needs two passes
    ],
)
def test_the_lstm_kernels_give_the_graphs_scores(gpu, tmp_path, width, chunks, steps):
    model, store = stand_in("fast"), StandInStore(tmp_path)
    architecture = replace(stand_in_layers(width, 3), lstm_layers=2)
    model = replace(model, config=replace(model.config, architecture=architecture))
    plan = Plan(CUDA, gpu.gpus[0], model, store, "float16", chunks, Chunking(6 * steps, 6, 6))
    signal = known_signal(chunks * 6 * steps).reshape(chunks, -1)
    scores = Pipeline(plan, fused_lstm=True).scores(signal)
    (expected,) = open_session(store.graph(model, "float32")).run(None, {"signal": signal[:, None]})
    errors = np.linalg.norm(scores - expected, axis=(1, 2)) / np.linalg.norm(expected, axis=(1, 2))
    assert errors.max() < 0.005


@pytest.mark.parametrize(
    ("changes", "capability", "expected"),
    [({}, (8, 7), True), ({}, (7, 5), False), ({"precision": "float32"}, (8, 7), False)],
)
def test_the_lstm_kernel_runs_where_it_can(gpu, engine_for, changes, capability, expected):
    gpu.gpus = [replace(gpu.gpus[0], capability=capability)]
    engine = engine_for("cuda", **SHORT, **changes)
    assert (engine.fused_lstm, engine.warnings) == (expected, [])


def test_a_wrong_lstm_kernel_gives_way_to_cudnn(gpu, engine_for):
    gpu.edit_source = lambda code: code.replace("OUT = 1, FORGET = 2", "OUT = 2, FORGET = 1")
    engine = engine_for("cuda:0", **SHORT)
    (warning,) = engine.warnings
    assert (engine.provider, engine.fused_lstm, engine.decodes_on_gpu) == (CUDA, False, True)
    assert "cuDNN" in warning


def test_a_batch_that_does_not_fit_is_halved(gpu, engine_for):
    gpu.capacity_bytes = 10_000_000  # a chunk takes 0.83 MB
    engine = engine_for("cuda:0", 32)
    (warning,) = engine.warnings
    assert engine.batch_chunks == 8
    assert "ran out of memory with 32" in warning
    assert_calls_correctly(engine)


def test_batches_follow_the_memory_that_the_board_has_left(gpu, engine_for, monkeypatch):
    sizes = []
    for available_bytes in (1e9, 2.25e9, 60e9):
        left = SimpleNamespace(available=available_bytes)
        monkeypatch.setattr(psutil, "virtual_memory", lambda left=left: left)
        sizes.append(engine_for("cuda:0", None, chunk_samples=1500).batch_chunks)
    assert 16 == sizes[0] < sizes[1] < sizes[2] == 16 * gpu.gpus[0].multiprocessors


def test_each_shape_has_an_engine_cache_of_its_own(gpu, engine_for):
    for batch_chunks in (2, 2, 4):
        engine_for("tensorrt:0", batch_chunks)
    first, again, other = (session.stack[TENSORRT] for session in gpu.sessions)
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


def test_a_strands_first_chunks_fill_one_gpu_chunk_each(gpu, store, demo_folder, monkeypatch):
    gpu.working = (CUDA,)
    monkeypatch.setattr(calling, "_GPU_BATCH_CHUNKS", 2)  # the kernels are slow on a CPU
    monkeypatch.setattr(FusedNetwork, "suits", lambda plan: False)
    engine = calling.open_caller(store.add(demo_folder), store, "auto").engine
    assert (engine.provider, engine.batch_chunks) == (CUDA, 2)
    assert [len(engine.chunking.cut(4000 * count, True)) for count in (1, 2, 3)] == [1, 2, 3]
