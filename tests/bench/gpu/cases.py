"""The benchmark's graphs: their second shapes, and their routing."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).resolve().parent.parent / "cases"


@dataclass
class Case:
    # For the second set: each dimension is drawn from a sequence. None for a whole model.
    ranges: dict | None = None


# Sizes are odd wherever PyTorch's kernel for the case takes them.
CASES = {
    "linear": Case({"M": range(1000, 6000), "K": range(1000, 5000), "N": range(1000, 6000)}),
    "linear_decode": Case({"M": range(1, 33), "K": range(2048, 8192, 8), "N": range(2000, 12000)}),
    "fp8": Case(
        {"M": range(1000, 6000), "K": range(1024, 6000, 16), "N": range(1024, 6000, 16)},
    ),
    "moe": Case(
        {
            "T": range(1000, 5000),
            "E": range(5, 33),
            "K": range(1024, 4096, 8),
            "N": range(2048, 8192, 8),
        },
    ),
    "moe_layer": Case(
        {
            "T": range(1000, 5000),
            "top_k": range(2, 9),
            "E": range(16, 97),
            "H": range(1024, 3072, 8),
            "I": range(512, 1536, 8),
        },
    ),
    "softmax": Case({"M": range(4000, 30000), "N": range(500, 9000)}),
    "softmax_sink": Case(
        {"B": range(1, 6), "H": range(8, 33), "S": range(500, 1500), "L": range(500, 1500)},
    ),
    "attention": Case(
        {"B": range(1, 6), "H": range(8, 33), "S": range(700, 3000), "D": (64, 128)},
    ),
    "max_pool": Case(
        {"N": range(16, 65), "C": range(24, 129), "H": range(50, 150), "W": range(50, 150)},
    ),
    "upsample": Case(
        {"N": range(8, 33), "C": range(24, 200), "H": range(30, 90), "W": range(30, 90)}
    ),
    "slice_gate": Case({"M": range(2000, 9000), "I": range(2000, 15000)}),
    "conv_stem": Case(
        {
            "N": range(16, 65),
            "C": range(1, 5),
            "H": range(150, 320),
            "W": range(150, 320),
            "K": range(32, 129, 8),
        },
    ),
    "resnet18": Case(),
    "gpt2_block": Case(),
}


def route(node, dims, folder, stem):
    """Inputs that hold what a moe_routing node would give for random scores."""
    scores = np.random.default_rng(0).random((dims["T"], dims["E"]), dtype=np.float32)
    experts = np.argsort(-scores, axis=1)[:, : dims["top_k"]]
    rows = np.argsort(experts, axis=None, kind="stable")
    counts = np.bincount(experts.ravel(), minlength=dims["E"])
    ports = {
        "first_token_offset": (counts.cumsum() - counts).astype(np.int32),
        "token_index": (rows // dims["top_k"]).astype(np.int32),
        "token_ks": (rows % dims["top_k"]).astype(np.int32),
        "top_scores": np.take_along_axis(scores, experts, axis=1),
    }
    for port, values in ports.items():
        path = folder / f"{stem}.{port}.npy"
        np.save(path, values)
        attrs = {"fill": {"kind": "file", "path": str(path)}}
        yield {"id": f"{node['id']}.{port}", "op": "input", "attrs": attrs}


def write_graph(name, folder, seed=None):
    """Writes a case with its routing as data, in a shape drawn from the seed if there is one."""
    graph = json.loads((FOLDER / f"{name}.fuse.json").read_text())
    stem = name if seed is None else f"{name}-{seed}"
    if seed is not None:
        draw = random.Random(f"{name} {seed}")
        graph["dims"] |= {dim: draw.choice(values) for dim, values in CASES[name].ranges.items()}

    for router in [node for node in graph["nodes"] if node["op"] == "moe_routing"]:
        graph["nodes"].remove(router)
        for node in graph["nodes"]:
            for port, wire in node.get("inputs", {}).items():
                node["inputs"][port] = wire.replace(f"{router['id']}:", f"{router['id']}.")
        graph["nodes"] += route(router, graph["dims"], folder, stem)

    wired = {wire for node in graph["nodes"] for wire in node.get("inputs", {}).values()}
    graph["nodes"] = [n for n in graph["nodes"] if n["op"] != "input" or n["id"] in wired]
    path = folder / f"{stem}.fuse.json"
    path.write_text(json.dumps(graph))
    return path
