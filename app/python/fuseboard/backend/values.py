"""What the nodes of a graph give, once its symbolic sizes have numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node

SYMBOLIC = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


class Unknown(Exception):
    """A size or a number depends on the values in a tensor."""


@dataclass(frozen=True)
class TensorType:
    dtype: Any
    device: Any
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def overlaps(self) -> bool:
        reach = 1
        for stride, extent in sorted(zip(self.strides, self.shape, strict=True)):
            if extent > 1 and stride < reach:
                return True
            reach += (extent - 1) * stride
        return False

    @property
    def is_dense(self) -> bool:
        """Without gaps or repeats, in whatever order of axes."""
        step = 1
        for stride, extent in sorted(zip(self.strides, self.shape, strict=True)):
            if extent > 1 and stride != step:
                return False
            step *= extent
        return True


class Symbols:
    """Reads the graph's symbols from a call's arguments."""

    def __init__(self, graph: Graph) -> None:
        # For each, its argument, and for a tensor "size" or "stride" with the axis.
        self._sources: dict[Any, tuple[int, str | None, int]] = {}
        for place, node in enumerate(graph.find_nodes(op="placeholder")):
            value = node.meta.get("val")
            self._add(value, (place, None, 0))
            if isinstance(value, torch.Tensor) and value.layout == torch.strided:
                for axis in range(value.ndim):
                    self._add(value.size(axis), (place, "size", axis))
                    self._add(value.stride(axis), (place, "stride", axis))

    def _add(self, value: Any, source: tuple[int, str | None, int]) -> None:
        symbol = value.node.expr if isinstance(value, torch.SymInt) else None
        # One that depends on values, and so has no hint, could differ in every call.
        if isinstance(symbol, sympy.Symbol) and value.node.has_hint():
            self._sources.setdefault(symbol, source)

    def read(self, args: Sequence[Any]) -> tuple[int, ...]:
        return tuple(
            getattr(args[place], method)(axis) if method else args[place]
            for place, method, axis in self._sources.values()
        )

    def bind(self, numbers: tuple[int, ...]) -> dict[Any, Any]:
        return dict(zip(self._sources, map(sympy.Integer, numbers), strict=True))


def evaluate_graph(graph: Graph, bindings: dict[Any, Any]) -> dict[Node, Any]:
    """For each node that is known: a TensorType, a number, None, or a tuple of those."""
    numbers: dict[Any, Any] = {}

    def evaluate(value: Any) -> Any:
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            shape, strides = evaluate(value.shape), evaluate(value.stride())
            return TensorType(value.dtype, value.device, shape, strides)
        if isinstance(value, tuple | list):
            return tuple(map(evaluate, value))
        if value is None or isinstance(value, int | float):
            return value
        if type(value) not in SYMBOLIC:
            raise Unknown
        expression = value.node.expr
        if expression not in numbers:
            numbers[expression] = expression.xreplace(bindings)
        if getattr(numbers[expression], "free_symbols", None):
            raise Unknown
        return SYMBOLIC[type(value)](numbers[expression])

    values = {}
    for node in graph.nodes:
        try:
            values[node] = evaluate(node.meta.get("val"))
        except Unknown:
            continue
    return values


def list_tensors(value: Any) -> list[TensorType]:
    parts = value if isinstance(value, tuple) else (value,)
    return [part for part in parts if isinstance(part, TensorType)]
