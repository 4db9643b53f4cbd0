"""The C library, as app/python/library.h declares it."""

import ctypes
import json
import os
import weakref
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from . import _programs
from ._errors import Error, InputError, NotTunedError

# Of FbError, in core/base/error.h.
INVALID, USAGE, REFUSED = 0, 1, 5


class GError(ctypes.Structure):
    _fields_ = [("domain", ctypes.c_uint32), ("code", c_int), ("message", c_char_p)]


Failure = POINTER(GError)
_FAILS = POINTER(Failure)
# The result, and then the arguments.
_PROTOTYPES: dict[str, list[Any]] = {
    "free_text": [None, c_void_p],
    "free_error": [None, Failure],
    "has_rule": [c_int, c_char_p],
    "open_device": [c_void_p, c_char_p, _FAILS],
    "describe_device": [c_void_p, c_void_p],
    "open_graph": [c_void_p, c_char_p, _FAILS],
    "close_graph": [None, c_void_p],
    "fit_graph": [c_int, c_void_p, c_char_p, c_char_p, _FAILS],
    "describe_graph": [c_void_p, c_void_p, _FAILS],
    "write_graph": [c_int, c_void_p, c_char_p, _FAILS],
    "load": [c_void_p, c_void_p, c_void_p, c_char_p, c_char_p, c_int, _FAILS],
    "unload": [None, c_void_p],
    "get_scratch": [c_int64, c_void_p],
    "call": [c_int, c_void_p, c_char_p, c_char_p, _FAILS],
    "queue": [c_int, c_void_p, c_char_p, _FAILS],
    "check": [c_int, c_void_p, _FAILS],
}


@cache
def _open() -> ctypes.CDLL:
    return ctypes.CDLL(str(_programs.find("libfuseboard.so", "app/python")))


@cache
def function(name: str) -> Any:
    """fb_python_NAME."""
    found = getattr(_open(), f"fb_python_{name}")
    found.restype, *found.argtypes = _PROTOTYPES[name]
    return found


def to_exception(failure: Any, invalid: type[Error] = Error) -> Error:
    """Frees the GError."""
    kinds: dict[int, type[Error]] = {INVALID: invalid, USAGE: InputError, REFUSED: NotTunedError}
    error = kinds.get(failure[0].code, Error)(failure[0].message.decode(errors="replace"))
    function("free_error")(failure)
    return error


def attempt(name: str, *arguments: object, invalid: type[Error] = Error) -> Any:
    """Calls a function that can fail."""
    failure = Failure()
    result = function(name)(*arguments, failure)
    if not result:
        raise to_exception(failure, invalid)
    return result


def _take_json(text: int) -> Any:
    try:
        return json.loads(ctypes.string_at(text))
    finally:
        function("free_text")(text)


def to_json(value: object) -> bytes:
    return json.dumps(value).encode()


@cache
def open_device(name: str) -> int:
    """It stays open for the life of the process."""
    device: int = attempt("open_device", name.encode())
    return device


def list_libraries(device: str) -> list[Path]:
    """NVIDIA's, as this process has loaded them."""
    description = _take_json(function("describe_device")(open_device(device)))
    return [Path(path) for path in description.get("libraries", [])]


@dataclass(frozen=True)
class Port:
    """An input or an output of a graph. Strides count elements."""

    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    weight: bool = False
    updates: str | None = None


def _read_ports(ports: Mapping[str, Any]) -> dict[str, Port]:
    return {
        name: Port(**port | {"shape": tuple(port["shape"]), "strides": tuple(port["strides"])})
        for name, port in ports.items()
    }


class Document:
    """A graph file in memory. One thread at a time may use it."""

    def __init__(self, path: Path) -> None:
        self.handle: int = attempt("open_graph", os.fsencode(path))
        weakref.finalize(self, function("close_graph"), self.handle).atexit = False
        self._describe()

    def _describe(self) -> None:
        description = _take_json(attempt("describe_graph", self.handle))
        self.dims: dict[str, float] = description["dims"]
        self.inputs = _read_ports(description["inputs"])
        self.outputs = _read_ports(description["outputs"])

    def fit(self, dims: Mapping[str, float], shapes: Mapping[str, Sequence[int]]) -> None:
        """Sets `dims`, and lets the other dimensions follow the inputs' `shapes`."""
        attempt("fit_graph", self.handle, to_json(dims), to_json(shapes))
        self._describe()

    def write(self, path: Path) -> None:
        attempt("write_graph", self.handle, os.fsencode(path))
