"""Models of the published sizes with seeded random weights, so that no benchmark needs a download.

They cost what the real ones cost, and their calls mean nothing.
"""

from pathlib import Path

import numpy as np

from edged.networks.config import Architecture, Convolution, ModelConfig, Scaling
from edged.networks.store import Model, ModelStore

_CHUNK_SAMPLES, _OVERLAP_SAMPLES = 10_000, 500


def stand_in_layers(width: int, state_length: int) -> Architecture:
    convolutions = (
        Convolution(1, 16, 5, 1),
        Convolution(16, 16, 5, 1),
        Convolution(16, width, 19, 6, "tanh"),
    )
    return Architecture(convolutions, 5, state_length, clipped_head=True)


# The layers of hac v4.3.0, at the widths and state lengths of the three tiers.
SIZES = {
    "fast": stand_in_layers(96, 3),
    "hac": stand_in_layers(384, 4),
    "sup": stand_in_layers(1024, 5),
}


def stand_in(size: str) -> Model:
    name = f"{size}-sized"
    chunking = _CHUNK_SAMPLES, _OVERLAP_SAMPLES
    return Model(ModelConfig(name, SIZES[size], Scaling("pa"), 1, 0, 60, *chunking, None), name)


class StandInStore(ModelStore):
    """For a scratch folder."""

    def graph(self, model: Model, precision: str) -> Path:
        from edged.networks.graph import build_graph  # onnx is slow to import

        path = self.root / f"{model.digest}-{precision}.onnx"
        if not path.is_file():
            architecture, random, weights = model.config.architecture, np.random.default_rng(0), {}
            for name, shape in architecture.tensor_shapes().items():
                # Strong enough to carry the signal to the scores, and too weak to be chaotic.
                gain = 0.5 if "weight_hh" in name else 8 if "linear" in name else 2.5
                deviation = gain / np.sqrt(np.prod(shape[1:])) if shape[1:] else 0.3
                weights[name] = random.standard_normal(shape, np.float32) * np.float32(deviation)
            path.write_bytes(build_graph(architecture, weights, precision))
        return path
