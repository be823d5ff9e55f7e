"""The shape of a basecalling network, and the files that hold its weights."""

import math
from dataclasses import dataclass

LSTM, FACTORISED_LSTM, TRANSFORMER = "lstm", "factorised_lstm", "transformer"
# Queries that attend together. Fewer waste less outside their windows, but copy keys more often.
BLOCK_TOKENS = 64

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Convolution:
    inputs: int
    outputs: int
    window: int
    stride: int = 1
    activation: str = "swish"  # swish, clamped_swish or tanh


@dataclass(frozen=True)
class Transformer:
    """All that follows a transformer model's convolutions. A token is one of their outputs."""

    layers: int
    heads: int
    hidden_width: int  # of the feed-forward part
    residual_gain: float
    tokens_before: int  # that a token attends to
    tokens_after: int
    rotary_base: float
    steps_a_token: int
    score_gain: float

    def tensor_shapes(self, width: int, transitions: int) -> Shapes:
        layer: Shapes = {
            "self_attn.Wqkv.weight": (3 * width, width),
            "self_attn.out_proj.weight": (width, width),
            "self_attn.out_proj.bias": (width,),
            "ff.fc1.weight": (2 * self.hidden_width, width),
            "ff.fc2.weight": (width, self.hidden_width),
            "norm1.weight": (width,),
            "norm2.weight": (width,),
        }
        return {
            f"transformer_encoder.{index}.{name}": shape
            for index in range(self.layers)
            for name, shape in layer.items()
        } | {
            "upsample.linear.weight": (self.steps_a_token * width, width),
            "upsample.linear.bias": (self.steps_a_token * width,),
            "crf.linear.weight": (transitions, width),
        }


@dataclass(frozen=True)
class Architecture:
    convolutions: tuple[Convolution, ...]
    lstm_layers: int
    state_length: int
    bottleneck: int | None = None  # the width of a linear layer before the CRF matrix
    first_linear_biased: bool = False
    tanh_head: bool = False  # scores = 5 * tanh(...)
    clipped_head: bool = False  # scores are clipped to [-5, 5]
    lstm_rank: int | None = None  # where each LSTM matrix is the product of two thin ones
    transformer: Transformer | None = None  # in place of the LSTMs and their head

    @property
    def family(self) -> str:
        return TRANSFORMER if self.transformer else FACTORISED_LSTM if self.lstm_rank else LSTM

    @property
    def width(self) -> int:
        return self.convolutions[-1].outputs

    @property
    def convolution_stride(self) -> int:
        return math.prod(convolution.stride for convolution in self.convolutions)

    @property
    def stride(self) -> int:
        """Samples for each step of the scores."""
        upsampling = self.transformer.steps_a_token if self.transformer else 1
        return self.convolution_stride // upsampling

    @property
    def transitions(self) -> int:
        return 1 << 2 * (self.state_length + 1)

    @property
    def weight_count(self) -> int:
        return sum(map(math.prod, self.tensor_shapes().values()))

    @property
    def weights_a_sample(self) -> float:
        """In proportion to the arithmetic that a sample costs."""
        return self.weight_count / self.convolution_stride

    def convolution_prefix(self, layer: int) -> str:
        return f"conv.{layer}.conv" if self.transformer else f"{layer}.conv"

    def lstm_prefix(self, layer: int) -> str:
        return f"{len(self.convolutions) + 1 + layer}.rnn"  # the permutation takes a number too

    def linear_prefixes(self) -> list[str]:
        first = len(self.convolutions) + 1 + self.lstm_layers
        return [f"{first + index}.linear" for index in range(2 if self.bottleneck else 1)]

    def tensor_shapes(self) -> Shapes:
        """By file name, without `.tensor`."""
        shapes: Shapes = {}
        for index, layer in enumerate(self.convolutions):
            prefix = self.convolution_prefix(index)
            shapes[f"{prefix}.weight"] = (layer.outputs, layer.inputs, layer.window)
            shapes[f"{prefix}.bias"] = (layer.outputs,)
        if self.transformer:
            return shapes | self.transformer.tensor_shapes(self.width, self.transitions)
        for prefix in map(self.lstm_prefix, range(self.lstm_layers)):
            for side in ("ih", "hh"):
                if self.lstm_rank:
                    shapes[f"{prefix}.dn_weight_{side}"] = (self.lstm_rank, self.width)
                    shapes[f"{prefix}.up_weight_{side}"] = (4 * self.width, self.lstm_rank)
                    shapes[f"{prefix}.up_bias_{side}"] = (4 * self.width,)
                else:
                    shapes[f"{prefix}.weight_{side}_l0"] = (4 * self.width, self.width)
                    shapes[f"{prefix}.bias_{side}_l0"] = (4 * self.width,)
        first, last = self.linear_prefixes()[0], self.linear_prefixes()[-1]
        shapes[f"{first}.weight"] = (self.bottleneck or self.transitions, self.width)
        if self.first_linear_biased:
            shapes[f"{first}.bias"] = (self.bottleneck or self.transitions,)
        if self.bottleneck:
            shapes[f"{last}.weight"] = (self.transitions, self.bottleneck)
        return shapes
