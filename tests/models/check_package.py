"""Takes models through the Python package, and compares with PyTorch: by export and load, by
torch.compile, and for the gradients of a compiled training step."""

import argparse
import json
import sys
import tempfile
import warnings
from pathlib import Path

import fuseboard
import torch
from export_families import SETS, SIZES, results, shake, trace
from fuseboard.backend import compile_graph
from other_kinds import OTHER_KINDS
from torch.utils._pytree import tree_leaves, tree_map_only

SETS = SETS | {"other": OTHER_KINDS}
LIMIT = 1e-4


def distance(found, expected):
    found, expected = (torch.cat([x.flatten().double() for x in xs]) for xs in (found, expected))
    return float((found - expected).norm() / expected.norm())


def compile_model(model):
    return torch.compile(model, backend=compile_graph, options={"quick": True})


def by_load(case, calls):
    with tempfile.TemporaryDirectory() as folder:
        graph = fuseboard.export(trace(case, calls[0]), None, Path(folder, "model.fuse.json"))
        graph.path.write_text(json.dumps(json.loads(graph.path.read_text()) | {"tf32": False}))
        f = fuseboard.load(graph, quick=True)
        return max(distance(f(**inputs).values(), results(case.model, inputs)) for inputs in calls)


def by_compile(case, calls):
    fast = compile_model(case.model)
    with torch.no_grad():
        # PyTorch goes first, since a call may change the model's buffers.
        return max(
            distance(expected=results(case.model, x), found=tree_leaves(fast(**x))) for x in calls
        )


def by_training(case, calls):
    """Dropout stays on: with one seed, both draw the same."""
    parameters = [p for p in case.model.train().parameters() if p.requires_grad]

    for module in case.model.modules():
        # It draws with NumPy, which TorchDynamo replaces.
        if hasattr(getattr(module, "config", None), "apply_spec_augment"):
            module.config.apply_spec_augment = False

    def gradients(forward):
        torch.manual_seed(0)
        y = tree_leaves(forward(**calls[0]))[0]
        loss = (y * torch.randn_like(y.contiguous())).sum()
        return torch.autograd.grad(loss, parameters, materialize_grads=True)

    return distance(gradients(compile_model(case.model)), gradients(case.model))


WAYS = {"load": by_load, "compile": by_compile, "train": by_training}


def check(name, make, way, is_published, device):
    torch.manual_seed(0)
    torch.compiler.reset()
    case = make()
    case.model.eval()
    if not is_published:
        shake(case.model)
    calls = [case.inputs(*size) for size in SIZES.values()][: 2 if case.dynamic else 1]
    calls = tree_map_only(torch.Tensor, lambda x: x.to(device), calls)
    case.model.to(device)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            error = WAYS[way](case, calls)
            verdict = f"{error:.1e}"
        except Exception as failure:
            error, verdict = None, f"{type(failure).__name__}: {str(failure)[:300]}"
    lines = [
        str(w.message).splitlines()[1:] for w in caught if w.category is fuseboard.FallbackWarning
    ]
    left = "".join(sorted({f"\n#  {line}" for some in lines for line in some}))
    has_passed = error is not None and error <= LIMIT
    print(f"{'ok' if has_passed else 'not ok'} - {name}, {way}: {verdict}{left}", flush=True)
    return has_passed


def main():
    parser = argparse.ArgumentParser(prog="./dev models python", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="sets, or models of them")
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--device", default="cpu", help="as PyTorch names it")
    options = parser.parse_args()
    torch.backends.cudnn.allow_tf32 = False
    wanted = {*options.names} or {"families", "unseen", "other"}
    passed = [
        check(name, make, way, group == "published", options.device)
        for group, makers in SETS.items()
        for name, make in makers.items()
        if {group, name} & wanted
        for way in options.ways
    ]
    print(f"{sum(passed)} of {len(passed)} match to {LIMIT}.")
    return not (passed and all(passed))


if __name__ == "__main__":
    sys.exit(main())
