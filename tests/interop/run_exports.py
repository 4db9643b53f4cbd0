"""Runs each export in a folder, in one process, since PyTorch is slow to start.

    run_exports.py FOLDER

NAME.py or NAME.json reads FOLDER/NAME.in/ID.npy and writes FOLDER/NAME.out/ID.npy.
"""

import json
import runpy
import sys
import traceback
from pathlib import Path

import numpy as np
import torch

DTYPES = {
    "FLOAT": torch.float32,
    "HALF": torch.float16,
    "BFLOAT16": torch.bfloat16,
    "FP8_E4M3": torch.float8_e4m3fn,
    "FP8_E5M2": torch.float8_e5m2,
    "INT32": torch.int32,
    "INT8": torch.int8,
}


def follow(x, views):
    for view in views:
        attrs = view["attrs"]
        if view["op"] == "slice":
            x = x[tuple(slice(*bounds) for bounds in attrs["slices"])]
        else:
            x = x.permute(attrs["perm"]) if view["op"] == "transpose" else x.reshape(attrs["shape"])
    return x


def run_json(path, inputs, save):
    import cudnn

    handle = cudnn.create_handle()
    graph = cudnn.pygraph(handle=handle)
    graph.deserialize(path.read_text())
    graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])

    memory, outputs = {}, {}
    for tensor in json.loads(path.read_text())["tensors"].values():
        extra = tensor.get("x_fuseboard")
        if not extra:
            continue
        dtype = DTYPES[tensor["data_type"]]
        x = torch.empty_strided(tensor["dim"], tensor["stride"], dtype=dtype, device="cuda").zero_()
        memory[tensor["uid"]] = x
        if "constant" in extra:
            x.fill_(extra["constant"])
        if "input" in extra:
            values = torch.from_numpy(np.load(inputs / f"{extra['input']}.npy"))
            x.copy_(follow(values.reshape(extra["attrs"]["shape"]), extra.get("views", [])))
        for output in extra.get("outputs", []):
            outputs[output["name"]] = x, output.get("views", [])

    workspace = torch.empty(graph.get_workspace_size() + 1, dtype=torch.uint8, device="cuda")
    graph.execute(memory, workspace, handle=handle)
    torch.cuda.synchronize()
    save.mkdir()
    for name, (x, views) in outputs.items():
        np.save(save / f"{name}.npy", follow(x.float().cpu(), views).contiguous().numpy())


def run_script(path, inputs, save):
    sys.argv = [str(path), "--inputs", str(inputs), "--save", str(save)]
    runpy.run_path(str(path), run_name="__main__")


folder = Path(sys.argv[1])
failures = 0
torch.backends.cudnn.allow_tf32 = False
for path in sorted([*folder.glob("*.py"), *folder.glob("*.json")]):
    try:
        run = run_json if path.suffix == ".json" else run_script
        run(path, path.with_suffix(".in"), path.with_suffix(".out"))
    except Exception:
        print(f"{path.name}: {traceback.format_exc(-2)}", file=sys.stderr)
        failures += 1
sys.exit(1 if failures else 0)
