"""What the package's tests share. FUSEBOARD_TEST_DEVICE=cuda runs them all on the GPU."""

import json
import os
import tempfile
import unittest
import warnings
from pathlib import Path

import fuseboard
import torch

DEVICE = os.environ.get("FUSEBOARD_TEST_DEVICE", "cpu")
EXAMPLES = Path(__file__).resolve().parents[2] / "data/examples"


def node(id, op, attrs=None, **inputs):
    return {"id": id, "op": op, "attrs": attrs or {}, "inputs": inputs}


def source(id, *shape, **attrs):
    return node(id, "input", {"shape": shape, **attrs})


def output(id, x, **attrs):
    return node(id, "output", attrs, x=x)


LINEAR = [
    source("x", "T", 8),
    source("w", 8, 4, weight=True, fill={"kind": "constant", "value": 0.5}),
    node("mm", "matmul", a="x", b="w"),
    node("act", "relu", x="mm"),
    output("y", "act"),
]


def randn(*shape, **options):
    return torch.randn(shape, device=DEVICE, **options)


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.enterContext(warnings.catch_warnings())
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", fuseboard.FallbackWarning)
        torch.manual_seed(0)

    def write(self, nodes, **header):
        path = self.folder / "graph.fuse.json"
        path.write_text(json.dumps({"fuseboard": 1, "tf32": False, **header, "nodes": nodes}))
        return path

    def load(self, nodes, dims=None, **options):
        return fuseboard.load(self.write(nodes, dims=dims or {"T": 2}), quick=True, **options)

    def assert_close(self, found, expected):
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
