"""Tests the everyday benchmark on the CPU: test_everyday.py BUILD [SEED...]."""

import argparse
import contextlib
import io
import sys
import tempfile
import unittest
import warnings
from pathlib import Path
from unittest import mock

import low_precision
import peer
import samples
import serving
import tables
import torch
from families import FAMILIES, TRAINING
from inputs import DTYPES
from jobs import family_jobs, fuseboard
from pool import describe

BUILD, SEEDS = Path(sys.argv[1]), [int(seed) for seed in sys.argv[2:]] or [1, 2]


def scaled_mm(a, b, scale_a, scale_b, out_dtype, use_fast_accum):
    """On a CPU, PyTorch's own takes no scales by row."""
    return (a.float() @ b.float() * scale_a * scale_b).to(out_dtype)


class Everyday(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.saved = self.folder / "outputs.safetensors"
        # FlexAttention warns that it is not compiled.
        warnings.simplefilter("ignore")

    def jobs(self, is_small):
        for seed in SEEDS:
            for family in FAMILIES | TRAINING:
                yield from family_jobs(family, self.folder, seed, is_small)

    def run_both(self, job):
        """Saves Fuseboard's outputs, and returns its report and the peer's forms."""
        report = fuseboard(BUILD, "run", job.path, "--device", "cpu", "--save", self.saved)
        self.assertEqual(report["diagnostics"], [])
        return report, peer.make_forms(describe(BUILD, job), "cpu")

    def test_graphs_are_valid(self):
        for job in self.jobs(is_small=False):
            with self.subTest(job.name, **job.dims):
                self.assertEqual(fuseboard(BUILD, "check", job.path)["diagnostics"], [])

    def test_graphs_with_targets_run(self):
        options = argparse.Namespace(build=BUILD, cpu=True)
        for script in low_precision, serving:
            times = [own for _, own, _, _ in script.measure(options)]
            self.assertEqual([time > 0 for time in times], [True] * 5)

    @mock.patch("torch._scaled_mm", scaled_mm)
    def test_every_form_computes_its_graph(self):
        for job in self.jobs(is_small=True):
            with self.subTest(job.name, **job.dims):
                report, forms = self.run_both(job)
                dtypes = {id: DTYPES[kind["dtype"]] for id, kind in report["outputs"].items()}
                for form in {form.name: form for form in forms}.values():
                    outputs = form.run()
                    self.assertEqual({id: x.dtype for id, x in outputs.items()}, dtypes)
                    expected = {id: peer.sample(x) for id, x in outputs.items()}
                    _, problems = samples.compare(self.saved, expected, job.facts.get("tolerance"))
                    self.assertEqual(problems, [], form.name)

    def test_a_difference_is_found(self):
        _, forms = self.run_both(next(family_jobs("softmax", self.folder, 1, is_small=True)))
        y = forms[0].function()["y"]
        for wrong in y * 1.05, y * torch.nan, y.flatten():
            self.assertEqual(len(samples.compare(self.saved, {"y": peer.sample(wrong)})[1]), 1)

    def test_summary(self):
        common = {"is_model": False, "reports": {"fastest": {}}, "floor": 10.0}
        rows = [
            common | {"case": "a", "eager": 72.0, "fastest": 9.0, "speed": 8.0},
            common | {"case": "b", "eager": 8.0, "fastest": 16.0, "speed": 0.5},
        ]
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            tables.print_summary(rows, ["fastest"])
        self.assertEqual(
            printed.getvalue().splitlines()[2:],
            [
                "Suspect: b, eager, takes 0.80 of its floor",
                "fastest, 2 cases: geometric mean 2.00×, 1.00× with ratios capped at 2, "
                "least 0.50× (b)",
            ],
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    unittest.main(argv=sys.argv[:1])
