"""From a PyTorch model to a graph file, by way of torch.export and `fuseboard import`."""

import inspect
import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from . import _programs
from ._errors import Error
from ._graph import AnyPath, Graph


def _as_module(function: Callable[..., Any]) -> Any:
    import torch

    module = torch.nn.Module()
    module.forward = function
    return module


def _trace(model: Any, example_inputs: Any, dynamic_shapes: Any) -> Any:
    import torch

    if isinstance(model, torch.export.ExportedProgram):
        return model
    if example_inputs is None:
        raise TypeError("A model needs example_inputs: a tensor, a tuple or a dict.")
    args, kwargs = (), {}
    if isinstance(example_inputs, Mapping):
        kwargs = dict(example_inputs)
    else:
        args = (
            tuple(example_inputs) if isinstance(example_inputs, tuple | list) else (example_inputs,)
        )
    module = model if isinstance(model, torch.nn.Module) else _as_module(model)
    # A Hugging Face model would return its cache, which is no tensor.
    takes = inspect.signature(module.forward).parameters
    if hasattr(module, "config") and "use_cache" in takes and "use_cache" not in kwargs:
        kwargs["use_cache"] = False
        if isinstance(dynamic_shapes, dict):
            dynamic_shapes = dynamic_shapes | {"use_cache": None}
        elif isinstance(dynamic_shapes, tuple | list):
            dynamic_shapes = (*dynamic_shapes, None)
    return torch.export.export(module, args, kwargs, dynamic_shapes=dynamic_shapes)


def export(model: Any, example_inputs: Any, path: AnyPath, *, dynamic_shapes: Any = None) -> Graph:
    """Writes a model as the graph file `path`, with its weights in a file beside it.

    `model` is a module, a function of tensors or an ExportedProgram. `example_inputs` is a tensor,
    a tuple of arguments or a dict of keywords. `dynamic_shapes` is as torch.export takes it, and
    its extents become named dimensions. An op that cannot be imported draws a warning, and stands
    in the graph as a node with an error.
    """
    import torch

    graph = Graph(path)
    program = _trace(model, example_inputs, dynamic_shapes)
    if not graph.path.parent.is_dir():
        raise Error(f"{graph.path} cannot be written: there is no folder {graph.path.parent}.")
    # Beside the graph, since /tmp is often too small for a model.
    with tempfile.TemporaryDirectory(prefix=".fuseboard-", dir=graph.path.parent) as folder:
        archive = Path(folder, "model.pt2")
        torch.export.save(program, archive)
        report = _programs.run("import", archive, "-o", graph.path)
    if not report.get("files"):
        _programs.require(report)
    if messages := _programs.list_messages(report, "error", "warning"):
        warnings.warn("\n".join(messages), stacklevel=2)
    return graph


def _choose_path(model: Any) -> Path:
    """Where the editor puts models too. An earlier graph may have been edited, so it stays."""
    data = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share"
    folder = Path(data, "fuseboard/models")
    name = getattr(model, "__name__", type(model).__name__).strip("<>")
    stems = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    folder.mkdir(parents=True, exist_ok=True)
    return next(path for stem in stems if not (path := folder / f"{stem}.fuse.json").exists())


def _is_notebook() -> bool:
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")


def show(
    model: Any,
    example_inputs: Any = None,
    path: AnyPath | None = None,
    *,
    dynamic_shapes: Any = None,
) -> Graph:
    """Exports a model and opens it in the editor, without waiting for the window to close.

    The arguments are those of `export`, and `model` may also be a graph file. Without `path` the
    graph goes to ~/.local/share/fuseboard/models. In a notebook no window opens: the result shows
    as the graph's picture. Without the editor, a warning says how to get it.
    """
    if isinstance(model, str | os.PathLike):
        graph = Graph(model)
        if not graph.path.is_file():
            raise Error(f"There is no file {graph.path}.")
    else:
        path = path or _choose_path(model)
        graph = export(model, example_inputs, path, dynamic_shapes=dynamic_shapes)
    if _is_notebook():
        return graph
    if editor := _programs.find_editor():
        subprocess.Popen([editor, graph.path], stdin=subprocess.DEVNULL, start_new_session=True)
    else:
        warnings.warn(
            f"The graph is in {graph.path}, but fuseboard-editor is not on the PATH. It needs GTK, "
            "so pip does not bring it. In a checkout of Fuseboard, `./dev run GRAPH` builds and "
            "opens it, and `./dev package` makes a .deb of it.",
            stacklevel=2,
        )
    return graph
