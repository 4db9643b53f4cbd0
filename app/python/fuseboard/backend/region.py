"""A part of a graph that Fuseboard runs."""

import json
import re
import shutil
import tempfile
import weakref
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import torch
from torch.fx import Node

from .. import _programs
from .._arrays import on_device
from .._function import check_engines
from .._library import Document
from .._plan import Plan, make_plan
from .archive import write_archive
from .partition import Cut
from .survey import Survey
from .values import TensorType


@dataclass(frozen=True)
class Options:
    engines: str = "fastest"
    quick: bool = False
    prepare: bool = True

    @classmethod
    def read(cls, options: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(cls)]
        for name in options.keys() - known:
            raise ValueError(f"Fuseboard has no option {name}. It has {', '.join(known)}.")
        check_engines(options.get("engines", cls.engines))
        return cls(**options)


class Refused(Exception):
    """The importer does not take the nodes in `reasons`."""

    def __init__(self, reasons: dict[Node, str]) -> None:
        self.reasons = reasons


def _blame(report: Mapping[str, Any], by_name: Mapping[str, Node]) -> dict[Node, str]:
    """An error that names no node counts against all."""
    messages = _programs.list_messages(report, "error")
    reasons = {}
    for message in messages:
        found = re.match(r"(\w+)\S*: (?:\S+ is not imported: )?(.*?)\.?$", message)
        if found and found[1] in by_name:
            reasons[by_name[found[1]]] = found[2]
    return reasons or dict.fromkeys(by_name.values(), messages[0].rstrip("."))


def _place(node: dict[str, Any], tensor: TensorType) -> None:
    """So that PyTorch's tensor is read where it lies, or gets the strides that its views expect."""
    attrs = node.setdefault("attrs", {})
    attrs["layout"] = "row_major"
    if tensor.shape and not tensor.overlaps:
        del attrs["layout"]
        attrs["strides"] = [max(stride, 1) for stride in tensor.strides]


class Region:
    """Imports a cut, or raises Refused. It is tuned in its first call."""

    def __init__(self, survey: Survey, cut: Cut, weights: Collection[Node], options: Options):
        if gapped := [node for node in cut.outputs if not survey.values[node].is_dense]:
            raise Refused(dict.fromkeys(gapped, "its result has gaps"))
        self._options, self._device = options, str(survey.device)
        self._scalars = [i for i, node in enumerate(cut.outputs) if not survey.values[node].shape]
        self._plan: Plan | None = None
        calls = {node: survey.calls[node] for node in cut.nodes if node in survey.calls}
        # The importer's tables of constants lie there until the plan has loaded them.
        self._folder = Path(tempfile.mkdtemp(prefix="fuseboard-"))
        self._clean_up = weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        archive, path = self._folder / "region.pt2", self._folder / "region.fuse.json"
        names = write_archive(archive, cut.inputs, calls, cut.outputs, survey.values)
        report = _programs.run("import", archive, "-o", path)
        if not report["ok"]:
            raise Refused(_blame(report, {names[node]: node for node in calls}))
        graph = json.loads(path.read_bytes())
        inputs = {names[node]: node for node in cut.inputs}
        self._adapt(graph, survey, inputs, iter(cut.outputs), weights)
        path.write_text(json.dumps(graph))
        self._document = Document(path)
        self._names = [name for name in inputs if name in self._document.inputs]
        self.inputs = [inputs[name] for name in self._names]

    @staticmethod
    def _adapt(
        graph: dict[str, Any],
        survey: Survey,
        inputs: Mapping[str, Node],
        outputs: Iterator[Node],
        weights: Collection[Node],
    ) -> None:
        graph["tf32"] = torch.backends.cuda.matmul.fp32_precision == "tf32"
        for node in graph["nodes"]:
            if node["op"] == "output":
                _place(node, survey.values[next(outputs)])
            elif node["op"] == "input" and node["id"] in inputs:
                _place(node, survey.values[inputs[node["id"]]])
                node["attrs"]["weight"] = inputs[node["id"]] in weights

    def run(self, *tensors: Any) -> list[Any]:
        if self._plan is None:
            examples = dict(zip(self._names, tensors, strict=True))
            arrays, options = on_device(self._device, True), self._options
            self._plan = make_plan(self._document, examples, arrays, options.engines, options.quick)
            self._clean_up()
            del self._document
        results = self._plan(tensors)
        for place in self._scalars:
            results[place].squeeze_(0)
        return results
