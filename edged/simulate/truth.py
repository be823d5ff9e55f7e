"""What a simulated run really yielded, counted by the simulator and not by its client."""

from typing import Any

import numpy as np

from edged.simulate.flow_cell import EJECTED, FlowCell, Passage


class Truth:
    def __init__(self) -> None:
        self.reads = self._target_reads = self._target_reads_ejected = self._target_bases = 0
        self._ejected_samples: list[int] = []
        # From a strand's first chunk. Timed from its latest, no action could seem slower than one.
        self.decision_seconds: list[float] = []

    def add(self, passage: Passage, samples: int, reason: str) -> None:
        molecule = passage.molecule
        self.reads += 1
        self._target_bases += molecule.target_bases(samples)
        if molecule.target_bases(molecule.samples):  # even one base, at the strand's far end
            self._target_reads += 1
            self._target_reads_ejected += reason == EJECTED
        if reason == EJECTED:
            self._ejected_samples.append(samples)

    def figures(self, cell: FlowCell, channels: int) -> dict[str, Any]:
        plain_bases = sum(
            molecule.target_bases(samples)
            for channel in range(1, channels + 1)
            for molecule, samples in cell.without_ejections(channel)
        )
        rate_hertz, targets = cell.run.sample_rate_hertz, self._target_reads
        ejected_seconds = [samples / rate_hertz for samples in self._ejected_samples]
        return {
            "channels": channels,
            "seconds": round(cell.now_sample / rate_hertz, 1),
            "enrichment": round(self._target_bases / plain_bases, 3) if plain_bases else None,
            "target_reads_ejected": self._target_reads_ejected / targets if targets else None,
            "decision_seconds_p95": _quantile(self.decision_seconds, 0.95),
            "decision_seconds_median": _quantile(self.decision_seconds, 0.5),
            "actions": len(self.decision_seconds),
            "reads": self.reads,
            "ejected_reads": len(ejected_seconds),
            "ejected_seconds_median": _quantile(ejected_seconds, 0.5),
            "target_reads": targets if plain_bases else None,
            "target_bases": self._target_bases if plain_bases else None,
            "target_bases_without_ejections": plain_bases or None,
        }


def _quantile(values: list[float], share: float) -> float | None:
    return round(float(np.quantile(values, share)), 3) if values else None
