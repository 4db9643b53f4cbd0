"""Exports model families by each route, with inputs and PyTorch's results, into a folder."""

import argparse
import copy
import json
import logging
import warnings
from pathlib import Path

import numpy as np
import torch
from families import FAMILIES
from operators import OPERATORS
from published import PUBLISHED
from survey import SURVEY
from unseen import UNSEEN

SETS = {
    "families": FAMILIES,
    "operators": OPERATORS,
    "unseen": UNSEEN,
    "survey": SURVEY,
    "published": PUBLISHED,
}
# Batch and length: the sizes at export, and others that a dynamic model is then run at.
SIZES = {"first": (2, 9), "other": (3, 14)}


def shake(model):
    """Fresh models have norms of 1, biases of 0 and tiny weights, which would hide mistakes."""
    with torch.no_grad():
        for name, tensor in model.state_dict().items():
            if name.endswith("running_var"):
                tensor.uniform_(0.5, 1.5)
            elif tensor.is_floating_point() and "inv_freq" not in name:
                spread = 0.1 if tensor.dim() < 2 else 0.5 * tensor[0].numel() ** -0.5
                tensor.add_(torch.randn_like(tensor) * spread)


def results(model, inputs):
    with torch.no_grad():
        found = copy.deepcopy(model)(**{name: tensor.clone() for name, tensor in inputs.items()})
    return torch.utils._pytree.tree_leaves(found)


def save_arrays(path, tensors):
    wide = {k: t.float() if t.dtype == torch.bfloat16 else t for k, t in tensors.items()}
    np.savez(path, **{name: tensor.numpy() for name, tensor in wide.items()})


def trace(case, inputs):
    shapes = torch.export.ShapesCollection()
    for name, axes in (case.dynamic or {}).items():
        shapes[inputs[name]] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
    return torch.export.export(copy.deepcopy(case.model), (), inputs, dynamic_shapes=shapes)


def write_pt2(case, program, inputs, path):
    torch.export.save(program, path)


def write_decomposed(case, program, inputs, path):
    torch.export.save(program.run_decompositions(), path)


def write_onnx(case, program, inputs, path, opset=20):
    torch.onnx.export(program, (), opset_version=opset, verbose=False).save(
        path, external_data=opset == 20
    )


def write_onnx23(case, program, inputs, path):
    write_onnx(case, program, inputs, path, opset=23)


class Positional(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.net, self.names = model, names

    def forward(self, *tensors):
        return self.net(**dict(zip(self.names, tensors, strict=True)))


def write_torchscript(case, program, inputs, path):
    names, model = list(inputs), Positional(copy.deepcopy(case.model), list(inputs)).eval()
    options = dict(input_names=names, dynamic_axes=case.dynamic, dynamo=False, opset_version=17)
    torch.onnx.export(model, tuple(inputs.values()), path, **options)


ROUTES = {
    "model.pt2": write_pt2,
    "decomposed.pt2": write_decomposed,
    "model.onnx": write_onnx,
    "opset23.onnx": write_onnx23,
    "torchscript.onnx": write_torchscript,
}


def export(make, folder, routes, fresh=True):
    """A route that PyTorch itself fails on leaves ROUTE.failed with the reason."""
    routes = [r for r in routes if not any(folder.glob(r + "*"))]
    if not routes:
        return
    folder.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(0)
    case = make()
    case.model.eval()
    if fresh:
        shake(case.model)
    samples = {size: case.inputs(*SIZES[size]) for size in list(SIZES)[: 2 if case.dynamic else 1]}
    for size, inputs in samples.items():
        save_arrays(folder / f"{size}.inputs.npz", inputs)
        outputs = results(case.model, inputs)
        save_arrays(folder / f"{size}.outputs.npz", {str(i): t for i, t in enumerate(outputs)})
    (folder / "dynamic.json").write_text(json.dumps(case.dynamic or {}))

    program = None
    for route in routes:
        try:
            program = program or trace(case, samples["first"])
            ROUTES[route](case, program, samples["first"], folder / route)
        except Exception as error:
            (folder / route).unlink(missing_ok=True)
            (folder / f"{route}.failed").write_text(f"{type(error).__name__}: {error}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help="of families; all by default")
    parser.add_argument("--set", choices=SETS, default="families")
    parser.add_argument("--routes", nargs="+", choices=ROUTES, default=list(ROUTES))
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.WARNING)
    for name in args.names or SETS[args.set]:
        print(f"Exporting {name}", flush=True)
        export(SETS[args.set][name], args.folder / name, args.routes, args.set != "published")


if __name__ == "__main__":
    main()
