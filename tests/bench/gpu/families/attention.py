"""Attention alone, with its heads or its tokens outermost in memory."""

from .models import ENCODERS, pick_decoder


def operands(g, batch, heads, kv_heads, queries, keys, size):
    heads_first = g.pick("order", ("bhsd", "bshd")) == "bhsd"

    def operand(name, heads, tokens):
        if heads_first:
            return g.input(name, batch, heads, tokens, size)
        return g.input(name, batch, tokens, heads, size).permute(0, 2, 1, 3)

    extents = {"q": (heads, queries), "k": (kv_heads, keys), "v": (kv_heads, keys)}
    return {name: operand(name, *extents[name]) for name in extents}


def finish(g, y):
    g.output("y", y if g.choices["order"] == "bhsd" else y.permute(0, 2, 1, 3))


def causal_attention(g):
    g.pick_dtype("bf16", "f16")
    m, tokens = pick_decoder(g), g.pick_extent("tokens", (256, 1000, 2048, 4096))
    batch = g.batch((1, 2, 8), 2**24 / tokens**2)
    qkv = operands(g, batch, m.heads, m.kv_heads, tokens, tokens, m.head_size)
    finish(g, g.node("sdpa", **qkv, causal=True))


def window_attention(g):
    g.pick_dtype("bf16", "bf16", "f16")
    models = {
        "gpt-oss": (64, 8, 64, 128),
        "gemma3-1b": (4, 1, 256, 512),
        "gemma3-27b": (32, 16, 128, 1024),
        "phi3-mini": (32, 32, 96, 2047),
    }
    heads, kv_heads, size, window = g.pick("model", models)
    tokens = g.pick_extent("tokens", (3000, 4096, 8192), (2**29 / heads) ** 0.5)
    window = g.facts["window"] = 5 if g.is_small else window
    qkv = operands(g, 1, *g.heads(heads, kv_heads), tokens, tokens, g.extent(size))
    finish(g, g.node("sdpa", **qkv, causal=True, window=window))


def with_sinks(g):
    heads, kv_heads = g.heads(64, 8)
    tokens = g.pick_extent("tokens", (512, 1024, 2048))
    window = g.pick("window", (None, 128))
    window = g.facts["window"] = window and (5 if g.is_small else window)
    qkv = operands(g, g.batch((1, 2)), heads, kv_heads, tokens, tokens, g.extent(64))
    sink = g.weight("sink", 1, heads, 1, 1, dtype="f32", mean=2)
    return g.node("sdpa", **qkv, sink=sink, causal=True, window=window)


def with_soft_cap(g):
    heads, kv_heads, size = g.pick("model", {"gemma2-2b": (8, 4, 256), "gemma2-27b": (32, 16, 128)})
    tokens, size = g.pick_extent("tokens", (512, 1024, 2048)), g.extent(size)
    q, k, v = operands(g, g.batch((1, 2)), *g.heads(heads, kv_heads), tokens, tokens, size).values()
    # A cap of 50, as published, would do next to nothing to random scores.
    cap = g.facts["cap"] = 3.0
    scores = (q @ k.permute(0, 1, 3, 2) * (size**-0.5 / cap)).apply("tanh") * cap
    is_seen = scores.apply("index", axis=2).combine("ge", scores.apply("index", axis=3))
    masked = g.node("select", cond=is_seen, a=scores, b=g.node("constant", value="-inf"))
    return masked.apply("softmax") @ v


def with_bias(g):
    models = {"t5-base": (12, 64, 512), "swin-b": (16, 32, 49), "beit-l": (16, 64, 197)}
    heads, size, tokens = g.extents(g.pick("model", models))
    qkv = operands(g, g.batch((8, 32, 128)), heads, heads, tokens, tokens, size)
    return g.node("sdpa", **qkv, bias=g.weight("bias", 1, heads, tokens, tokens))


def modified_attention(g):
    g.pick_dtype("bf16", "bf16", "f16")
    finish(
        g, g.pick("with", {"sinks": with_sinks, "soft_cap": with_soft_cap, "bias": with_bias})(g)
    )


def long_decode(g):
    g.pick_dtype("bf16", "f16")
    m, keys = pick_decoder(g), g.pick_extent("keys", (4096, 10000, 32768, 131072))
    batch = g.batch((1, 4, 16, 64), 2**29 / (keys * m.kv_heads * m.head_size))
    finish(g, g.node("sdpa", **operands(g, batch, m.heads, m.kv_heads, 1, keys, m.head_size)))


def f32_attention(g):
    g.dtype = "f32"
    heads, size, tokens = g.extents(g.pick("model", ENCODERS))
    qkv = operands(g, g.batch((1, 8, 32), 2**24 / tokens**2), heads, heads, tokens, tokens, size)
    finish(g, g.node("sdpa", **qkv, causal=g.pick("causal", (False, False, True))))


FAMILIES = causal_attention, window_attention, modified_attention, long_decode, f32_attention
