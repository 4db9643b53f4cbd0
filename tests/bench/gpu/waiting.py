"""How long a user waits after an edit, with the worker running."""

import json
import os
import subprocess
import sys

from cases import write_graph

COLUMNS = ["first, cold", "tuned, cold", "new shape", "new node", "seen before"]


def edits(path):
    """The graph with another shape, and with one more node."""
    reshaped, extended = json.loads(path.read_text()), json.loads(path.read_text())
    # Routing files are made for one T.
    dim = next(name for name in ("M", "B", "N", "I") if name in reshaped["dims"])
    reshaped["dims"][dim] += 8 if reshaped["dims"][dim] > 8 else 1
    output = next(node for node in extended["nodes"] if node["op"] == "output")
    extended["nodes"].append({"id": "added", "op": "tanh", "inputs": output["inputs"]})
    output["inputs"] = {"x": "added"}
    for suffix, graph in (("shape", reshaped), ("node", extended)):
        edited = path.with_name(f"{suffix}-{path.name}")
        edited.write_text(json.dumps(graph))
        yield edited


def measure(options, names, folder):
    """Yields each case with its milliseconds by column. Only the worker's start is left out."""
    warm_up = folder / "warm-up.fuse.json"
    nodes = [
        {"id": "x", "op": "input", "attrs": {"dtype": "f16", "shape": [64, 64]}},
        {"id": "y", "op": "matmul", "inputs": {"a": "x", "b": "x"}},
    ]
    warm_up.write_text(json.dumps({"fuseboard": 1, "nodes": nodes}))
    runs = [warm_up]
    for name in names:
        path = write_graph(name, folder)
        runs += [path, *edits(path), path]

    command = [options.build / "tests/bench/waiting", options.device, options.engines[-1], *runs]
    environment = os.environ | {"FUSEBOARD_CACHE": str(folder / "cold-cache")}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as timer:
        lines = ([float(word) for word in line.split()] for line in timer.stdout)
        next(lines, None)
        for name, cold, shape, node, again in zip(names, *[lines] * 4, strict=False):
            yield name, dict(zip(COLUMNS, [*cold, shape[0], node[0], again[0]], strict=True))
    if timer.returncode:
        sys.exit(timer.returncode)
