"""Reductions, copies and pointwise ops."""

import torch
import torch.nn.functional as F
from forms import both

REDUCTIONS = {
    "sum": lambda x, axes: x.sum(axes, True),
    "mean": lambda x, axes: x.mean(axes, True),
    "max": lambda x, axes: x.amax(axes, True),
    "amax": lambda x, axes: torch.linalg.vector_norm(x, torch.inf, axes, True),
    "norm2": lambda x, axes: torch.linalg.vector_norm(x, 2, axes, True),
}
UNARY = {"silu": F.silu, "gelu": F.gelu}
BINARY = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "max": torch.maximum}


def reduction(t, d):
    return both(lambda: REDUCTIONS[d["mode"]](t["x"], d["axes"]))


def softmax(t, d):
    return both(lambda: (t["x"] * 0.5 + t["mask"] if d["scaled"] else t["x"]).softmax(d["axis"]))


def transpose(t, d):
    def function():
        y = t["x"].permute(d["perm"])
        if d["then"] == "cast":
            dtype = torch.bfloat16 if d["dtype"] == "f32" else torch.float32
            return y.to(dtype, memory_format=torch.contiguous_format)
        return t["other"] + y if d["then"] == "add" else y

    return both(function)


def concat(t, d):
    def function():
        y = torch.cat(list(t.values()), d["axis"])
        return F.silu(y) if d["then"] == "silu" else y

    return both(function)


def several_results(t, d):
    def moments():
        variance, mean = torch.var_mean(t["x"].float(), d["axis"], correction=0, keepdim=True)
        return {"mean": mean, "variance": variance}

    def bias_gradient():
        y = t["x"] * (t["activation"] > 0)
        return {"y": y, "sum": y.sum(0, True, dtype=torch.float32)}

    def quantise():
        x = t["x"].unflatten(1, (-1, d["group"]))
        scale = x.abs().amax(2, True).float() / 448
        return {"y": (x / scale).to(torch.float8_e4m3fn), "scale": scale}

    return both({"moments": moments, "bias_gradient": bias_gradient}.get(d["kind"], quantise))


def chain(t, d):
    def function():
        x = t["x"]
        for op, *arguments in d["steps"]:
            if op in BINARY:
                x = BINARY[op](x, t[arguments[0]])
            elif op in UNARY:
                x = UNARY[op](x)
            elif op == "slice":
                axis, start, stride = arguments
                x = x[(slice(None),) * axis + (slice(start, None, stride),)]
            else:
                x = getattr(x, op)(*arguments)
        return x

    return both(function)
