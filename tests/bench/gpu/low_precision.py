"""Times quantised products on the GPU: narrow weights against our own bf16 product, and FP8 with
block scales against PyTorch's _scaled_mm. Exits with 1 if one misses its target."""

import sys

from builder import Builder, uniform
from targets import judge, parse_options, peer_us, time_us

# The dtypes of the weights and of their scales, the terms of a block, and the speed to reach.
NARROW = {
    "i8": ("i8", "bf16", 0, 1.8),
    "i4": ("i4", "bf16", 128, 3),
    "mxfp4": ("f4e2m1", "f8e8m0", 32, 3),
}


def dequantized(g, name, shape, dtype, scale_dtype, block, scale_layout="row_major", **attrs):
    counts = [-(-n // (cells or n)) for n, cells in zip(shape[-2:], block, strict=True)]
    x = g.input(name, *shape, dtype=dtype, fill=uniform(-6, 7), **attrs)
    form = {"dtype": scale_dtype, "layout": scale_layout, "fill": uniform(0.01, 0.04)}
    scale = g.input(f"{name}_scale", *shape[:-2], *counts, **form, **attrs)
    return x.apply("dequantize", scale=scale, block=block)


def few_rows(k, n, scheme=None):
    g = Builder("low_precision", 0, 0)
    if scheme:
        dtype, scale_dtype, terms, _ = NARROW[scheme]
        w = dequantized(g, "w", (n, k), dtype, scale_dtype, (1, terms), weight=True).permute(1, 0)
    else:
        w = g.matrix("w", k, n)
    g.output("y", g.input("x", 16, k) @ w)
    return g.graph()


def fp8_blocks(side, experts=0):
    g = Builder("low_precision", 0, 0)
    # The scales lie as _scaled_mm wants them.
    x = dequantized(g, "x", (side, side), "f8e4m3", "f32", (1, 128), "col_major")
    shape = (experts, side, side) if experts else (side, side)
    w = dequantized(g, "w", shape, "f8e4m3", "f32", (128, 128), weight=True).apply("transpose")
    if experts:
        starts = g.input(
            "starts", experts, dtype="i32", fill={"kind": "range", "step": side // experts}
        )
        g.output("y", g.node("moe_grouped_matmul", token=x, weight=w, first_token_offset=starts))
    else:
        g.output("y", x @ w)
    return g.graph()


def scaled_mm_us(side, experts):
    import torch

    def narrow(*shape):
        return torch.randn(shape, device="cuda").to(torch.float8_e4m3fn)

    rows, blocks = side // max(experts, 1), side // 128
    operands = [
        (
            narrow(rows, side),
            narrow(side, side).T,
            torch.rand(blocks, rows, device="cuda").T,
            torch.rand(blocks, blocks, device="cuda").T,
        )
        for _ in range(max(experts, 1))
    ]

    return peer_us(lambda: [torch._scaled_mm(*each, out_dtype=torch.bfloat16) for each in operands])


def measure(options):
    k, n, side = (256, 64, 256) if options.cpu else (8192, 28672, 4096)
    wide_us = time_us(options, few_rows(k, n))
    for name, (*_, target) in NARROW.items():
        yield name, time_us(options, few_rows(k, n, name)), wide_us, target
    for name, experts in ("fp8-block", 0), ("fp8-block, 8 experts", 8):
        own_us = time_us(options, fp8_blocks(side, experts))
        yield name, own_us, float("nan") if options.cpu else scaled_mm_us(side, experts), 1


if __name__ == "__main__":
    options = parse_options(__doc__)
    sys.exit(judge(options, measure(options)))
