"""Oxford Nanopore's own modified-base networks, as the source archive of `ont-remora` holds them.

No release ships the networks' Python source, and installing one needs a compiler. Release 1.1.1
holds them exported to ONNX, with trained weights, which are for research use and stay in a cache.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper

from tests.support import missing
from tools.train_demo_model import save_tensor

NETWORKS = {
    "conv_only": "dna_r9.4.1_e8/fast/0.0.0/5mc/CG/v0/modbase_model.onnx",
    "conv_lstm": "dna_r9.4.1_e8/fast/0.0.0/5hmc_5mc/CG/v0/modbase_model.onnx",
}
_RELEASE = "ont-remora==1.1.1"
_CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "edged-tests" / _RELEASE


@cache
def remora_network(kind):
    if not (_CACHE / f"{kind}.onnx").exists():
        _CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=_CACHE) as scratch:
            _download(Path(scratch))
    return _CACHE / f"{kind}.onnx"


def _download(scratch):
    pip = [sys.executable, "-m", "pip", "download", "--no-deps", "--dest", scratch]
    # pip reads the archive's metadata, which is far quicker with our setuptools, if that will do.
    for options in (["--no-build-isolation"], []):
        result = subprocess.run([*pip, *options, _RELEASE], capture_output=True, text=True)
        if result.returncode == 0:
            break
    else:
        missing(f"the source archive of {_RELEASE}: {result.stderr[-500:]}")
    with tarfile.open(next(scratch.glob("*.tar.gz")), "r|gz") as archive:
        for member in archive:
            for kind, ending in NETWORKS.items():
                if member.name.endswith(ending):
                    (scratch / kind).write_bytes(archive.extractfile(member).read())
                    (scratch / kind).rename(_CACHE / f"{kind}.onnx")


def export_for_dorado(kind, folder):
    """The same weights in the files of a Dorado model."""
    model = onnx.load(remora_network(kind))
    values = {each.name: numpy_helper.to_array(each) for each in model.graph.initializer}
    counts = (
        {"sig": 3, "seq": 3, "merge": 4}
        if kind == "conv_only"
        else {"sig": 3, "seq": 2, "merge": 1}
    )
    names = [f"{stack}_conv{n + 1}" for stack, count in counts.items() for n in range(count)]
    tensors = {name: values[name] for name in ("fc.weight", "fc.bias")}
    convolutions = (node for node in model.graph.node if node.op_type == "Conv")
    for name, node in zip(names, convolutions, strict=True):
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = (values[i] for i in node.input[1:])
    for number, node in enumerate((n for n in model.graph.node if n.op_type == "LSTM"), 1):
        inputs, recurrent, biases = (values[name][0] for name in node.input[1:4])
        parts = (inputs, recurrent, *np.split(biases, 2))
        for name, part in zip(("weight_ih", "weight_hh", "bias_ih", "bias_hh"), parts, strict=True):
            entry, out, forget, cell = np.split(part, 4)
            tensors[f"lstm{number}.{name}_l0"] = np.concatenate([entry, forget, cell, out])
    folder.mkdir()
    for name, tensor in tensors.items():
        save_tensor(torch.tensor(tensor), folder / f"{name}.tensor")
    stated = {each.key: each.value for each in model.metadata_props}
    sites = [f"{key} = {text if text.isdigit() else repr(text)}" for key, text in stated.items()]
    (folder / "config.toml").write_text(
        f"general.model = '{kind}'\n[model_params]\nsize = {len(tensors['merge_conv1.bias'])}\n"
        f"kmer_len = 9\nnum_out = {len(tensors['fc.bias'])}\n[modbases]\n" + "\n".join(sites)
    )
    return folder
