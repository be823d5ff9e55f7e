"""Modified-base calling, slowly and plainly: straight from a config, with none of edged's code."""

import itertools
import math
import re

import numpy as np
import tomli
import torch
from torch import nn
from torch.nn.functional import silu

from tools.train_demo_model import save_tensor

_AMBIGUOUS = {"D": "[AGT]", "R": "[AG]", "H": "[ACT]"}


class Oracle:
    def __init__(self, config_text):
        self.text, self.config = config_text, tomli.loads(config_text)
        self.kind, self.sizes = self.config["general"]["model"], self.config["model_params"]
        self.sites, self.stride = self.config["modbases"], self.sizes.get("stride", 3)
        self.chunked = self.kind in ("conv_lstm_v2", "conv_lstm_v3")
        self.coarseness = self.stride // self.sizes.get("sequence_stride", self.stride)
        self.levels = None
        if self.config["refinement"]["refine_do_rough_rescale"]:
            count = 4 ** self.sizes["kmer_len"]
            self.levels = np.random.default_rng(0).standard_normal(count, np.float32)

    def inputs(self, call, scaled):
        """For each site: position, signal [samples], one-hot k-mers [channels, k-mers], offset."""
        edges = [step * call.stride for step, move in enumerate(call.moves) if move]
        signal = list(scaled)
        if self.sites.get("reverse_signal"):
            missing = -len(signal) % call.stride if self.chunked else 0
            signal = signal[len(signal) - missing :] + signal[::-1]
            edges = [len(signal) - edge for edge in [len(signal), *edges[::-1]]]
        else:
            edges.append(len(signal))
        signal = self._rescaled(np.array(signal), edges, call.sequence)
        kmers = []
        for base, (start, end) in enumerate(itertools.pairwise(edges)):
            count = end // self.coarseness - start // self.coarseness
            kmers += [self._one_hot(call.sequence, base)] * count

        before, after = self.sites["chunk_context_0"], self.sites["chunk_context_1"]
        motif = "".join(_AMBIGUOUS.get(letter, letter) for letter in self.sites["motif"])
        start = None
        for match in re.finditer(f"(?={motif})", call.sequence):
            position = match.start() + self.sites["motif_offset"]
            anchor = edges[position]
            if self.chunked:
                size = self.sites["chunk_size"]
                if start is None or anchor - start > size - after:
                    start = max(0, anchor - before)
                first, count = start // self.coarseness, size // self.coarseness
                samples = np.resize(signal[start : start + size], size)
                bases = list(itertools.islice(itertools.cycle(kmers[first:][:count]), count))
                yield position, samples, np.transpose(bases), anchor - start
            else:
                if not self.sites.get("base_start_justify"):
                    anchor = (anchor + edges[position + 1]) // 2
                window = range(anchor - before, anchor + after)
                samples = [signal[at] if 0 <= at < len(signal) else 0 for at in window]
                bases = [kmers[min(max(at, 0), len(signal) - 1)] for at in window]
                yield position, np.array(samples), np.transpose(bases), 0

    def _one_hot(self, sequence, base):
        first = base - self.sites["kmer_context_bases_0"]
        places = range(first, base + self.sites["kmer_context_bases_1"] + 1)
        kmer = [sequence[place] if 0 <= place < len(sequence) else "-" for place in places]
        return np.array([letter == each for letter in kmer for each in "ACGT"])

    def _rescaled(self, signal, edges, sequence):
        length = self.sizes["kmer_len"]
        if self.levels is None or len(sequence) < length:
            return signal
        expected = [0.0] * len(sequence)
        for start in range(len(sequence) - length + 1):
            index = int(sequence[start:][:length].translate(str.maketrans("ACGT", "0123")), 4)
            expected[start + self.config["refinement"]["refine_kmer_center_idx"]] = self.levels[
                index
            ]
        middles = [signal[(start + end) // 2] for start, end in itertools.pairwise(edges)]
        used = slice(10, -10) if len(sequence) > 20 else slice(None)
        if len(set(middles[used])) == 1:  # no line goes through one point alone
            return signal
        quantiles = [step / 20 for step in range(1, 20)]
        points = (np.quantile(values[:1000][used], quantiles) for values in (middles, expected))
        return np.polyval(np.polyfit(*points, 1), signal)

    def randomise_into(self, folder):
        """Builds the network, with weights strong enough to carry its inputs through."""
        torch.manual_seed(0)
        self.layers = nn.ModuleDict(self._layers()).requires_grad_(False)
        folder.mkdir(parents=True)
        (folder / "config.toml").write_text(self.text)
        for name, values in self.layers.named_parameters():
            gain = 0.5 if "weight_hh" in name else 10 if "fc" in name else 1.8
            values.normal_(0, gain / values[0].numel() ** 0.5 if values.dim() > 1 else 0.1)
            save_tensor(values, folder / f"{name}.tensor")
        if self.levels is not None:
            save_tensor(torch.from_numpy(self.levels), folder / "refine_kmer_levels.tensor")
        return folder

    def _layers(self):
        size, classes, stride = self.sizes["size"], self.sizes["num_out"], self.stride
        stacks = {
            "sig": [(1, 4, 5, 1), (4, 16, 5, 1), (16, size, 9, stride)],
            "seq": [(4 * self.sizes["kmer_len"], 16, 5, 1), (16, size, 13, stride)],
            "merge": [(2 * size, size, 5, 1)],
        }
        if self.kind == "conv_lstm_v3":
            parts = ("signal_encoder", "sequence_encoder", "encoder")
            for name, part in zip(stacks, parts, strict=True):
                listed = (each for each in self.config[part]["sublayers"] if "winlen" in each)
                stacks[name] = [(c["insize"], c["size"], c["winlen"], c["stride"]) for c in listed]
        layers = {
            f"{name}_conv{number}": nn.Conv1d(*shape, padding=shape[2] // 2 * self.chunked)
            for name, shapes in stacks.items()
            for number, shape in enumerate(shapes, 1)
        }
        layers |= {"lstm1": nn.LSTM(size, size), "lstm2": nn.LSTM(size, size)}
        layers["fc"] = nn.Linear(size, classes)
        if factor := self.config.get("encoder", {"sublayers": [{}]})["sublayers"][-1].get(
            "scale_factor"
        ):
            layers["linear_up"] = nn.ModuleDict({"linear": nn.Linear(classes, factor * classes)})
        return layers

    def likelihoods(self, call, scaled):
        """By position, the ML byte of each modification."""
        found, answers_of = {}, {}
        for position, samples, kmers, offset in self.inputs(call, scaled):
            if (key := samples.tobytes()) not in answers_of:
                answers_of[key] = self._answers(samples, kmers)
            answers, factor = answers_of[key]
            row = answers[offset * factor // self.stride if self.chunked else -1]
            found[position] = [min(math.floor(256 * value), 255) for value in row[1:]]
        return found

    def _answers(self, samples, kmers):
        third = self.kind == "conv_lstm_v3"

        def convolved(x, prefix):
            for name, layer in self.layers.items():
                if name.startswith(prefix):
                    x = layer(x).tanh() if third else silu(layer(x))
            return x

        signal, sequence = (torch.tensor(x, dtype=torch.float32) for x in (samples[None], kmers))
        x = convolved(torch.cat([convolved(signal, "sig"), convolved(sequence, "seq")]), "merge").T
        for name in ("lstm1", "lstm2"):
            x = self.layers[name](x)[0].flip(0)
            x = x if third else silu(x)
        x = scores = self.layers["fc"](x)
        if "linear_up" in self.layers:
            x = self.layers["linear_up"]["linear"](x).reshape(-1, x.shape[1])
        return x.softmax(1).tolist(), len(x) // len(scores)
