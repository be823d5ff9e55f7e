"""`basecaller` on a real Dask cluster, and on several (fake) GPUs."""

import json
import os
import socket
import subprocess
from contextlib import closing

import pysam
import pytest

from edged.networks.catalogue import DEMO_MODEL
from edged.simulate.pod5_writer import write_pod5
from tests.devices import with_gpus
from tests.support import corrupt_signal, edged, need, simulated, with_start_up_code
from tools.dask_rig import DaskRig
from tools.rig import EDGED, wait_for

EXACT = ("--precision", "float32")  # so that a read's bases do not depend on its batch

# A worker waits at the last file for as long as the gate is there, and says that it does.
GATED = """
    import os, threading, time
    from edged.reads.signal_file import SignalFile
    sound = SignalFile.read
    def gated(self, entry):
        while self.path.name == '2.pod5' and os.path.exists('GATE'):
            open(f'GATE-{threading.get_native_id()}', 'w').close()
            time.sleep(0.05)
        with open('GATE.log', 'a') as log: print(self.path.name, file=log)
        return sound(self, entry)
    SignalFile.read = gated
"""


def records(path):
    with pysam.AlignmentFile(path, check_sq=False) as file:
        return [record.to_string() for record in file]


@pytest.fixture(scope="module")
def backlog(tmp_path_factory):
    """Three files of a piece each, with one corrupt read, and their calls by one process."""
    folder = tmp_path_factory.mktemp("backlog")
    for seed in range(3):
        reads = simulated(30 if seed == 2 else 75, seed)
        write_pod5(folder / f"{seed}.pod5", reads)
        if seed == 0:
            corrupt_signal(folder / "0.pod5", reads[5])
    calls = tmp_path_factory.mktemp("calls") / "calls.bam"
    calls.write_bytes(edged("basecaller", DEMO_MODEL, folder, *EXACT, expect=1).stdout)
    return folder, records(calls)


def test_a_cluster_job_survives_its_workers_and_its_own_death(backlog, tmp_path):
    need("distributed")
    (folder, expected), gate, output = backlog, tmp_path / "gate", tmp_path / "output"
    environment = with_start_up_code(tmp_path, GATED.replace("GATE", str(gate)))
    gate.touch()
    with closing(DaskRig(tmp_path)) as dask:
        flags = ("basecaller", DEMO_MODEL, folder, *EXACT, "--cluster", dask.address, "-o", output)

        def start():
            return subprocess.Popen([*EDGED, *map(str, flags)], stderr=subprocess.PIPE, text=True)

        def pieces_kept():
            return sum(json.loads(notes.read_text())["pieces"] for notes in output.glob(".*.json"))

        with start() as job:
            assert "has no workers" in job.stderr.readline()
            first = dask.add_worker(threads=2, env=environment)
            wait_for(lambda: pieces_kept() == 2 and any(tmp_path.glob("gate-*")))
            job.kill()
        assert not list(output.glob("calls*"))
        with next(output.glob(".*.part")).open("ab") as file:
            file.write(b"half of a piece")

        with start() as job:
            assert "Resuming after 2 of 3 pieces" in job.stderr.readline()
            wait_for(lambda: len(list(tmp_path.glob("gate-*"))) == 2)
            dask.add_worker(env=environment)
            first.kill()
            first.wait()
            gate.unlink()
            messages = job.stderr.read()
        assert job.returncode == 1
    assert "Traceback" not in messages
    assert "it left the cluster" in messages
    assert messages.count("is corrupt") == 1
    assert f"Called {len(expected)} reads" in messages
    (calls,) = output.iterdir()
    assert records(calls) == expected
    assert gate.with_suffix(".log").read_text().count("0.pod5") == 75  # it was called only once


def test_an_unreachable_scheduler_gets_a_message(backlog):
    need("distributed")
    environment = {**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "200ms"}
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        flags = ("--cluster", address)
        result = edged("basecaller", DEMO_MODEL, backlog[0], *flags, env=environment, expect=1)
    (message,) = result.stderr.splitlines()
    assert f"The Dask scheduler at {address} cannot be reached" in message
    assert result.stdout == b""


def test_one_gpu_does_the_work_of_another_that_is_broken(backlog, tmp_path):
    environment = with_gpus(tmp_path, "broken", "sound")
    flags = ("-x", "cuda:all", "-b", 4, "--emit-fastq", *EXACT)
    result = edged("basecaller", DEMO_MODEL, backlog[0] / "2.pod5", *flags, env=environment)
    called = [line[1:].split()[0] for line in result.stdout.decode().splitlines()[::4]]
    assert called == [record.split()[0] for record in backlog[1][-30:]]
    assert "The worker gpu 0 is passed over" in result.stderr
    assert "gpu 1: simulated_demo_fast@v1.0.0 on CUDAExecutionProvider" in result.stderr
