import pickle
import re
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import numpy as np
import onnxruntime
import pysam
import pytest

from edged.analysis.cutting import cut
from edged.analysis.modification_sites import Sites
from edged.analysis.modifications import ModificationCaller
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.basecall.providers import CPU, CUDA
from edged.core.locations import bundled
from edged.core.types import Call, Modifications, Read, RunInfo
from edged.networks.modification_catalogue import DEMO_MODIFICATION_MODEL
from edged.networks.modification_choice import choose_modification_models
from edged.networks.modification_config import parse_modification_config
from edged.output.modification_tags import modification_tags
from edged.simulate import signal
from tests.basecall.fake_gpu import FakeGpu
from tests.support import need, read_all

R10 = "dna_r10.4.1_e8.2"
V1 = f"{R10}_260bps_sup@v4.0.0_5mCG_5hmCG@v2"
V2 = f"{R10}_400bps_hac@v5.0.0_5mCG_5hmCG@v3"
V2_6MA = f"{R10}_400bps_sup@v5.0.0_6mA@v3"
V3 = f"{R10}_400bps_sup@v5.0.0_6mA@v4"
AS_RNA = {"reverse_signal = false": "reverse_signal = true"}
UPSAMPLE = '\n[[encoder.sublayers]]\ntype = "upsample"\nsize = 2\nscale_factor = 2'
# A real config, and what is changed in it to reach what none of those at hand does.
CONFIGS = {
    "v1": (V1, {}),
    "v1 RNA": ("rna004_130bps_sup@v5.0.0_pseU@v1", {}),
    "v1 RNA from the base's start": ("rna004_130bps_sup@v5.0.1_pseU@v1", {}),
    "v2": (V2, {}),
    "v2 long chunks": (V2_6MA, {}),
    "v2 RNA DRACH": (V2_6MA, {**AS_RNA, '"A"': '"DRACH"', "motif_offset = 0": "motif_offset = 2"}),
    "v3": (V3, {}),
    "v3 RNA upsampled": (V3, {**AS_RNA, "out_features = 2": f"out_features = 2{UPSAMPLE}"}),
}


def oracle_of(data, case):
    need("torch")
    from tests.networks.modification_oracle import Oracle

    name, changes = CONFIGS[case]
    text = (data / "model-configs" / name / "config.toml").read_text()
    for old, new in changes.items():
        assert old in text
        text = text.replace(old, new)
    return Oracle(text)


def random_call(bases, seed, is_rna=False):
    """A call rich in sites, and its signal as the basecaller scaled it."""
    random = np.random.default_rng(seed)
    sequence = "".join(random.choice([*"ACGTACGT", "CG", "GGACT"], bases))[:bases]
    dwells = random.geometric(0.4, bases) + 60 * (random.random(bases) < 0.01)
    moves = np.zeros(dwells.sum(), np.uint8)
    moves[np.cumsum(dwells) - dwells] = 1
    front, end = 25, 25 + 6 * len(moves) + int(random.integers(6))
    raw = random.integers(200, 800, end + 40).astype(np.int16)
    run = RunInfo(5000, flow_cell_product_code="FLO-MIN114")
    read = Read("read", raw, run, 12.0, 0.2, open_pore_picoamps=197.61 + 7)
    strategy, open_pore_excess = ("pa", 7) if seed % 2 else ("quantile", 0)
    call = Call(read, "", sequence, "5" * bases, moves, 6, 20, front, end, strategy, 95, 24, is_rna)
    return call, (0.2 * (raw[front:end] + 12.0) - 95 - open_pore_excess) / 24


@pytest.mark.parametrize("case", CONFIGS)
def test_chunks_kmers_and_rescaling_match_a_plain_version(data, case):
    oracle, checked = oracle_of(data, case), 0
    config = parse_modification_config(oracle.text.encode(), case, case)
    for seed, bases in enumerate([5, 8, 9, 20, 21, 23, 90, 150, 1030]):
        call, scaled = random_call(bases, seed, config.is_rna)
        sites, expected = Sites(call, config, oracle.levels), list(oracle.inputs(call, scaled))
        assert sites.positions.tolist() == [position for position, *_ in expected]
        signals, kmers = sites.chunks(0, len(sites.starts))
        for chunk, (_, samples, one_hot, _) in zip(sites.chunk_of, expected, strict=True):
            assert np.abs(signals[chunk] - samples).max() < 1e-4
            assert (
                (kmers[chunk, :, None] == np.arange(4)[:, None]).reshape(36, -1) == one_hot
            ).all()
            checked += 1
    assert checked > 50


@pytest.mark.parametrize("case", ["v1", "v1 RNA", "v2", "v2 RNA DRACH", "v3", "v3 RNA upsampled"])
def test_random_weights_give_pytorchs_likelihoods(data, case, store, tmp_path):
    oracle = oracle_of(data, case)
    model = store.add_modification(oracle.randomise_into(tmp_path / "model"))
    caller = ModificationCaller([model], store, "cpu:1")
    caller.networks[0].batch_chunks = 3  # so that batches end within calls and span them
    pairs = [random_call(bases, bases, model.config.is_rna) for bases in (61, 6, 40)]
    seen = set()
    for call, (_, scaled) in zip(caller.annotate([c for c, _ in pairs]), pairs, strict=True):
        (found,), expected = call.modifications, oracle.likelihoods(call, scaled)
        assert found.lists_every_site == (len(oracle.sites["motif"]) > 1)
        if not found.lists_every_site:
            expected = {at: values for at, values in expected.items() if max(values) >= 12}
        assert found.positions.tolist() == list(expected)
        assert np.allclose(found.likelihoods.ravel(), np.ravel(list(expected.values())), 0, 1)
        seen.update(found.likelihoods[:, 0].tolist())
    assert max(seen) - min(seen) > 20  # else the inputs would hardly matter


@pytest.mark.parametrize("kind", ["conv_only", "conv_lstm"])
def test_the_makers_network_gives_the_same_and_finds_human_methylation(
    data, real_model, kind, store, tmp_path
):
    need("torch")
    from tests.networks.remora_oracle import export_for_dorado, remora_network

    model = store.add_modification(export_for_dorado(kind, tmp_path / "model"))
    caller = ModificationCaller([model], store, "cpu:1")
    engine = open_engine(store.add(real_model), store, EngineOptions("cpu:1"))
    fractions = {}
    with closing(Basecaller(engine)) as basecaller:
        for source, count in (("r9-sarscov2", 20), ("r9-na12878", 8)):
            reads = read_all(next((data / source).glob("*.pod5")))[:count]
            calls = list(basecaller.call(replace(r, signal=r.signal[:20_000]) for r in reads))
            found = [call.modifications[0].likelihoods for call in caller.annotate(calls)]
            fractions[source] = np.mean(np.concatenate(found).sum(axis=1) >= 128)
    # PCR copies no methyl groups, so the virus's share is the error of these old, small models.
    assert fractions["r9-sarscov2"] < 0.33
    assert fractions["r9-na12878"] > fractions["r9-sarscov2"] + 0.2

    signals, kmers = Sites(calls[0], model.config, None).chunks(0, 16)
    one_hot = (kmers[:, :, None] == np.arange(4)[:, None]).reshape(len(kmers), 36, -1)
    theirs = onnxruntime.InferenceSession(remora_network(kind), providers=[CPU])
    odds = np.exp(theirs.run(None, {"sig": signals[:, None], "seq": np.float32(one_hot)})[0])
    ours = caller.networks[0].probabilities(signals, kmers)[:, 0]
    assert np.abs(ours - odds / odds.sum(axis=1, keepdims=True)).max() < 1e-4


@pytest.fixture
def demo(store):
    return store.add_modification(bundled("models") / DEMO_MODIFICATION_MODEL)


def test_simulated_methylation_is_found_site_by_site(store):
    need("edlib")
    from tools import methylation

    random = np.random.default_rng(2)
    with closing(methylation.demo_basecaller(store)) as basecaller:
        models = choose_modification_models(["5mCG"], basecaller.engine.model, store)
        caller = ModificationCaller(pickle.loads(pickle.dumps(models)), store, "cpu:1")
        for fraction in (0.1, 0.7):
            molecules = [methylation.molecule(1000, fraction, random) for _ in range(6)]
            calls = caller.annotate(methylation.basecall(basecaller, molecules))
            called, true = methylation.verdicts(molecules, calls)
            assert np.mean(called == true) > 0.97
            assert called.mean() == pytest.approx(true.mean(), abs=0.025)
            assert true.mean() == pytest.approx(fraction, abs=0.08)


def test_methylation_changes_the_current_near_its_cytosine_and_nothing_else():
    bases = np.array([0, 3, 2, 0, 1, 2, 3, 0, 0, 1], np.uint8)
    plain = signal.squiggle(bases, np.random.default_rng(0))
    flags = np.isin(np.arange(10), [0, 4])  # the first is no cytosine
    changed = signal.squiggle(bases, np.random.default_rng(0), flags).picoamps != plain.picoamps
    assert np.flatnonzero(changed).tolist() == list(range(*plain.base_starts[[3, 6]]))


def likelihoods(calls):
    return [call.modifications[0].likelihoods.tolist() for call in calls]


def test_threads_and_several_models_change_no_answer(data, demo, store, tmp_path):
    adenine = store.add_modification(
        oracle_of(data, "v2 long chunks").randomise_into(tmp_path / "a")
    )
    calls = [random_call(40, seed)[0] for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        both = ModificationCaller([adenine, demo], store, "cpu:2")
        together = [call for (call,) in pool.map(both.annotate, ([call] for call in calls))]
    for index, model in enumerate((adenine, demo)):
        alone = ModificationCaller([model], store, "cpu:1").annotate(calls)
        for first, second in zip(together, alone, strict=True):
            ours, theirs = first.modifications[index], second.modifications[0]
            assert np.array_equal(ours.positions, theirs.positions)
            assert np.allclose(ours.likelihoods, theirs.likelihoods, 0, 1)
    assert re.match(r"MM:Z:A\+a\.[\d,]+;C\+m\?[\d,]+;\t", modification_tags(together[0]))
    assert both.annotate([]) == []


def test_a_long_read_is_never_held_as_floats(demo, store):
    call, _ = random_call(100_000, 0)
    call = replace(call, sequence=call.sequence.replace("CGA", "CAA").replace("CGC", "CAC"))
    caller = ModificationCaller([demo], store, "cpu:1")
    tracemalloc.start()
    try:
        (found,) = caller.annotate([call])[0].modifications
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(found.positions) == call.sequence.count("CG")
    assert peak_bytes < 2 * len(call.read.signal)


def test_a_gpu_gives_the_same_from_few_shapes(demo, store, monkeypatch, tmp_path):
    calls = [random_call(bases, 0)[0] for bases in (30, 100, 170)]
    expected = likelihoods(ModificationCaller([demo], store, "cpu").annotate(calls))
    gpu = FakeGpu(monkeypatch, tmp_path)
    caller = ModificationCaller([demo], store, "tensorrt:1")
    assert (caller.networks[0].provider, caller.warnings) == (CUDA, [])
    assert gpu.sessions[0].stack[CUDA]["device_id"] == "1"
    gpu.shapes.clear()
    assert [likelihoods(caller.annotate([call]))[0] for call in calls] == expected
    assert {chunks.bit_count() for chunks, _ in gpu.shapes} == {1}


def test_a_gpu_that_fails_gives_way_to_the_cpu_and_says_so(demo, store, monkeypatch, tmp_path):
    gpu = FakeGpu(monkeypatch, tmp_path)
    gpu.working = ()
    caller = ModificationCaller([demo], store, "auto")
    assert caller.networks[0].provider == CPU
    assert "runs on the CPU" in caller.warnings[0]
    assert "did not load" in caller.warnings[0]
    assert likelihoods(caller.annotate([random_call(100, 0)[0]]))[0]

    gpu.working, run = (CUDA,), onnxruntime.InferenceSession.run

    def wrong_on_the_gpu(session, *arguments):
        return [run(session, *arguments)[0] / (2 if CUDA in session.stack else 1)]

    monkeypatch.setattr(onnxruntime.InferenceSession, "run", wrong_on_the_gpu)
    assert "other answers" in ModificationCaller([demo], store, "cuda").warnings[0]
    gpu.gpus = []
    assert ModificationCaller([demo], store, "auto").warnings == []


@pytest.mark.parametrize("seed", range(20))
def test_pysam_decodes_the_tags_after_cutting_and_on_either_strand(seed):
    random, (call, _) = np.random.default_rng(seed), random_call(80, seed, is_rna=seed % 3 == 0)
    start, end, is_reverse = random.integers(30), random.integers(40, 81), seed % 2
    modifications, expected = [], {}
    for base, codes, share in (("A", "a", seed % 5 / 4), ("C", "hm", 0.6), ("T", ["17802"], 0.3)):
        positions = np.flatnonzero(
            (np.array([*call.sequence]) == base) & (random.random(80) < share)
        )
        values = random.integers(0, 256, (len(positions), len(codes)), np.uint8)
        modifications.append(Modifications("", base, tuple(codes), base == "C", positions, values))
        for code, column in zip(codes, values.T, strict=True):
            for at, value in zip(positions, column, strict=True):
                if start <= at < end:
                    key = (base, is_reverse, int(code) if code.isdigit() else code)
                    place = end - 1 - at if is_reverse else at - start
                    expected.setdefault(key, set()).add((place, value))
    call = cut(replace(call, modifications=tuple(modifications)), start, end)
    turned = call.sequence[::-1].translate(str.maketrans("ACGT", "TGCA"))
    fields = f"read {16 * is_reverse} contig 1 60 {end - start}M * 0 0".split()
    fields += [turned if is_reverse else call.sequence, "*", modification_tags(call)]
    header = pysam.AlignmentHeader.from_references(["contig"], [100])
    record = pysam.AlignedSegment.fromstring("\t".join(fields), header)
    assert {key: set(found) for key, found in record.modified_bases.items()} == expected
    assert record.get_tag("MN") == end - start
