"""Cuts a graph into regions, between which PyTorch runs the nodes that are left to it."""

from dataclasses import dataclass

from torch.fx import Node

from .survey import Survey


@dataclass(frozen=True)
class Cut:
    """The nodes of a region in their order, with the views that they read."""

    inputs: tuple[Node, ...]
    nodes: tuple[Node, ...]
    outputs: tuple[Node, ...]


def _find_base(survey: Survey, node: Node) -> Node:
    while survey.is_view(node):
        node = survey.operands[node][0]
    return node


def _list_bases(survey: Survey, node: Node) -> list[Node]:
    operands = survey.operands.get(node, node.all_input_nodes)
    return [_find_base(survey, operand) for operand in operands]


def _has_effect(node: Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    return bool(schema and schema.is_mutable)


def _order_steps(survey: Survey) -> list[Node | set[Node]]:
    """A region goes on until it needs a result of PyTorch's that had to wait for it.

    PyTorch's nodes keep their order, and so draw the random numbers that they would without us.
    """
    steps: list[Node | set[Node]] = []
    region: set[Node] = set()
    waiting: dict[Node, None] = {}

    def close() -> None:
        steps.extend([set(region), *waiting])
        region.clear()
        waiting.clear()

    for node in survey.operands:
        if survey.is_view(node):
            continue
        bases = _list_bases(survey, node)
        if survey.is_ours(node):
            if any(base in waiting for base in bases):
                close()
            region.add(node)
        elif _has_effect(node):
            close()
            steps.append(node)
        elif waiting or any(base in region for base in bases):
            waiting[node] = None
        else:
            steps.append(node)
    close()
    return steps


def _cut_out(survey: Survey, outputs: list[Node], members: set[Node]) -> Cut:
    inputs: set[Node] = set()
    nodes: set[Node] = set()
    pending = list(outputs)
    while pending:
        node = pending.pop()
        if node not in members and not survey.is_view(node):
            inputs.add(node)
        elif node not in nodes:
            nodes.add(node)
            pending += survey.operands[node]
    place = survey.order.__getitem__
    return Cut(*(tuple(sorted(part, key=place)) for part in (inputs, nodes, outputs)))


def partition(survey: Survey) -> list[Node | Cut]:
    """The steps in their order. Views are not among them."""
    needed = set(_list_bases(survey, survey.module.graph.output_node()))
    steps: list[Node | Cut] = []
    for step in reversed(_order_steps(survey)):
        if isinstance(step, Node):
            steps.append(step)
            needed.update(_list_bases(survey, step))
        elif outputs := [node for node in step if node in needed]:
            steps.append(cut := _cut_out(survey, outputs, step))
            needed.update(cut.inputs)
    return steps[::-1]
