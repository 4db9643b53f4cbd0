"""Writes gradients.json: for each case of cases.json, its gradients by PyTorch's autograd.

    $(bash scripts/torch-python) tests/ops/make_gradients.py

A case has, under each float output, the gradient of Σ dy · output by each float input.
"""

import json
import math
from pathlib import Path

import reference
import torch
import torch.nn.functional as F
from make_cases import draw, evaluate, written

FOLDER = Path(__file__).parent
# These have no gradient, or one that passes straight through, or are gradients themselves.
WITHOUT = ("bitcast", "quantize", "floor_div", "grad")
PLAIN = dict(vars(reference))


def reduce(x, mode, axes=None, keep_dims=True):
    if mode.startswith("arg"):
        return PLAIN["reduce"](x.detach(), mode, axes, keep_dims)
    axes = axes or list(range(x.ndim))
    if mode == "prod":
        for axis in axes:
            x = x.prod(axis, keepdim=True)
        return x if keep_dims else x.squeeze(axes)
    if mode.startswith("norm"):
        return torch.linalg.vector_norm(x, int(mode[-1]), axes, keep_dims)
    fold = {"max": torch.amax, "min": torch.amin, "amax": torch.amax}.get(mode)
    return (fold or getattr(torch, mode))(x.abs() if mode == "amax" else x, axes, keep_dims)


def scatter_elements(x, indices, updates, **attrs):
    """Autograd cannot take updates that are larger than the indices."""
    used = updates if updates.numel() == 1 else updates[tuple(map(slice, indices.shape))]
    return PLAIN["scatter_elements"](x, indices, used, **attrs)


def batch_norm(x, mean=None, var=None, scale=1, bias=0, epsilon=1e-5, **attrs):
    """F.batch_norm gives no gradient to the statistics that it is handed."""
    if attrs:
        parameters = {"scale": scale, "bias": bias} if torch.is_tensor(scale) else {}
        return PLAIN["batch_norm"](x, epsilon=epsilon, **parameters, **attrs)
    return ((x.movedim(1, -1) - mean) * (var + epsilon).rsqrt() * scale + bias).movedim(-1, 1)


def gather(x, indices, axis=0):
    return x[(slice(None),) * (axis % x.ndim) + (indices,)]


def resample(x, **attrs):
    """As in max_pool2d, the first of equal maxima gets the gradient."""
    if attrs["mode"] == "max":
        attrs["index"] = PLAIN["resample"](x.detach(), **attrs)["index"]
    return PLAIN["resample"](x, **attrs)


def relu(x, slope=0.0, max=math.inf):
    return F.hardtanh(F.leaky_relu(x, slope), -math.inf, max)


def softmax(x, sink=None, axis=-1):
    """A fully masked row has a gradient of 0, where PyTorch's would be NaN."""
    is_masked = (x == -math.inf).all(axis, keepdim=True) & (sink is None or sink == -math.inf)
    found = PLAIN["softmax"](x.masked_fill(is_masked, 0), sink, axis)
    masked = {"y": 0, "stats": -math.inf, "max": -math.inf, "sum_exp": 0}
    return {port: y.masked_fill(is_masked, masked[port]) for port, y in found.items()}


def convert(y, dtype, rounded=reference.convert):
    return y if "f" in dtype else rounded(y, dtype)


def weights(shape):
    """dy, as gradient-cases.c makes it. It is exact in every float dtype."""
    return ((torch.arange(shape.numel()) * 7 % 11 - 5) / 4).reshape(shape)


def load_inputs(entry):
    for port, spec in entry["inputs"].items():
        if port not in entry["values"]:
            yield port, draw(spec, entry["dims"], None)[0]
            continue
        shape = [int(evaluate(extent, entry["dims"])) for extent in spec["shape"]]
        x = torch.tensor(entry["values"][port], dtype=torch.float64).reshape(shape)
        yield port, x if "f" in spec.get("dtype", "f32") else x.long()


def differentiate(entry):
    op, dims, attrs = entry["name"].split("/")[0], entry["dims"], dict(entry["attrs"])
    if op in WITHOUT or "backward" in op:
        return {}
    inputs = dict(load_inputs(entry))
    leaves = {port: x.requires_grad_() for port, x in inputs.items() if x.is_floating_point()}
    # NaN and +inf are in the cases for what the forward makes of them, but for those never read.
    is_odd = any(x.isnan().any() or x.isposinf().any() for x in leaves.values())
    if not leaves or (is_odd and op != "sdpa"):
        return {}
    for name in attrs.keys() & {"k", "groups"}:
        attrs[name] = int(evaluate(attrs[name], dims))
    if "shape" in attrs:
        attrs["shape"] = [int(evaluate(extent, dims)) for extent in attrs["shape"]]
    dtypes = {port: spec.get("dtype") for port, spec in entry["inputs"].items()}
    with torch.enable_grad():
        outputs = reference.compute(op, inputs, attrs, dtypes)
    found = {}
    for port, y in outputs.items():
        if y.requires_grad and (op, port) not in (("sdpa_fp8", "amax_s"), ("sdpa_fp8", "amax_o")):
            by = torch.autograd.grad(
                y, list(leaves.values()), weights(y.shape), True, materialize_grads=True
            )
            found[port] = {name: written(x) for name, x in zip(leaves, by, strict=True)}
    return found


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    torch.set_grad_enabled(False)
    for function in reduce, scatter_elements, batch_norm, gather, resample, relu, softmax, convert:
        setattr(reference, function.__name__, function)
    cases = json.loads((FOLDER / "cases.json").read_text())["cases"]
    lines = [
        f"{json.dumps(entry['name'])}:{json.dumps(found, separators=(',', ':'))}"
        for entry in cases
        if (found := differentiate(entry))
    ]
    (FOLDER / "gradients.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
