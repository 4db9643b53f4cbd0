"""The backend of `torch.compile(model, backend="fuseboard")`.

AOTAutograd gives graphs of ATen ops, for the forward and the backward pass. For each set of shapes,
such a graph is cut into regions that `fuseboard import` takes, and PyTorch runs the rest.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from functorch.compile import min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd

from .attention import keep_attention_whole
from .decompositions import choose_decompositions
from .program import Program
from .region import Options

__all__ = ["compile_graph"]


def compile_graph(
    module: Any,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Any:
    """Compiles what TorchDynamo has captured.

    `options` may have "engines" and "quick", as `fuseboard.load` takes them, and "prepare": False
    to work out nothing from the parameters ahead of a call. `mode` is Inductor's, and is ignored.
    """
    chosen = Options.read(options or {})
    trains = torch.is_grad_enabled() and any(
        getattr(example, "requires_grad", False) for example in example_inputs
    )

    def compiler(has_weights: bool) -> Callable[[Any, Any], Program]:
        return lambda graph, examples: Program(graph, chosen, has_weights)

    keep_attention_whole(module)
    return aot_autograd(
        inference_compiler=compiler(chosen.prepare),
        fw_compiler=compiler(False),
        bw_compiler=compiler(False),
        partition_fn=min_cut_rematerialization_partition,
        decompositions=choose_decompositions(trains),
    )(module, example_inputs)
