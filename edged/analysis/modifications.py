"""Calls modified bases: judges every site of each model's motif from the signal around it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from edged.analysis.modification_network import ModificationNetwork
from edged.analysis.modification_sites import Sites
from edged.core.types import Call, Modifications
from edged.networks.modification_config import ModificationConfig
from edged.networks.store import ModelStore, ModificationModel

_LEAST_LISTED_LIKELIHOOD = 12  # of 256, which is Dorado's 5%

_Part = tuple[int, int, int]  # of a batch: a call's number, and its first chunk and their end


class ModificationCaller:
    """Several threads may use `annotate` at once. Its owner should show `warnings`."""

    def __init__(self, models: Sequence[ModificationModel], store: ModelStore, device: str) -> None:
        self.models = tuple(models)
        self.networks = [ModificationNetwork(model, store, device) for model in models]
        self.warnings = [warning for network in self.networks for warning in network.warnings]
        self._levels = [store.kmer_levels(model) for model in models]

    def annotate(self, calls: Sequence[Call]) -> list[Call]:
        """The calls must still have their signal. Several at once make fuller batches."""
        by_model = [
            _judge(calls, network, levels)
            for network, levels in zip(self.networks, self._levels, strict=True)
        ]
        return [
            replace(call, modifications=tuple(found))
            for call, *found in zip(calls, *by_model, strict=True)
        ]


def _judge(
    calls: Sequence[Call], network: ModificationNetwork, levels: NDArray[np.float32] | None
) -> list[Modifications]:
    config = network.model.config
    sites = [Sites(call, config, levels) for call in calls]
    likelihoods = [np.zeros((len(each.positions), len(config.codes)), np.uint8) for each in sites]
    for batch in _batches((len(each.starts) for each in sites), network.batch_chunks):
        signals, kmers = zip(*(sites[call].chunks(*span) for call, *span in batch), strict=True)
        probabilities = network.probabilities(np.concatenate(signals), np.concatenate(kmers))
        for call, first, end in batch:
            chunk_of, answer_of = sites[call].chunk_of, sites[call].answer_of
            judged = slice(*np.searchsorted(chunk_of, (first, end)))
            modified = probabilities[chunk_of[judged] - first, answer_of[judged], 1:]
            likelihoods[call][judged] = np.minimum(256 * modified, 255)
            probabilities = probabilities[end - first :]
    return [
        _listed(config, each.positions, found)
        for each, found in zip(sites, likelihoods, strict=True)
    ]


def _batches(chunk_counts: Iterable[int], size: int) -> Iterator[list[_Part]]:
    batch: list[_Part] = []
    room = size
    for call, count in enumerate(chunk_counts):
        first = 0
        while first < count:
            end = min(count, first + room)
            batch.append((call, first, end))
            first, room = end, room - (end - first)
            if room == 0:
                yield batch
                batch, room = [], size
    if batch:
        yield batch


def _listed(
    config: ModificationConfig, positions: NDArray[np.int32], likelihoods: NDArray[np.uint8]
) -> Modifications:
    # A model for every base of a kind would list a quarter of the read, nearly all unmodified.
    lists_every_site = len(config.motif) > 1
    if not lists_every_site:
        likely = likelihoods.max(axis=1) >= _LEAST_LISTED_LIKELIHOOD
        positions, likelihoods = positions[likely], likelihoods[likely]
    return Modifications(
        config.name, config.base, config.codes, lists_every_site, positions, likelihoods
    )
