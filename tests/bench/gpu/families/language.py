"""The layers of language models, whole and in parts."""

from builder import uniform

from .models import MIXTURES, pick_decoder

TOKENS = (1, 4, 16, 64, 256, 1000, 2048, 4096, 8192)


def rotate_halves(g, x, cos, sin, size):
    low, high = x.slice(3, 0, size // 2), x.slice(3, size // 2, size)
    return x * cos + g.concat([high.apply("neg"), low], 3) * sin


def rotate_pairs(g, x, cos, sin, shape):
    even, odd = x.slice(3, 0, None, 2), x.slice(3, 1, None, 2)
    parts = even * cos - odd * sin, odd * cos + even * sin
    return g.concat([part.reshape(*shape[:3], -1, 1) for part in parts], 4).reshape(*shape)


def angles(g, *shape):
    return [g.input(name, *shape, fill=uniform(-1, 1)) for name in ("cos", "sin")]


def split_heads(packed, batch, tokens, m):
    heads = packed.reshape(batch, tokens, -1, m.head_size)
    keys, values = m.heads, m.heads + m.kv_heads
    return heads.slice(2, 0, keys), heads.slice(2, keys, values), heads.slice(2, values, None)


def gate(packed, axis, hidden, activation="silu"):
    return packed.slice(axis, 0, hidden).apply(activation) * packed.slice(axis, hidden, None)


def llama_layer(g, m, batch, tokens, cached=0):
    """With a cache, the layer attends to that, and returns its new keys and values."""
    g.facts |= m._asdict()
    x = g.input("x", batch, tokens, m.width)
    cos, sin = angles(g, batch if cached else 1, tokens, 1, m.head_size)
    normed = x.apply("rms_norm", scale=g.gain("norm1", m.width))
    packed = normed @ g.matrix("qkv", m.width, (m.heads + 2 * m.kv_heads) * m.head_size)
    q, k, v = split_heads(packed, batch, tokens, m)
    q, k = (rotate_halves(g, part, cos, sin, m.head_size) for part in (q, k))
    if cached:
        g.output("new_k", k)
        g.output("new_v", v)
        k, v = (g.input(name, batch, m.kv_heads, cached, m.head_size) for name in "kv")
    else:
        k, v = k.permute(0, 2, 1, 3), v.permute(0, 2, 1, 3)
    mixed = g.node("sdpa", q=q.permute(0, 2, 1, 3), k=k, v=v, causal=not cached)
    mixed = mixed.permute(0, 2, 1, 3).reshape(batch, tokens, -1)
    x = x + mixed @ g.matrix("project", m.heads * m.head_size, m.width)
    normed = x.apply("rms_norm", scale=g.gain("norm2", m.width))
    hidden = gate(normed @ g.matrix("gate_up", m.width, 2 * m.hidden), 2, m.hidden)
    g.output("y", x + hidden @ g.matrix("down", m.hidden, m.width))


def prefill_layer(g):
    g.pick_dtype("bf16", "bf16", "f16")
    model, tokens = pick_decoder(g), g.pick_extent("tokens", (128, 512, 1000, 2048))
    llama_layer(g, model, g.batch((1, 1, 2, 4), 2048 / tokens), tokens)


def decode_layer(g):
    g.pick_dtype("bf16", "bf16", "f16")
    model, batch = pick_decoder(g), g.batch((1, 4, 16, 32, 64))
    cached = g.pick_extent("cached", (512, 1024, 2048, 4096), 2**19 / batch / model.kv_heads)
    llama_layer(g, model, batch, 1, cached)


def gated_mlp(g):
    g.pick_dtype("bf16", "bf16", "f16")
    m = pick_decoder(g)
    x = g.input("x", g.pick_extent("tokens", TOKENS, 1e12 / (6 * m.width * m.hidden)), m.width)
    activation = g.pick("activation", ("silu", "gelu_tanh"))
    if g.pick("packed", (True, False)):
        hidden = gate(x @ g.matrix("gate_up", m.width, 2 * m.hidden), 1, m.hidden, activation)
    else:
        left, right = (x @ g.matrix(name, m.width, m.hidden) for name in ("gate", "up"))
        hidden = left.apply(activation) * right
    g.output("y", hidden @ g.matrix("down", m.hidden, m.width))


def rope(g):
    g.pick_dtype("bf16", "bf16", "f16")
    m, tokens = pick_decoder(g), g.pick_extent("tokens", (1, 128, 1000, 4096, 8192))
    g.facts |= m._asdict()
    batch = g.batch((1, 4, 32), 32768 / tokens)
    packed = g.input("qkv", batch, tokens, (m.heads + 2 * m.kv_heads) * m.head_size)
    in_pairs = g.pick("rotates", ("halves", "halves", "pairs")) == "pairs"
    cos, sin = angles(g, tokens, 1, m.head_size // 2 if in_pairs else m.head_size)
    q, k, _ = split_heads(packed, batch, tokens, m)
    for name, x, heads in ("q", q, m.heads), ("k", k, m.kv_heads):
        if g.pick("normed", (True, True, False)):
            x = x.apply("rms_norm", scale=g.gain(f"{name}_norm", m.head_size))
        if in_pairs:
            g.output(name, rotate_pairs(g, x, cos, sin, (batch, tokens, heads, m.head_size)))
        else:
            g.output(name, rotate_halves(g, x, cos, sin, m.head_size))


def residual_norm(g):
    g.pick_dtype("bf16", "bf16", "f16", "f32")
    width = g.pick_extent("width", (384, 768, 1152, 2880, 4096, 7168, 16384))
    rows = g.pick_extent("rows", (4, 64, 1576, 8192, 32768), 2**27 / width)
    total = g.input("x", rows, width) + g.input("residual", rows, width)
    norm = g.pick("norm", ("rms_norm", "layer_norm"))
    bias = g.weight("bias", width) if norm == "layer_norm" else None
    g.output("y", total.apply(norm, scale=g.gain("scale", width), bias=bias))
    if g.pick("keeps_sum", (True, False)):
        g.output("sum", total)


def embedding(g):
    g.pick_dtype("bf16", "f16", "f32")
    tables = {"bert": (30522, 768), "gpt2-xl": (50257, 1600), "llama2-7b": (32000, 4096)}
    vocabulary, width = g.extents(g.pick("model", tables | {"qwen2-0.5b": (151936, 896)}))
    batch, tokens = g.batch((1, 8, 32)), g.pick_extent("tokens", (1, 128, 512, 1024))
    ids = g.input(
        "ids", batch, tokens, dtype=g.pick("ids", ("i32", "i64")), fill=uniform(0, vocabulary)
    )
    x = g.weight("table", vocabulary, width).apply("gather", indices=ids)
    if g.pick("then", ("rms_norm", "positions")) == "positions":
        x = x + g.weight("positions", tokens, width)
        x = x.apply("layer_norm", scale=g.gain("scale", width), bias=g.weight("bias", width))
    else:
        x = x.apply("rms_norm", scale=g.gain("scale", width))
    g.output("y", x)


def logits(g):
    g.pick_dtype("bf16", "bf16", "f16")
    heads = {
        "gpt2": (768, 50257),
        "llama2-7b": (4096, 32000),
        "llama3-8b": (4096, 128256),
        "qwen2-0.5b": (896, 151936),
        "gemma2-2b": (2304, 256000),
    }
    width, vocabulary = g.extents(g.pick("model", heads))
    x = g.input("x", g.pick_extent("rows", (1, 8, 32, 128, 512)), width)
    scores = (x @ g.matrix("w", width, vocabulary)).apply("cast", dtype="f32")
    if g.pick("capped", (False, False, True)):
        scores = (scores / 30.0).apply("tanh") * 30.0
    softmax = (scores / 0.8).apply("softmax")
    is_log = g.pick("gives", ("softmax", "logsumexp")) == "logsumexp"
    g.output("y", softmax.port("stats") if is_log else softmax)


def moe_layer(g):
    experts, top_k, width, hidden = g.extents(g.pick("model", MIXTURES))
    most = 1.5e12 / (6 * top_k * width * hidden)
    tokens = g.pick_extent("tokens", (8, 32, 128, 512, 2048, 8192), most)
    g.facts["top_k"] = top_k
    # From a router's product, each side's roundings would choose different experts.
    scores = g.input("scores", tokens, experts, dtype="f32", fill=uniform(0, 1))
    routing = g.node("moe_routing", scores=scores, top_k=top_k)
    groups = {port: routing.port(port) for port in ("first_token_offset", "token_index")}

    def product(mode, token, weight, **ports):
        ports |= groups | {"token": token, "weight": weight}
        return g.node("moe_grouped_matmul", mode=mode, top_k=top_k, **ports)

    x, w = g.input("x", tokens, width), g.matrix("gate_up", experts, width, 2 * hidden)
    inner = gate(product("gather", x, w), 1, hidden)
    w = g.matrix("down", experts, hidden, width)
    down = product("scatter", inner, w, token_ks=routing.port("token_ks"))
    shares = routing.port("top_scores").apply("softmax").reshape(tokens, top_k, 1)
    weighted = down.reshape(tokens, top_k, width) * shares
    g.output("y", weighted.apply("reduce", mode="sum", axes=[1], keep_dims=False, dtype=g.dtype))


FAMILIES = prefill_layer, decode_layer, gated_mlp, rope, residual_norm, embedding, logits, moe_layer
