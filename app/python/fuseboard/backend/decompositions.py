"""Which ops PyTorch spells out in others before the importer sees them."""

from functools import cache
from typing import Any

import torch
from torch._decomp import core_aten_decompositions, get_decompositions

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


@cache
def choose_decompositions(trains: bool) -> dict[Any, Any]:
    names = ALWAYS + BACKWARD + (WITH_STATISTICS if trains else ())
    lacking = {op: rule for op, rule in core_aten_decompositions().items() if not _has_rule(op)}
    return lacking | dict(get_decompositions([getattr(torch.ops.aten, name) for name in names]))
