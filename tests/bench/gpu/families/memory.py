"""Graphs whose time is that of moving their bytes."""

import math

# Activations, scores, logits and images, from a few rows to a gigabyte in bf16.
SHAPES = (
    (4, 128256),
    (64, 4096),
    (8192, 128),
    (1576, 768),
    (2048, 50257),
    (16384, 4096),
    (32768, 14336),
    (401408, 64),
    (32, 197, 768),
    (96, 1024, 1024),
    (8, 21, 512, 512),
    (32, 256, 56, 56),
)


def pick_shape(g, *dtypes, most=2**30):
    g.pick_dtype(*dtypes)
    size = 4 if g.dtype == "f32" else 2
    shape = g.pick("shape", [shape for shape in SHAPES if size * math.prod(shape) <= most])
    return [3 + n % 7 for n in shape] if g.is_small else list(shape)


def reduction(g):
    shape = pick_shape(g, "bf16", "f32")
    rank = len(shape)
    others = {2: [[0, 1]], 3: [[0, 1]], 4: [[0, 2, 3], [2, 3]]}[rank]
    axes = g.pick("axes", [[axis] for axis in range(rank)] + others)
    mode = g.pick("mode", ("sum", "sum", "mean", "max", "amax", "norm2"))
    # A sum near zero would have no relative error to speak of.
    g.output("y", g.input("x", *shape, mean=0.5).apply("reduce", mode=mode, axes=axes))


def softmax(g):
    shape = pick_shape(g, "bf16", "f32")
    x = g.input("x", *shape)
    if g.pick("scaled", (False, True)):
        x = x * 0.5 + g.input("mask", shape[-1])
    g.output("y", x.apply("softmax", axis=g.pick("axis", range(len(shape)))))


def transpose(g):
    shape = pick_shape(g, "bf16", "f16", "f32", most=2**29)
    perms = {2: [[1, 0]], 3: [[0, 2, 1], [1, 0, 2]], 4: [[0, 2, 3, 1], [0, 2, 1, 3], [0, 3, 1, 2]]}
    perm = g.pick("perm", perms[len(shape)])
    y = g.input("x", *shape).permute(*perm)
    then = g.pick("then", ("nothing", "add", "add", "cast"))
    if then == "add":
        y = g.input("other", *(shape[axis] for axis in perm)) + y
    if then == "cast":
        y = y.apply("cast", dtype="bf16" if g.dtype == "f32" else "f32")
    g.output("y", y)


def concat(g):
    shape = pick_shape(g, "bf16", "f16", "f32", most=2**28)
    axis = g.pick("axis", range(len(shape)))
    whole, parts = shape[axis], []
    for i, share in enumerate(g.pick("shares", ((1, 1), (1, 0), (1, 0.5, 0.25), (0.25,) * 4))):
        shape[axis] = max(1, int(whole * share))
        parts.append(g.input(f"x{i}", *shape))
    y = g.concat(parts, axis)
    g.output("y", y.apply("silu") if g.pick("then", ("nothing", "silu")) == "silu" else y)


def several_results(g):
    g.pick_dtype("bf16", "bf16", "f32")
    width = g.pick_extent("width", (768, 2048, 4096, 7168, 14336))
    rows = g.pick_extent("rows", (16, 512, 4096, 16384), 2**27 / width)
    x = g.input("x", rows, width, mean=0.5)
    kind = g.pick("kind", ("fp8_rows", "fp8_groups", "moments", "bias_gradient"))
    if kind == "moments":
        axes = [g.pick("axis", (0, 1))]
        x = x.apply("cast", dtype="f32")
        mean = x.apply("reduce", mode="mean", axes=axes)
        centred = x - mean
        g.output("mean", mean)
        g.output("variance", (centred * centred).apply("reduce", mode="mean", axes=axes))
    elif kind == "bias_gradient":
        y = x * g.input("activation", rows, width).combine("gt", 0)
        g.output("y", y)
        g.output("sum", y.apply("reduce", mode="sum", axes=[0], dtype="f32"))
    else:
        group = g.facts["group"] = width if kind == "fp8_rows" else 16 if g.is_small else 128
        x = x.reshape(rows, -1, group)
        scale = x.apply("reduce", mode="amax", axes=[2], dtype="f32") / 448.0
        g.output("y", (x / scale).apply("cast", dtype="f8e4m3"))
        g.output("scale", scale)


def chain(g):
    """Random pointwise ops and views. The steps are kept, for PyTorch to take the same ones."""
    shape = pick_shape(g, "bf16", "f16", "f32", most=2**28)
    x, steps = g.input("x", *shape), []
    for i in range(g.pick("length", (3, 5, 8, 12))):
        kind = g.random.choice(("unary", "binary", "binary", "view")) if i else "binary"
        axis = g.random.randrange(len(shape))
        if kind == "unary":
            step = [g.random.choice(("tanh", "silu", "gelu", "relu", "sigmoid", "abs", "neg"))]
            x = x.apply(*step)
        elif kind == "binary":
            step = [g.random.choice(("add", "sub", "mul", "max")), f"x{i}"]
            along_axis = [n if at == axis else 1 for at, n in enumerate(shape)]
            x = x.combine(step[0], g.input(step[1], *g.random.choice((shape, along_axis))))
        elif (view := g.random.choice(("permute", "slice", "reshape"))) == "permute":
            step = [view, *g.random.sample(range(len(shape)), len(shape))]
            x, shape = x.permute(*step[1:]), [shape[at] for at in step[1:]]
        elif view == "slice":
            start, stride = g.random.choice(((shape[axis] // 2, 1), (0, 2)))
            step, x = [view, axis, start, stride], x.slice(axis, start, None, stride)
            shape[axis] = len(range(start, shape[axis], stride))
        else:
            shape = [math.prod(shape[:axis]), math.prod(shape[axis:])] if axis else shape[::-1]
            step, x = [view, *shape], x.reshape(*shape)
        steps.append(step)
    g.facts["steps"] = steps
    g.output("y", x)


FAMILIES = reduction, softmax, transpose, concat, several_results, chain
