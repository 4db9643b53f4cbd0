"""One of AOTAutograd's graphs, as regions and PyTorch's ops."""

import operator
import warnings
from collections.abc import Callable, Collection, Sequence
from typing import Any

import torch
from torch._guards import TracingContext
from torch.fx import Graph, GraphModule, Node, map_arg

from .._errors import FallbackWarning
from .partition import Cut, partition
from .region import Options, Refused, Region
from .survey import Survey
from .values import Symbols

# For a graph on the CPU. Those of a GPU are all kept, since a captured CUDA graph may use them.
MOST_SIZES = 32


def _import_regions(
    survey: Survey, weights: Collection[Node], options: Options
) -> tuple[list[Node | Cut], dict[Cut, Region]]:
    """Only the importer knows what it takes, so the graph is cut again until it refuses nothing."""
    regions: dict[Cut, Region] = {}
    while True:
        steps = partition(survey)
        refused: dict[Node, str] = {}
        for step in steps:
            if isinstance(step, Cut) and step not in regions:
                try:
                    regions[step] = Region(survey, step, weights, options)
                except Refused as refusal:
                    refused |= refusal.reasons
        if not refused:
            return steps, regions
        for node, reason in refused.items():
            survey.leave(node, reason)


def _as_function(region: Region) -> Callable[..., list[Any]]:
    def run_region(*tensors: Any) -> list[Any]:
        return region.run(*tensors)

    return run_region


def _assemble(survey: Survey, steps: Sequence[Node | Cut], regions: dict[Cut, Region]) -> Any:
    graph = Graph()
    made: dict[Node, Any] = {}

    def get(node: Node) -> Any:
        """Constants and views are made when they are first needed."""
        if survey.is_number(node):
            return survey.values[node]
        if node not in made:
            made[node] = graph.node_copy(node, get)
        return made[node]

    for node in survey.module.graph.find_nodes(op="placeholder"):
        made[node] = graph.placeholder(node.name)
    for step in steps:
        if isinstance(step, Node):
            get(step)
            continue
        region = regions[step]
        results = graph.call_function(_as_function(region), tuple(map(get, region.inputs)))
        for place, node in enumerate(step.outputs):
            made[node] = graph.call_function(operator.getitem, (results, place))
    graph.output(map_arg(survey.module.graph.output_node().args[0], get))
    return GraphModule(survey.module, graph)


def _is_static(value: object) -> bool:
    """TorchDynamo marks a module's buffers."""
    return isinstance(value, torch.nn.Parameter) or hasattr(value, "_dynamo_static_input_type")


class Program:
    """Compiles the graph for each set of shapes when it first sees them."""

    def __init__(self, module: Any, options: Options, has_weights: bool) -> None:
        self._module, self._options, self._has_weights = module, options, has_weights
        self._written = (
            TracingContext.get().fw_metadata.mutated_inp_runtime_indices if has_weights else []
        )
        self._symbols = Symbols(module.graph)
        self._sizes: dict[tuple[int, ...], Any] = {}
        self._told: set[str] = set()
        # AOTAutograd then passes the arguments as one list.
        self._boxed_call = True

    def __call__(self, args: list[Any]) -> Any:
        numbers = self._symbols.read(args)
        return (self._sizes.get(numbers) or self._compile(numbers, args))(*args)

    def _compile(self, numbers: tuple[int, ...], args: Sequence[Any]) -> Any:
        graph = self._module.graph
        survey = Survey(self._module, self._symbols.bind(numbers))
        weights = set(graph.find_nodes(op="get_attr"))
        if self._has_weights:
            for place, node in enumerate(graph.find_nodes(op="placeholder")):
                if _is_static(args[place]) and place not in self._written:
                    weights.add(node)
        forward = _assemble(survey, *_import_regions(survey, weights, self._options)).forward
        self._tell(survey)
        if survey.device.type == "cpu" and len(self._sizes) >= MOST_SIZES:
            del self._sizes[next(iter(self._sizes))]
        self._sizes[numbers] = forward
        return forward

    def _tell(self, survey: Survey) -> None:
        lines = {f"  {node.target}: {why}" for node, why in survey.left.items() if why} - self._told
        if lines:
            self._told |= lines
            message = "\n".join(["Fuseboard leaves these ops to PyTorch:", *sorted(lines)])
            warnings.warn(message, FallbackWarning, stacklevel=2)
