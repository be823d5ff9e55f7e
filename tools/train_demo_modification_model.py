#!/usr/bin/env python3
"""Train the demo's 5mCG model on simulated reads, as the demo model calls them.

Needs PyTorch and edlib, and under two minutes of one core.
Run as `python -m tools.train_demo_modification_model`.
"""

import argparse
import itertools
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import silu

from edged.analysis.modification_sites import Sites
from edged.networks.modification_catalogue import DEMO_MODIFICATION_MODEL
from edged.networks.modification_config import LEVELS, parse_modification_config
from edged.networks.store import ModelStore
from edged.simulate import signal
from tools.methylation import basecall, demo_basecaller, molecule
from tools.train_demo_model import save_tensor

CONFIG_TEXT = """\
# Trained on simulated signal by tools/train_demo_modification_model.py. Useless on real reads.

[general]
model = "conv_lstm_v2"

[model_params]
size = 16
kmer_len = 5
num_out = 2
stride = 3

[modbases]
mod_bases = ["m"]
mod_long_names_0 = "5mC"
motif = "CG"
motif_offset = 0
chunk_context_0 = 24
chunk_context_1 = 36
chunk_size = 60
kmer_context_bases_0 = 2
kmer_context_bases_1 = 2
base_start_justify = true

[refinement]
refine_do_rough_rescale = 1
refine_kmer_center_idx = 2
"""
CONFIG = parse_modification_config(CONFIG_TEXT.encode(), DEMO_MODIFICATION_MODEL, __file__)
SHAPE = CONFIG.architecture
READS = 500
BATCH = 64


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stacks = nn.ModuleDict()
        for prefix, layers in SHAPE.stacks().items():
            stack = self.stacks[prefix] = nn.Sequential()
            for layer in layers:
                sizes = layer.inputs, layer.outputs, layer.window, layer.stride
                convolution = nn.Conv1d(*sizes, SHAPE.padding(layer))
                stack.append(nn.Sequential(convolution, nn.BatchNorm1d(layer.outputs), nn.SiLU()))
        self.lstm1 = nn.LSTM(SHAPE.width, SHAPE.width)
        self.lstm2 = nn.LSTM(SHAPE.width, SHAPE.width)
        self.fc = nn.Linear(SHAPE.width, SHAPE.classes)

    def forward(self, samples: Tensor, kmers: Tensor) -> Tensor:
        """[batch, samples] and [batch, bases of a k-mer, samples] -> [steps, batch, classes]"""
        one_hot = (kmers[:, :, None] == torch.arange(4)[:, None]).flatten(1, 2).float()
        sides = self.stacks["sig_conv"](samples[:, None]), self.stacks["seq_conv"](one_hot)
        x = self.stacks["merge_conv"](torch.cat(sides, 1)).permute(2, 0, 1)
        for lstm in (self.lstm1, self.lstm2):
            x = silu(lstm(x)[0]).flip(0)
        scores: Tensor = self.fc(x)
        return scores

    def tensors(self) -> dict[str, Tensor]:
        """By file name, with each normalisation folded into its convolution."""
        self.eval()
        layers: dict[str, nn.Module] = {"lstm1": self.lstm1, "lstm2": self.lstm2, "fc": self.fc}
        for prefix, stack in self.stacks.items():
            for number, block in enumerate(stack.children(), 1):
                convolution, normalisation, _ = block.children()
                layers[f"{prefix}{number}"] = nn.utils.fuse_conv_bn_eval(convolution, normalisation)  # type: ignore[type-var, arg-type]
        return dict(nn.ModuleDict(layers).named_parameters())


def kmer_levels() -> NDArray[np.float32]:
    kmers = np.array(list(itertools.product(range(4), repeat=SHAPE.kmer_bases)), np.uint8)
    picoamps = np.array([signal.base_picoamps(kmer)[CONFIG.level_offset] for kmer in kmers])
    return np.asarray(picoamps / signal.SPREAD_PICOAMPS, np.float32)


def examples(levels: NDArray[np.float32]) -> list[Tensor]:
    """For each called CG: its chunk's signal and k-mers, its step in that, and the truth."""
    random = np.random.default_rng(0)
    molecules = [molecule(600, random.random(), random, extra_sites=30) for _ in range(READS)]
    with (
        tempfile.TemporaryDirectory() as scratch,
        closing(demo_basecaller(ModelStore(Path(scratch)))) as basecaller,
    ):
        calls = basecall(basecaller, molecules)
    rows = []
    for each, call in zip(molecules, calls, strict=True):
        sites = Sites(call, CONFIG, levels)
        chunks = (part[sites.chunk_of] for part in sites.chunks(0, len(sites.starts)))
        rows.append((*chunks, sites.answer_of, each.truth_of(call.sequence)[sites.positions]))
    return [torch.from_numpy(np.concatenate(column)) for column in zip(*rows, strict=True)]


def train(columns: list[Tensor], iterations: int) -> Network:
    torch.manual_seed(0)
    network = Network()
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-2, iterations, pct_start=0.1)
    for iteration in range(iterations):
        picked = torch.randint(len(columns[0]), (BATCH,))
        samples, kmers, steps, truth = (column[picked] for column in columns)
        scores = network(samples, kmers)[steps, torch.arange(BATCH)]
        loss = nn.functional.cross_entropy(scores, truth.long())
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        optimiser.step()
        schedule.step()
        if iteration % 500 == 0:
            print(f"{iteration:5d}  {loss.item():.3f}", flush=True)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=3000)
    parser.add_argument(
        "--output", type=Path, default=Path(__file__).parents[1] / "models" / CONFIG.name
    )
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    levels = kmer_levels()
    tensors = train(examples(levels), arguments.iterations).tensors()
    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "config.toml").write_text(CONFIG_TEXT)
    for name, values in {**tensors, LEVELS: torch.from_numpy(levels)}.items():
        save_tensor(values, arguments.output / f"{name}.tensor")


if __name__ == "__main__":
    main()
