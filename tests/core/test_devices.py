import os

import pytest

from edged.core.devices import parse_device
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
