"""A Dorado model's config.toml: the shape of its network and how to feed it."""

import math
from dataclasses import dataclass
from typing import Any

import tomli

from edged.core.errors import ModelError, cause
from edged.networks.architecture import FACTORISED_LSTM, Transformer
from edged.networks.architecture import Architecture as Architecture
from edged.networks.architecture import Convolution as Convolution

_LSTM_KINDS = {"lstm", "flstm", "flstm_softout"}
_STRATEGIES = ("pa", "quantile", "med_mad")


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
    sample_type: str = "dna"  # or rna004 or rna002

    @property
    def is_rna(self) -> bool:
        return self.sample_type != "dna"

    @property
    def experimental(self) -> bool:
        """Built from a second-hand description, so its calls may be wrong."""
        return self.architecture.family == FACTORISED_LSTM


def parse_config(content: bytes, name: str, origin: str) -> ModelConfig:
    """`origin` names the file in messages."""
    try:
        return _parse(tomli.loads(content.decode("utf-8-sig")), name)
    except _UnsupportedError as error:
        raise ModelError(
            f"{origin} describes {error}, which edged cannot run. "
            "Use a simplex basecalling model; `edged models list` shows them."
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
    if int(config.get("input", {}).get("features", 1)) != 1:
        raise _UnsupportedError("a duplex model")

    sample_type, may_be_r9 = _sample_type(run, name), False
    if "transformer_encoder" in config.get("model", {}).get("encoder", {}):
        architecture = _transformer(config["model"]["encoder"])
    else:
        encoder, state_length = config["encoder"], _whole(config["global_norm"], "state_len", 6)
        architecture = (_layered if "type" in encoder else _before_v4)(encoder, state_length)
        may_be_r9 = "type" not in encoder and sample_type == "dna"
    quality, chunking = config.get("qscore", {}), config.get("basecaller", {})
    return ModelConfig(
        name=name,
        architecture=architecture,
        scaling=_scaling(config, name, may_be_r9),
        quality_scale=_real(quality, "scale", 1.0),
        quality_bias=_real(quality, "bias", 0.0),
        mean_quality_start=int(quality.get("mean_qscore_start_pos", 60)) if quality else 0,
        chunk_samples=int(chunking.get("chunksize", 10000)),
        overlap_samples=int(chunking.get("overlap", 500)),
        sample_rate_hertz=int(run["sample_rate"]) if "sample_rate" in run else None,
        sample_type=sample_type,
    )


def _sample_type(run: dict[str, Any], name: str) -> str:
    stated = run.get("sample_type", name).lower()
    if "rna002" in stated:
        return "rna002"
    return "rna004" if "rna004" in stated or stated.startswith("rna") else "dna"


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
    convolutions = _convolutions(layers, {*_LSTM_KINDS, "linear", "linearcrfencoder"})
    ranks = [
        None if layer["type"] == "lstm" else _whole(layer, "inner_dim", 4096)
        for layer in layers
        if layer["type"] in _LSTM_KINDS
    ]
    if len(set(ranks)) != 1:
        raise ValueError("it needs lstm layers, all of one kind")
    by_kind = {layer["type"]: layer for layer in layers}
    linear = by_kind.get("linear")
    return Architecture(
        convolutions,
        len(ranks),
        state_length,
        bottleneck=_whole(linear, "out_features", 4096) if linear else None,
        first_linear_biased=bool(linear and linear.get("bias", convolutions[-1].outputs > 128)),
        tanh_head=by_kind["linearcrfencoder"].get("scale") == 5,
        clipped_head="clamp" in by_kind,
        lstm_rank=ranks[0],
    )


def _transformer(encoder: dict[str, Any]) -> Architecture:
    stack, crf = encoder["transformer_encoder"], encoder["crf"]
    layer, convolutions = stack["layer"], _convolutions(encoder["conv"]["sublayers"], set())
    if crf.get("bias") or "activation" in crf:
        raise _UnsupportedError("a transformer whose last layer has a bias or an activation")
    before, after = (_whole({"attn_window": n}, "attn_window", 1024) for n in layer["attn_window"])
    transformer = Transformer(
        layers=_whole(stack, "depth", 128),
        heads=_whole(layer, "nhead", 128),
        hidden_width=_whole(layer, "dim_feedforward", 16384),
        residual_gain=_real(layer, "deepnorm_alpha"),
        tokens_before=before,
        tokens_after=after,
        rotary_base=_real(layer, "theta", _real(layer, "rotary_base", 10_000)),
        steps_a_token=_whole(encoder["upsample"], "scale_factor", 64),
        score_gain=_real(crf, "scale"),
    )
    found = Architecture(convolutions, 0, _whole(crf, "state_len", 6), transformer=transformer)
    if layer["d_model"] != found.width or found.width % (2 * transformer.heads):
        raise ValueError("d_model must be the last convolution's size, and a multiple of 2 * nhead")
    if found.convolution_stride % transformer.steps_a_token:
        raise ValueError("scale_factor must divide the stride of its convolutions")
    if transformer.rotary_base < 1:
        raise ValueError("its rotary base must be at least 1")
    return found


def _convolutions(layers: list[dict[str, Any]], other_kinds: set[str]) -> tuple[Convolution, ...]:
    kinds = [layer["type"] for layer in layers]
    if unknown := set(kinds) - {"convolution", "clamp", "permute", *other_kinds}:
        raise _UnsupportedError(f"a model with {min(unknown)!r} layers")
    convolutions = tuple(
        _convolution(layer, clamped=following == "clamp")
        for layer, following in zip(layers, [*kinds[1:], None], strict=True)
        if layer["type"] == "convolution"
    )
    if [c.inputs for c in convolutions] != [1, *(c.outputs for c in convolutions[:-1])]:
        raise ValueError("it needs convolutions whose sizes follow on from each other")
    return convolutions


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


def _scaling(config: dict[str, Any], name: str, may_be_r9: bool) -> Scaling:
    quantiles, standard = config.get("normalisation", {}), config.get("standardisation", {})
    # R9.4.1 models say nothing of their scaling, so Dorado goes by their name. A renamed
    # folder would lose three points of identity that way, so their shape counts here too.
    renamed_r9 = may_be_r9 and not quantiles and not name.startswith("dna_")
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


def whole_number(table: dict[str, Any], key: str, least: int, most: int) -> int:
    value = table[key]
    if type(value) is not int or not least <= value <= most:
        raise ValueError(f"{key} must be a whole number from {least} to {most}, not {value!r}")
    return value


def _whole(table: dict[str, Any], key: str, most: int) -> int:
    return whole_number(table, key, 1, most)


def _real(table: dict[str, Any], key: str, default: float | None = None) -> float:
    value = table[key] if default is None else table.get(key, default)
    if type(value) not in (int, float) or not math.isfinite(value):
        raise ValueError(f"{key} must be a number, not {value!r}")
    return float(value)
