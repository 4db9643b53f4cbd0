"""Imports each file that export_families.py wrote, and compares its results with PyTorch's."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from compare import ROOT, Refused, Wrong, import_model

SHOWN = ("sdpa", "causal", "rope", "rms_norm", "layer_norm", "moe_routing", "repeat")


def check_file(args, model, folder):
    imported = import_model(args.fuseboard, model, folder)
    errors = []
    for inputs in sorted(model.parent.glob("*.inputs.npz")):
        expected = np.load(str(inputs).replace(".inputs.", ".outputs."))
        errors.append(imported.check(np.load(inputs), list(expected.values()), device=args.device))
    counts = imported.count_ops()
    found = ", ".join(f"{counts[op]} {op}" for op in SHOWN if counts[op])
    sizes = " at two sizes" * (len(errors) > 1)
    return f"error {max(errors):.0e}{sizes}; {imported.count_written()} nodes; {found}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*/*"], help="such as 'llama/*'")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--fuseboard", default=ROOT / "build/app/fuseboard")
    parser.add_argument("--keep", type=Path, help="a folder for the graphs")
    args = parser.parse_args()

    models = sorted(
        path
        for pattern in args.patterns
        for path in args.folder.glob(pattern)
        if path.suffix in (".pt2", ".onnx")
    )
    n_matched = 0
    with tempfile.TemporaryDirectory() as scratch:
        for model in models:
            name = model.relative_to(args.folder)
            try:
                print(
                    f"ok   {name}: {check_file(args, model, (args.keep or Path(scratch)) / name)}"
                )
                n_matched += 1
            except (Refused, Wrong) as failure:
                print(f"FAIL {name}: {type(failure).__name__.lower()}: {failure}")
            sys.stdout.flush()
    print(f"{n_matched} of {len(models)} files match PyTorch.")
    return 0 if models and n_matched == len(models) else 1


if __name__ == "__main__":
    sys.exit(main())
