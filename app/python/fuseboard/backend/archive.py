"""Writes ATen nodes as a .pt2 file without weights, as far as `fuseboard import` reads one.

torch.export would trace them again, which takes seconds for each region and set of shapes.
"""

import json
import math
import operator
import zipfile
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

from .values import TensorType

SCALAR_TYPES = {
    torch.uint8: 1,
    torch.int8: 2,
    torch.int32: 4,
    torch.int64: 5,
    torch.float16: 6,
    torch.float32: 7,
    torch.float64: 8,
    torch.bool: 12,
    torch.bfloat16: 13,
    torch.float8_e4m3fn: 29,
    torch.float8_e5m2: 30,
}
STRIDED = 7
Json = dict[str, Any]


class Unwritable(Exception):
    """The file has no form for an argument."""


def _tensor(node: Node) -> Json:
    return {"as_tensor": {"name": node}}


def _number(value: float) -> float | str:
    return value if math.isfinite(value) else str(value)


def _list(values: Sequence[Any]) -> Json:
    if all(isinstance(value, int | float) for value in values):
        kind = "as_floats" if any(isinstance(value, float) for value in values) else "as_ints"
        return {kind: [_number(value) for value in values]}
    if all(isinstance(value, Node) for value in values):
        return {"as_tensors": [{"name": value} for value in values]}
    if all(value is None or isinstance(value, Node) for value in values):
        return {"as_optional_tensors": [_argument(value) for value in values]}
    raise Unwritable(values)


def _argument(value: Any) -> Json:
    match value:
        case Node():
            return _tensor(value)
        case None | torch.device() | torch.memory_format():
            return {"as_none": True}
        case bool():
            return {"as_bool": value}
        case int():
            return {"as_int": value}
        case float():
            return {"as_float": _number(value)}
        case str():
            return {"as_string": value}
        case torch.dtype():
            return {"as_scalar_type": SCALAR_TYPES.get(value, 0)}
        case torch.strided:
            return {"as_layout": STRIDED}
        case list() | tuple():
            return _list(value)
    raise Unwritable(value)


def is_item(node: Node) -> bool:
    """Whether it picks one of another node's results."""
    return node.target is operator.getitem


def write_call(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Json:
    names = [argument.name for argument in op._schema.arguments]
    named = [*zip(names, args, strict=False), *kwargs.items()]
    inputs = [{"name": name, "arg": _argument(value)} for name, value in named]
    return {"target": f"torch.ops.{op}", "inputs": inputs}


def _write_node(node: Node, name: str, call: Json, value: Any) -> Json:
    """Each is a module of its own, so that the importer's messages carry its name."""
    outputs = [_tensor(node)]
    if isinstance(value, tuple):
        items = {item.args[1]: _tensor(item) for item in node.users}
        unused = [{"as_tensor": {"name": f"{name}.{i}"}} for i in range(len(value))]
        outputs = [items.get(i, output) for i, output in enumerate(unused)]
    stack = f"L,,Region;{name},{name},Op"
    return call | {"outputs": outputs, "metadata": {"nn_module_stack": stack}}


def _write_type(value: TensorType) -> Json:
    return {
        "dtype": SCALAR_TYPES.get(value.dtype, 0),
        "sizes": [{"as_int": extent} for extent in value.shape],
        "strides": [{"as_int": stride} for stride in value.strides],
    }


def _name_nodes(inputs: Sequence[Node], calls: Collection[Node]) -> dict[Node, str]:
    """By their place, so that the regions of equal layers are equal, and are tuned once."""
    items = [item for node in calls for item in node.users if is_item(item)]
    stems = dict.fromkeys(inputs, "input") | {
        node: node.name.rstrip("_0123456789") for node in (*calls, *items)
    }
    return {node: f"{stem}_{place}" for place, (node, stem) in enumerate(stems.items())}


def write_archive(
    path: Path,
    inputs: Sequence[Node],
    calls: Mapping[Node, Json],
    outputs: Sequence[Node],
    values: Mapping[Node, Any],
) -> dict[Node, str]:
    """Returns the names that the nodes have in it."""
    names = _name_nodes(inputs, calls)
    graph = {
        "inputs": [_tensor(node) for node in inputs],
        "nodes": [
            _write_node(node, names[node], call, values[node]) for node, call in calls.items()
        ],
        "outputs": [_tensor(node) for node in outputs],
        "tensor_values": {
            name: _write_type(values[node])
            for node, name in names.items()
            if isinstance(values[node], TensorType)
        },
    }
    signature = {
        "input_specs": [{"user_input": {"arg": _tensor(node)}} for node in inputs],
        "output_specs": [{"user_output": {"arg": _tensor(node)}} for node in outputs],
    }
    module = {"graph": graph, "signature": signature}
    with zipfile.ZipFile(path, "w") as archive:
        program = {"schema_version": {"major": 8}, "graph_module": module}
        archive.writestr("model/models/model.json", json.dumps(program, default=names.get))
        archive.writestr("model/data/weights/model_weights_config.json", '{"config": {}}')
    return names
