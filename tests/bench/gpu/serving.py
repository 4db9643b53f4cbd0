"""Times paged, ragged and FP8 attention on the GPU against cuDNN's best plan through its frontend,
and a decode step against the same without its cache update. Exits with 1 if one misses its target.
The peer needs the package nvidia-cudnn-frontend."""

import json
import sys
from pathlib import Path

from builder import Builder
from targets import judge, parse_options, time_us

TARGET = 0.95
HEADS, KV_HEADS, DEPTH = 32, 8, 128
DECODE_STEP = Path(__file__).resolve().parents[3] / "data/examples/16-paged-decode.fuse.json"


def constant(value):
    return {"kind": "constant", "value": value}


def paged(batch, keys, size):
    g, pages = Builder("serving", 0, 0), keys // size
    k, v = (g.input(id, batch * pages, KV_HEADS, size, DEPTH) for id in "kv")
    backwards = {"kind": "range", "start": batch * pages - 1, "step": -1}
    table = g.input("table", batch, pages, dtype="i32", fill=backwards)
    lengths = g.input("lengths", batch, dtype="i32", fill=constant(keys))
    q = g.input("q", batch, HEADS, 1, DEPTH)
    g.output("y", g.node("sdpa", q=q, k=k, v=v, page_table=table, seq_len_kv=lengths))
    return g.graph()


def ragged(offsets):
    g = Builder("serving", 0, 0)
    q, k, v = (
        g.input(id, 1, offsets[-1], heads, DEPTH).permute(0, 2, 1, 3)
        for id, heads in (("q", HEADS), ("k", KV_HEADS), ("v", KV_HEADS))
    )
    at = g.input("at", len(offsets), dtype="i32", fill={"kind": "values", "values": offsets})
    y = g.node("sdpa", q=q, k=k, v=v, offsets_q=at, offsets_kv=at, causal=True)
    g.output("y", y.permute(0, 2, 1, 3))
    return g.graph()


def fp8(batch, tokens):
    g = Builder("serving", 0, 0)
    q = g.input("q", batch, HEADS, tokens, DEPTH, dtype="f8e4m3")
    k, v = (g.input(id, batch, KV_HEADS, tokens, DEPTH, dtype="f8e4m3") for id in "kv")
    values = dict(descale_q=1, descale_k=1, descale_v=1, descale_s=1 / 256, scale_s=256, scale_o=1)
    scales = {id: g.input(id, 1, dtype="f32", fill=constant(x)) for id, x in values.items()}
    y = g.node("sdpa_fp8", q=q, k=k, v=v, causal=True, **scales)
    g.output("y", y)
    for port in "amax_s", "amax_o":
        g.output(port, y.port(port))
    return g.graph()


def decode_step(batch, keys, updates):
    graph = json.loads(DECODE_STEP.read_text())
    graph["dims"] |= {"B": batch, "H": HEADS, "Hkv": KV_HEADS, "D": DEPTH, "Pages": keys // 16}
    if not updates:
        graph["nodes"] = [node for node in graph["nodes"] if "updates" not in node.get("attrs", {})]
        split = next(node for node in graph["blocks"]["pool"]["nodes"] if node["id"] == "split")
        split["inputs"]["x"] = "rows"
    return graph


def measure(options):
    batch, keys, tokens = (2, 128, 32) if options.cpu else (16, 4096, 2048)
    # Eight sequences of 1/16 to 3/16 of the tokens.
    offsets = [tokens * part // 4 for part in (0, 1, 4, 6, 7, 10, 12, 15, 16)]
    cases = {
        "paged decode, 16": (paged, batch, keys, 16),
        "paged decode, 64": (paged, batch, keys, 64),
        "ragged prefill": (ragged, offsets),
        "FP8 attention": (fp8, 4, tokens),
    }
    for name, (draw, *extents) in cases.items():
        own_us, other_us = time_us(options, draw(*extents)), float("nan")
        if not options.cpu:
            import frontend_peer

            other_us = frontend_peer.best_us(draw.__name__, HEADS, KV_HEADS, DEPTH, *extents)
        yield name, own_us, other_us, TARGET
    times = (time_us(options, decode_step(batch, keys, updates)) for updates in (True, False))
    yield "cache update", *times, TARGET


if __name__ == "__main__":
    options = parse_options(__doc__)
    sys.exit(judge(options, measure(options)))
