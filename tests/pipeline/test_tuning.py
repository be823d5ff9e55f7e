"""`edged tune`, and what uses a tuning."""

import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from edged.basecall import providers
from edged.basecall.options import EngineOptions
from edged.basecall.providers import TENSORRT
from edged.core.devices import Device
from edged.core.errors import DeviceError
from edged.networks.catalogue import DEMO_MODEL
from edged.networks.store import ModelStore
from edged.pipeline import search, tuned
from edged.pipeline.measure import Measurement, Result
from edged.pipeline.search import Goal, Search, Trial
from edged.pipeline.tunings import Setting, TuningError, Tunings
from edged.simulate.pod5_writer import write_pod5
from tests.board.trees import make_board, put
from tests.support import alerts, arrive, edged, simulated, with_start_up_code
from tools.rig import audit

# Good enough for the known-answer test, and yet it miscalls reads.
SLOPPY_INT8 = """
    import sys
    if 'trial' in sys.argv:
        import numpy
        from edged.basecall.engine import Engine
        sound, noise = Engine.call, numpy.random.default_rng(0)
        def sloppy(self, signal, *rest):
            if self.precision == 'int8':
                signal = signal + noise.normal(0, 0.15, signal.shape).astype('f4')
            return sound(self, signal, *rest)
        Engine.call = sloppy
"""


@pytest.fixture
def board(tmp_path):
    return make_board(tmp_path / "board")


@pytest.fixture
def model(store, demo_folder):
    return store.add(demo_folder)


@pytest.fixture
def own_store(store, model, tmp_path):
    """A copy, so that no other test meets a tuning."""
    return shutil.copytree(store.root, tmp_path / "models")


def test_tune_rejects_a_loss_of_identity_and_run_uses_the_winner(rig, board, own_store, tmp_path):
    reads = write_pod5(tmp_path / "reads.pod5", simulated(12))
    places = ("--models-directory", own_store, "--board-root", board)
    flags = ("-x", "cpu:1", "-b", 3, "--goal", "energy", "--trial-seconds", 0.3, "--json")
    environment = with_start_up_code(tmp_path, SLOPPY_INT8)
    result = edged("tune", DEMO_MODEL, reads, *places, *flags, env=environment)
    (tuning,) = json.loads(result.stdout)["tunings"]
    winner, rejected = tuning["trials"]
    assert winner["setting"] == vars(Setting("cpu", "float32", 3, 1))
    assert winner["samples_per_joule"] == pytest.approx(winner["samples_per_second"] / 12, abs=1)
    assert (rejected["setting"]["precision"], winner["identity"]) == ("int8", 1)
    assert "its identity is under" in rejected["rejection"]
    assert tuning["file"].endswith("NVIDIA-Jetson-Orin-Nano_cpu_25W.json")

    expected = arrive(rig.watch / "a.pod5", simulated(2))
    audit(rig.output, expected, rig.start(*places).wait(lambda status: status["files"]["done"]))
    assert "in float32, batches of 3, 1 worker, as tuned" in rig.log.read_text()

    # After an upgrade the next worker finds the tuning stale, and the work goes on.
    put(board / "etc", nv_tegra_release="# R36 (release), REVISION: 4.3, GCID: 1")
    rig.child("worker").kill()
    expected |= arrive(rig.watch / "b.pod5", simulated(2, seed=1))
    status = rig.wait(lambda status: status["files"]["done"] == 2)
    audit(rig.output, expected, status)
    assert f"{tuning['file']} is stale: it is for Jetson Linux none, now 36.4.3" in alerts(status)
    assert rig.log.read_text().count("as tuned") == 1

    (board / "etc" / "nv_tegra_release").unlink()
    messages = edged("basecaller", DEMO_MODEL, reads, *places, "-b", 5, "--emit-fastq").stderr
    assert "in float32, batches of 5, 1 worker, as tuned" in messages


@pytest.fixture
def tunings(tmp_path, board, model):
    tunings = Tunings(tmp_path, board)
    trials = [
        Trial(Setting("tensorrt", "float16", 256, 3), 900),
        Trial(Setting("cuda", "float16", 128, 2), 700),
        Trial(Setting("cuda", "float32", 64, 2), 999, rejection="its identity is under 99%"),
    ]
    tunings.save(model, "Orin", 3000, "speed", trials)
    return tunings


@pytest.mark.parametrize(
    ("options", "setting", "speed"),
    [
        ({}, ("tensorrt", "float16", 256, 3), 900),
        ({"device": "cuda:0"}, ("cuda", "float16", 128, 2), 700),
        ({"dropped_providers": (TENSORRT,)}, ("cuda", "float16", 128, 2), 700),
        ({"batch_chunks": 8}, ("tensorrt", "float16", 8, 3), None),
        ({"chunk_samples": 6000}, ("tensorrt", "float16", 128, 3), None),
        ({"precision": "float32"}, None, None),
    ],
)
def test_the_users_own_values_come_first(tunings, model, options, setting, speed):
    found = tunings.find(model, "Orin", EngineOptions(**options))
    assert (found and (found.setting, found.samples_per_second)) == (
        setting and (Setting(*setting), speed)
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"trials"', '"trials', "cannot be read"),
        ('"trials"', '"tries"', "it lacks 'trials'"),
        ('"batch_chunks": 256', '"batch_chunks": -1', "batch_chunks cannot be -1"),
        ("float16", "int8", "Orin cannot run tensorrt in int8"),
        ('"format": 1', '"format": 2', "of format 2"),
        ('"weights": "', '"weights": "0', "is stale: it is for weights"),
    ],
)
def test_a_bad_tuning_file_is_named(tunings, model, old, new, message):
    path = tunings.path(model, "Orin")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(TuningError, match=f"{path.name}.*{message}.* Run `edged tune"):
        tunings.find(model, "Orin", EngineOptions())


def test_a_tuning_is_for_one_processor_and_power_mode(tunings, model, board):
    assert tunings.find(model, "cpu", EngineOptions()) is None
    put(board / "var/lib/nvpmodel", status="pmode:0000")
    with pytest.raises(TuningError, match="another power mode, and the board is in 15W"):
        tunings.find(model, "Orin", EngineOptions())


def test_a_tuned_batch_shrinks_to_a_jetsons_memory(tunings, model, board, tmp_path, monkeypatch):
    def engine(model, store, options):
        return SimpleNamespace(batch_chunks=options.batch_chunks, lanes=1, warnings=[])

    monkeypatch.setattr(providers, "find_gpus", lambda: [providers.Gpu(0, "Orin")])
    monkeypatch.setattr(tuned, "open_engine", engine)
    for available_bytes, batch_chunks in ((30e9, 256), (2e9, 16)):
        monkeypatch.setattr(providers, "available_bytes", lambda gpu, n=available_bytes: int(n))
        opened, _ = tuned.open_tuned(model, ModelStore(tmp_path), EngineOptions(), board)
        assert (opened.batch_chunks, opened.lanes) == (batch_chunks, 3)
        assert ("there is memory for 16" in "".join(opened.warnings)) == (batch_chunks == 16)


@pytest.mark.parametrize(
    ("goal", "seconds", "winner"),
    [
        ("speed", 600, ("cuda", "float16", 256, 3)),
        ("energy", 600, ("cuda", "float16", 256, 1)),
        ("speed", 25, ("cuda", "float16", 64, 3)),
    ],
)
def test_the_search_on_an_invented_gpu(monkeypatch, goal, seconds, winner):
    """TensorRT is slow in float16 and fails in float32, and a large batch runs out of memory."""
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def measure(request, devices, sensors, deadline):
        clock.now += 10
        if clock.now > deadline:
            raise search.OutOfTimeError("")
        provider, precision, batch, workers = vars(request.setting).values()
        batch, workers = batch or 64, workers or 3
        if batch > 256 or (provider, precision) == ("tensorrt", "float32"):
            raise DeviceError("it is out of memory")
        samples = 1000 * batch * (8 + min(workers, 3))
        slowness = 1 + (provider == "tensorrt") + (precision == "float32")
        result = Result(batch_chunks=batch, lanes=workers, samples=samples, seconds=slowness)
        return Measurement([replace(result, sequences=["ACGT"], qualities="5555")], workers, "GPU")

    monkeypatch.setattr(search, "measure", measure)
    monkeypatch.setattr(search, "time", clock)
    backlog, device = SimpleNamespace(run_models={}), Device("gpu 0", "auto", 0)
    found = Search(backlog, EngineOptions(), device, Goal(goal, None, seconds), None)
    found.run("Orin")
    assert (found.ranking[0].setting, found.finished) == (Setting(*winner), seconds == 600)


def test_energy_needs_a_sensor(tmp_path):
    reads = write_pod5(tmp_path / "reads.pod5", simulated(1))
    flags = ("--goal", "energy", "--board-root", tmp_path)
    assert "No sensor measures" in edged("tune", DEMO_MODEL, reads, *flags, expect=1).stderr
