"""A Dorado model's config.toml: the shape of its network and how to feed it."""

import math
from dataclasses import dataclass
from typing import Any

import tomli

from edged.core.errors import ModelError, cause

_STRATEGIES = ("pa", "quantile", "med_mad")


@dataclass(frozen=True)
class Convolution:
    inputs: int
    outputs: int
    window: int
    stride: int
    activation: str = "swish"  # swish, clamped_swish or tanh


@dataclass(frozen=True)
class Architecture:
    convolutions: tuple[Convolution, ...]
    lstm_layers: int
    state_length: int
    bottleneck: int | None = None  # the width of a linear layer before the CRF matrix
    first_linear_biased: bool = False
    tanh_head: bool = False  # scores = 5 * tanh(...)
    clipped_head: bool = False  # scores are clipped to [-5, 5]

    @property
    def width(self) -> int:
        return self.convolutions[-1].outputs

    @property
    def stride(self) -> int:
        return math.prod(convolution.stride for convolution in self.convolutions)

    @property
    def transitions(self) -> int:
        return 1 << 2 * (self.state_length + 1)

    @property
    def weights_a_sample(self) -> float:
        """In proportion to the arithmetic that a sample costs."""
        return sum(map(math.prod, self.tensor_shapes().values())) / self.stride

    def lstm_prefix(self, layer: int) -> str:
        return f"{len(self.convolutions) + 1 + layer}.rnn"  # the permutation takes a number too

    def linear_prefixes(self) -> list[str]:
        first = len(self.convolutions) + 1 + self.lstm_layers
        return [f"{first + index}.linear" for index in range(2 if self.bottleneck else 1)]

    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """By file name, without `.tensor`."""
        shapes: dict[str, tuple[int, ...]] = {}
        for index, layer in enumerate(self.convolutions):
            shapes[f"{index}.conv.weight"] = (layer.outputs, layer.inputs, layer.window)
            shapes[f"{index}.conv.bias"] = (layer.outputs,)
        for prefix in map(self.lstm_prefix, range(self.lstm_layers)):
            for side in ("ih", "hh"):
                shapes[f"{prefix}.weight_{side}_l0"] = (4 * self.width, self.width)
                shapes[f"{prefix}.bias_{side}_l0"] = (4 * self.width,)
        first, last = self.linear_prefixes()[0], self.linear_prefixes()[-1]
        shapes[f"{first}.weight"] = (self.bottleneck or self.transitions, self.width)
        if self.first_linear_biased:
            shapes[f"{first}.bias"] = (self.bottleneck or self.transitions,)
        if self.bottleneck:
            shapes[f"{last}.weight"] = (self.transitions, self.bottleneck)
        return shapes


@dataclass(frozen=True)
class Scaling:
    strategy: str
    standardised: bool = False
    mean_picoamps: float = 0.0
    deviation_picoamps: float = 1.0
    low_quantile: float = 0.2
    high_quantile: float = 0.9
    shift_multiplier: float = 0.51
    scale_multiplier: float = 0.53


@dataclass(frozen=True)
class ModelConfig:
    name: str
    architecture: Architecture
    scaling: Scaling
    quality_scale: float
    quality_bias: float
    mean_quality_start: int  # bases left out of a read's mean quality
    chunk_samples: int
    overlap_samples: int
    sample_rate_hertz: int | None


def parse_config(content: bytes, name: str, origin: str) -> ModelConfig:
    """`origin` names the file in messages."""
    try:
        return _parse(tomli.loads(content.decode("utf-8-sig")), name)
    except _UnsupportedError as error:
        raise ModelError(
            f"{origin} describes {error}, which edged cannot run. "
            "Use a DNA LSTM model; `edged models list` shows them."
        ) from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else cause(error)
        raise ModelError(
            f"{origin} is not a valid model config: {problem}. Download the model again."
        ) from error


class _UnsupportedError(Exception):
    pass


def _parse(config: dict[str, Any], name: str) -> ModelConfig:
    run = config.get("run_info", {})
    if "modbases" in config:
        raise _UnsupportedError("a modified-base model")
    if "transformer_encoder" in config.get("model", {}).get("encoder", {}):
        raise _UnsupportedError("a transformer model")
    if int(config.get("input", {}).get("features", 1)) != 1:
        raise _UnsupportedError("a duplex model")
    if run.get("sample_type", name).lower().startswith("rna"):
        raise _UnsupportedError("an RNA model")

    encoder = config["encoder"]
    state_length = _whole(config["global_norm"], "state_len", 6)
    layered = "type" in encoder
    quality, chunking = config.get("qscore", {}), config.get("basecaller", {})
    return ModelConfig(
        name=name,
        architecture=(_layered if layered else _before_v4)(encoder, state_length),
        scaling=_scaling(config, name, layered),
        quality_scale=_real(quality, "scale", 1.0),
        quality_bias=_real(quality, "bias", 0.0),
        mean_quality_start=int(quality.get("mean_qscore_start_pos", 60)) if quality else 0,
        chunk_samples=int(chunking.get("chunksize", 10000)),
        overlap_samples=int(chunking.get("overlap", 500)),
        sample_rate_hertz=int(run["sample_rate"]) if "sample_rate" in run else None,
    )


def _before_v4(encoder: dict[str, Any], state_length: int) -> Architecture:
    first = _whole({"first_conv_size": 4, **encoder}, "first_conv_size", 4096)
    convolutions = (
        Convolution(1, first, 5, 1),
        Convolution(first, 16, 5, 1),
        Convolution(16, _whole(encoder, "features", 4096), 19, _whole(encoder, "stride", 64)),
    )
    return Architecture(convolutions, 5, state_length, first_linear_biased=True, tanh_head=True)


def _layered(encoder: dict[str, Any], state_length: int) -> Architecture:
    layers = encoder["sublayers"]
    kinds = [layer["type"] for layer in layers]
    known = {"convolution", "clamp", "permute", "lstm", "linear", "linearcrfencoder"}
    if unknown := set(kinds) - known:
        raise _UnsupportedError(f"a model with {min(unknown)!r} layers")
    convolutions = tuple(
        _convolution(layer, clamped=following == "clamp")
        for layer, following in zip(layers, [*kinds[1:], None], strict=True)
        if layer["type"] == "convolution"
    )
    if not convolutions or "lstm" not in kinds:
        raise ValueError("it needs convolution and lstm layers")
    if [c.inputs for c in convolutions] != [1, *(c.outputs for c in convolutions[:-1])]:
        raise ValueError("the sizes of its convolutions do not follow on from each other")
    by_kind = {layer["type"]: layer for layer in layers}
    linear = by_kind.get("linear")
    return Architecture(
        convolutions,
        kinds.count("lstm"),
        state_length,
        bottleneck=_whole(linear, "out_features", 4096) if linear else None,
        first_linear_biased=bool(linear and linear.get("bias", convolutions[-1].outputs > 128)),
        tanh_head=by_kind["linearcrfencoder"].get("scale") == 5,
        clipped_head="clamp" in kinds,
    )


def _convolution(layer: dict[str, Any], clamped: bool) -> Convolution:
    activation = layer["activation"]
    if activation not in ("swish", "tanh"):
        raise _UnsupportedError(f"a model with the activation {activation!r}")
    if layer["winlen"] % 2 == 0:
        raise _UnsupportedError("a convolution with an even window")
    return Convolution(
        _whole(layer, "insize", 4096),
        _whole(layer, "size", 4096),
        _whole(layer, "winlen", 255),
        _whole(layer, "stride", 64),
        "clamped_swish" if clamped and activation == "swish" else activation,
    )


def _scaling(config: dict[str, Any], name: str, layered: bool) -> Scaling:
    quantiles, standard = config.get("normalisation", {}), config.get("standardisation", {})
    # R9.4.1 models say nothing of their scaling, so Dorado goes by their name. A renamed
    # folder would lose three points of identity that way, so their shape counts here too.
    renamed_r9 = not layered and not quantiles and not name.startswith("dna_")
    default = "med_mad" if name.startswith("dna_r9.4.1") or renamed_r9 else "quantile"
    strategy = config.get("scaling", {}).get("strategy", default)
    if strategy not in _STRATEGIES:
        raise ValueError(f"the scaling strategy {strategy!r} is none of {', '.join(_STRATEGIES)}")
    if standard.get("standardise"):
        mean, deviation = _real(standard, "mean"), _real(standard, "stdev")
        if strategy != "pa" or deviation <= 0:
            raise ValueError("standardisation needs the strategy 'pa' and a positive stdev")
        return Scaling(strategy, True, mean, deviation)
    scaling = Scaling(
        strategy,
        low_quantile=_real(quantiles, "quantile_a", Scaling.low_quantile),
        high_quantile=_real(quantiles, "quantile_b", Scaling.high_quantile),
        shift_multiplier=_real(quantiles, "shift_multiplier", Scaling.shift_multiplier),
        scale_multiplier=_real(quantiles, "scale_multiplier", Scaling.scale_multiplier),
    )
    if not 0 <= scaling.low_quantile < scaling.high_quantile <= 1:
        raise ValueError("its quantiles must rise, between 0 and 1")
    return scaling


def _whole(table: dict[str, Any], key: str, most: int) -> int:
    value = table[key]
    if type(value) is not int or not 1 <= value <= most:
        raise ValueError(f"{key} must be a whole number from 1 to {most}, not {value!r}")
    return value


def _real(table: dict[str, Any], key: str, default: float | None = None) -> float:
    value = table[key] if default is None else table.get(key, default)
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError(f"{key} must be a number, not {value!r}")
    return float(value)
