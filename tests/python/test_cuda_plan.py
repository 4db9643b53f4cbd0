"""What Python decides for a call on a GPU, seen with tensors on the CPU."""

import gc
from unittest import mock

import torch
from fuseboard import Error, InputError, _cuda, _programs
from fuseboard._errors import NotTunedError
from fuseboard._library import Document
from fuseboard._plan import Plan
from fuseboard._tensors import TorchTensors
from support import LINEAR, Case, node, output, source


class CudaPlan(Case):
    def setUp(self):
        super().setUp()
        self.capturing = self.enterContext(
            mock.patch("torch.cuda.is_current_stream_capturing", return_value=False)
        )
        self.addCleanup(gc.collect)
        self.tensors = TorchTensors("cpu")
        self.tensors._is_cpu = False
        self.tensors.is_capturing, self.tensors.find_stream = self.capturing, lambda: 7
        self.x, self.w = torch.randn(2, 8), torch.nn.Parameter(torch.randn(8, 4))

    def make(self, nodes=LINEAR, **examples):
        document = Document(self.write(nodes, dims={"T": 2}))
        examples = examples or {"x": self.x, "w": self.w}
        return _cuda.CudaPlan(document, examples, self.tensors, "cudnn", True)

    def passes_weight(self, plan, w):
        with mock.patch.object(plan, "_queue") as queue:
            plan([self.x, w])
        x, w, *_, stream = plan._pointers.unpack(queue.call_args.args[1])
        self.assertTrue(x)
        self.assertEqual(stream, 7)
        return bool(w)

    def test_results_and_updates_are_written_in_place(self):
        nodes = [
            source("x", "T", 8),
            source("sum", "T", 8),
            node("next", "add", a="sum", b="x"),
            output("total", "next", updates="sum"),
            node("minus", "neg", x="x"),
            output("y", "minus"),
        ]
        for total in torch.ones(2, 8), torch.ones(8, 2).T:
            plan = self.make(nodes, x=self.x, sum=total)
            found = dict(zip(plan.output_names, plan([self.x, total]), strict=True))
            self.assertIs(found["total"], total)
            self.assert_close((total, found["y"]), (self.x + 1, -self.x))

    def test_a_weight_that_has_changed_its_shape_is_no_fault(self):
        plan = self.make()
        self.w.data = torch.randn(2, 4)
        with self.assertRaisesRegex(InputError, "^w is not a tensor that the plan was made for"):
            plan([self.x, self.w])

    def test_a_weight_is_passed_when_it_has_changed(self):
        plan, w = self.make(), self.w
        w.grad = torch.ones_like(w)
        for change in [
            lambda: None,
            lambda: w.detach().add_(1),
            lambda: setattr(w, "data", w.data.clone()),
            torch.optim.SGD([w], lr=1, fused=True).step,
            plan.forget_weights,
        ]:
            change()
            self.assertEqual([self.passes_weight(plan, w) for _ in range(2)], [True, False])
        detached = w.detach()
        self.passes_weight(plan, detached)
        torch.optim.Adam([w], fused=True).step()
        self.assertTrue(self.passes_weight(plan, detached))
        with torch.inference_mode():
            frozen = w.clone()
        self.assertEqual([self.passes_weight(plan, frozen) for _ in range(2)], [True, True])

    def test_only_what_lies_otherwise_is_copied(self):
        port = Document(self.write(LINEAR, dims={"T": 1})).inputs["x"]
        for x, is_copied in [
            (torch.randn(1, 8), False),
            (torch.randn(3, 12)[1:2, :8], False),
            (torch.randn(1, 9)[:, 1:], True),
            (torch.randn(8, 2).T[:1], True),
        ]:
            conformed = self.tensors.conform(x, port)
            self.assertEqual((conformed is not x, conformed.tolist()), (is_copied, x.tolist()))

    def test_during_a_capture(self):
        plan = self.make()
        self.capturing.return_value = True
        self.assertEqual([self.passes_weight(plan, self.w) for _ in range(2)], [True, True])
        with self.assertRaisesRegex(Error, "before you capture it"):
            self.make()
        with mock.patch.object(Plan, "_unload", side_effect=Plan._unload) as unload:
            del plan
            gc.collect()
            self.assertEqual(unload.call_count, 0)
            self.capturing.return_value = False
            self.make()
            gc.collect()
            self.assertEqual(unload.call_count, 2)

    def test_the_worker_tunes_on_the_caller_s_integers(self):
        load, reports = Plan._load, []

        def load_once_tuned(*args):
            if not reports:
                raise NotTunedError
            return load(*args)

        def run(*args, run=_programs.run, **options):
            reports.append(run(*args, **options))
            return reports[-1]

        nodes = [source("ids", "T", dtype="i64"), source("one", 1, dtype="i32")]
        with (
            mock.patch.object(Plan, "_load", load_once_tuned),
            mock.patch.object(_programs, "run", run),
        ):
            self.make(nodes, ids=torch.tensor([70, 90]), one=torch.tensor(5, dtype=torch.int32))
        [outputs] = [report["outputs"] for report in reports]
        self.assertEqual((outputs["ids"]["mean"], outputs["one"]["mean"]), (80, 5))
