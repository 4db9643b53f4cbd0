"""A plan on a GPU: the worker tunes it, and its calls go on PyTorch's current stream."""

import struct
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from . import _library, _programs
from ._arrays import Arrays
from ._errors import Error, NotTunedError, OutOfRangeError
from ._library import Document
from ._plan import Plan, open_capsule
from ._tensors import Stamp, TorchTensors

# The handles of plans that were dropped during a capture, which waiting for the GPU would spoil.
_dropped: list[int] = []


def tune(
    document: Document, examples: Mapping[str, Any], device: str, engines: str, quick: bool
) -> None:
    """Has the worker verify and time the candidates, and leave its plan in the cache."""
    with tempfile.TemporaryDirectory(prefix="fuseboard-") as name:
        folder = Path(name)
        document.write(folder / "graph.fuse.json")
        options = ["--device", device, "--engines", engines] + ["--quick"] * quick
        # Random fills would do for floats, but may not be valid as indices or offsets.
        for number, (id, tensor) in enumerate(examples.items()):
            if tensor.dtype in (torch.int64, torch.int32):
                np.save(folder / f"{number}.npy", tensor.cpu().numpy().reshape(tensor.shape or 1))
                options += ["--input", f"{id}={folder}/{number}.npy"]
        # A plan holds only for the libraries that it was tuned with.
        roots = ":".join(str(path.parent) for path in _library.list_libraries(device))
        # The worker needs the memory that PyTorch keeps without using it.
        torch.cuda.empty_cache()
        report = _programs.run(
            "run", folder / "graph.fuse.json", *options, environment={"CUDNN_ROOT": roots}
        )
    for message in _programs.list_messages(_programs.require(report), "warning"):
        warnings.warn(message, stacklevel=2)


class CudaPlan(Plan):
    def __init__(
        self,
        document: Document,
        examples: Mapping[str, Any],
        arrays: Arrays,
        engines: str,
        quick: bool,
    ) -> None:
        self._tensors = cast(TorchTensors, arrays)
        super().__init__(document, examples, arrays, engines, quick)
        size = _library.function("get_scratch")(self._handle)
        self._allocations = [
            (port.shape, port.strides, dtype) if updated is None else None
            for port, dtype, updated in self._outputs
        ] + [((size,), (1,), torch.uint8) if size else None]
        self._ports = [port for _, port in self._inputs]
        self._queue = _library.function("queue")
        self._pointers = struct.Struct(f"{len(self._ports) + len(self._allocations) + 1}P")
        self._stamps: dict[int, Stamp] = {}
        self._copies: dict[int, Any] = {}

    def _load(
        self, document: Document, examples: Mapping[str, Any], engines: str, quick: bool
    ) -> int:
        if self._tensors.is_capturing():
            raise Error("Call it once with arguments of these shapes before you capture it.")
        try:
            return super()._load(document, examples, engines, quick)
        except NotTunedError:
            pass
        tune(document, examples, self._tensors.device, engines, quick)
        return super()._load(document, examples, engines, quick)

    @staticmethod
    def _unload(handle: int) -> None:
        _dropped.append(handle)
        while _dropped and not torch.cuda.is_current_stream_capturing():
            Plan._unload(_dropped.pop())

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        """The host's time is a target, so this is flat. See fb_python_queue for the pointers."""
        tensors, stamps = self._tensors, self._stamps
        arguments: list[Any] = []
        capsules, pointers, results, changed = [], [], [], []
        for place, port in enumerate(self._ports):
            if place in stamps and stamps[place].holds(values[place]):
                arguments.append(None)
                pointers.append(0)
                continue
            if port.weight:
                stamps.pop(place, None)
                changed.append(place)
            arguments.append(argument := tensors.conform(values[place], port))
            capsules.append(capsule := tensors.to_dlpack(argument))
            pointers.append(open_capsule(capsule, b"dltensor"))
        allocate = tensors.find_allocator()
        for allocation in self._allocations:
            results.append(result := allocation and allocate(*allocation))
            pointers.append(0 if result is None else result.data_ptr())
        failure = _library.Failure()
        if not self._queue(
            self._handle, self._pointers.pack(*pointers, tensors.find_stream()), failure
        ):
            raise _library.to_exception(failure, OutOfRangeError)
        del results[-1]
        # A copy that was only captured has not been made.
        if changed and not tensors.is_capturing():
            for place in changed:
                stamps[place] = Stamp(values[place])
                self._copies[place] = (
                    None if arguments[place] is values[place] else arguments[place]
                )
        return self._finish_updates(values, arguments, results) if self._updated else results

    def forget_weights(self) -> None:
        self._stamps.clear()
