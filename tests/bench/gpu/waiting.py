"""How long a user waits after an edit, with the worker running."""

import json
import os
import subprocess
import sys
import tempfile

from cases import write_graph

COLUMNS = ["new graph", "tuned", "new node", "new shape", "the same, while tuning", "seen before"]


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


def measure_in_one_worker(options, names, folder):
    warm_up = folder / "warm-up.fuse.json"
    nodes = [
        {"id": "x", "op": "input", "attrs": {"dtype": "f16", "shape": [64, 64]}},
        {"id": "y", "op": "matmul", "inputs": {"a": "x", "b": "x"}},
    ]
    warm_up.write_text(json.dumps({"fuseboard": 1, "nodes": nodes}))
    runs = [warm_up]
    for name in names:
        path = write_graph(name, folder)
        runs += [path, with_new_node(path), "--interrupt", with_new_shape(path, 1)]
        runs += [with_new_shape(path, 2), path]

    command = [options.build / "tests/bench/waiting", options.device, options.engines[-1], *runs]
    # NVRTC keeps what cuDNN compiles in the driver's cache.
    caches = {name: tempfile.mkdtemp(dir=folder) for name in ("FUSEBOARD_CACHE", "CUDA_CACHE_PATH")}
    environment = os.environ | caches
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as timer:
        lines = ([float(word) for word in line.split()] for line in timer.stdout)
        next(lines, None)
        for name, cold, *edits in zip(names, *[lines] * 5, strict=False):
            yield name, dict(zip(COLUMNS, cold + [first for first, _ in edits], strict=True))
    if timer.returncode:
        sys.exit(timer.returncode)


def measure(options, names, folder):
    """Yields each case with its milliseconds by column. Only the worker's start is left out."""
    # The stem ends in max_pool's very group, which must be new to both.
    stem = [name for name in names if name == "conv_stem"]
    for batch in filter(None, ([name for name in names if name not in stem], stem)):
        yield from measure_in_one_worker(options, batch, folder)
