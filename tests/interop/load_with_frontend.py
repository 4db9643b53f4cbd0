"""Has the real cudnn-frontend load each export in a folder, with no GPU.

    load_with_frontend.py FOLDER PROFILE

A JSON file must load with every node. One of a single group must also get engines from cuDNN's
heuristics for the device in PROFILE, and so must each group_N function of a Python export.
"""

import ast
import functools
import json
import sys
import types
from pathlib import Path

import cudnn

folder, profile = map(Path, sys.argv[1:])
new_graph = functools.partial(
    cudnn.pygraph, device_property=cudnn.create_device_properties(profile.read_text())
)
HEURISTICS = [cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK]


def outline(written):
    return [
        (node["tag"], node["name"], node["inputs"], node["outputs"]) for node in written["nodes"]
    ]


def check_json(path):
    written = json.loads(path.read_text())
    graph = new_graph()
    graph.deserialize(path.read_text())
    assert outline(json.loads(repr(graph))) == outline(written), "nodes are lost or rewired"
    # The newer package wraps the graph, and cannot validate one that it did not build itself.
    graph = getattr(graph, "_lowered_graph", graph)
    graph.validate()

    # The export warns of these two: a resample cannot be built, and a norm is spelt out.
    is_warned = any(n["tag"] == "RESAMPLE" or "::rsqrt" in n["name"] for n in written["nodes"])
    if "-group" in path.stem and not is_warned:
        graph.build_operation_graph()
        graph.create_execution_plans(HEURISTICS)
        assert graph.get_execution_plan_count() > 0, "no engine"


def check_script(path):
    """Runs the builders alone, up to the point where they would need a GPU."""
    for function in ast.parse(path.read_text()).body:
        if isinstance(function, ast.FunctionDef) and function.name.startswith("group_"):
            del function.body[-3:-1]
            frontend = types.SimpleNamespace(**{**vars(cudnn), "pygraph": new_graph})
            names = {"cudnn": frontend, "DataType": cudnn.data_type}
            exec(compile(ast.Module([function], []), path.name, "exec"), names)
            assert names[function.name](None).get_execution_plan_count() > 0, "no engine"


failures = 0
paths = sorted([*folder.glob("*.json"), *folder.glob("*.py")])
for path in paths:
    try:
        (check_json if path.suffix == ".json" else check_script)(path)
    except Exception as error:
        print(f"{path.name}: {error!r}"[:600], file=sys.stderr)
        failures += 1
print(f"{len(paths) - failures} of {len(paths)} files pass with frontend {cudnn.__version__}")
sys.exit(1 if failures or not paths else 0)
