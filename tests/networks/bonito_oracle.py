"""Networks built by Oxford Nanopore's own `bonito.nn`, straight from a config.

Only that file is loaded, because the rest of the package imports `koi`, which needs a GPU. So the
package's export is stood in for: here the batch norms are folded by its function, and each
tensor is saved as it saves them.
"""

import importlib.util
from functools import cache

import torch
from torch import nn
from torch.nn.attention import flex_attention

from tests.installs import installed_apart


@cache
def bonito():
    flex_attention._FLEX_ATTENTION_DISABLE_COMPILE_DEBUG = True  # tracing each shape takes seconds
    path = installed_apart("ont-bonito==1.1.0") / "bonito" / "nn.py"
    specification = importlib.util.spec_from_file_location("bonito_nn", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    return module


class Network:
    def __init__(self, encoder, layer_types=None):
        torch.manual_seed(0)
        self.module = bonito().from_dict(encoder, bonito().layers | (layer_types or {}))
        self.module.eval().apply(bonito().fuse_bn_).requires_grad_(False)
        for name, values in self.module.named_parameters():
            if values.dim() == 1:
                values.normal_(1 if "norm" in name else 0, 0.3)
            else:
                # Strong enough for attention to be sharp, and for the gates to reach their limits.
                gain = 1 if "_hh" in name or "ff." in name or "crf" in name else 2
                values.normal_(0, gain / values[0].numel() ** 0.5)
        for layer in self.module.modules():
            if hasattr(layer, "expand_blanks"):
                layer.expand_blanks = False  # as it does itself, to basecall

    def save_into(self, folder):
        for name, values in self.module.state_dict().items():
            holder = nn.Module()
            holder.register_parameter("0", nn.Parameter(values, requires_grad=False))
            torch.jit.script(holder).save(str(folder / f"{name}.tensor"))

    def scores(self, signal):
        return self.module(torch.from_numpy(signal)[:, None]).transpose(0, 1).numpy()


class FactorisedLstm(nn.Module):
    """Bonito 1.1 has no such layer, so this one is ours, with none of edged's code."""

    def __init__(self, size, insize, bias, reverse, inner_dim):
        super().__init__()
        self.reverse, self.rnn = reverse, nn.ParameterDict()
        for side in ("ih", "hh"):
            self.rnn[f"dn_weight_{side}"] = torch.empty(inner_dim, size)
            self.rnn[f"up_weight_{side}"] = torch.empty(4 * size, inner_dim)
            self.rnn[f"up_bias_{side}"] = torch.empty(4 * size)

    def through(self, side, x):
        whole = self.rnn[f"up_weight_{side}"] @ self.rnn[f"dn_weight_{side}"]
        return nn.functional.linear(x, whole, self.rnn[f"up_bias_{side}"])

    def forward(self, x):
        outputs = torch.empty_like(x)
        hidden = cell = torch.zeros_like(x[0])
        for step in range(len(x))[:: -1 if self.reverse else 1]:
            i, f, g, o = (self.through("ih", x[step]) + self.through("hh", hidden)).chunk(4, 1)
            i, f, o = ((z / 5 + 0.5).clamp(0, 1) for z in (i, f, o))
            cell = f * cell + i * nn.functional.hardtanh(g)
            outputs[step] = hidden = o * cell.tanh()
        return outputs
