"""Forward and backward. As in a training loop, the forward is compiled, and autograd is called."""

from functools import partial

import torch
import torch.nn.functional as F
from forms import both

from . import language
from .vision import FORMATS


def with_backward(forms, t, d):
    leaves = {f"grad.{id}": t[id].requires_grad_() for id in d["by"]}

    def step(forward):
        with torch.enable_grad():
            y = forward()["y"]
        gradients = torch.autograd.grad(y, list(leaves.values()), t["dy"])
        return {"y": y.detach()} | dict(zip(leaves, gradients, strict=True))

    return [form._replace(around=step) for form in forms]


def llama_step(t, d):
    return with_backward(language.prefill_layer(t, d), t, d)


def residual_block(t, d):
    def conv_norm(id, x, stride=1):
        w = t[f"{id}.w"]
        y = F.conv2d(x, w, None, stride, w.shape[-1] // 2)
        return F.batch_norm(y, None, None, t[f"{id}.scale"], t[f"{id}.shift"], training=True)

    x, stride = t["x"], d["stride"]
    if d["model"] == "resnet18":
        y = conv_norm("b", conv_norm("a", x, stride).relu())
    else:
        y = conv_norm("c", conv_norm("b", conv_norm("a", x).relu(), stride).relu())
    return (y + (x if stride == 1 else conv_norm("skip", x, stride))).relu()


def resnet_step(t, d):
    forms = []
    for layout in dict.fromkeys(["channels_last", d["layout"]]):
        filters = {id: w for id, w in t.items() if id.endswith(".w")}
        own = t | {id: w.detach().clone(memory_format=FORMATS[layout]) for id, w in filters.items()}
        forms += with_backward(both(partial(residual_block, own, d), layout), own, d)
    return forms


def moe_step(t, d):
    return with_backward(language.moe_layer(t, d), t, d)
