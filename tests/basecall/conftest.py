import shutil

import pytest

from tests.basecall.fake_gpu import FakeGpu
from tests.support import missing


@pytest.fixture
def gpu(monkeypatch, tmp_path_factory):
    if not shutil.which("g++"):
        missing("g++")
    return FakeGpu(monkeypatch, tmp_path_factory.getbasetemp())
