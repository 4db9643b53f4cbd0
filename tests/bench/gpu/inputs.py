"""Makes a graph's inputs in PyTorch, so that no gigabytes need pass through files.

Random fills follow docs/format.md. PyTorch's logarithm and sine differ from Fuseboard's in the last
bit of an f32, so a few cells in ten thousand round to a neighbouring bf16.
"""

import hashlib
import math
from fractions import Fraction

import numpy as np
import torch

DTYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
    "f8e4m3": torch.float8_e4m3fn,
    "i64": torch.int64,
    "i32": torch.int32,
    "i8": torch.int8,
}
WORD = 0xFFFFFFFF
PIECE = 1 << 25


def philox(node_id, start, count, device):
    key = hashlib.sha256(f"0 node {node_id}".encode()).digest()
    key0, key1 = int.from_bytes(key[:4], "big"), int.from_bytes(key[4:8], "big")
    a = torch.arange(start // 4, (start + count + 3) // 4, device=device)
    b = c = d = torch.zeros_like(a)
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, b = (second >> 32 & WORD) ^ b ^ key0, second & WORD
        c, d = (first >> 32 & WORD) ^ d ^ key1, first & WORD
        key0, key1 = key0 + 0x9E3779B9 & WORD, key1 + 0xBB67AE85 & WORD
    return torch.stack([a, b, c, d], dim=1).flatten()


def draw(node_id, fill, start, count, device):
    def number(key, default):
        return float(Fraction(fill.get(key, default)))

    words = philox(node_id, start, count, device)
    if fill["kind"] == "uniform":
        low, high = number("low", 0), number("high", 1)
        return (low + (high - low) * (words.double() / 2**32))[:count]
    radius = (-2 * (((words[0::2] >> 1) + 0.5) / 2**31).log()).sqrt()
    angle = words[1::2] * (2 * math.pi / 2**32)
    normal = torch.stack([radius * angle.cos(), radius * angle.sin()], dim=1).flatten()
    return normal[:count] * number("std", 1) + number("mean", 0)


def make_input(node, kind, device):
    """`kind` is the node's entry in the report's tensors."""
    fill = node["attrs"].get("fill", {"kind": "normal"})
    dtype, count = DTYPES[kind["dtype"]], math.prod(kind["shape"])
    if fill["kind"] == "file":
        values = torch.from_numpy(np.load(fill["path"]))
    elif fill["kind"] == "constant":
        values = torch.full((count,), fill["value"])
    else:
        values = torch.empty(count, dtype=dtype, device=device)
        for at in range(0, count, PIECE):
            piece = draw(node["id"], fill, at, min(PIECE, count - at), device)
            values[at : at + PIECE] = piece.float() if dtype.is_floating_point else piece.floor()
    tensor = torch.empty_strided(kind["shape"], kind["strides"], dtype=dtype, device=device)
    return tensor.copy_(values.view(kind["shape"]))


def make_inputs(graph, tensors, device):
    nodes = [node for node in graph["nodes"] if node["op"] == "input"]
    return {node["id"]: make_input(node, tensors[f"{node['id']}:y"], device) for node in nodes}
