import statistics
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.basecall.quality import call_quality
from edged.basecall.rna import adapter_samples
from edged.core.types import Read, RunInfo
from edged.networks.choice import mismatch
from edged.networks.config import parse_config
from edged.networks.store import ModelStore
from tests.networks.families import transformer_config, write_model
from tests.support import edged, read_all, simulated

pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


@pytest.fixture(scope="module")
def reads(data):
    return read_all(data / "rna004" / "reads.pod5")


def stepping(low, high, at, samples=20_000, kit=""):
    signal = np.where(np.arange(samples) < at, low, high).astype(np.int16)
    return Read("read", signal, RunInfo(4000, sequencing_kit=kit), 0.0, 1.0)


@pytest.mark.parametrize(
    ("read", "sample_type", "expected"),
    [
        (stepping(400, 600, 3000), "rna004", 2900),
        (stepping(400, 600, 9000), "rna004", 8900),
        (stepping(600, 730, 3000), "rna004", 2900),
        (stepping(500, 630, 3000), "rna004", 0),
        (stepping(500, 630, 5000), "rna002", 4900),
        (stepping(400, 600, 3000), "rna002", 0),
        (stepping(600, 400, 3000), "rna004", 0),
        (stepping(400, 600, 16_000), "rna004", 0),
        (stepping(400, 600, 100, samples=200), "rna004", 0),
        (stepping(-32_768, 32_767, 3000), "rna004", 2900),
        (stepping(400, 600, 3000, kit="sqk-drb004-24"), "rna004", 0),
    ],
)
def test_the_adapter_ends_where_the_current_steps_up(read, sample_type, expected):
    assert adapter_samples(read, sample_type) == expected


def test_real_adapters_are_where_a_plain_search_finds_them(reads):
    def plainly(signal):
        medians = []
        for start in range(1000, 3 * len(signal) // 4, 50):
            medians.append(statistics.median_low(signal[start : start + 250].tolist()))
            low, high = min(recent := medians[-5:]), max(recent)
            rose = len(medians) > 5 and recent.index(high) > recent.index(low)
            if rose and high - low > (125 if high > 700 else 150):
                return start
        return 0

    found = [adapter_samples(read, "rna004") for read in reads]
    assert found == [plainly(read.signal) for read in reads]
    assert sum(1000 < samples < 6000 for samples in found) >= 36


@given(st.text("ACGT", max_size=300), st.integers(5, 150), st.text("CGT", max_size=45))
def test_rna_quality_leaves_out_the_tail_and_nothing_else(body, tail_bases, adapter):
    body, rest = f"G{body}C", "A" * tail_bases + adapter
    qualities = "+" + "5" * (len(body) - 1) + '"' * len(rest)  # 10, 20 and 1
    expected = -10 * np.log10((0.1 + 0.01 * (len(body) - 1)) / len(body))
    assert call_quality(body + rest, qualities, True, 60) == pytest.approx(expected)


@pytest.mark.parametrize("sequence", ["A" * 10, "CAAAAC" * 3, "CAAAAA" + "C" * 200])
def test_without_a_tail_all_of_an_rna_read_counts(sequence):
    qualities = "+" + "5" * (len(sequence) - 1)
    assert call_quality(sequence, qualities, True, 3) == call_quality(sequence, qualities, False, 0)


def test_the_type_comes_from_the_config_or_the_name(data):
    def type_of(folder, name):
        content = (data / "model-configs" / folder / "config.toml").read_bytes()
        return parse_config(content, name or folder, "").sample_type

    assert type_of("sample_type_130bps_sup@v3.0.1", None) == "rna004"
    assert type_of("rna004_130bps_sup@v3.0.1", "my_RNA004_model") == "rna004"
    assert type_of("rna002_70bps_fast@v3", None) == "rna002"
    assert type_of("sample_type_d_e8.2_400bps_sup@v5.0.0", "rna004_by_name") == "dna"


def test_rna_is_scaled_and_called_without_its_adapter_and_then_reversed(store, demo_folder):
    """The demo model stands in for an RNA model, so that the right bases are known."""
    engine = open_engine(store.add(demo_folder), store, EngineOptions("cpu:1", "float32"))
    (strand,) = simulated(1, bases=600)
    adapter = np.full(2100, np.median(strand.signal) - 600, np.int16)
    read = replace(strand, signal=np.concatenate([adapter, strand.signal]))
    cut = adapter_samples(read, "rna004")
    with closing(Basecaller(engine)) as basecaller:
        (dna,) = basecaller.call([replace(read, signal=read.signal[cut - 10 :])])
        engine.model = replace(
            engine.model, config=replace(engine.model.config, sample_type="rna004")
        )
        (rna,) = basecaller.call([read])
    assert 1850 <= cut == rna.trimmed_samples <= 2100
    assert (rna.is_rna, dna.is_rna, rna.samples) == (True, False, len(read.signal))
    assert (rna.sequence, rna.qualities) == (dna.sequence[::-1], dna.qualities[::-1])
    assert (rna.moves == dna.moves).all()
    r10 = RunInfo(5000, flow_cell_product_code="FLO-MIN114", sequencing_kit="SQK-LSK114")
    renamed = replace(engine.model, config=replace(engine.model.config, name="mine"))
    assert "is for RNA" in mismatch(renamed, r10)


def test_real_signal_through_the_command_with_a_random_transformer(data, reads, tmp_path):
    config = transformer_config(data, ('"dna"', '"rna004"'), ("= 5000", "= 4000"))
    write_model(folder := tmp_path / "rna004_130bps_sup@v5.3.0", config)
    store = "--models-directory", tmp_path / "store"
    ModelStore(store[1]).install(folder)
    result = edged("basecaller", "auto", data / "rna004", "--emit-sam", "--emit-moves", *store)
    assert "warning" not in result.stderr
    lines = [line.split("\t") for line in result.stdout.decode().splitlines() if line[0] != "@"]
    adapters = {read.read_id: adapter_samples(read, "rna004") for read in reads}
    parents = set()
    for fields in lines:
        tags = {field[:2]: field[5:] for field in fields[11:]}
        _, stride, *moves = tags["mv"].split(",")
        assert (stride, moves.count("1")) == ("6", len(fields[9]))
        assert len(moves) == (int(tags["ns"]) - int(tags["ts"])) // 6
        assert int(tags["ts"]) >= adapters.get(fields[0], 0)
        assert float(tags["qs"]) == pytest.approx(call_quality(*fields[9:11], True, 0), abs=1e-3)
        parents.add(tags.get("pi", fields[0]))
    assert parents == set(adapters)
