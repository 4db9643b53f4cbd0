"""Times quantised products on the GPU: narrow weights against our own bf16 product, and FP8 with
block scales against PyTorch's _scaled_mm. Exits with 1 if one misses its target."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from builder import Builder, uniform
from jobs import fuseboard

RUNS = 50
# The dtypes of the weights and of their scales, the terms of a block, and the speed to reach.
NARROW = {
    "i8": ("i8", "bf16", 0, 1.8),
    "i4": ("i4", "bf16", 128, 3),
    "mxfp4": ("f4e2m1", "f8e8m0", 32, 3),
}


def dequantized(g, name, shape, dtype, scale_dtype, block, **attrs):
    counts = [-(-n // (cells or n)) for n, cells in zip(shape[-2:], block, strict=True)]
    x = g.input(name, *shape, dtype=dtype, fill=uniform(-6, 7), **attrs)
    scale = g.input(
        f"{name}_scale", *shape[:-2], *counts, dtype=scale_dtype, fill=uniform(0.01, 0.04), **attrs
    )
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
    x = dequantized(g, "x", (side, side), "f8e4m3", "f32", (1, 128))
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
    import peer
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

    def multiply():
        return [torch._scaled_mm(*each, out_dtype=torch.bfloat16) for each in operands]

    with torch.cuda.stream(torch.cuda.Stream()):
        multiply()
        return peer.replay_us(peer.capture(multiply)[0], RUNS)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[3] / "build")
    parser.add_argument("--engines", default="fastest")
    parser.add_argument("--cpu", action="store_true", help="try small graphs, without a peer")
    options = parser.parse_args()
    k, n, side = (256, 64, 256) if options.cpu else (8192, 28672, 4096)

    def time_us(graph):
        with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
            json.dump(graph, file)
            file.flush()
            how = ["--device", "cpu"] if options.cpu else ["--engines", options.engines]
            report = fuseboard(options.build, "run", file.name, *how)
        if not report["ok"]:
            sys.exit(report["diagnostics"][0]["message"])
        return report["time_us"]["median"]

    wide_us = time_us(few_rows(k, n))
    rows = [(name, time_us(few_rows(k, n, name)), wide_us, NARROW[name][3]) for name in NARROW]
    for name, experts in ("fp8-block", 0), ("fp8-block, 8 experts", 8):
        own_us = time_us(fp8_blocks(side, experts))
        rows.append((name, own_us, float("nan") if options.cpu else scaled_mm_us(side, experts), 1))
    for name, own_us, peer_us, target in rows:
        print(f"{name:22}{own_us:9.1f} µs{peer_us:9.1f} µs{peer_us / own_us:7.2f}× of {target}×")
    return not options.cpu and any(peer / own < target for _, own, peer, target in rows)


if __name__ == "__main__":
    sys.exit(main())
