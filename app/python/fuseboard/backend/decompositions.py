"""Which ops PyTorch spells out in others before the importer sees them."""

from functools import cache
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.fx.experimental.symbolic_shapes import statically_known_true

from .. import _library

# PyTorch counts these among its core ops, but can spell them out too.
BACKWARD = (
    "embedding_dense_backward",
    "native_batch_norm_backward",
    "native_group_norm_backward",
    "native_layer_norm_backward",
)
# The importer gives their first result alone, and the backward pass needs the others.
WITH_STATISTICS = (
    "_fused_rms_norm",
    "_native_batch_norm_legit",
    "_native_batch_norm_legit_no_training",
    "_weight_norm_interface",
    "log_sigmoid_forward",
    "native_batch_norm",
    "native_group_norm",
    "native_layer_norm",
    "nll_loss2d_forward",
    "nll_loss_forward",
)
# It gives the running statistics their next values, also without gradients.
ALWAYS = ("_native_batch_norm_legit_functional",)


def _has_rule(op: Any) -> bool:
    return bool(_library.function("has_rule")(op.overloadpacket.__name__.encode()))


def _as_strided(x: Any, size: Any, stride: Any, offset: Any = None) -> Any:
    """The importer knows no storage, and so no offset but the operand's own."""
    if offset is None or not statically_known_true(offset == x.storage_offset()):
        return NotImplemented
    return x.as_strided(size, stride)


def _as_strided_scatter(x: Any, source: Any, size: Any, stride: Any, offset: Any = None) -> Any:
    """One that replaces all of x, as in the gradient of a global pooling of channels_last."""
    if not (
        x.is_contiguous()
        and statically_known_true(x.storage_offset() == 0)
        and statically_known_true(x.numel() == source.numel())
        and (offset is None or statically_known_true(offset == 0))
        and x.new_empty_strided(size, stride).is_contiguous()
    ):
        return NotImplemented
    return source.reshape(x.shape).clone(memory_format=torch.contiguous_format)


OWN = {
    torch.ops.aten.as_strided.default: _as_strided,
    torch.ops.aten.as_strided_scatter.default: _as_strided_scatter,
}


@cache
def choose_decompositions(trains: bool) -> dict[Any, Any]:
    names = ALWAYS + BACKWARD + (WITH_STATISTICS if trains else ())
    lacking = {op: rule for op, rule in core_aten_decompositions().items() if not _has_rule(op)}
    chosen = get_decompositions([getattr(torch.ops.aten, name) for name in names])
    return lacking | dict(chosen) | OWN
