"""Exports and imports models, and compares their parameters' gradients with autograd's.

The loss is the first float result times random weights.
"""

import argparse
import json
import logging
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from compare import ROOT, Refused, Wrong, import_model
from export_families import SETS, export, shake

LIMIT = 1e-3
# Some gradients are zero but for roundings, as that of a key's bias is. So an error counts against
# at least this share of the largest gradient.
FLOOR = 1e-3


def differentiate(make, inputs):
    """The weighted result's place and weights, and the names and gradient of each parameter."""
    # The weights are those that `export` has drawn.
    torch.manual_seed(0)
    model = make().model.eval()
    shake(model)
    with torch.enable_grad():
        found = model(**{name: torch.from_numpy(x.copy()) for name, x in inputs.items()})
        results = torch.utils._pytree.tree_leaves(found)
        place = next(i for i, y in enumerate(results) if y.requires_grad)
        dy = torch.randn(results[place].shape)
        results[place].backward(dy)
    names = {}
    for name, parameter in model.named_parameters(remove_duplicate=False):
        if parameter.grad is not None:
            names.setdefault(parameter, []).append(name)
    return place, dy, [(own, p.grad.double().numpy()) for p, own in names.items()]


def add_loss(imported, place, shape):
    y = imported.results()[place]["inputs"]["x"]
    nodes = [
        {"id": "dy", "op": "input", "attrs": {"shape": list(shape) or [1]}},
        {"id": "terms", "op": "mul", "inputs": {"a": y, "b": "dy"}},
        {"id": "weighted", "op": "output", "inputs": {"x": "terms"}},
    ]
    imported.graph["nodes"] += nodes
    imported.path.write_text(json.dumps(imported.graph | {"tf32": False}))


def check_gradients(fuseboard, make, folder, device="cpu"):
    """The number of parameters, and the worst error. Tied ones count as one."""
    export(make, folder, ["model.pt2"])
    if not (folder / "model.pt2").exists():
        raise Refused("PyTorch cannot export it")
    inputs = dict(np.load(folder / "first.inputs.npz"))
    place, dy, expected = differentiate(make, inputs)
    imported = import_model(fuseboard, folder / "model.pt2", folder / "gradients")
    add_loss(imported, place, dy.shape)
    found = imported.run_by_name(inputs | {"dy": dy.numpy()}, device, "--grad", "weighted")

    errors, largest = {}, max(np.linalg.norm(right) for _, right in expected)
    for names, right in expected:
        own = [found[f"grad.{name}"] for name in names if f"grad.{name}" in found]
        if not own and right.any():
            raise Wrong(f"there is no gradient by {names[0]}")
        gap = np.linalg.norm(sum(own) - right)
        errors[names[0]] = np.nan_to_num(
            gap / max(np.linalg.norm(right), FLOOR * largest), nan=np.inf
        )
    worst = max(errors, key=errors.get)
    if errors[worst] > LIMIT:
        raise Wrong(f"the gradient by {worst} has an error of {errors[worst]:.1e}")
    return len(errors), errors[worst]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where export_families.py keeps the set")
    parser.add_argument("names", nargs="*", help="of families; all by default")
    parser.add_argument("--set", choices=SETS, default="families")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--fuseboard", default=ROOT / "build/app/fuseboard")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)

    names, n_matched = args.names or list(SETS[args.set]), 0
    for name in names:
        try:
            make, folder = SETS[args.set][name], args.folder / name
            count, error = check_gradients(args.fuseboard, make, folder, args.device)
            print(f"ok   {name}: {count} parameters, error {error:.0e}", flush=True)
            n_matched += 1
        except (Refused, Wrong) as failure:
            print(f"FAIL {name}: {type(failure).__name__.lower()}: {failure}", flush=True)
    print(f"The gradients of {n_matched} of {len(names)} models match PyTorch's.")
    return 0 if n_matched == len(names) else 1


if __name__ == "__main__":
    sys.exit(main())
