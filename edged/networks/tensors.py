"""Reads a `.tensor` file, a TorchScript archive of one parameter, without running any of it."""

import io
import math
import pickle
import zipfile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from edged.core.errors import ModelError, cause

_MOST_PICKLE_BYTES = 1 << 16


class _View(NamedTuple):
    storage: tuple[Any, ...]  # ("storage", NumPy type, name of the member, device, elements)
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements


class _AllowListUnpickler(pickle.Unpickler):
    """Resolves the few names of a real file to inert stand-ins, and imports nothing."""

    def find_class(self, module: str, name: str) -> Any:
        # Made afresh for each use, since a pickle can set attributes on whatever it is given.
        if module.split(".")[0] == "__torch__" and name == "Module":
            return type("Module", (), {})
        allowed = {
            ("torch._utils", "_rebuild_tensor_v2"): lambda *fields: _View(*fields[:4]),
            ("collections", "OrderedDict"): lambda: None,
            ("torch", "FloatStorage"): "<f4",
            ("torch", "HalfStorage"): "<f2",
            ("torch", "DoubleStorage"): "<f8",
        }
        if (module, name) not in allowed:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is not allowed")
        return allowed[module, name]

    def persistent_load(self, pid: Any) -> Any:
        return pid


def read_tensor(content: bytes, shape: tuple[int, ...], origin: str) -> NDArray[np.float32]:
    """The values, which must have `shape`. `origin` names the file in messages."""
    try:
        return _read(content, shape)
    except Exception as error:  # zipfile and pickle raise many kinds on corrupt bytes
        raise ModelError(
            f"{origin} is not a usable tensor: {cause(error)}. Download the model again."
        ) from error


def _read(content: bytes, shape: tuple[int, ...]) -> NDArray[np.float32]:
    archive = zipfile.ZipFile(io.BytesIO(content))
    # The archive's top folder need not match the file's name: some exports are renumbered.
    top = archive.namelist()[0].split("/")[0]
    with archive.open(f"{top}/data.pkl") as member:
        module = _AllowListUnpickler(io.BytesIO(member.read(_MOST_PICKLE_BYTES))).load()
    view = vars(module)["0"]
    if tuple(view.shape) != shape:
        raise ValueError(f"its shape is {tuple(view.shape)}, but the config needs {shape}")
    _, type_code, member_name, *_ = view.storage
    if type_code not in ("<f2", "<f4", "<f8"):
        raise ValueError("it does not hold floating-point numbers")
    steps = zip(shape, view.strides, strict=True)
    elements = view.offset + 1 + sum((size - 1) * stride for size, stride in steps)
    # An LSTM's parameters may share one storage, but none needs hundreds of times its own size.
    if min(view.offset, *view.strides) < 0 or elements > (1 << 24) + 4 * math.prod(shape):
        raise ValueError("its layout is out of bounds")
    size = np.dtype(type_code).itemsize
    with archive.open(f"{top}/data/{member_name}") as member:
        stored = member.read(elements * size + 1)  # reaching the end makes zipfile check the CRC
    strides = [stride * size for stride in view.strides]
    # ndarray checks the view against the length of the buffer.
    values = np.ndarray(shape, type_code, stored, view.offset * size, strides).astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("it holds NaN or infinite values")
    return values
