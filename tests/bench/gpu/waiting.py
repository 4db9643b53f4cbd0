"""How long a user waits after an edit, with the worker running."""

import json
import os
import subprocess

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
    """Milliseconds under each case and column. Only the worker's start is left out."""
    warm_up = folder / "warm-up.fuse.json"
    nodes = [
        {"id": "x", "op": "input", "attrs": {"dtype": "f16", "shape": [64, 64]}},
        {"id": "y", "op": "matmul", "inputs": {"a": "x", "b": "x"}},
    ]
    warm_up.write_text(json.dumps({"fuseboard": 1, "nodes": nodes}))
    runs = [("tuned", warm_up)]
    for name in names:
        path = write_graph(name, folder)
        runs += [("tuned", path), *(("first", edit) for edit in edits(path)), ("tuned", path)]

    command = [options.build / "tests/bench/waiting", options.device, options.engines[-1]]
    environment = os.environ | {"FUSEBOARD_CACHE": str(folder / "cold-cache")}
    command += [word for run in runs for word in run]
    output = subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout
    times = [[float(word) for word in line.split()] for line in output.splitlines()[1:]]

    def row(cold, shape, node, again):
        return dict(zip(COLUMNS, [*cold, shape[0], node[0], again[0]], strict=True))

    return {name: row(*times[4 * i : 4 * i + 4]) for i, name in enumerate(names)}
