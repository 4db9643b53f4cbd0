"""Each case as a PyTorch user would write it. `t` has the inputs by id, and `d` the dimensions."""

import torch
import torch.nn.functional as F


def linear(t, d):
    return {"y": F.gelu(F.linear(t["x"], t["w"].T, t["bias"]))}


linear_decode = linear


def fp8(t, d):
    descales = t["descale_a"], t["descale_b"]
    p = torch._scaled_mm(t["a"], t["b"], *descales, out_dtype=torch.bfloat16, use_fast_accum=True)
    c = (p.float() * t["scale_c"]).clamp(-448, 448).to(torch.float8_e4m3fn)
    return {"c": c, "amax": p.abs().max().float().view(1, 1)}


def group_ends(t, d):
    return F.pad(t["routing.first_token_offset"][1:], (0, 1), value=d["T"] * d["top_k"])


def prepare(t, d):
    """Restates the routing as PyTorch takes it, outside the timing."""
    if "routing.first_token_offset" in t:
        t["ends"] = group_ends(t, d)
    if "routing.token_ks" in t:
        t["row_of"] = (t["routing.token_index"] * d["top_k"] + t["routing.token_ks"]).argsort()


def moe(t, d):
    return {"y": torch._grouped_mm(t["x"], t["w"], t["ends"])}


def moe_layer(t, d):
    up = torch._grouped_mm(t["x"][t["routing.token_index"]], t["w_up"], t["ends"])
    left, right = up.chunk(2, dim=1)
    down = torch._grouped_mm(F.silu(left) * right, t["w_down"], t["ends"])
    choices = down[t["row_of"]].view(d["T"], d["top_k"], -1)
    return {"y": (choices * t["routing.top_scores"][..., None]).sum(1).to(down.dtype)}


def softmax(t, d):
    return {"y": t["x"].softmax(-1)}


def softmax_sink(t, d):
    x = t["x"].float()
    top = torch.maximum(x.amax(-1, keepdim=True), t["sink"])
    e = (x - top).exp()
    total = e.sum(-1, keepdim=True) + (t["sink"] - top).exp()
    return {"y": (e / total).to(t["x"].dtype), "stats": top + total.log()}


def attention(t, d):
    q, k, v = t["q"], t["k"], t["v"]
    return {"y": F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=128**-0.5)}


def max_pool(t, d):
    return {"y": F.max_pool2d(t["x"], 3, 2, 1)}


def upsample(t, d):
    return {"y": F.interpolate(t["x"], scale_factor=2, mode="bilinear")}


def slice_gate(t, d):
    left, right = t["x"].chunk(2, dim=1)
    return {"y": F.silu(left) * right}


def conv_stem(t, d):
    return {"y": F.max_pool2d(F.conv2d(t["x"], t["w"], t["bias"], 2, 3).relu(), 3, 2, 1)}


def resnet18(t, d):
    def unit(name, x, stride=1):
        w = t[f"{name}.w"]
        norm = (t[f"{name}.{part}"] for part in ("mean", "var", "scale", "bias"))
        return F.batch_norm(F.conv2d(x, w, None, stride, w.shape[-1] // 2), *norm)

    x = F.max_pool2d(unit("stem", t["x"], 2).relu(), 3, 2, 1)
    for block in (f"block{i}" for i in range(8)):
        shrinks = f"{block}.skip.w" in t
        y = unit(f"{block}.b", unit(f"{block}.a", x, 2 if shrinks else 1).relu())
        x = (y + (unit(f"{block}.skip", x, 2) if shrinks else x)).relu()
    return {"y": F.linear(x.mean((2, 3)), t["head.w"].T, t["head.bias"])}


def gpt2_block(t, d):
    def norm(name, x):
        return F.layer_norm(x, x.shape[-1:], t[f"{name}.scale"], t[f"{name}.bias"])

    def dense(name, x):
        return F.linear(x, t[f"{name}.w"].T, t[f"{name}.bias"])

    x = t["x"]
    heads = dense("qkv", norm("norm1", x)).view(d["B"], d["S"], -1, d["D"]).transpose(1, 2)
    mixed = F.scaled_dot_product_attention(*heads.chunk(3, dim=1), is_causal=True)
    x = x + dense("project", mixed.transpose(1, 2).flatten(2))
    return {"y": x + dense("down", F.gelu(dense("up", norm("norm2", x)), approximate="tanh"))}
