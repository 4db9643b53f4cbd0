"""Blocks of convolutional networks. The result lies in memory as the image does."""

from builder import uniform

GROUPS = 32


def image(g, stages, most=2**26):
    """Picks a stage, which is its channels and its side, and returns the image and its shape."""
    g.pick_dtype("bf16", "f16", "f32")
    channels, side = g.pick("stage", stages)
    batch = g.batch((1, 8, 32, 128), most / (channels * side * side))
    if g.is_small:
        channels, side = g.extent(channels), 6 + side % 4
    shape = batch, channels, side, side
    return g.input("x", *shape, layout=g.pick("layout", ("row_major", "channels_last"))), shape


def finish(g, y):
    g.output("y", y, g.choices["layout"])


def conv(g, id, x, inputs, outputs, size, stride=1, groups=1, has_bias=True):
    inputs //= groups
    std, layout = (inputs * size * size) ** -0.5, g.choices["layout"]
    w = g.weight(f"{id}.w", outputs, inputs, size, size, std=std, layout=layout)
    bias = g.weight(f"{id}.bias", outputs) if has_bias else None
    return x.apply("conv", w=w, bias=bias, stride=stride, padding=size // 2)


def conv_norm(g, id, x, inputs, outputs, size, stride=1, groups=1):
    return conv(g, id, x, inputs, outputs, size, stride, groups, has_bias=False).apply(
        "batch_norm",
        mean=g.weight(f"{id}.mean", outputs, std=0.1),
        var=g.weight(f"{id}.var", outputs, fill=uniform(0.5, 1.5)),
        scale=g.gain(f"{id}.scale", outputs),
        bias=g.weight(f"{id}.shift", outputs, std=0.1),
    )


def residual_block(g, conv_norm=conv_norm):
    is_basic = g.pick("model", ("resnet18", "resnet50")) == "resnet18"
    stride = g.pick("stride", (1, 1, 2))
    stages = [((64 if is_basic else 256) << i, 56 >> i) for i in range(5 - stride)]
    x, (_, inputs, _, _) = image(g, stages)
    outputs = inputs * stride
    if is_basic:
        y = conv_norm(g, "a", x, inputs, outputs, 3, stride).apply("relu")
        y = conv_norm(g, "b", y, outputs, outputs, 3)
    else:
        y = conv_norm(g, "a", x, inputs, outputs // 4, 1).apply("relu")
        y = conv_norm(g, "b", y, outputs // 4, outputs // 4, 3, stride).apply("relu")
        y = conv_norm(g, "c", y, outputs // 4, outputs, 1)
    skip = x if stride == 1 else conv_norm(g, "skip", x, inputs, outputs, 1, stride)
    finish(g, (y + skip).apply("relu"))


def depthwise_block(g):
    if g.pick("model", ("convnext-t", "mobilenet-v2")) == "convnext-t":
        x, (_, c, _, _) = image(g, [(96, 56), (192, 28), (384, 14), (768, 7)])
        y = conv(g, "depthwise", x, c, c, 7, groups=c).permute(0, 2, 3, 1)
        y = y.apply("layer_norm", scale=g.gain("scale", c), bias=g.weight("shift", c))
        y = g.linear("down", g.linear("up", y, c, 4 * c).apply("gelu"), 4 * c, c)
        y = (y * g.gain("gamma", c)).permute(0, 3, 1, 2)
    else:
        x, (_, c, _, _) = image(g, [(24, 56), (32, 28), (96, 14), (160, 7)])
        y = conv_norm(g, "up", x, c, 6 * c, 1).apply("relu", max=6)
        y = conv_norm(g, "depthwise", y, 6 * c, 6 * c, 3, groups=6 * c).apply("relu", max=6)
        y = conv_norm(g, "down", y, 6 * c, c, 1)
    finish(g, x + y)


def unet_block(g):
    """Stable Diffusion's, on the way down, or on the way up with a skip connection."""
    x, (batch, c, side, _) = image(g, [(320, 64), (640, 32), (1280, 16), (1280, 8)], 2**24)
    groups = g.facts["groups"] = 4 if g.is_small else GROUPS

    def unit(id, x, inputs):
        x = x.reshape(batch, groups, -1).apply("layer_norm").reshape(batch, inputs, side, side)
        x = x * g.gain(f"{id}.scale", inputs, 1, 1) + g.weight(f"{id}.shift", inputs, 1, 1)
        return conv(g, id, x.apply("silu"), inputs, c, 3)

    skip, inputs = x, c
    if g.pick("way", ("down", "up")) == "up":
        x = g.concat([x, g.input("across", batch, c, side, side, layout=g.choices["layout"])], 1)
        skip, inputs = conv(g, "skip", x, 2 * c, c, 1), 2 * c
    finish(g, skip + unit("b", unit("a", x, inputs) + g.input("time", batch, c, 1, 1), c))


def transposed_conv(g):
    x, (_, c, _, _) = image(g, [(1024, 28), (512, 8), (256, 64), (128, 32), (128, 196)], 2**25)
    size, padding, extra = g.facts["filter"] = g.pick(
        "model", {"u-net": (2, 0, 0), "dcgan": (4, 1, 0), "cyclegan": (3, 1, 1)}
    )
    w = g.weight("w", c, c // 2, size, size, std=c**-0.5, layout=g.choices["layout"])
    bias = g.weight("bias", c // 2)
    y = x.apply("conv_transpose", w=w, bias=bias, stride=2, padding=padding, output_padding=extra)
    finish(g, y.apply("relu"))


def pooling(g):
    x, _ = image(g, [(64, 112), (64, 224), (192, 35), (256, 56), (512, 14), (3, 512)], 2**28)
    mode = g.pick("mode", ("max", "avg_include_padding"))
    window, stride, padding = g.pick("window", ((2, 2, 0), (3, 2, 1), (3, 1, 1), (5, 1, 2)))
    finish(g, x.apply("resample", mode=mode, window=window, stride=stride, padding=padding))


def resizing(g):
    scale = g.facts["factor"] = g.pick("scale", {"2": 2, "4": 4, "1/2": 0.5, "3/2": 1.5})
    x, _ = image(g, [(256, 32), (640, 32), (21, 128), (128, 128), (3, 512)], 2**27 / scale**2)
    mode = g.pick("mode", ("nearest", "bilinear"))
    align = "origin" if mode == "nearest" else g.pick("align", ("half_pixel", "corners"))
    finish(g, x.apply("resample", mode=mode, scale=g.choices["scale"], align=align))


FAMILIES = residual_block, depthwise_block, unet_block, transposed_conv, pooling, resizing
