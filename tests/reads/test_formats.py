import shutil
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pod5
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.errors import DamagedInputError, EdgedError, IncompleteInputError
from edged.reads.formats import find_signal_files, open_signal_file
from edged.simulate.pod5_writer import write_pod5
from tests.support import corrupt_signal, need, read_all, simulated


def essentials(path):
    return {
        read.read_id: (
            read.signal.tobytes(),
            *(read.channel, read.well, read.read_number, read.start_time),
            *(read.run.run_id, read.run.sample_rate_hertz, read.run.sequencing_kit),
            *(round(read.calibration_scale, 5), read.calibration_offset),
        )
        for read in read_all(path)
    }


def outcomes(path):
    """Each read's id, or None where it is damaged."""
    found = []
    with closing(open_signal_file(path)) as file:
        for entry in file.entries():
            found.append(None)
            with suppress(DamagedInputError):
                found[-1] = file.read(entry).read_id
    return found


def test_all_real_signal_opens(data):
    need("pyslow5")
    counts = {path.name: len(read_all(path)) for path in find_signal_files(data, recursive=True)}
    assert min(counts.values()) >= 1
    assert (counts["batch0.fast5"], counts["reads.blow5"], counts["zymo_long_reads.pod5"]) == (
        8,
        100,
        3,
    )


def test_pod5_agrees_with_the_makers_own_reader(data):
    path = data / "r10" / "two_runs_4khz_5khz.pod5"
    with pod5.Reader(path) as reader:
        for ours, theirs in zip(read_all(path), reader.reads(), strict=True):
            assert np.array_equal(ours.signal, theirs.signal)
            assert (ours.read_id, ours.channel) == (str(theirs.read_id), theirs.pore.channel)
            assert ours.run.sample_rate_hertz == theirs.run_info.sample_rate


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("pod5-versions/multi_fast5_zip_v4.pod5", "pod5-versions/multi_fast5_zip_v0.pod5"),
        ("pod5-versions/multi_fast5_zip_v4.pod5", "pod5-versions/multi_fast5_zip_v3.pod5"),
        ("pod5-versions/multi_fast5_zip_v4.pod5", "pod5-versions/multi_fast5_zip.fast5"),
        ("r10/NBD114_96_duplexReads.pod5", "r10/NBD114_96_duplexReads.0_0.fast5"),
        ("r9-sarscov2/reads.pod5", "r9-sarscov2/reads.blow5"),
    ],
)
def test_the_same_reads_in_another_format(data, first, second):
    if second.endswith("blow5"):
        need("pyslow5")
    assert essentials(data / first) == essentials(data / second)


def test_end_reasons_are_spelt_out(data):
    need("pyslow5")
    for name in ("r9-sarscov2/reads.blow5", "r10/NBD114_96_duplexReads.0_0.fast5"):
        assert "signal_positive" in {read.end_reason for read in read_all(data / name)}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_uncompressed_pod5(tmp_path):
    reads = simulated(2)
    with pod5.Reader(write_pod5(tmp_path / "a.pod5", reads)) as reader:
        plain = pod5.SignalType.UncompressedSignal
        with pod5.Writer(tmp_path / "b.pod5", signal_compression_type=plain) as writer:
            writer.add_reads([record.to_read() for record in reader.reads()])
    assert essentials(tmp_path / "b.pod5") == essentials(tmp_path / "a.pod5")


def test_a_corrupt_pod5_read_costs_that_read_alone(tmp_path):
    reads = simulated(3)
    corrupt_signal(write_pod5(tmp_path / "a.pod5", reads), reads[1])
    assert outcomes(tmp_path / "a.pod5") == [reads[0].read_id, None, reads[2].read_id]


def test_a_corrupt_pod5_record_costs_that_read_alone(tmp_path):
    reads = simulated(40, bases=20)
    reads[34] = replace(reads[34], end_reason="mux_change")
    path = write_pod5(tmp_path / "a.pod5", reads)
    with pod5.Reader(path) as reader:
        indices = reader.read_table.get_batch(0)["end_reason"].indices.to_numpy().copy()
    wild = np.where(np.arange(40) == 34, 9999, indices).astype(indices.dtype)
    path.write_bytes(path.read_bytes().replace(indices.tobytes(), wild.tobytes()))
    assert outcomes(path) == [None if read is reads[34] else read.read_id for read in reads]


def test_a_corrupt_blow5_read_costs_that_read_alone(data, tmp_path):
    need("pyslow5")
    content = bytearray((data / "r9-sarscov2" / "reads.blow5").read_bytes())
    content[200_000:200_020] = bytes(20)
    (tmp_path / "a.blow5").write_bytes(content)
    found = outcomes(tmp_path / "a.blow5")
    assert (len(found), found.count(None)) == (100, 1)
    assert [path.name for path in tmp_path.iterdir()] == ["a.blow5"]  # and no index beside it


def test_a_corrupt_fast5_read_costs_that_read_alone(data, tmp_path):
    path = shutil.copyfile(data / "fast5-versions" / "batch0.fast5", tmp_path / "a.fast5")
    with need("h5py").File(path, "a") as file:
        del file[next(iter(file))]["Raw/Signal"]
    assert [found is None for found in outcomes(path)] == [True] + [False] * 7


@pytest.mark.parametrize(
    "name", ["r9-sarscov2/reads.pod5", "r9-sarscov2/reads.blow5", "fast5-versions/batch0.fast5"]
)
@pytest.mark.parametrize("length", [0, 3, 30, 5000, -1])
def test_a_file_cut_short_is_incomplete_not_damaged(data, tmp_path, name, length):
    if name.endswith("blow5"):
        need("pyslow5")
    (tmp_path / "cut").write_bytes((data / name).read_bytes()[:length])
    with pytest.raises(IncompleteInputError, match=r"cut .*copy it again"):
        open_signal_file(tmp_path / "cut")


@given(
    st.binary(max_size=200),
    st.sampled_from([b"", b"\x8bPOD\r\n\x1a\n", b"\x89HDF\r\n\x1a\n", b"BLOW5\x01"]),
)
def test_any_bytes_get_a_message_that_names_the_file(tmp_path_factory, content, magic):
    path = tmp_path_factory.mktemp("bytes") / "odd.pod5"
    path.write_bytes(magic + content)
    with pytest.raises(EdgedError, match=r"odd\.pod5"):
        read_all(path)
