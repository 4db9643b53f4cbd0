"""Has the real cudnn-frontend load each export in a folder, with no GPU.

    load_with_frontend.py FOLDER PROFILE

A JSON file must load with every node. One of a single group must also get engines from cuDNN's
heuristics for the device in PROFILE, and so must each group_N function of a Python export.
"""

import ast
import functools
import json
import re
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace

import cudnn

CUDA_ERROR_NO_DEVICE = 100

folder, profile = map(Path, sys.argv[1:])
device = cudnn.create_device_properties(profile.read_text())
# From 1.27 on pygraph wraps this class, and forgets the device when it deserializes.
Graph = getattr(cudnn._compiled_module, "backend_graph", cudnn.pygraph)
# Attention's backward pass asks CUDA for the architecture, unless it is told.
H200 = {"device_property": device, "sm_version": 90}
cudnn.pygraph = functools.partial(cudnn.pygraph, **H200)
# The newest releases ask CUDA's Python bindings for a GPU, to offer it engines of their own.
driver = SimpleNamespace(cuInit=lambda flags: (CUDA_ERROR_NO_DEVICE,))
bindings = SimpleNamespace(driver=driver)
sys.modules["cuda"] = SimpleNamespace(bindings=bindings)
sys.modules.update({"cuda.bindings": bindings, "cuda.bindings.driver": driver})
HEURISTICS = [cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK]
# In attention's backward pass this release sets a mode of reshaping that older cuDNNs lack.
BUILDS_BACKWARD = not cudnn.__version__.startswith("1.26.") or cudnn.backend_version() >= 92200


def outline(written):
    return [
        (node["tag"], node["name"], node["inputs"], node["outputs"]) for node in written["nodes"]
    ]


def check_json(path):
    written = json.loads(path.read_text())
    graph = Graph(**H200)
    graph.deserialize(path.read_text())
    assert outline(json.loads(repr(graph))) == outline(written), "nodes are lost or rewired"
    graph.validate()

    # The export warns of these two: a resample cannot be built, and a norm is spelt out.
    is_warned = any(n["tag"] == "RESAMPLE" or "::rsqrt" in n["name"] for n in written["nodes"])
    is_warned |= not BUILDS_BACKWARD and any(n["tag"] == "SDPA_BWD" for n in written["nodes"])
    if re.search(r"-group\d+$", path.stem) and not is_warned:
        graph.build_operation_graph()
        graph.create_execution_plans(HEURISTICS)
        assert graph.get_execution_plan_count() > 0, "no engine"


def check_script(path):
    """Runs the builders alone, up to the point where they would need a GPU."""
    for function in ast.parse(path.read_text()).body:
        if isinstance(function, ast.FunctionDef) and function.name.startswith("group_"):
            if not BUILDS_BACKWARD and "graph.sdpa_backward(" in ast.unparse(function):
                continue
            del function.body[-3:-1]
            names = {"cudnn": cudnn, "DataType": cudnn.data_type}
            exec(compile(ast.Module([function], []), path.name, "exec"), names)
            assert names[function.name](None).get_execution_plan_count() > 0, "no engine"


failures = 0
paths = sorted([*folder.glob("*.json"), *folder.glob("*.py")])
for path in paths:
    try:
        (check_json if path.suffix == ".json" else check_script)(path)
    except Exception:
        print(f"{path.name}: {traceback.format_exc(-2)}"[:600], file=sys.stderr)
        failures += 1
print(f"{len(paths) - failures} of {len(paths)} files pass with frontend {cudnn.__version__}")
sys.exit(1 if failures or not paths else 0)
