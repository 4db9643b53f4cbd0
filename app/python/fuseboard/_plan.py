"""A graph at one size on one device, which the library runs."""

import ctypes
import struct
import weakref
from collections.abc import Mapping, Sequence
from typing import Any

from . import _library
from ._arrays import Arrays, find_arrays
from ._errors import InputError, OutOfRangeError
from ._library import Document, Port

open_capsule = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _pack(capsules: Sequence[object]) -> bytes:
    """An array of pointers into the capsules, which must outlive it."""
    pointers = [open_capsule(capsule, b"dltensor") if capsule else 0 for capsule in capsules]
    return struct.pack(f"{len(pointers)}P", *pointers)


def _find_dtype(arrays: Arrays, name: str, port: Port) -> Any:
    dtype = arrays.find_dtype(port.dtype)
    if dtype is None:
        raise InputError(f"{name} is {port.dtype}, which cannot be passed on {arrays.device}.")
    return dtype


def _check_argument(name: str, value: Any, port: Port, device: str) -> Arrays:
    arrays = find_arrays(name, value)
    if arrays.device != device:
        raise InputError(f"{name} is on {arrays.device}, but the graph runs on {device}.")
    dtype = _find_dtype(arrays, name, port)
    if value.dtype != dtype:
        raise InputError(
            f"{name} has the dtype {value.dtype}, but must have {dtype}, for the graph's "
            f"{port.dtype}."
        )
    return arrays


class Plan:
    """Takes the document as it is now, for arguments like `examples`. `arrays` makes the results.

    By itself it serves the CPU.
    """

    def __init__(
        self,
        document: Document,
        examples: Mapping[str, Any],
        arrays: Arrays,
        engines: str,
        quick: bool,
    ) -> None:
        self.output_names = list(document.outputs)
        self._names = list(examples)
        self._arrays = arrays
        self._inputs = [
            (
                _check_argument(name, value, document.inputs[name], arrays.device),
                document.inputs[name],
            )
            for name, value in examples.items()
        ]
        self._outputs = [
            (port, _find_dtype(arrays, name, port), self._find_argument(port.updates))
            for name, port in document.outputs.items()
        ]
        self._updated = [place for _, _, place in self._outputs if place is not None]
        self._handle = self._load(document, examples, engines, quick)
        weakref.finalize(self, self._unload, self._handle).atexit = False

    def _find_argument(self, name: str | None) -> int | None:
        return self._names.index(name) if name in self._names else None

    def _load(
        self, document: Document, examples: Mapping[str, Any], engines: str, quick: bool
    ) -> int:
        device = _library.open_device(self._arrays.device)
        names = _library.to_json(self._names)
        handle: int = _library.attempt(
            "load", device, document.handle, names, engines.encode(), quick
        )
        return handle

    @staticmethod
    def _unload(handle: int) -> None:
        _library.function("unload")(handle)

    def _finish_updates(
        self, values: Sequence[Any], arguments: list[Any], results: list[Any]
    ) -> list[Any]:
        """Puts the updated inputs among the results. `arguments` are the conformed `values`."""
        for place in self._updated:
            self._inputs[place][0].finish_update(values[place], arguments[place])
        return [
            result if place is None else values[place]
            for result, (_, _, place) in zip(results, self._outputs, strict=True)
        ]

    def __call__(self, values: Sequence[Any]) -> list[Any]:
        """The outputs in their order, for values like the examples and in their order."""
        for place in self._updated:
            if hasattr(values[place], "flags") and not values[place].flags.writeable:
                raise InputError(f"{self._names[place]} is read-only, but the graph updates it.")
        arguments = [
            arrays.conform(value, port)
            for value, (arrays, port) in zip(values, self._inputs, strict=True)
        ]
        results = [
            self._arrays.empty(port, dtype) if updated is None else None
            for port, dtype, updated in self._outputs
        ]
        read = [
            arrays.to_dlpack(argument)
            for argument, (arrays, _) in zip(arguments, self._inputs, strict=True)
        ]
        written = [None if result is None else self._arrays.to_dlpack(result) for result in results]
        _library.attempt("call", self._handle, _pack(read), _pack(written), invalid=OutOfRangeError)
        return self._finish_updates(values, arguments, results)

    def check(self) -> None:
        """Waits for the calls so far, and raises what they have found."""
        _library.attempt("check", self._handle, invalid=OutOfRangeError)

    def forget_weights(self) -> None:
        """The CPU prepares nothing."""


def make_plan(
    document: Document, examples: Mapping[str, Any], arrays: Arrays, engines: str, quick: bool
) -> Plan:
    if arrays.device == "cpu":
        return Plan(document, examples, arrays, engines, quick)
    from ._cuda import CudaPlan

    return CudaPlan(document, examples, arrays, engines, quick)
