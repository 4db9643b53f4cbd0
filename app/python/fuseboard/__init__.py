"""Fuseboard's graphs from Python: export a model, edit it, and run the tuned graph on your tensors.

    fuseboard.show(model, example_inputs)
    f = fuseboard.load("edited.fuse.json")
    y = f(x=x)["y"]
    fast = torch.compile(model, backend="fuseboard")

docs/python.md is the manual.
"""

from ._errors import Error, FallbackWarning, InputError, OutOfRangeError
from ._export import export, show
from ._function import Function, load
from ._graph import Graph
from ._library import Port

__all__ = [
    "Error",
    "FallbackWarning",
    "Function",
    "Graph",
    "InputError",
    "OutOfRangeError",
    "Port",
    "export",
    "load",
    "show",
]
