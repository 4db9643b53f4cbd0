"""Exports models that need PyTorch alone, imports them and compares: test_pt2.py BUILD_FOLDER"""

import sys
import tempfile
import unittest
import warnings
from pathlib import Path

import numpy as np
import torch
from check_gradients import check_gradients
from compare import Refused, Wrong, import_model
from export_families import export
from operators import OPERATORS, Function, Layer, case

FUSEBOARD = Path(sys.argv[1]) / "app/fuseboard"


@torch.library.custom_op("tests::double_in_place", mutates_args=["x"])
def double_in_place(x: torch.Tensor) -> None:
    x *= 2


class Pt2(unittest.TestCase):
    def setUp(self):
        warnings.simplefilter("ignore")
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def check(self, name, route="model.pt2"):
        folder = self.folder / name
        export(OPERATORS[name], folder, [route])
        imported = import_model(FUSEBOARD, folder / route, folder)
        for inputs in folder.glob("*.inputs.npz"):
            expected = np.load(str(inputs).replace(".inputs.", ".outputs."))
            imported.check(np.load(inputs), list(expected.values()))
        return imported

    def save(self, model, *inputs):
        torch.export.save(torch.export.export(model, inputs), self.folder / "model.pt2")
        return self.folder / "model.pt2"

    def test_operators(self):
        for name in sorted(set(OPERATORS) - {"decoder", "attention_masks", "cached_layers"}):
            with self.subTest(name):
                self.check(name)

    def test_a_difference_is_found(self):
        imported = self.check("changed_buffers")
        inputs = dict(np.load(self.folder / "changed_buffers/first.inputs.npz"))
        with self.assertRaises(Wrong):
            imported.check(inputs, [imported.run(inputs)[0] * 1.001])

    def test_a_decoder_looks_drawn_by_hand(self):
        for route in "model.pt2", "decomposed.pt2":
            imported = self.check("decoder", route)
            counts = imported.count_ops()
            wanted = dict(repeat=1, causal=3, rope=6, rms_norm=3, layer_norm=3, gelu_tanh=3)
            self.assertEqual({op: counts[op] for op in wanted}, wanted)
            self.assertEqual(counts["softmax"] + counts["select"] + counts["reduce"], 0)
            self.assertEqual(imported.graph["dims"], {"x_0": 2, "x_1": 9})
            nodes = {node["id"]: node for node in imported.graph["blocks"]["Layer"]["nodes"]}
            self.assertEqual(nodes["qkv.weight"]["attrs"]["shape"], [32, 16])
            self.assertTrue(nodes["qkv.weight"]["attrs"]["weight"])

    def test_a_decoder_has_the_gradients_of_pytorch(self):
        count, _ = check_gradients(FUSEBOARD, OPERATORS["decoder"], self.folder)
        self.assertGreater(count, 12)

    def test_detach_stops_a_gradient(self):
        @case((3, 4), parts=lambda: {"w": torch.nn.Parameter(torch.randn(4))})
        def rounded(m, x, y):
            z = x * m.w
            return (z + (z.round() - z).detach()) * m.w.detach() + y

        self.assertEqual(check_gradients(FUSEBOARD, OPERATORS.pop("rounded"), self.folder)[0], 1)

    def test_no_grad_stops_a_gradient(self):
        def parts():
            return {"w": torch.nn.Parameter(torch.randn(4)), "norm": torch.nn.BatchNorm1d(4)}

        @case((3, 4), parts=parts)
        def calibrated(m, x, y):
            z = x * m.w
            with torch.no_grad():
                top, copy = z.abs().amax(0)[None, :], m.w.clone()
                table = m.norm.running_var.cos()
            return z / top * copy + y * table

        # No gradient leads to the table, as to RoPE's, so it is left alone.
        self.assertEqual(len(self.check("calibrated").nodes("detach")), 2)
        self.assertEqual(check_gradients(FUSEBOARD, OPERATORS.pop("calibrated"), self.folder)[0], 1)

    def test_layers_with_caches_are_a_repeat(self):
        imported = self.check("cached_layers")
        updated = {node.get("attrs", {}).get("updates") for node in imported.nodes("output")}
        caches = {f"layers/{i}/{name}" for i in range(3) for name in ("keys", "log/rows")}
        self.assertEqual(updated, caches | {None})
        self.assertEqual([node["attrs"]["repeat"] for node in imported.nodes("block")], [3])

    def test_masks_become_attributes(self):
        nodes = self.check("attention_masks").nodes("sdpa")
        found = [(n.get("attrs", {}), sorted(set(n["inputs"]) - set("qkv"))) for n in nodes]
        causal = {"causal": True}
        expected = [
            (causal, []),
            (causal | {"window": 11}, []),
            (causal | {"align": "bottom_right"}, []),
            ({"window_right": 1}, ["mask"]),
            (causal, ["bias"]),
            ({"softcap": 5}, ["bias"]),
        ]
        self.assertEqual(found, expected)

    def test_a_mask_shares_the_batch_that_indexes_it(self):
        def forward(m, x, y):
            rows, columns = (torch.arange(extent) for extent in x.shape)
            return x + y[rows[:, None], columns]

        free = dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)
        for rows, dims in (2, {"x_0": 2, "x_1": 3}), (4, {"x_0": 2, "x_1": 3, "y_0": 4}):
            inputs = torch.randn(2, 3), torch.randn(rows, 3)
            model = Function(forward, {})
            program = torch.export.export(model, inputs, dynamic_shapes=[free, free])
            torch.export.save(program, self.folder / "model.pt2")
            imported = import_model(FUSEBOARD, self.folder / "model.pt2", self.folder)
            self.assertEqual(imported.graph["dims"], dims)

    def test_without_weights(self):
        with torch.device("meta"):
            inputs = torch.empty(1, 5, 16), torch.empty(5, 4), torch.empty(5, 4)
            imported = import_model(FUSEBOARD, self.save(Layer(), *inputs), self.folder)
        self.assertEqual(list(self.folder.glob("*.safetensors")), [])
        self.assertLess(np.abs(imported.run({})[0]).max(), 100)

    def test_an_unknown_write_is_marked(self):
        def forward(m, x, y):
            z = x + y
            double_in_place(z[0])
            return z, y.sin()

        path = self.save(Function(forward, {}), torch.ones(2, 3), torch.ones(2, 3))
        with self.assertRaisesRegex(Refused, "tests.double_in_place"):
            import_model(FUSEBOARD, path, self.folder)


if __name__ == "__main__":
    torch.set_num_threads(1)
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
