"""The devices that a DEVICE argument finds on this machine."""

from edged.basecall import providers
from edged.core.devices import Device, gpu_devices, parse_device
from edged.pipeline.tunings import ON_CPU


def find_devices(text: str) -> dict[Device, str]:
    """Each with its processor. Without the GPUs asked for, one that takes `text` as it is."""
    gpus = [] if parse_device(text).kind == "cpu" else providers.find_gpus()
    return name_devices(text, [gpu.name for gpu in gpus])


def name_devices(text: str, gpu_names: list[str]) -> dict[Device, str]:
    on_gpus = gpu_devices(text, len(gpu_names))
    named = {device: gpu_names[device.gpu_index or 0] for device in on_gpus}
    return named or {Device("cpu", text): ON_CPU}
