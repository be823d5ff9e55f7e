"""Finds the sites of a call that a modified-base model judges, and cuts its chunks for them."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from edged.basecall.scaling import Scale, find_scale
from edged.core.types import Call
from edged.networks.config import Scaling
from edged.networks.modification_config import IUPAC, ModificationConfig

_OFF_READ = 4
_CODES = np.full(256, _OFF_READ, np.uint8)
_CODES[list(b"ACGT")] = range(4)

_RESCALING_BASES = 1000
_RESCALING_MARGIN_BASES = 10
_RESCALING_QUANTILES = np.linspace(0.05, 0.95, 19)


class Sites:
    """One model's sites in one call. Chunks are made on demand, so no read is held as floats."""

    def __init__(
        self, call: Call, config: ModificationConfig, levels: NDArray[np.float32] | None
    ) -> None:
        self._config, network = config, config.architecture
        codes = _CODES[np.frombuffer(call.sequence.encode(), np.uint8)]
        self.positions = _matches(codes, config.motif) + np.int32(config.motif_offset)
        self._raw, edges = _along_sequence(call, whole_steps=network.judges_every_step)
        self._scale = _basecalling_scale(call)
        self._gain, self._offset = 1.0, 0.0
        if levels is not None and len(self.positions):
            self._gain, self._offset = self._rescaling(codes, edges, levels)

        after = network.kmer_bases - 1 - config.bases_before
        padded = np.pad(codes, (config.bases_before, after), constant_values=_OFF_READ)
        self._kmers = sliding_window_view(padded, network.kmer_bases)
        self._inner_edges = edges[1:-1] // network.samples_a_kmer  # the outer bases stretch

        # For each site, the chunk that judges it and which of that chunk's answers it gets.
        anchors = edges[self.positions]
        if network.judges_every_step:
            self.starts, self.chunk_of = self._shared_chunks(anchors)
            offsets = anchors - self.starts[self.chunk_of]
            self.answer_of = offsets * (network.upsampling or 1) // network.stride
        else:
            if not config.anchors_at_base_start:
                anchors = (anchors + edges[self.positions + 1]) // 2
            self.starts, self.chunk_of = anchors - config.samples_before, np.arange(len(anchors))
            self.answer_of = np.zeros_like(anchors)

    def chunks(self, first: int, end: int) -> tuple[NDArray[np.float32], NDArray[np.uint8]]:
        """The signal [chunks, samples] and the k-mers [chunks, bases of a k-mer, k-mers]."""
        network, starts = self._config.architecture, self.starts[first:end, None]
        size, coarseness = network.chunk_samples, network.samples_a_kmer
        if network.judges_every_step:
            ends = np.minimum(starts + size, len(self._raw))
            samples = _repeating(starts, ends, size)
            signal = self._signal_at(samples)
            samples = _repeating(starts // coarseness, ends // coarseness, size // coarseness)
        else:
            samples = starts + np.arange(size)
            within = samples.clip(0, len(self._raw) - 1)
            signal = np.where(samples == within, self._signal_at(within), np.float32(0))
        kmers = self._kmers[np.searchsorted(self._inner_edges, samples, side="right")]
        return signal, kmers.transpose(0, 2, 1)

    def _signal_at(self, samples: NDArray[np.int64]) -> NDArray[np.float32]:
        scaled = self._scale.apply(self._raw[samples])
        return scaled * np.float32(self._gain) + np.float32(self._offset)

    def _shared_chunks(
        self, anchors: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """A site opens a chunk, and those that follow join it while they have their context."""
        config = self._config
        starts = np.maximum(anchors - config.samples_before, 0)
        reach = config.architecture.chunk_samples - config.samples_after
        next_opener = np.searchsorted(anchors, starts + reach, side="right")
        opens, site = np.zeros(len(anchors), np.bool_), 0
        while site < len(anchors):
            opens[site] = True
            site = next_opener[site]
        return starts[opens], np.cumsum(opens) - 1

    def _rescaling(
        self, codes: NDArray[np.uint8], edges: NDArray[np.int64], levels: NDArray[np.float32]
    ) -> tuple[float, float]:
        """The line that takes the signal's quantiles closest to those that the bases predict."""
        length, count = self._config.architecture.kmer_bases, min(len(codes), _RESCALING_BASES)
        if len(codes) < length:
            return 1.0, 0.0
        head = codes[: count + length] % 4
        kmers = sliding_window_view(head, length) @ 4 ** np.arange(length)[::-1]
        expected = np.zeros(len(head))
        expected[self._config.level_offset :][: len(kmers)] = levels[kmers]
        margin = _RESCALING_MARGIN_BASES if count > 2 * _RESCALING_MARGIN_BASES else 0
        used = np.arange(margin, count - margin)
        observed = self._signal_at((edges[used] + edges[used + 1]) // 2)
        x, y = np.quantile([observed, expected[used]], _RESCALING_QUANTILES, axis=1).T
        if x[0] == x[-1]:
            return 1.0, 0.0
        gain = (x - x.mean()) @ y / np.square(x - x.mean()).sum()
        return gain, y.mean() - gain * x.mean()


def _matches(codes: NDArray[np.uint8], motif: str) -> NDArray[np.int32]:
    """Where the motif starts. Matches may overlap."""
    matching = np.ones(max(0, len(codes) - len(motif) + 1), np.bool_)
    for place, letter in enumerate(motif):
        allowed = np.array([base in IUPAC[letter] for base in "ACGT"] + [False])
        matching &= allowed[codes[place : place + len(matching)]]
    return np.flatnonzero(matching).astype(np.int32)


def _along_sequence(call: Call, whole_steps: bool) -> tuple[NDArray[np.int16], NDArray[np.int64]]:
    """The signal in the order of the sequence; and where each base starts, and the last ends."""
    raw = call.read.signal[call.trimmed_samples : call.samples]
    starts = np.flatnonzero(call.moves) * call.stride
    if not call.is_rna:
        return raw, np.append(starts, len(raw))
    # Filling the last step keeps every base on a step once the signal is turned round.
    missing = -len(raw) % call.stride if whole_steps else 0
    raw = np.concatenate([raw[len(raw) - missing :], raw[::-1]])
    return raw, np.append(0, len(raw) - starts[::-1])


def _basecalling_scale(call: Call) -> Scale:
    read, shift, scale = call.read, call.shift_picoamps, call.scale_picoamps
    # A call reports this strategy's shift without the correction for the open pore.
    if call.scaling_strategy == "pa" and (
        corrected := find_scale(read, Scaling("pa", True, shift, scale))
    ):
        return corrected
    raw_shift = shift / read.calibration_scale - read.calibration_offset
    return Scale(raw_shift, scale / read.calibration_scale, shift, scale)


def _repeating(starts: NDArray[np.int64], ends: NDArray[np.int64], size: int) -> NDArray[np.int64]:
    """Each row counts from its start, and starts again whenever it reaches its end."""
    rows: NDArray[np.int64] = starts + np.arange(size) % np.maximum(ends - starts, 1)
    return rows
