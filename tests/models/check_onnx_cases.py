"""Runs ONNX's own test cases, with every input but the first made an initializer.

Each case whose inputs and results have our dtypes must match, or be refused by name.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

import onnx
from compare import ROOT, Refused, Wrong, import_model
from onnx import TensorProto, numpy_helper

OUR_DTYPES = ("FLOAT", "DOUBLE", "FLOAT16", "BFLOAT16", "INT8", "UINT8", "INT32", "INT64", "BOOL")
LEAST_SHARE = 0.8


def has_our_dtypes(graph):
    ours = [getattr(TensorProto, name) for name in OUR_DTYPES]
    return all(value.type.tensor_type.elem_type in ours for value in (*graph.input, *graph.output))


def read_tensors(case, kind, values):
    tensors = []
    for i, value in enumerate(values):
        tensors.append(onnx.load_tensor(case / f"test_data_set_0/{kind}_{i}.pb"))
        # Older cases store bf16 as its bits.
        tensors[-1].name, tensors[-1].data_type = value.name, value.type.tensor_type.elem_type
    return tensors


def to_array(tensor):
    array = numpy_helper.to_array(tensor)
    return array.astype("float32") if tensor.data_type == TensorProto.BFLOAT16 else array


def check_case(fuseboard, case, model, folder):
    graph = model.graph
    stored = {tensor.name for tensor in graph.initializer}
    inputs = read_tensors(case, "input", [i for i in graph.input if i.name not in stored])
    expected = read_tensors(case, "output", graph.output)
    graph.initializer.extend(inputs[1:])
    onnx.save(model, folder / "model.onnx")

    imported = import_model(fuseboard, folder / "model.onnx", folder)
    if any(0 in tensor.dims for tensor in inputs[:1]) and imported.graph.get("dims"):
        raise Refused("a dimension would have to be 0")
    names = [n["id"] for n in imported.nodes("input") if not n["attrs"].get("weight")]
    halves = {TensorProto.FLOAT16, TensorProto.BFLOAT16} & {t.data_type for t in expected}
    imported.check(
        dict(zip(names, map(to_array, inputs[:1]), strict=False)),
        [to_array(tensor) for tensor in expected],
        limit=1e-2 if halves else 1e-4,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="such as 'test_resize*'")
    parser.add_argument("--data", type=Path, default="/usr/share/libonnx-testdata/data")
    parser.add_argument("--fuseboard", default=ROOT / "build/app/fuseboard")
    parser.add_argument("--every", type=int, default=1, help="take only every Nth case")
    args = parser.parse_args()

    counts = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for path in sorted(args.data.glob(f"*/{args.pattern}/model.onnx"))[:: args.every]:
            model = onnx.load(path)
            if not has_our_dtypes(model.graph):
                continue
            try:
                check_case(args.fuseboard, path.parent, model, Path(scratch))
                counts["match"] += 1
            except (Refused, Wrong) as failure:
                counts[kind := type(failure).__name__.lower()] += 1
                print(f"{kind:7} {path.parent.name}: {failure}", flush=True)
    share = counts["match"] / max(counts.total(), 1)
    print(
        f"Of {counts.total()} cases, {counts['match']} match ({share:.1%}), "
        f"{counts['refused']} are refused by name, and {counts['wrong']} are wrong."
    )
    return 0 if share >= LEAST_SHARE and not counts["wrong"] else 1


if __name__ == "__main__":
    sys.exit(main())
