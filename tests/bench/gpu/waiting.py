"""How long a user waits after an edit, with the worker running."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from cases import write_graph

COLUMNS = ["new graph", "tuned", "new node", "new shape", "the same, while tuning", "seen before"]
MODEL = "llama_8b"
MODEL_COLUMNS = ["first numbers", "first time", "tuned"]
LLAMA = Path(__file__).resolve().parents[3] / "data/examples/15-llama.fuse.json"


def save(graph, path, prefix):
    edited = path.with_name(f"{prefix}-{path.name}")
    edited.write_text(json.dumps(graph))
    return edited


def with_new_shape(path, steps):
    graph = json.loads(path.read_text())
    # Routing files are made for one T.
    dim = next(name for name in ("M", "B", "N", "I") if name in graph["dims"])
    graph["dims"][dim] += steps * (8 if graph["dims"][dim] > 8 else 1)
    return save(graph, path, f"shape{steps}")


def with_new_node(path):
    graph = json.loads(path.read_text())
    output = next(node for node in graph["nodes"] if node["op"] == "output")
    graph["nodes"].append({"id": "added", "op": "tanh", "inputs": output["inputs"]})
    output["inputs"] = {"x": "added"}
    return save(graph, path, "node")


def empty_caches(folder):
    # NVRTC keeps what cuDNN compiles in the driver's cache.
    return {name: tempfile.mkdtemp(dir=folder) for name in ("FUSEBOARD_CACHE", "CUDA_CACHE_PATH")}


def time_in_one_worker(options, runs, caches, folder):
    """Yields for each graph the milliseconds to its first numbers, first time and tuned time."""
    warm_up = folder / "warm-up.fuse.json"
    nodes = [
        {"id": "x", "op": "input", "attrs": {"dtype": "f16", "shape": [64, 64]}},
        {"id": "y", "op": "matmul", "inputs": {"a": "x", "b": "x"}},
    ]
    warm_up.write_text(json.dumps({"fuseboard": 1, "nodes": nodes}))
    command = [options.build / "tests/bench/waiting", options.device, options.engines[-1], warm_up]
    with subprocess.Popen(
        [*command, *runs], env=os.environ | caches, stdout=subprocess.PIPE
    ) as timer:
        timer.stdout.readline()
        for line in timer.stdout:
            yield [float(word) for word in line.split()]
    if timer.returncode:
        sys.exit(timer.returncode)


def measure_cases(options, names, folder):
    runs = []
    for name in names:
        path = write_graph(name, folder)
        runs += [path, with_new_node(path), "--interrupt", with_new_shape(path, 1)]
        runs += [with_new_shape(path, 2), path]
    lines = time_in_one_worker(options, runs, empty_caches(folder), folder)
    for name, (cold, *edits) in zip(names, zip(*[lines] * 5, strict=True), strict=True):
        yield name, dict(zip(COLUMNS, cold[1:] + [edit[1] for edit in edits], strict=True))


def measure_model(options, folder):
    """Llama-8B's prefill, with the same columns as `time_in_one_worker`."""
    graph = json.loads(LLAMA.read_text())
    graph["dims"] |= {"S": 2048, "D": 4096, "L": 32, "V": 128256}
    path = save(graph, folder / LLAMA.name, "8b")
    next(n for n in graph["blocks"]["gated_mlp"]["nodes"] if n["op"] == "silu")["op"] = "gelu"
    cold = {
        "caches cold": path,
        "edit at the end": with_new_node(path),
        "edit to the layers": save(graph, path, "layers"),
    }
    caches = empty_caches(folder)
    for runs in (cold, {"caches warm": path}):
        lines = time_in_one_worker(options, runs.values(), caches, folder)
        for name, line in zip(runs, lines, strict=True):
            yield name, dict(zip(MODEL_COLUMNS, line, strict=True))


def measure(options, names, folder):
    """Yields each case with its milliseconds by column. Only the worker's start is left out."""
    # The stem ends in max_pool's very group, which must be new to both.
    stem = [name for name in names if name == "conv_stem"]
    for batch in filter(None, ([name for name in names if name not in stem], stem)):
        yield from measure_cases(options, batch, folder)
