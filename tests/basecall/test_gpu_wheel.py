"""The real GPU build of ONNX Runtime, on a machine without a GPU."""

import mmap
import re
import sys
from pathlib import Path

import pytest

from edged.basecall import providers
from edged.basecall.gpu import networks
from edged.basecall.providers import CPU, CUDA, TENSORRT, Gpu
from edged.networks.catalogue import DEMO_MODEL
from tests.installs import installed_apart
from tests.support import ROOT, arrive, edged, simulated, with_start_up_code


@pytest.fixture(scope="module")
def site():
    """A folder of its own, because it would overwrite the CPU build."""
    pinned = re.search("onnxruntime-gpu==[0-9.]+", (ROOT / "tools/pins/pc.txt").read_text())[0]
    requirement = pinned if sys.version_info >= (3, 11) else "onnxruntime-gpu==1.23.2"
    return installed_apart(requirement)


def test_it_knows_the_names_of_our_options(site):
    """It parses them only once a driver has loaded, so they are looked up in its libraries."""
    gpu = Gpu(0, "Orin")
    cuda = providers.cuda_options(gpu, stream_address=1)
    names = {
        "libonnxruntime_providers_cuda.so": [*cuda, *(v for v in cuda.values() if v.isalpha())],
        "onnxruntime_pybind11_state*.so": [
            *providers.tensorrt_options(gpu, "float16", Path("cache"), stream_address=1),
            networks.DO_NOT_WAIT,
        ],
    }
    for pattern, ours in names.items():
        (path,) = (site / "onnxruntime" / "capi").glob(pattern)
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as library:
            unknown = [
                name for name in (*ours, "device_idx") if library.find(f"{name}\0".encode()) < 0
            ]
        assert unknown == ["device_idx"]


@pytest.mark.skipif(bool(providers.find_gpus()), reason="this machine has a GPU")
def test_providers_that_cannot_load_are_reported_as_such(site, tmp_path):
    """The build lists CUDA and TensorRT, and a GPU seems to be there, but no driver is."""
    code = f"""
        import sys
        sys.path.insert(0, {str(site)!r})
        from edged.basecall import providers
        providers.find_gpus = lambda: [providers.Gpu(0, "Orin")]
    """
    reads = tmp_path / "reads.pod5"
    arrive(reads, simulated(2))
    command = ("basecaller", DEMO_MODEL, reads, "--emit-fastq", "-x")
    environment = with_start_up_code(tmp_path, code)

    refused = edged(*command, "cuda", expect=1, env=environment)
    assert f"{CUDA} did not load its libraries" in refused.stderr
    assert not refused.stdout

    fallen_back = edged(*command, "auto", env=environment)
    assert f"runs on {CPU}" in fallen_back.stderr
    assert all(
        f"{name} did not load its libraries" in fallen_back.stderr for name in (TENSORRT, CUDA)
    )
    assert [line[:1] for line in fallen_back.stdout.splitlines()[::4]] == [b"@", b"@"]
