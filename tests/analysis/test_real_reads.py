"""Splitting and barcodes on real signal."""

from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pysam
import pytest

from edged.analysis.kits import find_kit
from edged.analysis.splitting import split, split_signal
from edged.analysis.tidying import Tidier
from edged.basecall.caller import Basecaller
from edged.basecall.engine import open_engine
from edged.basecall.options import EngineOptions
from edged.core.types import UNCLASSIFIED
from tests.support import need, read_all
from tools.bench_reads import call_of


@pytest.fixture(scope="module")
def basecaller(real_model, store):
    engine = open_engine(store.add(real_model), store, EngineOptions("cpu:1"))
    with closing(Basecaller(engine)) as basecaller:
        yield basecaller


def barcode_of(call, kit_name):
    return Tidier(call.read.run, find_kit(kit_name), None, False, True).tidy(call).barcode.name


def test_deepbinners_reads_get_their_barcodes(data, basecaller):
    need("h5py")
    folder = data / "r9-barcoded"
    labels = dict(map(str.split, (folder / "barcodes.tsv").read_text().splitlines()))
    calls = list(basecaller.call(read for f in folder.glob("*.fast5") for read in read_all(f)))
    for kit_name in ("EXP-NBD104", "EXP-NBD196"):
        pairs = [(barcode_of(call, kit_name), labels[call.read.read_id]) for call in calls]
        assigned = [(int(name[-2:]), int(label)) for name, label in pairs if name != UNCLASSIFIED]
        assert len(assigned) >= 6
        assert all(found == label for found, label in assigned)


@pytest.mark.parametrize("name", ["barcode20", "barcode21"])
def test_guppys_calls_keep_their_barcodes(data, name):
    with pysam.FastxFile(str(data / "r10" / f"guppy_hac_{name}.fastq.gz")) as records:
        found = [barcode_of(call_of(record.sequence), "SQK-NBD114-96") for record in records]
    assert found == [name, name]


def test_single_strands_stay_whole_and_unclassified(data, basecaller):
    for call in basecaller.call(read_all(data / "r9-sarscov2" / "reads.pod5")[:20]):
        assert split(call) == [call]
        assert barcode_of(call, "EXP-NBD196") == UNCLASSIFIED
    for read in read_all(data / "rna004" / "reads.pod5"):
        assert split_signal(read) == [(read, 0)]


def test_reads_joined_by_open_pore_are_split_there(data, basecaller):
    def picoamps(read):
        return (read.signal + read.calibration_offset) * read.calibration_scale

    reads, joined = read_all(data / "r9-sarscov2" / "reads.pod5")[:13], []
    for first, second in pairwise(reads):
        # These amplicons are too short to be split from, so each is drawn out with its own insert.
        drawn_out = np.resize(picoamps(first)[-2500:], 7000)
        current = np.concatenate([drawn_out, np.full(30, 220), picoamps(second)])
        raw = current / first.calibration_scale - first.calibration_offset
        joined.append(replace(first, signal=raw.astype(np.int16)))
    calls = basecaller.call(joined)
    offsets = [part.parent_offset_samples for call in calls for part in split(call)[1:]]
    assert len(offsets) >= 4  # this model garbles the adapter of the rest
    assert all(7000 <= offset < 9000 for offset in offsets)  # an adapter may stall that long
