"""What each op should give, by PyTorch and NumPy in f64, or by plain loops over its definition."""

import hashlib
import itertools
import math
from fractions import Fraction

import numpy as np
import torch
import torch.nn.functional as F

UNARY = {
    **{
        name: getattr(torch, name)
        for name in "abs neg ceil floor exp log sqrt rsqrt reciprocal sin cos tan erf tanh".split()
    },
    "round": torch.round,
    "sign": torch.sign,
    "is_nan": torch.isnan,
    "sigmoid": torch.sigmoid,
    "silu": F.silu,
    "gelu": F.gelu,
    "gelu_tanh": lambda x: F.gelu(x, approximate="tanh"),
    "not": torch.logical_not,
    "identity": torch.clone,
    "detach": torch.detach,
}
BINARY = {
    **{
        name: getattr(torch, name) for name in "add sub mul div pow atan2 eq ne lt le gt ge".split()
    },
    "mod": torch.fmod,
    "floor_div": torch.floor_divide,
    "max": torch.maximum,
    "min": torch.minimum,
    "add_square": lambda a, b: a + b * b,
    "and": torch.logical_and,
    "or": torch.logical_or,
}
BITWISE = {
    "bit_and": torch.bitwise_and,
    "bit_or": torch.bitwise_or,
    "bit_xor": torch.bitwise_xor,
    "shift_left": torch.bitwise_left_shift,
    "shift_right": torch.bitwise_right_shift,
}


def relu(x, slope=0.0, max=math.inf):
    return (F.leaky_relu(x, slope) if slope else F.relu(x)).clamp(max=max)


def elu(x, alpha=1.0):
    return F.elu(x, alpha)


def softplus(x, beta=1.0):
    return F.softplus(x, beta, threshold=700)


def clamp(x, min=None, max=None):
    return x.clamp(min, max)


def uniform_fill(count, seed):
    """Philox4x32-10, as docs/format.md has it, in a graph whose own seed is 0."""
    key, words = int(hashlib.sha256(f"0 seed {seed}".encode()).hexdigest()[:16], 16), []
    for counter in range((count + 3) // 4):
        (k0, k1), w = divmod(key, 1 << 32), [counter, 0, 0, 0]
        for _ in range(10):
            high0, low0 = divmod(0xD2511F53 * w[0], 1 << 32)
            high1, low1 = divmod(0xCD9E8D57 * w[2], 1 << 32)
            w = [high1 ^ w[1] ^ k0, low1, high0 ^ w[3] ^ k1, low0]
            k0, k1 = (k0 + 0x9E3779B9) % (1 << 32), (k1 + 0xBB67AE85) % (1 << 32)
        words += w
    return (torch.tensor(words[:count]) / 2**32).float()


def dropout(x, seed, p=0.5):
    kept = uniform_fill(x.numel(), seed).reshape(x.shape) >= np.float32(p)
    return torch.where(kept, x / (1 - p), 0)


def select(cond, a, b):
    return torch.where(cond != 0, a, b)


def index(x, axis):
    return torch.from_numpy(np.indices(x.shape)[axis])


def cast(x):
    return x


def grad(y, x, dy=None):
    """In a case of one node y is an input, which does not depend on x."""
    return {"dx": torch.zeros_like(x)}


def reduce(x, mode, axes=None, keep_dims=True):
    if mode.startswith("arg"):
        axes = sorted(axis % x.ndim for axis in axes or range(x.ndim))
        y = getattr(torch, mode)(
            x.movedim(axes, list(range(len(axes)))).flatten(0, len(axes) - 1), 0
        )
        return y.reshape([1 if i in axes else n for i, n in enumerate(x.shape)]) if keep_dims else y
    fold = {
        "amax": lambda v, **k: np.max(abs(v), **k),
        "norm1": lambda v, **k: np.sum(abs(v), **k),
        "norm2": lambda v, **k: np.sqrt(np.sum(v * v, **k)),
    }.get(mode) or getattr(np, mode)
    return torch.tensor(fold(x.numpy(), axis=axes and tuple(axes), keepdims=keep_dims))


def softmax(x, sink=None, axis=-1):
    scores = x if sink is None else torch.cat([x, sink.expand_as(x.narrow(axis, 0, 1))], axis)
    top, stats = scores.amax(axis, keepdim=True), scores.logsumexp(axis, keepdim=True)
    masked = top == -math.inf
    y = scores.softmax(axis).narrow(axis, 0, x.shape[axis]).masked_fill(masked, 0)
    sum_exp = (stats - top).exp().masked_fill(masked, 0)
    return {"y": y, "stats": stats, "max": top, "sum_exp": sum_exp}


def log_softmax(x, axis=-1):
    return x.log_softmax(axis)


def cross_entropy(logits, targets, ignore_index=-100):
    return F.cross_entropy(logits, targets, ignore_index=ignore_index)


def cumsum(x, axis=-1):
    return x.cumsum(axis)


def sort(x, axis=-1, descending=False):
    y, indices = x.sort(dim=axis, descending=descending, stable=True)
    return {"y": y, "indices": indices}


def top_k(x, k, axis=-1):
    best = {port: y.narrow(axis, 0, k) for port, y in sort(x, axis, True).items()}
    torch.testing.assert_close(best["y"], x.topk(k, axis).values, equal_nan=True)
    return best


def rope(x, cos, sin, interleaved=False):
    a, b = (x[..., ::2], x[..., 1::2]) if interleaved else x.chunk(2, -1)
    turned = torch.view_as_real(torch.complex(a, b) * torch.complex(cos, sin))
    return (turned if interleaved else turned.mT).flatten(-2)


def matmul(a, b, m_override=None, n_override=None, k_override=None, padding_value=0):
    if a.ndim == b.ndim == 4 and 1 < b.shape[1] < a.shape[1]:
        b = b.repeat_interleave(a.shape[1] // b.shape[1], 1)
    batch = (a @ b).shape[:-2]

    def below(limit, extent):
        if limit is None:
            return torch.ones(1, extent, dtype=torch.bool)
        return torch.arange(extent) < limit.flatten().expand(batch.numel()).reshape(*batch, 1, 1)

    y = (a * below(k_override, a.shape[-1])) @ b
    inside = below(m_override, y.shape[-2]).mT & below(n_override, y.shape[-1])
    return y.masked_fill(~inside, padding_value)


def matmul_fp8(a, b, descale_a=1, descale_b=1, scale_c=1, heads=None, **overrides):
    p = matmul(a, b, **overrides)
    if heads:
        p = p.unflatten(1, (heads, -1)).sum(2)
    d = p * descale_a * descale_b
    return {"c": d * scale_c, "amax_c": d.abs().max().reshape([1] * d.ndim)}


def moe_grouped_matmul(
    token,
    weight,
    first_token_offset,
    token_index=None,
    token_ks=None,
    bias=None,
    mode="none",
    top_k=1,
):
    rows = token.reshape(-1, token.shape[-1])
    if mode == "gather":
        rows = rows[token_index.flatten()]
    groups = np.searchsorted(first_token_offset.flatten(), range(len(rows)), side="right") - 1
    y = torch.einsum("rk,rkn->rn", rows, weight[groups % len(weight)])
    if bias is not None:
        y = y + bias[groups % len(weight)]
    if mode == "scatter":
        y = torch.empty_like(y).index_copy(0, (token_index * top_k + token_ks).flatten(), y)
    return y.reshape(*token.shape[:-2], *y.shape)


def moe_routing(scores, top_k):
    top, experts = (part[:, :top_k] for part in scores.sort(descending=True, stable=True))
    sorted_experts, order = experts.flatten().sort(stable=True)
    return {
        "first_token_offset": torch.searchsorted(sorted_experts, torch.arange(scores.shape[1])),
        "token_index": order // top_k,
        "token_ks": order % top_k,
        "top_scores": top,
        "top_indices": experts,
    }


def per_axis(x, value):
    return [Fraction(v) for v in (value if isinstance(value, list) else [value] * (x.ndim - 2))]


def pad(x, pre, post, **how):
    pairs = zip(per_axis(x, pre)[::-1], per_axis(x, post)[::-1], strict=True)
    return F.pad(x, [int(side) for pair in pairs for side in pair], **how)


def conv(x, w, bias=None, padding=0, pre_padding=None, post_padding=None, **attrs):
    x = pad(x, pre_padding or padding, post_padding or padding)
    return getattr(F, f"conv{x.ndim - 2}d")(x, w, bias, groups=x.shape[1] // w.shape[1], **attrs)


def conv_transpose(x, w, bias=None, pre_padding=0, post_padding=0, **attrs):
    y = getattr(F, f"conv_transpose{x.ndim - 2}d")(x, w, bias, **attrs)
    return pad(y, [-p for p in per_axis(y, pre_padding)], [-p for p in per_axis(y, post_padding)])


def pool(x, mode, window, stride, pre, post, padding_mode, index):
    def windows(tensor, **how):
        tensor = pad(tensor, pre, post, **how)
        for axis, (size, step) in enumerate(zip(window, stride, strict=True)):
            tensor = tensor.unfold(2 + axis, int(size), int(step))
        return tensor.flatten(x.ndim)

    how = {"neg_inf": {"value": -math.inf}, "zero": {}, "edge": {"mode": "replicate"}}
    if mode == "avg_exclude_padding":
        return windows(x).sum(-1) / windows(torch.ones_like(x)).sum(-1).clamp(min=1)
    cells = windows(x, **how[padding_mode or ("neg_inf" if mode == "max" else "zero")])
    if index is not None:
        return cells.gather(-1, index[..., None])[..., 0]
    if mode == "max":
        return {"y": cells.amax(-1), "index": torch.from_numpy(cells.numpy().argmax(-1))}
    return cells.mean(-1)


def sample(x, mode, positions, rounding=0):
    for axis, places in enumerate(positions, 2):
        places = [min(max(p, 0), x.shape[axis] - 1) for p in places]
        low = x.index_select(axis, torch.tensor([math.floor(p + rounding) for p in places]))
        high = x.index_select(axis, torch.tensor([math.ceil(p) for p in places]))
        share = torch.tensor([float(p % 1) for p in places]).reshape(-1, *[1] * (x.ndim - axis - 1))
        x = low if mode == "nearest" else low * (1 - share) + high * share
    return x


def resize(x, mode, scale, align):
    how = {"scale_factor": [float(s) for s in scale]}
    if mode == "nearest" and align != "corners":
        return F.interpolate(x, mode="nearest" if align == "origin" else "nearest-exact", **how)
    if mode == "bilinear" and align != "origin":
        kind = ["linear", "bilinear", "trilinear"][x.ndim - 3]
        return F.interpolate(x, mode=kind, align_corners=align == "corners", **how)
    positions = []
    for extent, factor in zip(x.shape[2:], scale, strict=True):
        count = math.floor(extent * factor)
        step = 1 / factor if align == "origin" else Fraction(extent - 1, max(count - 1, 1))
        positions.append([o * step for o in range(count)])
    return sample(x, mode, positions, Fraction(1, 2) if align == "corners" else 0)


def resample(x, mode, window=None, stride=None, scale=None, align="origin", padding=0, **attrs):
    if scale:
        return resize(x, mode, per_axis(x, scale), align)
    window, stride = per_axis(x, window), per_axis(x, stride or window)
    pre, post = (per_axis(x, attrs.get(side, padding)) for side in ("pre_padding", "post_padding"))
    if mode not in ("nearest", "bilinear"):
        return pool(
            x, mode, window, stride, pre, post, attrs.get("padding_mode"), attrs.get("index")
        )
    positions = [
        [o * s - before + (w - 1) / 2 for o in range(1 + (n + before + after - w) // s)]
        for n, w, s, before, after in zip(x.shape[2:], window, stride, pre, post, strict=True)
    ]
    return sample(x, mode, positions)


def slice_(x, slices):
    return x[tuple(slice(*entry) if entry else slice(None) for entry in slices)]


def reshape(x, shape):
    return x.reshape(shape)


def transpose(x, perm=None):
    return x.permute(perm) if perm else x.mT


def concat(axis, **parts):
    return torch.cat(list(parts.values()), axis)


def gather(x, indices, axis=0):
    return torch.from_numpy(np.take(x.numpy(), indices.numpy(), axis))


def gather_elements(x, indices, axis=0):
    return x.gather(axis, indices % x.shape[axis])


def scatter(x, indices, updates, axis=0, mode="set"):
    """One index at a time, since PyTorch does not say which of equal ones wins."""
    for i, at in enumerate(indices % x.shape[axis]):
        write = x.index_add if mode == "add" else x.index_copy
        x = write(axis, at[None], updates.narrow(axis, i, 1))
    return x


def scatter_elements(x, indices, updates, axis=0, mode="set"):
    updates = updates.expand_as(indices) if updates.numel() == 1 else updates
    for i in range(indices.shape[axis]):
        write = x.scatter_add if mode == "add" else x.scatter
        x = write(axis, indices.narrow(axis, i, 1) % x.shape[axis], updates.narrow(axis, i, 1))
    return x


def expand(x, shape):
    return x.expand(shape)


def pad_(x, pads, mode="constant", value=0):
    sizes = [side for pair in pads[::-1] for side in pair]
    if mode == "constant":
        return F.pad(x, sizes, value=float(value))
    how = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}[mode]
    y = F.pad(x.reshape(1, -1, *x.shape[-len(pads) :]).double(), sizes, how)
    return y.reshape(*x.shape[: -len(pads)], *y.shape[2:])


def group_norm(x, groups, scale=1, bias=0, epsilon=1e-5):
    y = F.group_norm(x, groups, eps=epsilon)
    return (y.movedim(1, -1) * scale + bias).movedim(-1, 1)


def layer_norm(x, scale=1, bias=0, axis=-1, epsilon=1e-5):
    return F.layer_norm(x, x.shape[axis:], eps=epsilon) * scale + bias


def rms_norm(x, scale=1, bias=0, axis=-1, epsilon=1e-5):
    return F.rms_norm(x, x.shape[axis:], eps=epsilon) * scale + bias


def batch_norm(x, mean=None, var=None, scale=None, bias=None, training=False, epsilon=1e-5):
    if not training:
        return F.batch_norm(x, mean, var, scale, bias, eps=epsilon)
    y, mean, inv_std = torch.native_batch_norm(x, scale, bias, None, None, True, 0, epsilon)
    var = x.transpose(0, 1).flatten(1).var(1, correction=0)
    return {"y": y, "mean": mean, "var": var, "inv_std": inv_std}


def sdpa(q, k, v, page_table=None, page_table_v=None, offsets_q=None, offsets_kv=None, **rest):
    """Paged keys are laid out in order, and sequences that lie end to end are taken one by one."""
    if page_table is not None:
        k = k[page_table.long().clamp(0)]
        v = v[(page_table if page_table_v is None else page_table_v).long().clamp(0)]
        k, v = (x.transpose(1, 2).flatten(2, 3) for x in (k, v))
    if offsets_q is None:
        return dense_sdpa(q, k, v, **rest)
    whole = {"y": torch.zeros(*q.shape[:3], v.shape[3])}
    whole["stats"] = torch.full((*q.shape[:3], 1), -math.inf)
    for n in range(len(offsets_q) - 1):
        rows = slice(*offsets_q[n : n + 2])
        if offsets_kv is None:
            own = k[n : n + 1], v[n : n + 1]
        else:
            own = (x[:, :, slice(*offsets_kv[n : n + 2])] for x in (k, v))
        lengths = {name: rest[name][n:] for name in rest if name.startswith("seq_len")}
        for port, part in dense_sdpa(q[:, :, rows], *own, **rest | lengths).items():
            whole[port][:, :, rows] = part
    return whole


def sdpa_fp8(q, k, v, descale_q=1, descale_k=1, descale_v=1, scale_o=1, **rest):
    q, v = (
        q * descale_q * descale_k,
        v * descale_v * rest.pop("scale_s", 1) * rest.pop("descale_s", 1),
    )
    o = dense_sdpa(q, k, v, **rest)
    weights = dense_sdpa(q, k, torch.eye(k.shape[2]).expand(*k.shape[:3], -1), **rest)["y"]
    amaxes = {"amax_s": weights.amax(), "amax_o": o["y"].abs().amax()}
    return o | {"y": o["y"] * scale_o} | {port: x.reshape(1, 1, 1, 1) for port, x in amaxes.items()}


def dense_sdpa(q, k, v, bias=0, sink=None, seq_len_q=None, seq_len_kv=None, scale=None, **masks):
    batch, _, queries, depth = q.shape
    mask = torch.zeros(batch, 1, queries, k.shape[2])
    for n, i, j in itertools.product(range(batch), range(queries), range(k.shape[2])):
        own_queries = queries if seq_len_q is None else seq_len_q[n]
        own_keys = k.shape[2] if seq_len_kv is None else seq_len_kv[n]
        d = i + (own_keys - own_queries if masks.get("align") == "bottom_right" else 0)
        outside = (masks.get("causal") and j > d) or j <= d - masks.get("window", 1 << 40)
        outside = outside or j > d + masks.get("window_right", 1 << 40)
        if outside or i >= own_queries or j >= own_keys:
            mask[n, 0, i, j] = -math.inf
    if seq_len_kv is not None:
        is_real = torch.arange(k.shape[2])[:, None] < seq_len_kv[:batch].reshape(-1, 1, 1, 1)
        k, v = torch.where(is_real, k, 0), torch.where(is_real, v, 0)
    if "mask" in masks:
        mask = torch.where(masks["mask"].bool(), mask, -math.inf)
    scores = matmul(q, k.mT) * (scale or depth**-0.5)
    if "softcap" in masks:
        scores = masks["softcap"] * torch.tanh(scores / masks["softcap"])
    weights = softmax(scores + bias + mask, sink)
    if "dropout" in masks:
        weights["y"] = dropout(weights["y"], masks["seed"], masks["dropout"])
    y = matmul(weights["y"], v)
    if sink is None and not masks.keys() & {"softcap", "dropout"}:
        own = F.scaled_dot_product_attention(q, k, v, mask + bias, scale=scale, enable_gqa=True)
        torch.testing.assert_close(y, own.nan_to_num())
    return {"y": y, "stats": weights["stats"]}


def pull_back(function, dy, **inputs):
    """The gradient of each of inputs, under its name with a d in front."""
    leaves = {name: x.clone().requires_grad_() for name, x in inputs.items()}
    found = torch.autograd.grad(function(**leaves), list(leaves.values()), dy)
    return {f"d{name}": x for name, x in zip(leaves, found, strict=True)}


def sdpa_backward(y, dy, stats, **rest):
    """The weights are exp(scores - stats), and so the softmax's times exp(own stats - stats)."""
    wanted = {name: rest.pop(name) for name in ("q", "k", "v", "bias", "sink") if name in rest}

    def loss(q, k, v, sink=None, **more):
        # A sink of no weight keeps NaN out of the rows that see no key.
        sink = torch.full((1,), -600.0) if sink is None else sink
        if len(k) < len(q):
            k, v = (x.expand(len(q), -1, -1, -1) for x in (k, v))
        own = sdpa(q, k, v, sink=sink, **more, **rest)
        return ((own["y"] - y) * dy * (own["stats"] - stats).exp()).sum()

    return pull_back(loss, None, **wanted)


def conv_backward_weights(x, dy, filter, groups=1, **attrs):
    w = torch.zeros(dy.shape[1], x.shape[1] // groups, *map(int, per_axis(x, filter)))
    return pull_back(lambda w: conv(x, w, **attrs), dy, w=w)


def resample_backward(x, dy, index=None, **attrs):
    if attrs["mode"] != "max":
        return pull_back(lambda x: resample(x, **attrs), dy, x=x)
    index = resample(x, **attrs)["index"] if index is None else index
    return pull_back(lambda x: resample(x, **attrs, index=index), dy, x=x)


def with_parameters(dx, dy, normal, scale):
    if scale is None:
        return {"dx": dx}
    sums = {"dscale": dy * normal, "dbias": dy}
    return {"dx": dx} | {port: terms.sum_to_size(scale.shape) for port, terms in sums.items()}


def layer_norm_backward(x, dy, mean, inv_std, scale=None, axis=-1):
    row, g = x.shape[axis:], dy if scale is None else dy * scale
    mean, inv_std = (t.reshape(*x.shape[:axis], *[1] * len(row)) for t in (mean, inv_std))
    wanted = [True, False, False]
    dx = torch.ops.aten.native_layer_norm_backward(g, x, row, mean, inv_std, None, None, wanted)[0]
    return with_parameters(dx, dy, (x - mean) * inv_std, scale)


def rms_norm_backward(x, dy, inv_std, scale=None, axis=-1):
    """Each row gets the epsilon with which its statistics are the given ones."""
    axes = list(range(x.ndim)[axis:])
    epsilon = inv_std**-2 - x.square().mean(axes, keepdim=True)

    def normal(x):
        return x * (x.square().mean(axes, keepdim=True) + epsilon).rsqrt()

    dx = pull_back(normal, dy if scale is None else dy * scale, x=x)["dx"]
    return with_parameters(dx, dy, x * inv_std, scale)


def batch_norm_backward(x, dy, mean, inv_std, scale=None):
    wanted = [True, scale is not None, scale is not None]
    backward = torch.ops.aten.native_batch_norm_backward
    found = backward(dy, x, scale, None, None, mean, inv_std, True, 0, wanted)
    return dict(zip(("dx", "dscale", "dbias"), found[: sum(wanted)], strict=False))


def activation_backward(x, dy, function="relu", **attrs):
    return pull_back(lambda x: (UNARY.get(function) or globals()[function])(x, **attrs), dy, x=x)


def list_blocks(shape, block):
    """Each block's place among the scales, and its cells."""
    extents = [0] * len(shape) if block is None else [1] * (len(shape) - len(block)) + block
    extents = [extent or n for extent, n in zip(extents, shape, strict=True)]
    counts = [-(-n // extent) for extent, n in zip(extents, shape, strict=True)]
    cells = {
        at: tuple(slice(i * e, (i + 1) * e) for i, e in zip(at, extents, strict=True))
        for at in np.ndindex(*counts)
    }
    return counts, cells


def quantize(x, dtype, global_scale=1, block=None, scale_dtype="f32", scale_rounding=None):
    largest = {"f8e4m3": 448, "f8e5m2": 57344, "f4e2m1": 6, "i8": 127, "i4": 7}[dtype]
    scale_rounding = scale_rounding or ("up" if scale_dtype == "f8e8m0" else "nearest")
    counts, blocks = list_blocks(x.shape, block)
    x, second = x.float(), torch.as_tensor(global_scale).float().reshape(())
    y, scale = torch.empty_like(x), torch.empty(counts)
    for at, cells in blocks.items():
        amax = x[cells].abs().max()
        wanted = amax / largest
        if scale_rounding == "ocp":
            wanted = torch.tensor(2.0 ** (math.frexp(amax)[1] - math.frexp(largest)[1])).float()
        wanted = wanted / second if amax else torch.ones(()).float()
        rounded = convert(wanted, scale_dtype)
        if not rounded.float() or (scale_rounding == "up" and rounded.float() < wanted):
            bits = {1: torch.uint8, 2: torch.int16}[rounded.element_size()]
            rounded = (rounded.view(bits) + 1).view(rounded.dtype)
        scale[at], y[cells] = rounded.float(), x[cells] / (rounded.float() * second)
    return {"y": y.round() if dtype[0] == "i" else y, "scale": scale}


def dequantize(x, scale, zero_point=0, global_scale=1, block=None):
    counts, blocks = list_blocks(x.shape, block)
    y = x.double().clone()
    for at, cells in blocks.items():
        zero = torch.as_tensor(zero_point).expand(counts)[at]
        y[cells] = (y[cells] - zero) * scale.expand(counts)[at] * global_scale
    return y


def convert(y, dtype):
    """PyTorch leaves conversions out of range undefined, so they are clamped first."""
    if dtype == "f4e2m1":
        # The even codes come first, so they win the ties.
        values = torch.tensor([0, 1, 2, 4, 0.5, 1.5, 3, 6])
        y = y.double().nan_to_num(0).clamp(-6, 6)
        return values[(y.abs()[..., None] - values).abs().argmin(-1)] * y.sign()
    if dtype == "f8e8m0":
        return y.float().to(torch.float8_e8m0fnu)
    if dtype in ("i4", "u4"):
        low = -8 if dtype == "i4" else 0
        y = y.nan_to_num().clamp(low, low + 15) if y.is_floating_point() else y
        return (y.long() - low) % 16 + low
    name = {
        "f64": "float64", "f32": "float32", "f16": "float16", "bf16": "bfloat16",
        "f8e4m3": "float8_e4m3fn", "f8e5m2": "float8_e5m2",
        "i64": "int64", "i32": "int32", "i8": "int8", "u8": "uint8", "bool": "bool",
    }[dtype]  # fmt: skip
    to = getattr(torch, name)
    if dtype.startswith("f8"):
        y = y.double().clamp(-torch.finfo(to).max, torch.finfo(to).max)
    elif y.is_floating_point() and dtype[0] in "iu":
        y = y.nan_to_num().clamp(torch.iinfo(to).min, torch.iinfo(to).max)
    return y.to(to)


def compute(op, inputs, attrs, dtypes):
    """The op's outputs by port. dtypes has those of the inputs that are not generic."""
    attrs = dict(attrs)
    dtype = attrs.pop("dtype", "f8e4m3" if op in ("matmul_fp8", "sdpa_fp8") else None)
    if op in ("softmax", "resample"):
        inputs = inputs | {"x": inputs["x"].double()}
    if op == "matmul":
        inputs = inputs | {side: inputs[side].double() for side in "ab"}
    if op == "quantize":
        attrs["dtype"] = dtype
    if op == "bitcast":
        return {"y": convert(inputs["x"], dtypes["x"]).view(convert(inputs["x"], dtype).dtype)}
    if op in BITWISE:
        result = BITWISE[op](*(convert(x, dtypes[port]) for port, x in inputs.items()))
    elif op in UNARY or op in BINARY:
        result = (UNARY | BINARY)[op](*inputs.values())
    else:
        result = globals()[f"{op}_" if op in ("slice", "pad") else op](**inputs, **attrs)
    result = result if isinstance(result, dict) else {"y": result}
    if dtype:
        first = next(iter(result))
        result[first] = convert(result[first], dtype)
    return result
