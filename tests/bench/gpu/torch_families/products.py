"""Matrix products. A weight is tried in both layouts."""

from functools import partial

import torch
import torch.nn.functional as F
from forms import both, compiled, eager


def multiply(t, d, b):
    if d["then"] == "nothing":
        return t["a"] @ b
    y = torch.addmm(t["bias"], t["a"], b) if b.dim() == 2 else t["a"] @ b + t["bias"]
    if d["then"] == "gelu_tanh":
        return F.gelu(y, approximate="tanh")
    if d["then"] == "relu":
        return y.relu()
    return y + t["residual"] if d["then"] == "residual" else y


def product(t, d):
    operands = {"as given": t["b"]}
    if d["is_weight"]:
        operands["turned"] = (
            t["b"].T.contiguous().T if d["b"] == "row_major" else t["b"].contiguous()
        )
    forms = []
    for name, b in operands.items():
        forms += both(partial(multiply, t, d, b), name)
        if d["then"] in ("relu", "gelu_tanh") and b.dim() == 2 and b.is_cuda:
            # The activation in cuBLASLt's epilogue, as nn.TransformerEncoderLayer has it.
            fused = partial(torch._addmm_activation, t["bias"], t["a"], b)
            forms += eager(partial(fused, use_gelu=d["then"] == "gelu_tanh"), f"{name}, epilogue")
    return forms


wide_product = skinny_product = deep_product = small_products = product


def narrow_weights(t, d):
    x, w, scale = t["x"], t["w"], t["scale"]
    if "x_scale" in t:
        options = {"out_dtype": torch.bfloat16, "use_fast_accum": True}
        return eager(lambda: torch._scaled_mm(x, w, t["x_scale"], scale, **options))

    def as_reduction():
        """Compiles to one kernel, which reads the weights as narrow as they are."""
        return ((x[:, None].float() * w.T.float()).sum(-1) * scale).to(x.dtype)

    forms = both(lambda: x @ w.to(x.dtype) * scale)
    return forms + (compiled(as_reduction, "as a reduction") if len(x) <= 4 else [])
