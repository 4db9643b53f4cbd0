import gc
import multiprocessing
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fuseboard
import numpy as np
import torch
from fuseboard import InputError, OutOfRangeError, _programs
from support import DEVICE, EXAMPLES, LINEAR, Case, node, output, randn, source

LOOK_UP = [
    source("table", 5, 3, weight=True, fill={"kind": "range"}),
    source("ids", "T", dtype="i64"),
    node("rows", "gather", {"axis": 0}, x="table", indices="ids"),
    output("y", "rows"),
]
CACHE = [
    source("cache", 4, 2),
    source("at", 1, dtype="i64"),
    source("row", 1, 2),
    node("put", "scatter", {"axis": 0}, x="cache", indices="at", updates="row"),
    output("next", "put", updates="cache"),
]


class Foreign:
    """An array of some other library."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class NumPy(Case):
    def test_inputs_that_are_left_out_keep_their_fills(self):
        x = np.arange(16, dtype=np.float32).reshape(2, 8) - 4
        results = self.load(LINEAR)(x=x)
        self.assertEqual(list(results), ["y"])
        np.testing.assert_array_equal(results["y"], [[0] * 4, [30] * 4])

    def test_the_examples_give_what_the_command_line_gives(self):
        for name in "04-softmax-sink", "06-slice", "09-rope":
            path = EXAMPLES / f"{name}.fuse.json"
            _programs.run("run", path, "--device", "cpu", "--quick", "--save", self.folder)
            for id, found in fuseboard.load(path)().items():
                np.testing.assert_array_equal(found, np.load(self.folder / f"{id}.npy"))

    def test_any_layout_and_any_library(self):
        f, w = self.load(LINEAR), np.random.randn(8, 4).astype(np.float32)
        whole = np.random.randn(8, 16).astype(np.float32)
        frozen = whole[:3, :8].copy()
        frozen.flags.writeable = False
        odd = np.frombuffer(b"." + frozen.tobytes(), np.float32, offset=1).reshape(3, 8)
        repeated = np.broadcast_to(whole[0, :8], (3, 8))
        for x in whole[:3, ::2], whole[:, :3].T, whole[2::-1, :8], frozen, odd, repeated:
            np.testing.assert_allclose(f(x, w=w)["y"], np.maximum(x @ w, 0), atol=1e-5)
        np.testing.assert_array_equal(f(Foreign(frozen.copy()))["y"], f(frozen)["y"])

    def test_bf16_travels_as_f32(self):
        f = self.load([source("x", 2, dtype="bf16"), node("y", "neg", x="x")])
        y = f(x=np.array([1.001, 3], np.float32))["y"]
        self.assertEqual((y.dtype, y.tolist()), (np.float32, [-1, -3]))

    def test_four_bits_travel_as_eight(self):
        f = self.load([source("x", 2, 3, dtype="i4"), node("y", "transpose", x="x")])
        x = np.array([[1, -2, 3], [4, 5, -8]], np.int8)
        np.testing.assert_array_equal(f(x)["y"], x.T, strict=True)

    def test_it_needs_no_pytorch(self):
        code = "import fuseboard, sys; fuseboard.load(sys.argv[1])(); print('torch' in sys.modules)"
        command = [sys.executable, "-B", "-c", code, self.write(LINEAR, dims={"T": 2})]
        self.assertEqual(subprocess.check_output(command), b"False\n")

    def test_a_read_only_array_is_not_updated(self):
        cache = np.zeros((4, 2), np.float32)
        cache.flags.writeable = False
        with self.assertRaisesRegex(InputError, "^cache is read-only"):
            self.load(CACHE)(cache=cache)

    def test_threads(self):
        f = self.load(LINEAR)
        with ThreadPoolExecutor(4) as pool:
            sums = pool.map(lambda n: f(np.ones((n % 5 + 1, 8), np.float32))["y"].sum(), range(80))
        self.assertEqual(list(sums), [16 * (n % 5 + 1) for n in range(80)])

    def test_after_a_fork(self):
        f, x = (
            self.load([source("x", 1 << 20), node("y", "exp", x="x")]),
            np.zeros(1 << 20, np.float32),
        )
        f(x)
        child = multiprocessing.get_context("fork").Process(target=f, args=[x], daemon=True)
        child.start()
        child.join(30)
        child.kill()
        self.assertEqual(child.exitcode, 0)

    def test_more_sizes_than_it_keeps(self):
        f = self.load(LINEAR)
        for rows in [*range(1, 40), 1]:
            self.assertEqual(f(np.ones((rows, 8), np.float32))["y"].sum(), 16 * rows)


class Dimensions(Case):
    def shapes(self, dims, wanted, fixed=None, **given):
        nodes = [source(id, *shape) for id, shape in wanted.items()]
        f = fuseboard.load(self.write(nodes, dims=dims), dims=fixed)
        results = f(**{id: np.zeros(shape, np.float32) for id, shape in given.items()})
        return {id: result.shape for id, result in results.items() if id not in given}

    def test_they_follow_the_arguments(self):
        dims = {"B": 2, "T": 3, "F": "4*T"}
        wanted = {"a": ["B", "T"], "b": ["F"], "c": ["B*T"], "d": ["100-T"]}
        for given, expected in [
            ({"a": (5, 7)}, {"b": (28,), "c": (35,), "d": (93,)}),
            ({"b": (20,)}, {"a": (2, 5), "c": (10,), "d": (95,)}),
            ({"c": (42,), "b": (24,)}, {"a": (7, 6), "d": (94,)}),
            ({"d": (90,)}, {"a": (2, 10), "b": (40,), "c": (20,)}),
        ]:
            self.assertEqual(self.shapes(dims, wanted, **given), expected)
        self.assertEqual(self.shapes(dims, wanted, {"B": 6}, c=(24,))["a"], (6, 4))

    def test_each_call_starts_from_the_file(self):
        f = self.load([source("a", "T"), source("b", "S")], {"T": 2, "S": 3})
        f(a=np.zeros(9, np.float32))
        self.assertEqual(f(b=np.zeros(4, np.float32))["a"].shape, (2,))
        self.assertEqual((f.dims, f.inputs["a"].shape), ({"T": 2, "S": 3}, (2,)))

    def test_a_misfit_names_the_input(self):
        dims, wanted = {"T": 3}, {"a": ["T", 2], "b": ["2*T"]}
        for given, message in [
            ({"a": (3, 5)}, "a has the shape [3, 5], but the graph takes [T, 2], where T is 3."),
            ({"a": (3,)}, "a has the shape [3], but the graph takes [T, 2]."),
            (
                {"a": (4, 2), "b": (6,)},
                "b has the shape [6], but the graph takes [2*T], where T is 4 (as in a).",
            ),
            ({"b": (7,)}, "b has the shape [7], but the graph takes [2*T], where T is 3."),
            ({"a": (0, 2)}, "a has the shape [0, 2], but no tensor may be empty."),
        ]:
            with self.assertRaises(InputError) as caught:
                self.shapes(dims, wanted, **given)
            self.assertEqual(str(caught.exception), message)

    def test_a_size_that_breaks_the_graph_names_the_input(self):
        f = self.load([source("a", "T"), source("b", 2), node("sum", "add", a="a", b="b")])
        with self.assertRaisesRegex(InputError, "^The shape of a makes T = 3. .* sum: "):
            f(a=np.zeros(3, np.float32))
        self.assertEqual(f(a=np.zeros(2, np.float32))["sum"].shape, (2,))

    def test_inside_blocks(self):
        layer = [node("x", "argument"), source("w", "W"), node("y", "add", a="x", b="w")]
        blocks = {"layer": {"nodes": layer + [output("out", "y")]}}
        instance = node(
            "layers", "block", {"block": "layer", "repeat": 2, "dims": {"W": "2*D"}}, x="x"
        )
        nodes = [source("x", "2*D"), instance, output("y", "layers")]
        f = fuseboard.load(self.write(nodes, dims={"D": 1}, blocks=blocks))
        weights = {f"layers.{i}.w": np.full(6, i + 1, np.float32) for i in range(2)}
        self.assertEqual(f(x=np.full(6, 4, np.float32), **weights)["y"].tolist(), [7] * 6)
        self.assertEqual(f(**weights)["y"].shape, (6,))


class Tensors(Case):
    def test_a_model_s_weights_are_followed(self):
        w, x = torch.nn.Parameter(randn(8, 4)), randn(3, 8)
        doubled = [
            *LINEAR[:2],
            node("twice", "add", a="w", b="w"),
            node("y", "matmul", a="x", b="twice"),
        ]
        f = self.load(doubled, weights={"w": w, "unknown": x})
        optimizer = torch.optim.SGD([w], lr=1, fused=True)
        w.grad = torch.ones_like(w)

        def through_data():
            w.data.add_(1)
            f.refresh()

        for change in lambda: None, lambda: w.detach().mul_(3), optimizer.step, through_data:
            change()
            for _ in range(3):
                self.assert_close(f(x)["y"], x @ (2 * w.detach()))
        self.assert_close(f(x, w=-w)["y"], x @ (-2 * w.detach()))

    def test_layouts(self):
        f, w = self.load(LINEAR), randn(4, 8).T
        for x in (
            randn(8, 3).T,
            randn(3, 16)[:, ::2],
            randn(25)[1:].view(3, 8),
            randn(8).expand(3, 8),
        ):
            self.assert_close(f(x, w=w)["y"], (x @ w).relu())

    def test_results_that_are_views_or_twins_are_the_caller_s_own(self):
        nodes = [
            source("x", 4, 6),
            node("n", "neg", x="x"),
            node("t", "transpose", {"perm": [1, 0]}, x="n"),
            node("s", "slice", {"slices": [[1, 3], [0, 6, 2]]}, x="n"),
            *(output(id, wire) for id, wire in zip("abcde", "nntsx", strict=True)),
        ]
        x = randn(4, 6)
        results = self.load(nodes)(x)
        self.assert_close(list(results.values()), [-x, -x, -x.T, -x[1:3, ::2], x])
        self.assertEqual(len({tensor.data_ptr() for tensor in (x, *results.values())}), 6)

    def test_narrow_dtypes(self):
        for name, dtype in (
            ("bf16", torch.bfloat16),
            ("f8e4m3", torch.float8_e4m3fn),
            ("bool", torch.bool),
        ):
            x = randn(16).to(dtype)
            nodes = [source("x", 16, dtype=name), node("wide", "cast", {"dtype": "f32"}, x="x")]
            results = self.load(nodes + [output("a", "wide"), output("b", "x")])(x)
            self.assertEqual(results["b"].dtype, dtype)
            self.assert_close([results["a"], results["b"].float()], [x.float(), x.float()])

    def test_an_updated_input_is_changed_in_place(self):
        f = self.load(CACHE)
        for cache in torch.zeros(4, 2, device=DEVICE), torch.zeros(2, 4, device=DEVICE).T:
            for at in 1, 3:
                row = torch.full((1, 2), float(at), device=DEVICE)
                self.assertIs(f(cache, torch.tensor([at], device=DEVICE), row)["next"], cache)
            self.assertEqual(cache[:, 0].tolist(), [0, 1, 0, 3])
        with self.assertRaisesRegex(InputError, "^cache must be given"):
            f(row=row)

    def test_inputs_that_update_each_other(self):
        swap = [
            source("a", 3),
            source("b", 3),
            output("p", "b", updates="a"),
            output("q", "a", updates="b"),
        ]
        a, b = randn(3), randn(3)
        expected = [b.clone(), a.clone()]
        self.load(swap)(a, b)
        self.assert_close([a, b], expected)

    def test_an_index_out_of_range(self):
        f = self.load(LOOK_UP)
        good = torch.tensor([4, -5], device=DEVICE)
        self.assertEqual(f(good)["y"].tolist(), [[12, 13, 14], [0, 1, 2]])
        with self.assertRaisesRegex(OutOfRangeError, "^rows: .*1000000.* from -5 to 4"):
            f(torch.tensor([1, 1000000], device=DEVICE))
            f.check()
        self.assertEqual(f(good)["y"][0, 0], 12)
        f.check()

    def test_wrong_arguments(self):
        f, x = self.load(LINEAR), randn(2, 8)
        for args, inputs, message in [
            ([x.double()], {}, "^x has the dtype torch.float64, but must have torch.float32"),
            ([np.zeros((2, 8))], {}, "^x has the dtype float64, but must have float32"),
            ([x], {"w": torch.empty(8, 4, device="meta")}, "^w is on meta"),
            ([[1.0] * 8], {}, "^x is of type list"),
            ([], {"xx": x}, "no input xx. Did you mean x?"),
            ([], {"input": x}, "no input input. The inputs are x, w."),
            ([x], {"x": x}, "^x is given twice"),
            ([x, x], {}, "2 positional arguments"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(InputError, message):
                f(*args, **inputs)
        with self.assertRaisesRegex(InputError, "^x is on cpu, but the graph runs on cuda:0"):
            self.load(LINEAR, device="cuda:0")(x.cpu())
        with self.assertRaisesRegex(InputError, "^No key of weights"):
            self.load(LINEAR, weights={"weight": x})

    def test_results_outlive_the_function(self):
        y = self.load(LINEAR)(torch.ones(2, 8, device=DEVICE))["y"]
        gc.collect()
        self.assertEqual(y.sum(), 32)


class Files(Case):
    def test_faults_name_their_cause(self):
        with self.assertRaisesRegex(fuseboard.Error, "none.fuse.json"):
            fuseboard.load(self.folder / "none.fuse.json")
        with self.assertRaisesRegex(fuseboard.Error, "graph.fuse.json: y: .*rellu"):
            self.load([source("x", 2), node("y", "rellu", x="x")])
        with self.assertRaisesRegex(InputError, "no dimension U. It has T."):
            fuseboard.load(self.write(LINEAR, dims={"T": 2}), dims={"U": 1})
        with self.assertRaisesRegex(ValueError, "fastest, cudnn"):
            self.load(LINEAR, engines="best")

    def test_the_picture(self):
        self.assertEqual(self.load(LINEAR)._repr_png_()[:4], b"\x89PNG")
        broken = fuseboard.Graph(self.write([node("y", "rellu")]))
        self.assertEqual(broken._repr_png_()[:4], b"\x89PNG")
