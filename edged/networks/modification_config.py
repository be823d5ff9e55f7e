"""A modified-base model's config.toml: its network, the sites that it judges and what it sees."""

import math
import re
from dataclasses import dataclass
from typing import Any

import tomli

from edged.core.errors import ModelError, cause
from edged.networks.architecture import Convolution
from edged.networks.config import whole_number

LEVELS = "refine_kmer_levels"
IUPAC = {
    **{base: base for base in "ACGT"},
    **{"U": "T", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"},
    **{"B": "CGT", "D": "AGT", "H": "ACT", "V": "ACG", "N": "ACGT"},
}
_MOST_WIDTH = 4096
_MOST_CHUNK_SAMPLES = 102_400
_MOST_CONTEXT_BASES = 9


@dataclass(frozen=True)
class ModificationArchitecture:
    kind: str  # conv_only, conv_lstm, conv_lstm_v2 or conv_lstm_v3
    signal_layers: tuple[Convolution, ...]
    sequence_layers: tuple[Convolution, ...]
    merging_layers: tuple[Convolution, ...]
    classes: int  # the unmodified base first
    chunk_samples: int
    has_levels: bool
    upsampling: int | None = None

    @property
    def judges_every_step(self) -> bool:
        """Otherwise the convolutions are not padded, and a chunk gives one answer."""
        return self.kind in ("conv_lstm_v2", "conv_lstm_v3")

    @property
    def kmer_bases(self) -> int:
        return self.sequence_layers[0].inputs // 4

    @property
    def width(self) -> int:
        return self.merging_layers[-1].outputs

    @property
    def stride(self) -> int:
        return math.prod(layer.stride for layer in self.signal_layers)

    @property
    def samples_a_kmer(self) -> int:
        """How much coarser than the signal the sequence is given."""
        return self.stride // math.prod(layer.stride for layer in self.sequence_layers)

    def padding(self, layer: Convolution) -> int:
        return layer.window // 2 if self.judges_every_step else 0

    def steps_after(self, layers: tuple[Convolution, ...], steps: int) -> int:
        for layer in layers:
            steps = (steps + 2 * self.padding(layer) - layer.window) // layer.stride + 1
        return steps

    @property
    def steps(self) -> int:
        """Of a chunk, after the last convolution."""
        return self.steps_after(self.signal_layers + self.merging_layers, self.chunk_samples)

    def stacks(self) -> dict[str, tuple[Convolution, ...]]:
        """By the start of their files' names."""
        return {
            "sig_conv": self.signal_layers,
            "seq_conv": self.sequence_layers,
            "merge_conv": self.merging_layers,
        }

    def tensor_shapes(self) -> dict[str, tuple[int, ...]]:
        """By file name, without `.tensor`."""
        matrices: dict[str, tuple[int, ...]] = {
            f"{prefix}{number}": (layer.outputs, layer.inputs, layer.window)
            for prefix, layers in self.stacks().items()
            for number, layer in enumerate(layers, 1)
        }
        matrices["fc"] = (
            self.classes,
            self.width * (self.steps if self.kind == "conv_only" else 1),
        )
        if self.upsampling:
            matrices["linear_up.linear"] = (self.upsampling * self.classes, self.classes)
        shapes = {f"{name}.weight": shape for name, shape in matrices.items()}
        shapes |= {f"{name}.bias": shape[:1] for name, shape in matrices.items()}
        for lstm in () if self.kind == "conv_only" else ("lstm1", "lstm2"):
            for side in ("ih", "hh"):
                shapes[f"{lstm}.weight_{side}_l0"] = (4 * self.width, self.width)
                shapes[f"{lstm}.bias_{side}_l0"] = (4 * self.width,)
        if self.has_levels:
            shapes[LEVELS] = (4**self.kmer_bases,)
        return shapes


@dataclass(frozen=True)
class ModificationConfig:
    name: str
    architecture: ModificationArchitecture
    codes: tuple[str, ...]  # as in the MM tag: a letter or a ChEBI number
    motif: str  # IUPAC
    motif_offset: int
    samples_before: int  # of signal that a site needs on either side
    samples_after: int
    bases_before: int  # of a k-mer, before the base that it is given for
    is_rna: bool
    anchors_at_base_start: bool  # else at its middle; for networks with one answer a chunk
    level_offset: int  # the base of a k-mer that its expected level belongs to

    @property
    def base(self) -> str:
        return IUPAC[self.motif[self.motif_offset]]


def describes_modifications(content: bytes) -> bool:
    try:
        return "modbases" in tomli.loads(content.decode("utf-8-sig"))
    except ValueError:
        return False


def parse_modification_config(content: bytes, name: str, origin: str) -> ModificationConfig:
    """`origin` names the file in messages."""
    try:
        config = tomli.loads(content.decode("utf-8-sig"))
        if "modbases" not in config:
            raise ModelError(
                f"{origin} does not describe a modified-base model. Give one whose name ends in "
                "the modification and its version, such as _5mCG_5hmCG@v2."
            )
        return _parse(config, name)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else cause(error)
        raise ModelError(
            f"{origin} is not a modified-base config that edged can use: {problem}. "
            "Download the model again, or choose one from `edged models list`."
        ) from error


def _parse(config: dict[str, Any], name: str) -> ModificationConfig:
    sites, refinement = config["modbases"], config.get("refinement", {})
    codes = tuple(sites["mod_bases"])  # a list, or a string of letters
    if not codes or not all(re.fullmatch("[a-z]|[0-9]{1,9}", code) for code in codes):
        raise ValueError("mod_bases must be small letters or ChEBI numbers")
    motif = sites["motif"]
    if not re.fullmatch(f"[{''.join(IUPAC)}]{{1,32}}", motif):
        raise ValueError("the motif must be 1 to 32 IUPAC letters")
    offset = whole_number(sites, "motif_offset", 0, len(motif) - 1)
    if len(IUPAC[motif[offset]]) != 1:
        raise ValueError("motif_offset must point at A, C, G or T")

    kind, sizes = config["general"]["model"], config["model_params"]
    kind = "conv_only" if kind == "conv_v1" else kind
    bases_before, bases_after = (
        whole_number(sites, f"kmer_context_bases_{side}", 0, _MOST_CONTEXT_BASES) for side in (0, 1)
    )
    kmer_bases = bases_before + 1 + bases_after
    if kind == "conv_lstm_v3":
        stacks, upsampling = _listed_layers(config)
    else:
        stacks, upsampling = _fixed_layers(kind, sizes, kmer_bases), None

    before, after = (whole_number(sites, f"chunk_context_{side}", side, 4096) for side in (0, 1))
    chunk = before + after
    if kind in ("conv_lstm_v2", "conv_lstm_v3"):
        chunk = whole_number(
            {"chunk_size": chunk, **sites}, "chunk_size", chunk, _MOST_CHUNK_SAMPLES
        )
        stride = math.prod(layer.stride for layer in stacks[0])
        before, after, chunk = (samples + -samples % stride for samples in (before, after, chunk))
        chunk = max(chunk, before + after)
    rescales = refinement.get("refine_do_rough_rescale") == 1
    architecture = ModificationArchitecture(
        kind, stacks[0], stacks[1], stacks[2], len(codes) + 1, chunk, rescales, upsampling
    )
    if (sizes["kmer_len"], sizes["num_out"]) != (kmer_bases, architecture.classes):
        raise ValueError("kmer_len or num_out disagrees with [modbases]")
    _check_fit(architecture, kmer_bases)
    level_offset = (
        whole_number(refinement, "refine_kmer_center_idx", 0, kmer_bases - 1) if rescales else 0
    )
    return ModificationConfig(
        name=name,
        architecture=architecture,
        codes=codes,
        motif=motif,
        motif_offset=offset,
        samples_before=before,
        samples_after=after,
        bases_before=bases_before,
        is_rna=bool(sites.get("reverse_signal")),
        anchors_at_base_start=bool(sites.get("base_start_justify")),
        level_offset=level_offset,
    )


def _fixed_layers(
    kind: str, sizes: dict[str, Any], kmer_bases: int
) -> list[tuple[Convolution, ...]]:
    """The signal's, the sequence's and the merging convolutions, which the config leaves out."""
    width = whole_number(sizes, "size", 1, _MOST_WIDTH)
    merging, halving = Convolution(2 * width, width, 5), Convolution(width, width, 3, 2)
    if kind == "conv_only":
        return [
            (Convolution(1, 4, 11), Convolution(4, 16, 11), Convolution(16, width, 9, 3)),
            (
                Convolution(4 * kmer_bases, 16, 11),
                Convolution(16, 32, 11),
                Convolution(32, width, 9, 3),
            ),
            (merging, Convolution(width, width, 5), halving, halving),
        ]
    if kind not in ("conv_lstm", "conv_lstm_v2"):
        raise ValueError(f"its kind of network, {kind!r}, is unknown")
    stride = whole_number({"stride": 3, **sizes}, "stride", 1, 64)
    return [
        (Convolution(1, 4, 5), Convolution(4, 16, 5), Convolution(16, width, 9, stride)),
        (Convolution(4 * kmer_bases, 16, 5), Convolution(16, width, 13, stride)),
        (merging,),
    ]


def _listed_layers(config: dict[str, Any]) -> tuple[list[tuple[Convolution, ...]], int | None]:
    """The same three stacks, and the factor of the upsampling layer if there is one."""
    stacks = [
        tuple(_layer(each) for each in config[part]["sublayers"] if each["type"] == "convolution")
        for part in ("signal_encoder", "sequence_encoder", "encoder")
    ]
    layers = config["encoder"]["sublayers"]
    if [each["reverse"] for each in layers if each["type"] == "lstm"] != [0, 1] or not all(stacks):
        raise ValueError("it needs convolutions, a forward LSTM and a backward one")
    factors = (
        whole_number(each, "scale_factor", 1, 64) for each in layers if each["type"] == "upsample"
    )
    return stacks, next(factors, None)


def _layer(table: dict[str, Any]) -> Convolution:
    if (activation := table["activation"]) not in ("swish", "tanh"):
        raise ValueError(f"the activation {activation!r} is unknown")
    inputs, outputs = (whole_number(table, key, 1, _MOST_WIDTH) for key in ("insize", "size"))
    window, stride = whole_number(table, "winlen", 1, 255), whole_number(table, "stride", 1, 64)
    return Convolution(inputs, outputs, window, stride, activation)


def _check_fit(network: ModificationArchitecture, kmer_bases: int) -> None:
    signal, sequence, merging = network.stacks().values()
    entries = (1, 4 * kmer_bases, signal[-1].outputs + sequence[-1].outputs)
    for layers, entry in zip((signal, sequence, merging), entries, strict=True):
        if [layer.inputs for layer in layers] != [entry, *(layer.outputs for layer in layers[:-1])]:
            raise ValueError("the sizes of its convolutions do not follow on from each other")
    if network.stride % math.prod(layer.stride for layer in sequence):
        raise ValueError("the signal's stride is not a multiple of the sequence's")
    samples = network.chunk_samples
    steps = network.steps_after(signal, samples)
    if steps != network.steps_after(sequence, samples // network.samples_a_kmer):
        raise ValueError("its signal and its sequence come to different numbers of steps")
    if network.steps < (samples // network.stride if network.judges_every_step else 1):
        raise ValueError("its convolutions leave too few steps of a chunk")
