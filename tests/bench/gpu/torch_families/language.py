"""The layers of language models."""

from functools import partial

import torch
import torch.nn.functional as F
from forms import both

from .attention import BACKENDS, sdpa

ACTIVATIONS = {"silu": F.silu, "gelu_tanh": partial(F.gelu, approximate="tanh")}


def rms_norm(x, scale):
    return F.rms_norm(x, scale.shape, scale, 1e-5)


def layer_norm(x, t):
    return F.layer_norm(x, x.shape[-1:], t["scale"], t["bias"])


def rotate_halves(x, cos, sin):
    low, high = x.chunk(2, -1)
    return x * cos + torch.cat([-high, low], -1) * sin


def rotate_pairs(x, cos, sin):
    even, odd = x[..., 0::2], x[..., 1::2]
    return torch.stack([even * cos - odd * sin, odd * cos + even * sin], -1).flatten(-2)


def split_heads(packed, d):
    counts = d["heads"], d["kv_heads"], d["kv_heads"]
    return packed.unflatten(-1, (-1, d["head_size"])).split(counts, 2)


def gate(packed, activation=F.silu):
    left, right = packed.chunk(2, -1)
    return activation(left) * right


def llama_layer(t, d, backend):
    q, k, v = split_heads(rms_norm(t["x"], t["norm1"]) @ t["qkv"], d)
    q, k = (rotate_halves(part, t["cos"], t["sin"]) for part in (q, k))
    if "cached" in d:
        outputs = {"new_k": k, "new_v": v}
        mixed = sdpa(backend, q.transpose(1, 2), t["k"], t["v"])
    else:
        outputs = {}
        mixed = sdpa(backend, *(part.transpose(1, 2) for part in (q, k, v)), is_causal=True)
    x = t["x"] + mixed.transpose(1, 2).flatten(2) @ t["project"]
    return outputs | {"y": x + gate(rms_norm(x, t["norm2"]) @ t["gate_up"]) @ t["down"]}


def prefill_layer(t, d):
    return both(partial(llama_layer, t, d, "cudnn"))


def decode_layer(t, d):
    return [form for b in BACKENDS for form in both(partial(llama_layer, t, d, b), b)]


def gated_mlp(t, d):
    packed = t["gate_up"] if d["packed"] else torch.cat([t["gate"].T, t["up"].T]).T
    return both(lambda: gate(t["x"] @ packed, ACTIVATIONS[d["activation"]]) @ t["down"])


def rope(t, d):
    def one(name, x):
        if d["normed"]:
            x = rms_norm(x, t[f"{name}_norm"])
        return (rotate_pairs if d["rotates"] == "pairs" else rotate_halves)(x, t["cos"], t["sin"])

    def function():
        q, k, _ = split_heads(t["qkv"], d)
        return {"q": one("q", q), "k": one("k", k)}

    return both(function)


def residual_norm(t, d):
    def function():
        total = t["x"] + t["residual"]
        y = rms_norm(total, t["scale"]) if d["norm"] == "rms_norm" else layer_norm(total, t)
        return {"y": y, "sum": total} if d["keeps_sum"] else y

    return both(function)


def embedding(t, d):
    def function():
        x = F.embedding(t["ids"], t["table"])
        return layer_norm(x + t["positions"], t) if "positions" in t else rms_norm(x, t["scale"])

    return both(function)


def logits(t, d):
    # cuBLAS is much faster with an aligned vocabulary.
    vocabulary = t["w"].shape[1]
    padded = F.pad(t["w"].T, (0, 0, 0, -vocabulary % 64))

    def function():
        scores = F.linear(t["x"], padded)[:, :vocabulary].float()
        if d["capped"]:
            scores = (scores / 30).tanh() * 30
        scores = scores / 0.8
        return scores.softmax(-1) if d["gives"] == "softmax" else scores.logsumexp(-1, True)

    return both(function)


def moe_layer(t, d):
    (tokens, experts), top_k = t["scores"].shape, d["top_k"]
    numbers = torch.arange(experts, device=t["x"].device, dtype=torch.int16)
    rows = torch.arange(tokens * top_k, device=t["x"].device)

    def function():
        top_scores, chosen = t["scores"].topk(top_k)
        # Short keys take fewer passes of a radix sort.
        expert_of, order = chosen.flatten().short().sort()
        ends = torch.searchsorted(expert_of, numbers, right=True, out_int32=True)
        inner = gate(torch._grouped_mm(t["x"][order // top_k], t["gate_up"], ends))
        down = torch._grouped_mm(inner, t["down"], ends)
        choices = down[torch.empty_like(order).scatter(0, order, rows)].view(tokens, top_k, -1)
        return (choices * top_scores.softmax(-1)[..., None]).sum(1).to(down.dtype)

    return both(function)
