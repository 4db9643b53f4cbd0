"""A graph as a function of arrays."""

import difflib
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._errors import InputError
from ._graph import AnyPath, Graph
from ._library import Document, Port

if TYPE_CHECKING:
    from ._arrays import Arrays
    from ._plan import Plan

ENGINES = "fastest", "cudnn", "cudnn-only"
# Those of a GPU are all kept, since a captured CUDA graph may use them.
MOST_CPU_PLANS = 32


def check_engines(engines: str) -> str:
    if engines not in ENGINES:
        raise ValueError(f"engines is {engines!r}, but must be one of {', '.join(ENGINES)}.")
    return engines


def _name_device(device: object) -> str:
    name = str(device)
    if name == "cuda":
        import torch

        return f"cuda:{torch.cuda.current_device() if torch.cuda.is_available() else 0}"
    if name != "cpu" and not (name.startswith("cuda:") and name[5:].isdecimal()):
        raise ValueError(f"device is {name!r}, but must be cpu, cuda or cuda:N.")
    return name


class Function(Graph):
    """A graph that can be called. `load` makes one.

    `inputs` and `outputs` describe its tensors by name, and `dims` has its named dimensions, all as
    they are before any argument has changed a dimension.
    """

    def __init__(
        self,
        path: AnyPath,
        *,
        weights: Mapping[str, Any] | None = None,
        dims: Mapping[str, float] | None = None,
        device: object = None,
        engines: str = "fastest",
        quick: bool = False,
    ) -> None:
        from ._arrays import adopt

        super().__init__(path)
        self._adopt = adopt
        self._engines, self._quick = check_engines(engines), quick
        self._device = None if device is None else _name_device(device)
        self._fixed_dims = {name: float(value) for name, value in (dims or {}).items()}
        self._document = Document(self.path)
        for name in self._fixed_dims.keys() - self._document.dims.keys():
            known = ", ".join(self._document.dims) or "none"
            raise InputError(f"The graph has no dimension {name}. It has {known}.")
        if dims:
            self._document.fit(self._fixed_dims, {})
        self.inputs: Mapping[str, Port] = self._document.inputs
        self.outputs: Mapping[str, Port] = self._document.outputs
        self.dims: Mapping[str, float] = self._document.dims
        self._positional = [name for name, port in self.inputs.items() if not port.weight]
        self._weights = {
            name: adopt(name, value)
            for name, value in (weights or {}).items()
            if name in self.inputs
        }
        if weights and not self._weights:
            raise InputError(f"No key of weights is an input's name. {self._list_inputs()}")
        self._plans: dict[tuple[Any, ...], tuple[Plan, list[Any]]] = {}
        self._cpu_keys: list[tuple[Any, ...]] = []
        self._lock = threading.Lock()

    def __call__(self, /, *args: Any, **inputs: Any) -> dict[str, Any]:
        """Runs the graph, and returns its outputs by id.

        Keywords are the inputs' flat names, and positional arguments stand for those that are no
        weights, in order. An input that is left out keeps its fill. Named dimensions follow the
        arguments' shapes. NumPy arrays give NumPy arrays, and tensors give tensors, with no
        gradient. An input that the graph `updates` is changed in place.

        On a GPU the work is queued on the current stream. The first call for each set of shapes
        tunes, unless the cache has the plan, and later ones can be captured in a CUDA graph.
        """
        if args:
            inputs = self._name_arguments(args, inputs)
        values = []
        marks: list[Any] = []
        for name, given in inputs.items():
            value = self._adopt(name, given)
            values.append(value)
            marks += name, value.shape, type(value.dtype), value.dtype, getattr(value, "device", "")
        key = tuple(marks)
        plan, weights = self._plans.get(key) or self._add_plan(
            key, dict(zip(inputs, values, strict=True))
        )
        return dict(zip(plan.output_names, plan(values + weights), strict=True))

    def check(self) -> None:
        """Waits for the calls so far, and raises OutOfRangeError if one had an index out of range.

        A GPU clamps such an index, and the next call of the same shapes raises too. On the CPU the
        call itself does.
        """
        for plan, _ in list(self._plans.values()):
            plan.check()

    def refresh(self) -> None:
        """Prepares the weights again in the next call.

        That happens by itself when PyTorch knows of the change. It does not after a write through
        `.data`, or by another library.
        """
        for plan, _ in list(self._plans.values()):
            plan.forget_weights()

    def __repr__(self) -> str:
        arguments = ", ".join(self._positional)
        return f"<fuseboard.Function {self.path.name}: ({arguments}) -> {', '.join(self.outputs)}>"

    def _list_inputs(self) -> str:
        names = sorted(self.inputs, key=lambda name: self.inputs[name].weight)
        more = f" and {len(names) - 8} more" if len(names) > 8 else ""
        return f"The inputs are {', '.join(names[:8]) or 'none'}{more}."

    def _name_arguments(self, args: tuple[Any, ...], inputs: dict[str, Any]) -> dict[str, Any]:
        named = dict(zip(self._positional, args, strict=False))
        if len(named) < len(args):
            raise InputError(f"There are {len(args)} positional arguments, but {self!r}.")
        for name in named.keys() & inputs.keys():
            raise InputError(f"{name} is given twice: by its position and by its name.")
        return named | inputs

    def _choose_arrays(self, examples: Mapping[str, Any]) -> "Arrays":
        """The results are like the first argument."""
        from ._arrays import find_arrays, on_device

        for name, value in examples.items():
            arrays = find_arrays(name, value)
            if self._device in (None, arrays.device):
                return arrays
            raise InputError(f"{name} is on {arrays.device}, but the graph runs on {self._device}.")
        return on_device(self._device or "cpu", self._device not in (None, "cpu"))

    def _add_plan(self, key: tuple[Any, ...], given: dict[str, Any]) -> tuple["Plan", list[Any]]:
        from ._plan import make_plan

        for name in given.keys() - self.inputs.keys():
            similar = difflib.get_close_matches(name, self.inputs, 1)
            hint = f"Did you mean {similar[0]}?" if similar else self._list_inputs()
            raise InputError(f"The graph has no input {name}. {hint}")
        weights = {name: value for name, value in self._weights.items() if name not in given}
        examples = given | weights
        arrays = self._choose_arrays(examples)
        with self._lock:
            if key in self._plans:
                return self._plans[key]
            shapes = {name: tuple(value.shape) for name, value in examples.items()}
            self._document.fit(self._fixed_dims, shapes)
            plan = make_plan(self._document, examples, arrays, self._engines, self._quick)
            self._plans[key] = plan, list(weights.values())
            if arrays.device == "cpu":
                self._cpu_keys.append(key)
            if len(self._cpu_keys) > MOST_CPU_PLANS:
                del self._plans[self._cpu_keys.pop(0)]
            return self._plans[key]


def load(
    path: AnyPath,
    *,
    weights: Mapping[str, Any] | None = None,
    dims: Mapping[str, float] | None = None,
    device: object = None,
    engines: str = "fastest",
    quick: bool = False,
) -> Function:
    """Reads a graph file, and returns it as a function: `load(path)(x=x)["y"]`.

    Args:
        path: the graph file.
        weights: tensors that every call gets, by flat name, such as a model's `state_dict()`. They
            are not copied, and keys that are no input are passed over.
        dims: values for named dimensions, which then do not follow the arguments.
        device: "cpu", "cuda" or "cuda:N". By default it is that of the arguments.
        engines: who may run a group on a GPU: "fastest", "cudnn" or "cudnn-only".
        quick: on a GPU, takes each group's first verified candidate, without tuning.
    """
    return Function(path, weights=weights, dims=dims, device=device, engines=engines, quick=quick)
