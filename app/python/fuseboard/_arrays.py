"""What a plan needs of an array library, and NumPy's way of doing it."""

import sys
from functools import cache
from types import SimpleNamespace
from typing import Any, Protocol

import numpy as np

from ._errors import InputError
from ._library import Port

# As in .npy files, a dtype that an array library lacks travels as a wider one.
NUMPY_DTYPES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "i64": "int64",
    "i32": "int32",
    "i8": "int8",
    "i4": "int8",
    "u8": "uint8",
    "u4": "uint8",
    "bool": "bool",
}
DLPACK_CUDA = 2


class Arrays(Protocol):
    """One library's arrays on one device."""

    device: str

    def find_dtype(self, name: str) -> Any:
        """The dtype that stands for the graph's dtype `name`, or None."""

    def empty(self, port: Port, dtype: Any) -> Any:
        """A new array that lies as `port` does."""

    def conform(self, array: Any, port: Port) -> Any:
        """`array` itself if the library can read it as `port`, or else a copy."""

    def to_dlpack(self, array: Any) -> object:
        """A capsule that describes `array`."""

    def finish_update(self, array: Any, written: Any) -> None:
        """Follows a call that wrote into `written`, which `conform` gave for `array`."""


class NumPyArrays:
    device = "cpu"

    def find_dtype(self, name: str) -> Any:
        return np.dtype(NUMPY_DTYPES.get(name, "float32"))

    def empty(self, port: Port, dtype: Any) -> Any:
        order = sorted(range(len(port.shape)), key=lambda axis: -port.strides[axis])
        dense = np.empty([port.shape[axis] for axis in order], dtype)
        return dense.transpose([order.index(axis) for axis in range(len(order))])

    def conform(self, array: Any, port: Port) -> Any:
        is_plain = all(step >= 0 and step % array.itemsize == 0 for step in array.strides)
        return array if is_plain and array.flags.aligned else array.copy()

    def to_dlpack(self, array: Any) -> object:
        if not array.flags.writeable:
            # NumPy exports only what may be written, though an input never is.
            interface = array.__array_interface__ | {"data": (array.ctypes.data, False)}
            array = np.asarray(SimpleNamespace(__array_interface__=interface, owner=array))
        return array.__dlpack__()

    def finish_update(self, array: Any, written: Any) -> None:
        if written is not array:
            array[...] = written


@cache
def on_device(device: str, for_torch: bool) -> Arrays:
    if not for_torch:
        return NumPyArrays()
    from ._tensors import TorchTensors

    return TorchTensors(device)


def is_tensor(value: object) -> bool:
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor)


def find_arrays(name: str, value: Any) -> Arrays:
    """The library and the device of an array that `adopt` has given."""
    if not is_tensor(value):
        return on_device("cpu", False)
    if value.device.type not in ("cpu", "cuda"):
        raise InputError(f"{name} is on {value.device}, but must be on the CPU or a CUDA device.")
    return on_device(str(value.device), True)


def adopt(name: str, value: Any) -> Any:
    """A NumPy array or a PyTorch tensor on the same memory."""
    if isinstance(value, np.ndarray) or is_tensor(value):
        return value
    if isinstance(value, np.generic):
        return np.asarray(value)
    if not hasattr(value, "__dlpack__"):
        kind = type(value).__name__
        raise InputError(f"{name} is of type {kind}, but must be an array or a tensor.")
    if value.__dlpack_device__()[0] != DLPACK_CUDA:
        return np.from_dlpack(value)
    import torch

    return torch.from_dlpack(value)
