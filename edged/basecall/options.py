"""How to run a model. None leaves a choice to the model and the device."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EngineOptions:
    device: str = "auto"
    precision: str = "auto"  # auto, int8, float16 or float32
    chunk_samples: int | None = None
    overlap_samples: int | None = None
    batch_chunks: int | None = None
    dropped_providers: tuple[str, ...] = ()  # that `auto` must pass over
    memory_bytes: int | None = None  # that a GPU's batches are sized for, the runtime included
    fused_lstm: bool = True  # False leaves the LSTM layers to cuDNN on every GPU
