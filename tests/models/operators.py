"""Models that need PyTorch alone: its ops by the dozen, in-place writes, and small networks."""

import math

import torch
import torch.nn.functional as F
from families import Case
from torch import nn

OPERATORS = {}
INF = float("inf")


class Function(nn.Module):
    def __init__(self, function, parts):
        super().__init__()
        self.function = function
        for name, part in parts.items():
            if isinstance(part, nn.Module | nn.Parameter):
                setattr(self, name, part)
            else:
                self.register_buffer(name, part)

    def forward(self, x, y):
        return self.function(self, x, y)


def case(x, y=None, parts=dict):
    """x and y are shapes, with "b" and "n" for the batch and the length."""

    def inputs(b, n):
        shapes = {"x": x, "y": y or x}
        return {k: torch.randn([{"b": b, "n": n}.get(e, e) for e in s]) for k, s in shapes.items()}

    def register(function):
        names = {"b": "batch", "n": "length"}
        axes = {
            key: {i: names[e] for i, e in enumerate(shape) if e in names}
            for key, shape in (("x", x), ("y", y or x))
        }
        varies = any(axes.values())
        OPERATORS[function.__name__] = lambda: Case(
            Function(function, parts()), inputs, axes if varies else None
        )
        return function

    return register


@case(("b", "n"))
def arithmetic(m, x, y):
    i, j = (x * 9).long(), (y * 4).long() * 2 + 1
    return (
        *(torch.add(x, y, alpha=2), 3 - x, x / y, x // 0.3, x % 0.7, x.fmod(y), 2**x, x.square()),
        *(i // j, i % j, i.fmod(j), i.div(j, rounding_mode="trunc"), i / j, i & j, i ^ j, ~i),
        *(i << 2, i * x.shape[1], i + 0.5, x.lerp(y, 0.3), x.addcmul(x, y, value=2), x.sign()),
        *(x.round(), x.trunc(), x.frac(), x.clamp(-0.5, 0.2), x.clamp(min=y), i.clamp(max=3)),
        *(x.maximum(y), x.where(x > y, 0.0), (x > 0) & ~(y > 0), x.log().nan_to_num(2.0)),
        *(x / math.sqrt(4) / x.shape[1], x.to(torch.bfloat16) * 1.7, x.double() / 3, x.bool()),
    )


@case((5, 7))
def functions(m, x, y):
    small, positive = x.tanh() * 0.9, x.abs() + 1
    return (
        *(x.expm1(), (x * 1e-5).expm1(), small.log1p(), (small * 1e-5).log1p(), positive.log2()),
        *(small.asin(), small.acos(), x.atan(), x.sinh(), x.cosh(), x.asinh(), positive.acosh()),
        *(small.atanh(), x.erfc(), x.exp2(), x.logaddexp(y), x.hypot(y), x.atan2(y), x.sinc()),
        *(
            F.leaky_relu(x, 0.2),
            F.elu(x, 0.5),
            F.selu(x),
            F.celu(x, 2.0),
            F.mish(x),
            F.relu6(x * 4),
        ),
        *(F.hardtanh(x), F.hardswish(x * 3), F.hardsigmoid(x * 3), F.softplus(x, 2, 1)),
        *(F.logsigmoid(x), F.softshrink(x), F.hardshrink(x), F.threshold(x, 0.1, 5), F.softsign(x)),
        *(
            F.gelu(x, approximate="tanh"),
            F.glu(x[:, :6]),
            F.prelu(x, y[0]),
            x.isinf(),
            x.isfinite(),
        ),
    )


@case(("b", 4, "n"))
def views(m, x, y):
    return (
        *(x.flatten(1), x.unflatten(1, (2, -1)), x.permute(2, 0, 1), x.movedim(0, -1), x.mT),
        *(x[:, 1], x[..., -2:], x[..., 1::3], x[:, -9:9], x[None].squeeze(0), x.narrow(2, -3, 2)),
        *(*x.split(3, 1), *x.chunk(2, 1), x.unbind(1)[2], *x.tensor_split(3, 1), x.flip(0, 2)),
        *(torch.cat([x, y[..., :1]], -1), torch.stack([x, y], 1), x.repeat(2, 1, 1, 2)),
        *(x.repeat_interleave(3, 1), x.roll((1, -2), (1, 2)), x[:, :1].expand(-1, 3, -1)),
        *(F.pad(x, (1, 2, 0, -1), value=3), F.pad(x, (2, 1), "reflect"), x.tril(-1), x.triu(2)),
        *(F.pad(x, (2, 1), "replicate"), F.pad(x, (2, 1), "circular"), x.unfold(2, 3, 2)),
    )


@case((3, 4, 5))
def indexing(m, x, y):
    rows, columns = y[0].argmax(0), y[1].argmin(0) - 4
    order = y.argsort(-1)
    return (
        *(x[:, rows], x[:, rows, columns], x[rows % 3, :, columns], x[rows[:, None] % 3, rows]),
        *(x.gather(2, order[:2, :, :3]), x.scatter(2, order[..., :2], y), x.take(order)),
        *(x.scatter_add(1, order % 4, y), x.index_select(1, rows), x.take_along_dim(order[:1], 2)),
        *(x.index_add(1, rows, y.mT[..., :5].mean(-1, True).expand(3, 5, 5), alpha=2),),
        *(x.index_fill(2, rows, 7), x.index_copy(2, order[0, 0, :2], y[..., :2])),
        *(
            *x.topk(2, 1),
            *x.topk(2, largest=False),
            *x.sort(0, descending=True),
            F.one_hot(rows, 6),
        ),
        *(x.diagonal(1, 1, 2), torch.bucketize(x, torch.linspace(-1, 1, 5)), x.histc(5, -1, 1)),
        *(torch.eye(4, 5) * x, *torch.meshgrid(x[0, 0], y[0, :, 0], indexing="xy")),
    )


@case(("b", 4, "n"))
def reductions(m, x, y):
    targets = y.argmax(1)
    return (
        *(x.sum(), x.mean((0, 2), True), x.prod(1), x.amax(-1), *x.max(1), x.min(), x.argmax()),
        *(
            (x > 1).any(2),
            (x > -2).all(),
            x.logsumexp(1),
            x.var(2),
            x.std(),
            x.var(1, correction=0),
        ),
        *(x.norm(), x.norm(3, 1), F.normalize(x), F.cosine_similarity(x, y), x.cumsum(2), x.diff()),
        *(x.softmax(1), x.log_softmax(0), (x > 0).sum(1), torch.cdist(x, y), F.mse_loss(x, y)),
        *(F.cross_entropy(x, targets, ignore_index=1), x @ y.mT, x[0, 0] @ y.mT, x @ y[0, 0]),
        *(torch.einsum("bij,bkj->kbi", x, y), torch.einsum("...ii", x @ y.mT)),
        *(torch.baddbmm(x[..., :1], x, y.mT, beta=0.5, alpha=2), torch.outer(x[0, 0], y[0, 1])),
    )


@case((2, 4, 9, 10), (4, 2, 3, 2))
def windows(m, x, y):
    return (
        *(
            F.conv2d(x, y, y[:, 0, 0, 0], (2, 1), (1, 2), (1, 2), 2),
            F.conv1d(x[0, :2, 0], y[..., 0]),
        ),
        *(F.conv2d(x[:, :2], y, padding="same"), F.conv_transpose2d(x, y, None, 2, 1, 1, 2)),
        *(F.max_pool2d(x, 3, 2, 1, ceil_mode=True), *F.max_pool2d(x, 2, 1, 0, 2, False, True)),
        *(
            F.avg_pool2d(x, 3, 2, 1, True),
            F.avg_pool2d(x, 3, 2, 1, True, False),
            F.max_pool1d(x[0], 2),
        ),
        *(
            F.adaptive_avg_pool2d(x, (3, 4)),
            F.adaptive_max_pool2d(x, (4, 5)),
            F.unfold(x, 3, 2, 1, 2),
        ),
        *(F.interpolate(x, scale_factor=2), F.interpolate(x, (13, 7)), F.pixel_shuffle(x, 2)),
        *(
            F.interpolate(x, (5, 14), mode="nearest-exact"),
            F.interpolate(x, (4, 17), mode="bilinear"),
        ),
        *(
            F.interpolate(x, scale_factor=1.7, mode="bilinear"),
            F.interpolate(x, 12, mode="bicubic"),
        ),
        *(F.interpolate(x, 13, mode="bilinear", align_corners=True), F.channel_shuffle(x, 2)),
        *(F.interpolate(x, 4, mode="bicubic", antialias=True), F.instance_norm(x)),
        *(F.group_norm(x, 2), F.rms_norm(x, (9, 10)), F.local_response_norm(x, 3)),
    )


@case((2, 3, 5, 4), (2, 3, 6, 2))
def rare(m, x, y):
    whole = (x * 3).long()
    return (
        *(F.grid_sample(x, y, align_corners=False), F.grid_sample(x, y, "nearest", "border", True)),
        *(x.copysign(y[..., :5, :1]), x.heaviside(x), x.isclose(x + 1e-6), x.log().nansum(1)),
        *(torch.isin(whole, whole[0, 0, 0]), x.masked_scatter(x > 1, y), whole.count_nonzero(2)),
        *(x.diag_embed(), torch.tensordot(x, y, ([1, 0], [1, 3]))),
    )


@case(("b", 3, "n", 12), (3, 3, 3, 3))
def strided_extents(m, x, y):
    small = F.max_pool2d(F.conv2d(x, y, stride=2, padding=1), 2, ceil_mode=True)
    return (
        small,
        F.interpolate(small, scale_factor=2),
        F.interpolate(small, x.shape[2:], mode="bilinear"),
    )


@case(("b", 4, "n"))
def in_place(m, x, y):
    c = x * 2
    row, flat = c[:, 1], c.view(-1)
    before = row + 0
    c[:, :, 0] = 1
    c.mT[:, 1:3, ::2] += y.mT[:, 1:3, :2]
    row.mul_(3).relu_()
    c[c < -2] = 0
    copy, same = c.transpose(1, 2).reshape(-1), c.contiguous().float()
    copy.add_(1)
    same[:, 3].zero_()
    left, right = c.chunk(2, 1)
    right.copy_(left.flip(1) - right)
    return before, c, row + 0, flat * 1, copy


@case((2, 1, 4), parts=lambda: {"cache": torch.randn(2, 6, 4), "steps": torch.zeros(1)})
def changed_buffers(m, x, y):
    m.cache.index_copy_(1, torch.tensor([4]), x)
    m.steps.add_(2)
    return m.cache.sum(1) * m.steps + y


class Cached(nn.Module):
    """It reads one of its caches, and a module within only writes the other."""

    class Log(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("rows", torch.randn(2, 6, 4))

        def forward(self, x):
            self.rows.index_copy_(1, torch.tensor([1]), x.sin().exp())

    def __init__(self):
        super().__init__()
        self.key, self.log = nn.Linear(4, 4), self.Log()
        self.register_buffer("keys", torch.randn(2, 6, 4))

    def forward(self, x):
        self.log(x)
        return x + self.keys.index_copy_(1, torch.tensor([4]), self.key(x)).mean(1, True)


@case((2, 1, 4), parts=lambda: {"layers": nn.Sequential(Cached(), Cached(), Cached())})
def cached_layers(m, x, y):
    return m.layers(x + y)


@case((3, 5))
def branches(m, x, y):
    with torch.no_grad():
        z = x + y
    return torch.cond(z.sum() > 0, lambda a: a.sin(), lambda a: a.cos(), (z,))


def recurrent_parts():
    return {
        "lstm": nn.LSTM(4, 6, 2, batch_first=True, bidirectional=True),
        "gru": nn.GRU(4, 5),
        "rnn": nn.RNN(4, 3, nonlinearity="relu"),
    }


@case((2, 5, 4), parts=recurrent_parts)
def recurrent(m, x, y):
    states, (h, c) = m.lstm(x)
    return states, h, c, *m.gru(y), m.rnn(y)[0]


@case(("b", 4, "n", 8), ("b", 2, "n", 8))
def attention_masks(m, x, y):
    n, k = x.shape[2], y.repeat_interleave(2, 1)
    gap = torch.arange(n)[:, None] - torch.arange(n)
    scores = x @ k.mT / 8**0.5
    return (
        F.scaled_dot_product_attention(x, y, y, is_causal=True, enable_gqa=True),
        F.scaled_dot_product_attention(x, k, k, (gap >= 0) & (gap < 11)),
        F.scaled_dot_product_attention(x[:, :, -2:], k, k, gap[-2:] >= 0),
        F.scaled_dot_product_attention(x, k, k, (gap >= -1) & (k[..., None, :, 0] > -1)),
        scores.masked_fill(torch.ones(n, n).tril() == 0, -INF).softmax(-1) @ k,
        (scores + torch.full((n, n), -1e9).triu(1) - gap.abs() / 4).softmax(-1) @ k,
        (5 * (scores / 5).tanh()).masked_fill(k[..., None, :, 1] > -1.5, -1e30).softmax(-1) @ k,
    )


class Layer(nn.Module):
    """A decoder's layer, with everything spelt out."""

    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(16, 32), nn.Linear(16, 16, bias=False)
        self.up, self.down = nn.Linear(16, 24), nn.Linear(24, 16)
        self.gain = nn.Parameter(torch.ones(16))

    def forward(self, x, cos, sin):
        h = x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * self.gain
        q, k, v = self.qkv(h).unflatten(-1, (8, 4)).transpose(1, 2).split([4, 2, 2], 1)
        q = q * cos + torch.cat([-q[..., 2:], q[..., :2]], -1) * sin
        a, b, c, s = k[..., ::2], k[..., 1::2], cos[:, :2], sin[:, :2]
        k = torch.stack([a * c - b * s, b * c + a * s], -1).flatten(-2)
        k, v = (t[:, :, None].expand(-1, -1, 2, -1, -1).flatten(1, 2) for t in (k, v))
        hidden = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        mixed = (q @ k.mT * 0.5).masked_fill(hidden, -INF).softmax(-1) @ v
        x = x + self.out(mixed.transpose(1, 2).flatten(2))
        h = self.up((x - x.mean(-1, True)) / (x.var(-1, False, True) + 1e-5).sqrt())
        return x + self.down(0.5 * h * (1 + (0.7978845608 * (h + 0.044715 * h**3)).tanh()))


@case(("b", "n", 16), (2,), parts=lambda: {"layers": nn.ModuleList(Layer() for _ in range(3))})
def decoder(m, x, y):
    angles = torch.arange(x.shape[1])[:, None] * y
    both = torch.cat([angles, angles], -1)
    cos, sin = both.cos(), both.sin()
    states = [x]
    for layer in m.layers:
        states.append(layer(states[-1], cos, sin))
    return states[-1], states[1]


def transformer_parts():
    return {"net": nn.Transformer(16, 4, 2, 2, 24, batch_first=True, activation="gelu")}


@case((2, 7, 16), (2, 5, 16), parts=transformer_parts)
def transformer(m, x, y):
    mask = nn.Transformer.generate_square_subsequent_mask(5)
    return m.net(x, y, tgt_mask=mask, tgt_is_causal=True)


def fast_path_parts():
    layer = nn.TransformerEncoderLayer(16, 4, 24, batch_first=True, norm_first=True)
    return {"layer": layer.requires_grad_(False)}


@case((2, 7, 16), parts=fast_path_parts)
def fast_path(m, x, y):
    padding = y[..., 0] > 1
    with torch.no_grad():
        mixed, _ = m.layer.self_attn(x, x, x, need_weights=False)
        return m.layer(x), m.layer(x, src_key_padding_mask=padding), mixed
