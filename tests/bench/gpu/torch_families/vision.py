"""Convolutional blocks, with batch norms folded into the filters beforehand."""

from functools import partial

import torch
import torch.nn.functional as F
from forms import both
from torch.nn.utils import fuse_conv_bn_weights

FORMATS = {"channels_last": torch.channels_last, "row_major": torch.contiguous_format}


def prepare(t, layout):
    prepared = dict(t)
    for id in [name.removesuffix(".var") for name in t if name.endswith(".var")]:
        w, mean, var, scale, shift = (t[f"{id}.{p}"] for p in "w mean var scale shift".split())
        folded = fuse_conv_bn_weights(w.float(), None, mean, var.float(), 1e-5, scale, shift)
        prepared[f"{id}.w"], prepared[f"{id}.bias"] = (x.detach().to(w.dtype) for x in folded)
    for name, x in prepared.items():
        if name.split(".")[-1] == "w" and x.dim() == 4:
            prepared[name] = x.clone(memory_format=FORMATS[layout])
    return prepared


def with_filters(block):
    """Filters in channels_last turn the whole block that way, which may pay for any image."""

    def family(t, d):
        layouts = dict.fromkeys(["channels_last", d["layout"]])
        return [form for at in layouts for form in both(partial(block, prepare(t, at), d), at)]

    return family


def conv(t, id, x, stride=1):
    w = t[f"{id}.w"]
    return F.conv2d(x, w, t[f"{id}.bias"], stride, w.shape[-1] // 2, 1, x.shape[1] // w.shape[1])


@with_filters
def residual_block(t, d):
    x, stride = t["x"], d["stride"]
    if d["model"] == "resnet18":
        y = conv(t, "b", conv(t, "a", x, stride).relu())
    else:
        y = conv(t, "c", conv(t, "b", conv(t, "a", x).relu(), stride).relu())
    return (y + (x if stride == 1 else conv(t, "skip", x, stride))).relu()


@with_filters
def depthwise_block(t, d):
    x = t["x"]
    if d["model"] == "mobilenet-v2":
        return x + conv(t, "down", F.relu6(conv(t, "depthwise", F.relu6(conv(t, "up", x)))))
    y = conv(t, "depthwise", x).permute(0, 2, 3, 1)
    y = F.layer_norm(y, y.shape[-1:], t["scale"], t["shift"])
    y = F.linear(F.gelu(F.linear(y, t["up.w"].T, t["up.bias"])), t["down.w"].T, t["down.bias"])
    return x + (y * t["gamma"]).permute(0, 3, 1, 2)


@with_filters
def unet_block(t, d):
    def unit(id, x):
        scale, shift = t[f"{id}.scale"].flatten(), t[f"{id}.shift"].flatten()
        return conv(t, id, F.silu(F.group_norm(x, d["groups"], scale, shift)))

    x = skip = t["x"]
    if d["way"] == "up":
        x = torch.cat([x, t["across"]], 1)
        skip = conv(t, "skip", x)
    return skip + unit("b", unit("a", x) + t["time"])


@with_filters
def transposed_conv(t, d):
    _, padding, extra = d["filter"]
    return F.conv_transpose2d(t["x"], t["w"], t["bias"], 2, padding, extra).relu()


def pooling(t, d):
    pool = F.max_pool2d if d["mode"] == "max" else F.avg_pool2d
    return both(lambda: pool(t["x"], *d["window"]))


def resizing(t, d):
    corners = d["align"] == "corners" if "align" in d else None
    return both(lambda: F.interpolate(t["x"], None, float(d["factor"]), d["mode"], corners))
