#!/usr/bin/env python3
"""Train the demo model on edged's simulated pore and save it as a Dorado model folder.

Needs PyTorch. Takes about ten minutes on one core.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from edged.simulate import signal

NAME = "simulated_demo_fast@v1.0.0"
WIDTH = 48
STRIDE = 6
STATE_LENGTH = 3
STATES = 4**STATE_LENGTH
STAY = 4 * STATES  # the class of a step without a new base
STAY_SCORE = 2.0
CONVOLUTIONS = ((1, 8, 5, 1, "swish"), (8, 8, 5, 1, "swish"), (8, WIDTH, 19, STRIDE, "tanh"))
LSTM_LAYERS = 5
STEPS = 80
BATCH = 32


class Network(nn.Module):
    """The layered LSTM architecture of the v4.3 models, narrowed."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(
            nn.Conv1d(inputs, outputs, window, stride, window // 2)
            for inputs, outputs, window, stride, _ in CONVOLUTIONS
        )
        self.lstms = nn.ModuleList(nn.LSTM(WIDTH, WIDTH) for _ in range(LSTM_LAYERS))
        self.head = nn.Linear(WIDTH, 4 * STATES, bias=False)
        # PyTorch's default weights fade the signal out before it has crossed five layers.
        for name, parameter in self.named_parameters():
            if name.startswith("convolutions") and parameter.dim() > 1:
                nn.init.kaiming_normal_(parameter)
            elif "weight_ih" in name:
                nn.init.orthogonal_(parameter, gain=6.0)

    def forward(self, x: Tensor) -> Tensor:
        """[batch, 1, samples] -> [steps, batch, 4 * STATES]"""
        for layer, shape in zip(self.convolutions, CONVOLUTIONS, strict=True):
            x = layer(x).tanh() if shape[-1] == "tanh" else nn.functional.silu(layer(x))
        x = x.permute(2, 0, 1)
        for lstm in self.lstms:
            x = lstm(x.flip(0))[0]
        scores: Tensor = self.head(x.flip(0))
        return scores.clamp(-5, 5)


def example(random: np.random.Generator) -> tuple[Tensor, Tensor]:
    """One scaled chunk, and each step's true transition (or STAY)."""
    bases = signal.random_bases(STEPS, random)
    simulated = signal.squiggle(bases, random)
    start = int(simulated.base_starts[STATE_LENGTH]) - int(random.integers(5))
    chunk = simulated.picoamps[start : start + STEPS * STRIDE]
    labels = np.full(STEPS, STAY)
    step = -1
    for index in range(STATE_LENGTH, len(bases)):
        step = max(step + 1, (int(simulated.base_starts[index]) - start) // STRIDE)
        if step >= STEPS:
            break
        leaving, *kept = bases[index - STATE_LENGTH : index + 1].tolist()
        labels[step] = 4 * sum(base * 4**age for age, base in enumerate(reversed(kept))) + leaving
    scaled = (chunk - signal.MEAN_PICOAMPS) / signal.SPREAD_PICOAMPS
    return torch.from_numpy(scaled)[None], torch.from_numpy(labels)


def step_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Cross entropy against the true timing: crude, but it starts the network off quickly."""
    with_stay = nn.functional.pad(scores, (0, 1), value=STAY_SCORE)
    return nn.functional.cross_entropy(with_stay.permute(1, 2, 0), labels)


def sequence_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Negative log probability of the true bases under the CRF, whatever their timing."""
    odds = (scores - STAY_SCORE).exp()  # a stay then weighs 1
    counts = (labels != STAY).sum(1)
    order = (labels == STAY).to(torch.uint8).argsort(dim=1, stable=True)[:, : int(counts.max())]
    targets = labels.gather(1, order).clamp(max=STAY - 1)
    target_odds = odds.gather(2, targets.expand(STEPS, -1, -1)).double()

    every_path = torch.ones(BATCH, STATES)
    true_paths = nn.functional.pad(torch.ones(BATCH, 1).double(), (0, targets.shape[1]))
    for step_odds, step_target_odds in zip(odds, target_odds, strict=True):
        predecessors = every_path.view(BATCH, 4, -1).transpose(1, 2)[:, :, None]
        arrivals = (predecessors * step_odds.view(BATCH, -1, 4, 4)).sum(3)
        every_path = every_path + arrivals.view(BATCH, STATES)
        true_paths = true_paths + nn.functional.pad(true_paths[:, :-1] * step_target_odds, (1, 0))
        total = every_path.sum(1, keepdim=True)
        every_path, true_paths = every_path / total, true_paths / total
    return torch.mean(-true_paths.gather(1, counts[:, None])[:, 0].log() / counts)


def train(iterations: int) -> Network:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    network = Network()
    optimiser = torch.optim.AdamW(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, iterations, pct_start=0.1)
    for iteration in range(iterations):
        chunks, labels = zip(*(example(random) for _ in range(BATCH)), strict=True)
        measure = step_loss if iteration < iterations // 3 else sequence_loss
        loss = measure(network(torch.stack(chunks)), torch.stack(labels))
        optimiser.zero_grad()
        torch.autograd.backward(loss)
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        if iteration % 200 == 0:
            print(f"{iteration:5d}  {measure.__name__} {loss.item():.3f}", flush=True)
    return network


def config_text() -> str:
    sublayers = [
        f'type = "convolution"\ninsize = {inputs}\nsize = {outputs}\nbias = true\n'
        f'winlen = {window}\nstride = {stride}\npadding = {window // 2}\nactivation = "{kind}"'
        for inputs, outputs, window, stride, kind in CONVOLUTIONS
    ]
    sublayers.append('type = "permute"\ndims = [2, 0, 1]')
    sublayers += [
        f'type = "lstm"\nsize = {WIDTH}\ninsize = {WIDTH}\nbias = true\nreverse = {1 - layer % 2}'
        for layer in range(LSTM_LAYERS)
    ]
    sublayers.append(
        f'type = "linearcrfencoder"\ninsize = {WIDTH}\nn_base = 4\nstate_len = {STATE_LENGTH}\n'
        f"bias = false\nblank_score = {STAY_SCORE}"
    )
    sublayers.append('type = "clamp"\nmin = -5.0\nmax = 5.0')
    tables = [
        "# Trained on simulated signal by tools/train_demo_model.py. Useless on real reads.",
        "[input]\nfeatures = 1",
        f"[global_norm]\nstate_len = {STATE_LENGTH}",
        f'[run_info]\nsample_type = "dna"\nsample_rate = {signal.SAMPLE_RATE_HERTZ}',
        '[scaling]\nstrategy = "pa"',
        f"[standardisation]\nstandardise = 1\nmean = {signal.MEAN_PICOAMPS}\n"
        f"stdev = {signal.SPREAD_PICOAMPS}",
        "[qscore]\nscale = 1.0\nbias = 0.0",
        "[basecaller]\nchunksize = 3000\noverlap = 150",
        '[encoder]\ntype = "serial"',
        *(f"[[encoder.sublayers]]\n{sublayer}" for sublayer in sublayers),
    ]
    return "\n\n".join(tables) + "\n"


def save(network: Network, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.toml").write_text(config_text())
    layers = {f"{index}.conv": layer for index, layer in enumerate(network.convolutions)}
    layers |= {f"{4 + index}.rnn": layer for index, layer in enumerate(network.lstms)}
    layers[f"{4 + LSTM_LAYERS}.linear"] = network.head
    for prefix, layer in layers.items():
        for name, values in layer.named_parameters():
            save_tensor(values, folder / f"{prefix}.{name}.tensor")


def save_tensor(values: Tensor, path: Path) -> None:
    holder = nn.Module()
    holder.register_parameter("0", nn.Parameter(values.detach(), requires_grad=False))
    torch.jit.script(holder).save(str(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iterations", type=int, default=4000)
    parser.add_argument("--output", type=Path, default=Path(__file__).parents[1] / "models" / NAME)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    save(train(arguments.iterations), arguments.output)


if __name__ == "__main__":
    main()
