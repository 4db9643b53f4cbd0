"""Times the CPU back end beside NumPy, on the same cores: f32 linear at 1024³, and softmax.

    $(bash scripts/torch-python) tests/bench/cpu.py build/app/fuseboard

The two sides take turns, and each figure is the fastest run, which other load disturbs least.
NumPy has no erf, so both sides use the tanh form of gelu. The results are compared too.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROUNDS, RUNS = 7, 5


def linear(x, w, bias):
    y = x @ w
    y += bias
    return (
        0.5 * y * (1 + np.tanh(np.float32(0.7978845608) * (y + np.float32(0.044715) * y * y * y)))
    )


def softmax(x):
    y = x - x.max(-1, keepdims=True)
    np.exp(y, out=y)
    y /= y.sum(-1, keepdims=True)
    return y


CASES = {
    "matmul": (
        np.matmul,
        {"x": (1024, 1024), "w": (1024, 1024)},
        [("y", "matmul", {"a": "x", "b": "w"})],
    ),
    "linear": (
        linear,
        {"x": (1024, 1024), "w": (1024, 1024), "bias": (1024,)},
        [
            ("mm", "matmul", {"a": "x", "b": "w"}),
            ("sum", "add", {"a": "mm", "b": "bias"}),
            ("y", "gelu_tanh", {"x": "sum"}),
        ],
    ),
    "softmax": (softmax, {"x": (4096, 4096)}, [("y", "softmax", {"x": "x"})]),
}


def compare(fuseboard, folder, peer, shapes, steps):
    rng = np.random.default_rng(0)
    inputs = {name: rng.standard_normal(shape, np.float32) / 4 for name, shape in shapes.items()}
    nodes = [{"id": name, "op": op, "inputs": wires} for name, op, wires in steps]
    for name, values in inputs.items():
        np.save(folder / f"{name}.npy", values)
        nodes.append(
            {"id": name, "op": "input", "attrs": {"fill": {"kind": "file", "path": f"{name}.npy"}}}
        )
    graph = folder / "case.fuse.json"
    graph.write_text(json.dumps({"fuseboard": 1, "nodes": nodes}))

    ours, theirs = [], []
    for _ in range(ROUNDS):
        command = [fuseboard, "run", graph, "--device", "cpu", "--json", "--save", folder]
        ours.append(json.loads(subprocess.check_output(command))["time_us"]["min"] / 1e3)
        for _ in range(RUNS):
            start = time.perf_counter()
            expected = peer(*inputs.values())
            theirs.append((time.perf_counter() - start) * 1e3)
        time.sleep(0.3)  # until NumPy's BLAS threads have stopped spinning
    np.testing.assert_allclose(np.load(folder / "y.npy"), expected, atol=1e-5 * abs(expected).max())
    return min(ours), min(theirs)


if __name__ == "__main__":
    print(f"{'case':8} {'Fuseboard':>10} {'NumPy ' + np.__version__:>13}  speed")
    with tempfile.TemporaryDirectory() as scratch:
        for case, parts in CASES.items():
            ours, theirs = compare(sys.argv[1], Path(scratch), *parts)
            print(f"{case:8} {ours:7.1f} ms {theirs:10.1f} ms  {theirs / ours:.2f}×")
