"""What only a GPU can show, and then the other tests on CUDA tensors: on_gpu.py [TEST...]"""

import os
import sys
import unittest
from unittest import mock

os.environ["FUSEBOARD_TEST_DEVICE"] = "cuda"

import fuseboard
import fuseboard.backend
import torch
from support import EXAMPLES, LINEAR, Case, node, randn, source
from test_load import LOOK_UP

SKIPPED = 77
# Long enough for the host to get far ahead.
CYCLES = 2_000_000_000
EXPERTS = [
    source("x", 64, 64, dtype="bf16"),
    source("w", 4, 64, 64, dtype="bf16", weight=True),
    source("starts", 4, dtype="i32"),
    node("y", "moe_grouped_matmul", token="x", weight="w", first_token_offset="starts"),
]


class Gpu(Case):
    def test_the_examples_match_the_cpu(self):
        for name in "01", "03", "07", "11", "13":
            [path] = EXAMPLES.glob(f"{name}-*.fuse.json")
            expected = fuseboard.load(path)()
            for engines in "cudnn", "fastest":
                f = fuseboard.load(path, device="cuda", engines=engines, quick=True)
                # The first call launches each kernel, and later ones a CUDA graph.
                for call in range(4):
                    for id, found in f().items():
                        wanted = torch.from_numpy(expected[id]).double()
                        with self.subTest(graph=name, engines=engines, call=call, output=id):
                            error = (found.cpu().double() - wanted).norm()
                            self.assertLessEqual(error, 0.05 * wanted.norm())

    def test_it_is_tuned_once(self):
        x = randn(2, 8)
        self.load(LINEAR)(x)
        with mock.patch("fuseboard._cuda.tune") as tune:
            self.load(LINEAR)(x)
        tune.assert_not_called()

    def test_it_follows_the_stream_and_does_not_wait(self):
        for engines in "cudnn", "fastest":
            f, x, w = self.load(LINEAR, engines=engines), randn(2, 8), randn(8, 4)
            f(x, w=w)
            torch.cuda.synchronize()
            with torch.cuda.stream(stream := torch.cuda.Stream()):
                # Loading one of PyTorch's kernels waits for the GPU.
                f(x.neg_(), w=w)
                torch.cuda._sleep(CYCLES)
                x.neg_()
                self.assertFalse(stream.query())
                # The second call makes a CUDA graph, and the last has new addresses.
                f(x, w=w)
                found = f(x, w=w)["y"], f(x, w=w)["y"]
                self.assertFalse(stream.query())
                self.assert_close(found, ((x @ w).relu(),) * 2)

    def test_it_copies_nothing(self):
        f = self.load([source("x", 1 << 20), node("y", "neg", x="x")])
        f(x := randn(1 << 20))
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        f(x)
        self.assertLess(torch.cuda.max_memory_allocated() - before, 1.5 * x.nbytes)

    def test_it_can_be_captured(self):
        model = torch.nn.Sequential(torch.nn.Linear(8, 4), torch.nn.ReLU()).cuda()
        fast = torch.compile(
            model, backend=fuseboard.backend.compile_graph, options={"quick": True}
        )
        f, x, w = self.load(LINEAR, engines="cudnn"), randn(2, 8), randn(8, 4)
        with torch.no_grad():
            f(x, w=w), fast(x)
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                found = f(x, w=w)["y"], fast(x)
            for _ in range(2):
                x.normal_()
                graph.replay()
                self.assert_close(found, ((x @ w).relu(), model(x)))

    def test_a_later_call_raises_a_wrong_index(self):
        f, good = self.load(LOOK_UP), torch.tensor([0, 1], device="cuda")
        f(good)
        f(good + (1 << 40))
        torch.cuda.synchronize()
        with self.assertRaisesRegex(fuseboard.OutOfRangeError, "in an earlier call"):
            f(good)
        self.assertEqual(f(good)["y"][1, 0], 3)

    def test_wrong_offsets_are_no_fault(self):
        f, starts = self.load(EXPERTS), torch.tensor([0, 8, 8, 40], dtype=torch.int32).cuda()
        expected = f(starts=starts)["y"]
        for wrong in starts.flip(0), starts * 1000000:
            f(starts=wrong)
            with self.assertRaisesRegex(fuseboard.OutOfRangeError, "first_token_offset"):
                f.check()
        self.assert_close(f(starts=starts)["y"], expected)

    def test_a_tensor_on_the_host_is_named(self):
        with self.assertRaisesRegex(
            fuseboard.InputError, "^w is on cpu, but the graph runs on cuda"
        ):
            self.load(LINEAR)(randn(2, 8), w=torch.randn(8, 4))


if __name__ == "__main__":
    if not torch.cuda.is_available():
        print("Skipped: this PyTorch has no GPU. FUSEBOARD_TEST_PYTHON names another.")
        sys.exit(1 if os.environ.get("FUSEBOARD_TEST_REQUIRE_GPU") == "1" else SKIPPED)
    tests = sys.argv[1:] or ["on_gpu", "test_load.Tensors", "test_export.Export", "test_compile"]
    unittest.main(None, argv=[sys.argv[0], "--verbose", *tests])
