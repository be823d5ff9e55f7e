import os

import pytest

from edged.core.devices import cpu_devices, gpu_devices, parse_device
from edged.core.errors import UsageError


def test_known_devices():
    assert parse_device("cpu").cpu_workers == len(os.sched_getaffinity(0))
    assert parse_device("CPU:3").cpu_workers == 3
    assert parse_device("cuda:2,0").gpu_indices == (0, 2)
    assert parse_device("tensorrt:all").gpu_indices is None


@pytest.mark.parametrize("text", ["", "gpu", "cpu:0", "cpu:", "cpu:²", "cuda:-1", "auto:1"])
def test_unknown_devices(text):
    with pytest.raises(UsageError, match="Unknown device"):
        parse_device(text)


def test_each_gpu_gets_a_worker_that_sees_only_it(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-abc,6")
    visible = [device.variables["CUDA_VISIBLE_DEVICES"] for device in gpu_devices("cuda:1,2", 3)]
    assert visible == ["GPU-abc", "6"]
    assert len(gpu_devices("auto", 3)) == 3
    assert gpu_devices("cuda:0,3", 3) == gpu_devices("cpu", 3) == gpu_devices("auto", 0) == []


def test_many_cpu_workers_share_a_few_processes():
    assert [device.argument for device in cpu_devices(2)] == ["cpu:1"] * 2
    assert [device.argument for device in cpu_devices(10)] == ["cpu:3"] * 2 + ["cpu:2"] * 2
