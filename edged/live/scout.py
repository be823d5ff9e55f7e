"""The short-lived process that lists the GPUs. CUDA shows a process only those of its start."""

from edged.basecall import providers
from edged.live.child import Parent


def main() -> None:
    Parent().send([gpu.name for gpu in providers.find_gpus()])
