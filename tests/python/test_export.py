import os
import sys
import time
from types import SimpleNamespace
from unittest import mock

import fuseboard
import torch
from fuseboard import _programs
from support import DEVICE, Case, randn
from torch import nn


def make_model():
    return nn.Sequential(nn.Linear(8, 16), nn.GELU(), nn.LayerNorm(16)).to(DEVICE).eval()


class Export(Case):
    def test_the_round_trip(self):
        model, path = make_model(), self.folder / "né w.fuse.json"
        graph = fuseboard.export(
            model, randn(3, 8), path, dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}]
        )
        self.assertEqual(
            sorted(os.listdir(self.folder)), ["né w.fuse.json", "né w.weights.safetensors"]
        )
        x = randn(5, 8, dtype=torch.float32)
        with torch.no_grad():
            from_file = fuseboard.load(graph, quick=True)
            live = fuseboard.load(graph, weights=model.state_dict(), quick=True)
            before = model(x)
            model[0].weight.neg_()
            # The graph allows TF32.
            torch.testing.assert_close(from_file(input=x)["output"], before, rtol=0, atol=1e-2)
            torch.testing.assert_close(live(x)["output"], model(x), rtol=0, atol=1e-2)

    def test_a_function_with_keywords(self):
        inputs = {"a": randn(2, 3), "b": randn(3)}
        graph = fuseboard.export(lambda a, b: (a + b, a * b), inputs, self.folder / "f.fuse.json")
        found = fuseboard.load(graph, quick=True)(**inputs)
        self.assert_close(
            list(found.values()), [inputs["a"] + inputs["b"], inputs["a"] * inputs["b"]]
        )

    def test_an_op_that_is_lacking_is_named(self):
        with self.assertWarnsRegex(UserWarning, "aten.lgamma.default is not imported"):
            graph = fuseboard.export(lambda x: x.lgamma(), randn(3), self.folder / "f.fuse.json")
        with self.assertRaisesRegex(fuseboard.Error, "lgamma"):
            fuseboard.load(graph)
        with self.assertRaisesRegex(fuseboard.Error, "there is no folder"):
            fuseboard.export(lambda x: -x, randn(3), self.folder / "none/f.fuse.json")


class Show(Case):
    def setUp(self):
        super().setUp()
        self.enterContext(mock.patch.dict(os.environ, XDG_DATA_HOME=str(self.folder)))
        self.editor = self.enterContext(mock.patch.object(_programs, "find_editor"))

    def test_it_opens_the_editor_and_keeps_earlier_graphs(self):
        script, log = self.folder / "editor", self.folder / "log"
        script.write_text(f'#!/bin/sh\necho "$1" >>{log}\n')
        script.chmod(0o755)
        log.touch()
        self.editor.return_value = str(script)
        graphs = [fuseboard.show(make_model(), (randn(3, 8),)) for _ in range(2)]
        self.assertEqual(
            [g.path.name for g in graphs], ["Sequential.fuse.json", "Sequential-2.fuse.json"]
        )
        deadline = time.monotonic() + 60
        while len(log.read_text().split()) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        self.assertCountEqual(log.read_text().split(), [str(graph.path) for graph in graphs])

    def test_without_the_editor(self):
        self.editor.return_value = None
        with self.assertWarnsRegex(UserWarning, r"lambda.fuse.json, but fuseboard-editor .*\./dev"):
            fuseboard.show(lambda x: -x, randn(3))

    def test_in_a_notebook(self):
        shell = SimpleNamespace(get_ipython=lambda: SimpleNamespace(kernel=None))
        with mock.patch.dict(sys.modules, IPython=shell):
            graph = fuseboard.show(self.write([]))
        self.editor.assert_not_called()
        self.assertEqual(graph._repr_png_()[:4], b"\x89PNG")
