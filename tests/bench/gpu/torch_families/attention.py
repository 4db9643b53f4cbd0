"""SDPA on each of its back ends, and FlexAttention for what SDPA cannot say."""

from functools import partial

import torch
import torch.nn.functional as F
from forms import both, compiled, eager
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.flex_attention import create_block_mask, flex_attention

FALLBACKS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
BACKENDS = {
    "cudnn": [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, *FALLBACKS],
    "flash": [SDPBackend.FLASH_ATTENTION, *FALLBACKS],
}


def sdpa(backend, q, k, v, **options):
    with sdpa_kernel(BACKENDS[backend], set_priority=True):
        is_grouped = q.shape[1] != k.shape[1]
        return F.scaled_dot_product_attention(q, k, v, enable_gqa=is_grouped, **options)


def on_operands(attend, t, d):
    """Makes a form's function of one that takes and gives [B, H, S, D]."""

    def turn(x):
        return x if d["order"] == "bhsd" else x.transpose(1, 2)

    return lambda: turn(attend(turn(t["q"]), turn(t["k"]), turn(t["v"])))


def sdpa_forms(t, d, attend=sdpa, name="sdpa", **options):
    """Eager alone: a compiler finds nothing to do to one call."""
    functions = {b: on_operands(partial(attend, b, **options), t, d) for b in BACKENDS}
    return [form for b in BACKENDS for form in eager(functions[b], f"{name} {b}")]


def count_tokens(t, d):
    return t["q"].shape[2 if d["order"] == "bhsd" else 1]


def causal_rule(window):
    if window:
        return lambda b, h, query, key: (key <= query) & (key > query - window)
    return lambda b, h, query, key: key <= query


def flex(t, d, **options):
    tokens, rule = count_tokens(t, d), causal_rule(d.get("window"))
    mask = create_block_mask(rule, None, None, tokens, tokens, t["q"].device)
    return partial(flex_attention, block_mask=mask, enable_gqa=True, **options)


def causal_attention(t, d):
    return sdpa_forms(t, d, is_causal=True)


def window_attention(t, d):
    positions = torch.arange(count_tokens(t, d), device=t["q"].device)
    is_seen = causal_rule(d["window"])(None, None, positions[:, None], positions)
    masked = on_operands(partial(sdpa, "cudnn", attn_mask=is_seen), t, d)
    return compiled(on_operands(flex(t, d), t, d), "flex") + eager(masked, "sdpa")


def with_sinks(t, d):
    def sunk(attend):
        def function(q, k, v):
            y, logsumexp = attend(q, k, v)[:2]
            return (y * (logsumexp.view(*y.shape[:3], 1) - t["sink"]).sigmoid()).to(y.dtype)

        return on_operands(function, t, d)

    def cudnn(q, k, v):
        return torch.ops.aten._scaled_dot_product_cudnn_attention(q, k, v, None, True, 0.0, True)

    forms = compiled(sunk(flex(t, d, return_lse=True)), "flex")
    return forms + (both(sunk(cudnn), "cudnn") if t["q"].is_cuda and not d["window"] else [])


def with_soft_cap(t, d):
    def cap(score, b, h, query, key):
        return (score / d["cap"]).tanh() * d["cap"]

    return compiled(on_operands(flex(t, d, score_mod=cap), t, d), "flex")


def with_bias(t, d):
    # The fused kernels want the rows of a bias to be aligned.
    keys = t["bias"].shape[-1]
    return sdpa_forms(t, d, attn_mask=F.pad(t["bias"], (0, -keys % 16))[..., :keys])


def modified_attention(t, d):
    return {"sinks": with_sinks, "soft_cap": with_soft_cap, "bias": with_bias}[d["with"]](t, d)


def long_decode(t, d):
    def heads_as_rows(backend, q, k, v):
        return sdpa(backend, q.reshape(*k.shape[:2], -1, q.shape[-1]), k, v).reshape(q.shape)

    return sdpa_forms(t, d) + sdpa_forms(t, d, heads_as_rows, "heads as rows")


def f32_attention(t, d):
    """The fused kernel of SDPA does not use TF32, and the other two forms do."""

    def by_hand(q, k, v):
        scores = q * q.shape[-1] ** -0.5 @ k.mT
        if d["causal"]:
            positions = torch.arange(q.shape[2], device=q.device)
            scores = scores.masked_fill(positions[:, None] < positions, -torch.inf)
        return scores.softmax(-1) @ v

    fused = partial(F.scaled_dot_product_attention, is_causal=d["causal"])
    return (
        eager(on_operands(fused, t, d), "sdpa")
        + eager(on_operands(by_hand, t, d), "by hand")
        + compiled(on_operands(flex(t, d) if d["causal"] else flex_attention, t, d), "flex")
    )
