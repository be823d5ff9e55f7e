import shutil
from contextlib import closing, suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edged.core.errors import IncompleteInputError
from edged.reads.open_files import OpenFiles
from edged.simulate.pod5_writer import Pod5Writer
from tests.support import read_all, simulated
from tools.rig import wait_for

# A new run, pore type and end reason in later batches make the writer send dictionary deltas.
READS = simulated(8) + [
    replace(read, pore_type="other", end_reason="mux_change") for read in simulated(8, seed=1)
]


def assert_first_of(found, reads):
    for ours, written in zip(found, reads[: len(found)], strict=True):
        assert (ours.read_id, ours.run, ours.pore_type) == (
            written.read_id,
            written.run,
            written.pore_type,
        )
        assert np.array_equal(ours.signal, written.signal)


def test_an_open_file_is_followed_until_it_closes(tmp_path):
    path = tmp_path / "a.pod5.tmp"
    writer = Pod5Writer(path, flush_reads=4)
    with closing(OpenFiles()) as files:
        for count, read in enumerate(READS, 1):
            writer.add(read)
            if count % 4 == 0:
                wait_for(lambda count=count: len(list(files.get(path).entries())) == count, 10)
                assert not files.get(path).finished
        identity = files.get(path).identity
        assert_first_of([files.get(path).read(entry) for entry in files.get(path).entries()], READS)
        writer.close()
        assert (files.get(path).finished, files.get(path).identity) == (True, identity)


@pytest.fixture(scope="module")
def abandoned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("open")
    with closing(Pod5Writer(folder / "a.pod5", flush_reads=2)) as writer:
        for read in READS:
            writer.add(read)
        wait_for(lambda: len(read_all(folder / "a.pod5")) == len(READS), 10)
        return shutil.copytree(folder, tmp_path_factory.mktemp("dead") / "copy")


@given(st.sampled_from(["a.pod5", ".*.tmp-reads"]), st.floats(0, 1), st.integers(0, 64))
def test_a_file_torn_anywhere_gives_its_whole_reads(abandoned, tmp_path_factory, name, kept, zeros):
    folder = shutil.copytree(abandoned, tmp_path_factory.mktemp("torn") / "copy")
    torn = next(folder.glob(name))
    content = torn.read_bytes()
    cut = int(kept * len(content))
    # A power cut can leave zeros where a message would have begun.
    next_message = content.find(b"\xff\xff\xff\xff", cut)
    torn.write_bytes(
        content[:next_message] + bytes(zeros) if zeros and next_message > 0 else content[:cut]
    )
    found = []
    with suppress(IncompleteInputError):
        found = read_all(folder / "a.pod5")
    assert_first_of(found, READS)
    assert len(found) >= (kept - 0.45) * len(READS)


def test_a_layout_that_is_not_understood_means_waiting(abandoned, tmp_path):
    folder = shutil.copytree(abandoned, tmp_path / "copy")
    sibling = next(folder.glob(".*.tmp-reads"))
    sibling.write_bytes(sibling.read_bytes().replace(b"num_samples", b"sample_size"))
    with pytest.raises(IncompleteInputError, match=r"not understood.*once its writer has closed"):
        read_all(folder / "a.pod5")
