"""The real daemon with several workers."""

import re

import psutil

from edged.basecall.chunks import Chunking
from edged.live.task_room import TaskRoom
from tests.devices import set_gpu, with_gpus
from tests.support import alerts, arrive, simulated
from tools.rig import audit, wait_for


def workers(rig):
    return [c for c in psutil.Process(rig.process.pid).children() if "worker" in c.cmdline()]


def wait_for_log(rig, pattern, times=1):
    wait_for(lambda: len(re.findall(pattern, rig.log.read_text())) >= times)


def test_the_work_goes_on_while_one_cpu_worker_hangs_and_dies(rig):
    rig.start("--device", "cpu:2")
    wait_for_log(rig, r"1 worker \(cpu [01]\)", times=2)
    stuck = min(workers(rig), key=lambda worker: worker.pid)  # the first to be given a task
    stuck.suspend()
    expected = set()
    for seed in range(4):
        expected |= arrive(rig.watch / f"{seed}" / "a.pod5", simulated(4, seed))
    # It holds two tasks at most, and the other worker takes the rest.
    status = rig.wait(lambda status: status["files"]["done"] >= 2 and status["backlog_samples"])
    assert status["reads"] < len(expected)
    stuck.kill()
    status = rig.wait(lambda status: status["files"]["done"] == 4)
    audit(rig.output, expected, status)
    assert "A worker stopped and was replaced" in alerts(status)
    assert len(workers(rig)) == 2
    assert [device["name"] for device in status["devices"]] == ["cpu 0", "cpu 1"]


def test_gpus_are_added_and_lost_during_a_run(rig, tmp_path):
    board = tmp_path / "board"
    rig.config.write_text('[basecalling]\nbatch_chunks = 2\nprecision = "float32"')
    rig.start("--board-root", board, env=with_gpus(board, "sound"))
    expected = arrive(rig.watch / "0.pod5", simulated(3))
    rig.wait(lambda status: status["files"]["done"] == 1)
    set_gpu(board, 1)
    wait_for_log(rig, r"on CUDAExecutionProvider .*\(gpu 1\)")
    assert sorted(w.environ()["CUDA_VISIBLE_DEVICES"] for w in workers(rig)) == ["0", "1"]

    for index, provider in enumerate(["CUDAExecutionProvider", "CPUExecutionProvider"]):
        set_gpu(board, index, "broken")
        expected |= arrive(rig.watch / f"{index + 1}.pod5", simulated(3, index + 1))
        status = rig.wait(lambda status, done=index + 2: status["files"]["done"] == done)
        audit(rig.output, expected, status)
        assert (status["provider"], status["devices"][index]["state"]) == (provider, "lost")
        assert status["devices"][index + 1]["samples"] > 0
        assert re.search(f"The device gpu {index} is lost.* fallen off the bus", alerts(status))


def test_a_gpus_task_fills_its_last_batch():
    def reads_taken(room, samples):
        reads = 0
        while room.takes(samples, reads):
            room.add(samples)
            reads += 1
        return reads

    chunking = Chunking(6000, 600, 5)
    assert reads_taken(TaskRoom(20_000, 512, None), 4000) == 5
    assert reads_taken(TaskRoom(20_000, 512, chunking), 4000) == 512
    assert reads_taken(TaskRoom(3_000_000, 512, chunking), 4000) == 1024
    assert len(chunking.cut(50_000, fixed_length=True)) == 10
    assert reads_taken(TaskRoom(20_000, 512, chunking), 50_000) == 51
