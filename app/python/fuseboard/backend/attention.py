"""Keeps attention one op, with one backward op, on every device.

PyTorch would pick one of its own kernels, whose ops differ in what they save for the backward pass.
"""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention

_OPERANDS = "Tensor query, Tensor key, Tensor value, Tensor? attn_mask"
_SETTINGS = "bool is_causal, float? scale, bool enable_gqa"

_library = torch.library.Library("fuseboard", "DEF")
_library.define(f"attention({_OPERANDS}, {_SETTINGS}) -> Tensor")
_library.define(
    f"attention_backward(Tensor grad_output, bool by_mask, {_OPERANDS}, {_SETTINGS}) -> Tensor[]"
)


def _forward(
    query: Any, key: Any, value: Any, mask: Any, causal: bool, scale: Any, gqa: bool
) -> Any:
    return scaled_dot_product_attention(
        query, key, value, mask, is_causal=causal, scale=scale, enable_gqa=gqa
    )


def _describe_backward(grad_output: Any, by_mask: bool, *args: Any) -> list[Any]:
    return [torch.empty_like(operand) for operand in args[: 3 + by_mask]]


def _backward(grad_output: Any, by_mask: bool, *args: Any) -> list[Any]:
    operands, rest = args[: 3 + by_mask], args[3 + by_mask :]
    pull_back = torch.func.vjp(lambda *given: _forward(*given, *rest), *operands)[1]
    results = _describe_backward(grad_output, by_mask, *args)
    return [to.copy_(found) for to, found in zip(results, pull_back(grad_output), strict=True)]


def _save(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.save_for_backward(*inputs[:4])
    ctx.settings = inputs[4:]


def _differentiate(ctx: Any, grad_output: Any) -> tuple[Any, ...]:
    found = torch.ops.fuseboard.attention_backward(
        grad_output, ctx.needs_input_grad[3], *ctx.saved_tensors, *ctx.settings
    )
    return (*found, *[None] * (len(ctx.needs_input_grad) - len(found)))


# The first two run only where the op is left to PyTorch.
_library.impl("attention", _forward, "CompositeExplicitAutograd")
_library.impl("attention_backward", _backward, "CompositeExplicitAutograd")
torch.library.register_fake("fuseboard::attention", _forward, lib=_library)
torch.library.register_fake("fuseboard::attention_backward", _describe_backward, lib=_library)
torch.library.register_autograd(
    "fuseboard::attention", _differentiate, setup_context=_save, lib=_library
)


def attend(
    query: Any,
    key: Any,
    value: Any,
    attn_mask: Any = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Any:
    operands = [query, key, value, attn_mask]
    if dropout_p != 0:
        return scaled_dot_product_attention(
            *operands, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
        )
    if torch.is_autocast_enabled(query.device.type):
        narrow = torch.get_autocast_dtype(query.device.type)
        casts = torch.float32, torch.float16, torch.bfloat16
        operands = [x.to(narrow) if x is not None and x.dtype in casts else x for x in operands]
    scale = None if scale is None else float(scale)
    return torch.ops.fuseboard.attention(*operands, bool(is_causal), scale, bool(enable_gqa))


def keep_attention_whole(module: Any) -> None:
    """Changes TorchDynamo's graph, and the graphs inside it."""
    for part in module.modules():
        if isinstance(part, torch.fx.GraphModule):
            for node in part.graph.nodes:
                if node.target is scaled_dot_product_attention:
                    node.target = attend
            part.recompile()
