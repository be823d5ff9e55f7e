import numpy as np
import pod5

from edged.simulate.sequencer import _through_pores
from tests.support import edged, ids, read_all, simulated
from tools.rig import audit


def test_a_replayed_run_is_followed_to_its_end(rig, data):
    source = data / "r9-sarscov2" / "reads.pod5"
    rig.start()
    edged("replay", source, rig.watch, "--speed", 2, "--channels", 16, "--file-seconds", 2)
    status = rig.wait(lambda status: [run["state"] for run in status["runs"]] == ["finished"])
    folder = "nCoV-Test/nCoV-test/20200228_2047_MN32295_FAL66640_b9daaae4"
    original = {read.read_id: read for read in read_all(source)}
    audit(rig.output / folder, set(original), status)

    files = list((rig.watch / folder / "pod5").iterdir())
    assert len(files) == status["runs"][0]["expected_signal_files"] > 2
    with pod5.DatasetReader(files) as dataset:
        for record in dataset:
            read = original.pop(str(record.read_id))
            assert np.array_equal(record.signal, read.signal)
            assert (record.start_sample, record.pore.channel) == (read.start_sample, read.channel)
    assert not original


def test_each_pore_takes_one_read_at_a_time():
    reads = simulated(50)
    times, played = zip(*_through_pores(reads, channels=5), strict=True)
    assert ids(played) == ids(reads)
    assert list(times) == sorted(times)
    durations = [read.duration_seconds for read in reads]
    assert sum(durations) / 5 <= times[-1] <= sum(durations) / 5 + max(durations)
