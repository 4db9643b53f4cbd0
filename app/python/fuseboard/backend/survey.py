"""Sorts a graph's nodes, at one set of shapes, by who can run them."""

import operator
from typing import Any

import torch
from torch.fx import Node, map_arg

from .archive import SCALAR_TYPES, Json, Unwritable, is_item, write_call
from .values import TensorType, evaluate_graph, list_tensors

aten = torch.ops.aten
MAX_RANK = 8
# Views that autograd does not know as such.
UNSAFE_VIEWS = aten._unsafe_view, aten.unsafe_split, aten.unsafe_split_with_sizes


def _gives_views(op: Any) -> bool:
    return bool(op.is_view) or op.overloadpacket in UNSAFE_VIEWS


class Survey:
    """`calls` has the nodes to offer to the importer, and `left` the others, with the reason.

    A reason of "" is not worth a warning. Items, numbers that are known, and the graph's inputs and
    constants are in neither.
    """

    def __init__(self, module: Any, bindings: dict[Any, Any]) -> None:
        self.module = module
        self.values = evaluate_graph(module.graph, bindings)
        self.order = {node: place for place, node in enumerate(module.graph.nodes)}
        self.calls: dict[Node, Json] = {}
        self.operands: dict[Node, list[Node]] = {}
        self.left: dict[Node, str] = {}
        devices = [t.device for value in self.values.values() for t in list_tensors(value)]
        self.device = next((d for d in devices if d.type == "cuda"), torch.device("cpu"))
        for node in module.graph.nodes:
            if node.op == "call_function" and not self.is_number(node):
                self.operands[node] = [n for n in node.all_input_nodes if not self.is_number(n)]
                if not is_item(node) and (reason := self._offer(node)) is not None:
                    self.left[node] = reason

    def is_number(self, node: Node) -> bool:
        return isinstance(self.values.get(node), int | float)

    def find_maker(self, node: Node) -> Node:
        """The node itself, or for an item the op that gives it."""
        return self.find_maker(node.all_input_nodes[0]) if is_item(node) else node

    def is_ours(self, node: Node) -> bool:
        return self.find_maker(node) in self.calls

    def is_view(self, node: Node) -> bool:
        """Whoever needs such a node takes the view, so no region has to give one."""
        return self.is_ours(node) and _gives_views(self.find_maker(node).target)

    def leave(self, node: Node, reason: str) -> None:
        """A call that the importer has refused."""
        del self.calls[node]
        self.left[node] = reason
        self.operands[node] = [n for n in node.all_input_nodes if not self.is_number(n)]

    def _simplify(self, node: Node) -> tuple[Any, Any, Any]:
        """The call, with numbers for sizes, and without what would hide a pattern."""
        args, kwargs = map_arg(
            (node.args, node.kwargs), lambda n: self.values[n] if self.is_number(n) else n
        )
        if node.target is aten.cat.default:
            # A Hugging Face cache starts as an empty tensor.
            parts = [part for part in args[0] if not self.values[part].is_empty]
            return node.target, (parts, *args[1:]), kwargs
        if node.target is aten.lift_fresh_copy.default and args[0].op == "get_attr":
            constant = operator.attrgetter(args[0].target)(self.module)
            if constant.ndim == 0:
                return aten.full.default, ([], constant.item()), {}
        if node.target is torch.ops.prims.convert_element_type.default:
            return aten._to_copy.default, args[:1], {}
        return node.target, args, kwargs

    def _object_to(self, tensor: TensorType) -> str | None:
        if tensor.is_empty:
            return ""
        if tensor.device != self.device:
            return f"it has a tensor on {tensor.device}"
        if tensor.dtype not in SCALAR_TYPES:
            return f"Fuseboard lacks {tensor.dtype}"
        return f"it has more than {MAX_RANK} axes" if len(tensor.shape) > MAX_RANK else None

    def _offer(self, node: Node) -> str | None:
        """Adds the node to `calls`, or says why not."""
        op: Any = node.target
        if not isinstance(op, torch._ops.OperatorBase) or "assert" in op.__name__:
            return ""
        if not isinstance(op, torch._ops.OpOverload):
            return "Fuseboard has no such op"
        if any(n not in self.values for n in (node, *node.all_input_nodes)):
            return "a shape or a number depends on the values in a tensor"
        # The importer's dropout would drop the same cells in each call. Its attention refuses any.
        if torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.__name__:
            return "it draws random numbers"
        results = list_tensors(self.values[node])
        if op._schema.is_mutable or not results:
            return "it is called for its effect"

        op, args, kwargs = self._simplify(node)
        operands: dict[Node, None] = {}
        map_arg((args, kwargs), lambda operand: operands.setdefault(operand, None))
        if not all(isinstance(self.values[operand], TensorType) for operand in operands):
            return "it takes what is no tensor"
        used = [self.values[item] for item in node.users if is_item(item)] or results
        for tensor in list_tensors((*used, *(self.values[operand] for operand in operands))):
            if (reason := self._object_to(tensor)) is not None:
                return reason
        try:
            self.calls[node] = write_call(op, args, kwargs)
        except Unwritable as error:
            return f"its argument {error} is not understood"
        self.operands[node] = list(operands)
        return None
