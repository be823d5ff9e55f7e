"""The networks in PyTorch, straight from a config and with none of edged's code."""

import tomli
import torch
from torch import nn


class Network(nn.Module):
    def __init__(self, config_path):
        super().__init__()
        config = tomli.loads(config_path.read_text())
        encoder, scores = config["encoder"], 4 ** (config["global_norm"]["state_len"] + 1)
        self.layers = encoder.get("sublayers") or _spelt_out(encoder)
        self.by_file = {}  # clamps take no number
        for number, layer in enumerate(each for each in self.layers if each["type"] != "clamp"):
            kind = layer["type"]
            if kind == "convolution":
                shape = (layer["insize"], layer["size"], layer["winlen"], layer["stride"])
                layer["module"] = self.by_file[f"{number}.conv"] = nn.Conv1d(
                    *shape, layer["padding"]
                )
            elif kind == "lstm":
                layer["module"] = self.by_file[f"{number}.rnn"] = nn.LSTM(
                    layer["size"], layer["size"]
                )
            elif kind == "linear":
                module = nn.Linear(
                    layer["in_features"], layer["out_features"], layer.get("bias", True)
                )
                layer["module"] = self.by_file[f"{number}.linear"] = module
            elif kind == "linearcrfencoder":
                module = nn.Linear(layer["insize"], scores, layer["bias"])
                layer["module"] = self.by_file[f"{number}.linear"] = module

    def tensors(self):
        for prefix, module in self.by_file.items():
            for name, values in module.named_parameters():
                yield f"{prefix}.{name}.tensor", values

    @torch.no_grad()
    def load(self, folder):
        for name, values in self.tensors():
            values.copy_(next(torch.jit.load(str(folder / name)).parameters()))

    @torch.no_grad()
    def randomise_into(self, folder):
        """Weights strong enough to reach the clamps, and to carry the signal through."""
        torch.manual_seed(0)
        for name, values in self.tensors():
            gain = 0.5 if "weight_hh" in name else 8 if "linear" in name else 2.5
            values.normal_(0, gain / values[0].numel() ** 0.5 if values.dim() > 1 else 0.3)
            holder = nn.Module()
            holder.register_parameter("0", nn.Parameter(values.detach(), requires_grad=False))
            # Under another name first, as the real exports are renumbered after writing.
            torch.jit.script(holder).save(str(folder / "other.tensor"))
            (folder / "other.tensor").rename(folder / name)

    @torch.no_grad()
    def scores(self, signal):
        x = torch.from_numpy(signal)[:, None]
        for layer in self.layers:
            kind, module = layer["type"], layer.get("module")
            if kind == "convolution":
                x = {"swish": nn.functional.silu, "tanh": torch.tanh}[layer["activation"]](
                    module(x)
                )
            elif kind == "clamp":
                x = x.clamp(layer["min"], layer["max"])
            elif kind == "permute":
                x = x.permute(layer["dims"])
            elif kind == "lstm":
                x = module(x.flip(0))[0].flip(0) if layer["reverse"] else module(x)[0]
            else:
                x = layer["scale"] * module(x).tanh() if "scale" in layer else module(x)
        return x.transpose(0, 1).numpy()


def _spelt_out(encoder):
    width = encoder["features"]
    shapes = [(1, 4, 5, 1, 2), (4, 16, 5, 1, 2), (16, width, 19, encoder["stride"], 9)]
    keys = ("insize", "size", "winlen", "stride", "padding")
    return [
        *(
            {"type": "convolution", "activation": "swish", **dict(zip(keys, s, strict=True))}
            for s in shapes
        ),
        {"type": "permute", "dims": [2, 0, 1]},
        *({"type": "lstm", "size": width, "reverse": layer % 2 == 0} for layer in range(5)),
        {"type": "linearcrfencoder", "insize": width, "bias": True, "scale": encoder["scale"]},
    ]
