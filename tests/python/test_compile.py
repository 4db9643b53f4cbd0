import copy
import warnings
from unittest import mock

import torch
import torch.nn.functional as F
from fuseboard import FallbackWarning
from fuseboard.backend import compile_graph, region
from fuseboard.backend.attention import attend
from fuseboard.backend.region import Region
from support import DEVICE, Case, randn
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.norm = nn.Embedding(11, 16), nn.LayerNorm(16)
        self.qkv, self.head = nn.Linear(16, 48), nn.Linear(16, 11)

    def forward(self, ids):
        x = self.embed(ids)
        q, k, v = self.qkv(self.norm(x)).unflatten(-1, (3, 2, 8)).permute(2, 0, 3, 1, 4)
        y = F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2)
        return F.cross_entropy(self.head(F.gelu(x + y)).flatten(0, 1), ids.flatten())


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(context, x):
        return x.clone()

    @staticmethod
    def backward(context, dy):
        return -2 * dy


class Compile(Case):
    def setUp(self):
        super().setUp()
        torch.compiler.reset()
        self.enterContext(torch.backends.cudnn.flags(enabled=True, allow_tf32=False))
        self.runs = self.enterContext(
            mock.patch.object(Region, "run", autospec=True, side_effect=Region.run)
        )

    def compile(self, function, **settings):
        return torch.compile(function, backend=compile_graph, options={"quick": True}, **settings)

    def train(self, model, *inputs):
        """Returns how many regions run in a step."""
        ours = copy.deepcopy(model.to(DEVICE))
        for module, forward in (model, model), (ours, self.compile(ours, fullgraph=True)):
            torch.manual_seed(1)
            optimizer = torch.optim.SGD(module.parameters(), lr=0.1)
            for _ in range(3):
                optimizer.zero_grad()
                forward(*inputs).square().mean().backward()
                optimizer.step()
        self.assert_close(ours.state_dict(), model.state_dict())
        return self.runs.call_count / 3

    def test_a_model_is_one_region_at_any_size(self):
        model = Attention().to(DEVICE)
        fast = self.compile(model, dynamic=True)
        with torch.no_grad():
            for shape in (2, 5), (3, 7), (2, 5):
                ids = torch.randint(11, shape, device=DEVICE)
                self.assert_close(fast(ids), model(ids))
                model.qkv.weight.mul_(2)
        self.assertEqual(self.runs.call_count, 3)

    def test_what_is_left_to_pytorch_is_named(self):
        def function(x):
            y = (x * 2).exp()
            return y.lgamma().sin() + torch.fft.rfft(y).abs().sum(), x[x > 0] + 1

        x = randn(3, 4)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            self.assert_close(self.compile(function, fullgraph=True)(x), function(x))
        [message] = [str(w.message) for w in caught if w.category is FallbackWarning]
        self.assertIn("aten.lgamma.default: Fuseboard has no such op", message)
        self.assertIn("aten._fft_r2c.default: Fuseboard lacks torch.complex64", message)
        self.assertIn("aten.index.Tensor: a shape or a number depends on the values", message)
        self.assertNotIn("aten.sin", message)
        self.assertEqual(self.runs.call_count, 2)

    def test_strides_views_and_writes_are_pytorch_s(self):
        def function(x, state):
            state[1].add_(x.sum())
            y = x.mul(2)
            return y, y.transpose(0, 1)[1:], x[0], (x + 1).sum(), torch.cat([x.new_empty(0), y])

        x = randn(2, 3, 4, 5).contiguous(memory_format=torch.channels_last)
        states = [torch.zeros(3, device=DEVICE) for _ in range(2)]
        found, expected = (
            self.compile(function, fullgraph=True)(x, states[0]),
            function(x, states[1]),
        )
        self.assert_close((*found, states[0]), (*expected, states[1]))
        self.assertEqual([y.stride() for y in found], [y.stride() for y in expected])
        self.assertEqual(found[1].data_ptr(), found[0][:, 1].data_ptr())
        self.assertEqual(found[2].data_ptr(), x.data_ptr())

    def test_parameters_and_unchanged_buffers_are_weights(self):
        class Model(nn.Linear):
            def forward(self, x):
                self.total.add_(super().forward(x) * self.factor)
                return self.total + 1

        model = Model(4, 4, bias=False, device=DEVICE)
        model.total, model.factor = nn.Buffer(randn(1, 4)), nn.Buffer(randn(4))
        with (
            torch.no_grad(),
            mock.patch.object(region, "make_plan", wraps=region.make_plan) as make,
        ):
            self.compile(model)(randn(1, 4))
        ports = make.call_args.args[0].inputs.values()
        self.assertCountEqual([port.shape for port in ports if port.weight], [(4, 4), (4,)])

    def test_attention_that_is_left_to_pytorch(self):
        operands = [randn(1, 2, 3, 8, requires_grad=True) for _ in range(3)]
        operands.append(randn(3, 3, requires_grad=True))
        ours, theirs = attend(*operands), F.scaled_dot_product_attention(*operands)
        self.assert_close(
            *((y, torch.autograd.grad(y.square().sum(), operands)) for y in (ours, theirs))
        )

    def test_autocast(self):
        model, x = nn.Sequential(nn.Linear(8, 8), nn.ReLU()).to(DEVICE), randn(4, 8)
        with torch.autocast(DEVICE, torch.bfloat16), torch.inference_mode():
            torch.testing.assert_close(self.compile(model)(x), model(x), rtol=2e-2, atol=2e-2)

    def test_a_transformer_trains(self):
        self.assertEqual(self.train(Attention(), torch.randint(11, (2, 5), device=DEVICE)), 2)

    def test_a_convolutional_net_trains(self):
        layers = [nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2)]
        layers += [
            nn.ConvTranspose2d(4, 4, 2, groups=2),
            nn.AvgPool2d(2),
            nn.GroupNorm(2, 4),
            nn.Conv2d(4, 2, 1),
        ]
        self.assertEqual(self.train(nn.Sequential(*layers), randn(2, 3, 12, 12)), 2)

    def test_global_pooling_of_channels_last_trains(self):
        model = nn.Sequential(nn.Conv2d(3, 8, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten())
        image = randn(2, 8, 8, 3).permute(0, 3, 1, 2)
        self.assertEqual(self.train(model.to(memory_format=torch.channels_last), image), 2)

    def test_other_strided_views_stay_right(self):
        def strided(x):
            turned = torch.as_strided_scatter(x, -x.view(3, 4), (3, 4), (1, 3))
            part = torch.as_strided_scatter(x, -x[:4], (4,), (1,), 2)
            return (
                turned,
                part,
                x[2:].as_strided((2, 2), (3, 1), 2) * 2,
                x.as_strided((3,), (2,), 1) * 2,
            )

        with self.assertWarnsRegex(FallbackWarning, "as_strided"):
            self.assert_close(self.compile(strided)(x := randn(12)), strided(x))

    def test_dropout_detach_and_custom_gradients(self):
        class Model(nn.Linear):
            def forward(self, x):
                y = super().forward(x)
                return F.dropout(Reverse.apply(y), 0.5) * y.detach()

        with self.assertWarnsRegex(FallbackWarning, "dropout|bernoulli"):
            self.train(Model(4, 4), randn(6, 4))

    def test_dropout_without_gradients_draws_anew(self):
        fast, x = self.compile(lambda x: F.dropout(x + 1, 0.5)), randn(100)
        with self.assertWarnsRegex(FallbackWarning, "it draws random numbers"):
            self.assertFalse(torch.equal(fast(x), fast(x)))

    def test_an_unknown_option(self):
        with self.assertRaisesRegex(Exception, "no option fast. It has engines, quick, prepare"):
            torch.compile(torch.sin, backend=compile_graph, options={"fast": True})(randn(2))
