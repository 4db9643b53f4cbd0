"""Matrix products of every build, with either layout of either operand."""

from builder import uniform

LAYOUTS = "row_major", "col_major"
# K and N of the linear layers of GPT-2, BERT, Llama, Qwen2 and DeepSeek-V3.
LAYERS = (
    (768, 2304),
    (3072, 768),
    (1600, 6400),
    (4096, 4096),
    (4096, 14336),
    (11008, 4096),
    (3584, 18944),
    (7168, 1536),
    (8192, 28672),
)


def product(g, m, k, n, batch=(), a_layouts=LAYOUTS, is_weight=False):
    a = g.input("a", *batch, m, k, layout=g.pick("a", a_layouts))
    g.facts["is_weight"] = is_weight
    make = g.weight if is_weight else g.input
    y = a @ make("b", *batch, k, n, std=k**-0.5, layout=g.pick("b", LAYOUTS))
    epilogue = g.pick("then", ("nothing", "nothing", "bias", "gelu_tanh", "relu", "residual"))
    if epilogue != "nothing":
        y = y + g.weight("bias", n)
    if epilogue in ("gelu_tanh", "relu"):
        y = y.apply(epilogue)
    if epilogue == "residual":
        y = y + g.input("residual", *batch, m, n)
    g.output("y", y)


def wide_product(g):
    g.pick_dtype("bf16", "f16", "f32")
    k, n = g.extents(g.pick("layer", LAYERS))
    m = g.pick_extent("rows", (256, 512, 1576, 4096, 16384), 3e11 / (k * n))
    product(g, m, k, n, is_weight=g.pick("weight", (True, False)))


def skinny_product(g):
    g.pick_dtype("bf16", "bf16", "f16", "f32")
    k, n = g.extents(g.pick("layer", LAYERS))
    m = g.pick_extent("rows", (1, 2, 7, 16, 48, 128))
    product(g, m, k, n, a_layouts=LAYOUTS[:1], is_weight=g.pick("weight", (True, False)))


def deep_product(g):
    """Such as the gradient of a small weight, or a Gram matrix."""
    g.pick_dtype("bf16", "f16", "f32")
    m, n = g.extents(g.pick("result", ((16, 4096), (64, 64), (64, 576), (256, 256), (768, 768))))
    product(g, m, g.pick_extent("depth", (8192, 25216, 65536, 401408), 2**28 / (m + n)), n)


def small_products(g):
    g.pick_dtype("bf16", "f16", "f32")
    sizes = (49, 32, 49), (64, 64, 64), (197, 64, 197), (128, 512, 128), (16, 128, 512), (8, 8, 8)
    m, k, n = g.extents(g.pick("size", sizes))
    batch = g.batch((1, 12, 128, 1536, 16384), 2**27 / (m * k + k * n + m * n))
    product(g, m, k, n, batch=(batch,) if batch > 1 else ())


def narrow_weights(g):
    k, n = g.extents(g.pick("layer", LAYERS))
    kind = g.pick("kind", ("i8", "i8", "f8e4m3", "fp8_by_tensor", "fp8_by_row"))
    if kind in ("i8", "f8e4m3"):
        x = g.input("x", g.pick_extent("rows", (1, 4, 16, 64, 512)), k, std=k**-0.5)
        fill = uniform(-127, 128) if kind == "i8" else None
        w = g.weight("w", k, n, dtype=kind, fill=fill, layout="col_major")
        g.output("y", x @ w.apply("cast", dtype=g.dtype) * g.gain("scale", n))
        return
    m = g.pick_extent("rows", (16, 64, 512, 4096), 3e11 / (k * n))
    rows, columns = (m, n) if kind == "fp8_by_row" else (1, 1)
    y = g.node(
        "matmul_fp8",
        a=g.input("x", m, k, dtype="f8e4m3"),
        b=g.weight("w", k, n, dtype="f8e4m3", layout="col_major"),
        descale_a=g.input("x_scale", rows, 1, dtype="f32", fill=uniform(0.1, 0.2)),
        descale_b=g.gain("scale", 1, columns, dtype="f32"),
        dtype=g.dtype,
    )
    g.output("y", y)


FAMILIES = wide_product, skinny_product, deep_product, small_products, narrow_weights
