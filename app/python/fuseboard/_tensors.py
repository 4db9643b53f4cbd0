"""PyTorch's tensors, as _arrays.Arrays describes them, and what only a GPU needs."""

import weakref
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.dlpack import to_dlpack

from ._arrays import NUMPY_DTYPES
from ._library import Port

DTYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "f8e5m2": torch.float8_e5m2,
    "i64": torch.int64,
    "i32": torch.int32,
    "i8": torch.int8,
    "u8": torch.uint8,
    "bool": torch.bool,
}
# FB_ARGUMENT_ALIGNMENT. PyTorch's allocator gives results the larger one that they need.
ALIGNMENT = 16


def lies_as(tensor: Any, strides: tuple[int, ...]) -> bool:
    """The stride of an axis with one entry does not count."""
    own = tensor.stride()
    return own == strides or all(
        extent == 1 or a == b for extent, a, b in zip(tensor.shape, own, strides, strict=False)
    )


class TorchTensors:
    def __init__(self, device: str) -> None:
        self.device = device
        self._device = torch.device(device)
        self._is_cpu = device == "cpu"
        self.to_dlpack = to_dlpack
        self._index = self._device.index
        # As in Inductor's code, it skips the dispatcher. It allocates on the current device.
        self._allocate = getattr(torch._C._dynamo.guards, f"_empty_strided_{self._device.type}")

    def find_dtype(self, name: str) -> Any:
        if name in DTYPES or not self._is_cpu:
            return DTYPES.get(name)
        return getattr(torch, NUMPY_DTYPES.get(name, "float32"))

    def _allocate_elsewhere(self, shape: Any, strides: Any, dtype: Any) -> Any:
        return torch.empty_strided(shape, strides, dtype=dtype, device=self._device)

    def find_allocator(self) -> Any:
        """A function of a shape, strides and a dtype, which holds until the device is changed."""
        is_current = self._index is None or self._index == torch._C._cuda_getDevice()
        return self._allocate if is_current else self._allocate_elsewhere

    def empty(self, port: Port, dtype: Any) -> Any:
        return self.find_allocator()(port.shape, port.strides, dtype)

    def conform(self, array: Any, port: Port) -> Any:
        if self._is_cpu or (lies_as(array, port.strides) and array.data_ptr() % ALIGNMENT == 0):
            return array
        return self.empty(port, array.dtype).copy_(array.detach())

    def finish_update(self, array: Any, written: Any) -> None:
        if written is not array:
            array.detach().copy_(written.view(array.shape))
        elif not array.is_inference():
            torch.autograd.graph.increment_version(array)

    def find_stream(self) -> int:
        """The handle of the current stream. torch.cuda.current_stream takes microseconds."""
        stream: int = torch._C._cuda_getCurrentRawStream(self._index)
        return stream

    def is_capturing(self) -> bool:
        with torch.cuda.device(self._device):
            return bool(torch.cuda.is_current_stream_capturing())


class Stamp:
    """Tells whether a weight is as it was."""

    __slots__ = "_address", "_steps", "_tensor", "_version"
    # Fused optimizers leave the versions of their parameters alone, so any step counts as a change.
    optimizer_steps = 0

    def __init__(self, tensor: Any) -> None:
        self._tensor: Any = weakref.ref(tensor)
        self._address = tensor.data_ptr()
        self._steps = Stamp.optimizer_steps
        # One that was made in inference mode counts no changes.
        self._version = None if tensor.is_inference() else tensor._version

    def holds(self, tensor: Any) -> bool:
        return bool(
            self._version is not None
            and self._tensor() is tensor
            and self._version == tensor._version
            and self._address == tensor.data_ptr()
            and self._steps == Stamp.optimizer_steps
        )


def _count_step(*arguments: object) -> None:
    Stamp.optimizer_steps += 1


register_optimizer_step_post_hook(_count_step)
