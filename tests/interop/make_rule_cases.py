"""Writes data/rules.json: nodes of cudnn-frontend's, each with inputs and PyTorch's results.

"$(scripts/torch-python)" tests/interop/make_rule_cases.py
"""

import json
import math
import struct
from pathlib import Path

import torch
from torch.nn import functional

torch.manual_seed(0)
cases = []


def noise(*shape):
    return torch.randint(-12, 13, shape).double() / 4


def one(value):
    return torch.tensor([[[[value]]]], dtype=torch.float64)


def bits(value):
    return struct.pack(">f", value).hex().upper()


def case(name, tag, inputs, outputs, constants=None, ragged="", **keys):
    """An input that is a view made by expand has strides of 0."""
    tensors = {}
    for port, t in {**inputs, **outputs}.items():
        dtype = "FLOAT" if t.is_floating_point() else "INT32"
        dtype = "FP8_E4M3" if t.dtype == torch.float8_e4m3fn else dtype
        dtype = "FP8_E8M0" if t.dtype == torch.float8_e8m0fnu else dtype
        strides = list((t if port in inputs else t.contiguous()).stride())
        tensors[port] = {"name": port, "data_type": dtype, "dim": list(t.shape), "stride": strides}
    for port in ragged:
        tensors[port]["ragged_offset_name"] = f"{port} offsets"
    for port, value in (constants or {}).items():
        passed = {"index": 3, "value": bits(value)}
        tensors[port] = {"name": port, "data_type": "FLOAT", "dim": [1], "pass_by_value": passed}
    node = {
        "tag": tag,
        "inputs": {port: port for port in [*inputs, *(constants or {})]},
        "outputs": {port: port for port in outputs},
        **keys,
    }

    def flat(t):
        return [float(f"{v:.6g}") for v in t.flatten().tolist()]

    def stored(t):
        return t[tuple(slice(None if step else 1) for step in t.stride())]

    cases.append(
        {
            "name": name,
            "graph": {"cudnn_frontend_version": 13500, "nodes": [node], "tensors": tensors},
            "inputs": {port: flat(stored(t)) for port, t in inputs.items()},
            "outputs": {port: flat(t) for port, t in outputs.items()},
        }
    )


def pointwise(name, mode, operands, y, **keys):
    inputs = {f"IN_{i}": t for i, t in enumerate(operands)}
    keys = {key: bits(value) for key, value in keys.items()}
    case(name, "POINTWISE", inputs, {"OUT_0": y}, mode=mode, **keys)


x = noise(1, 2, 6)
pointwise("two-clips", "RELU_FWD", [x], x.clamp(-1, 1), relu_lower_clip=-1, relu_upper_clip=1)
pointwise(
    "leaky-clip",
    "RELU_FWD",
    [x],
    torch.where(x < 0.5, 0.5 + 0.25 * (x - 0.5), x.clamp(max=2)),
    relu_lower_clip=0.5,
    relu_upper_clip=2,
    relu_lower_clip_slope=0.25,
)
pointwise("swish-beta", "SWISH_FWD", [x], x * (1.702 * x).sigmoid(), swish_beta=1.702)
row = noise(1, 1, 6).expand(1, 2, 6)
pointwise("stride-0-beside-full", "MUL", [x, row], x * row)
pointwise("stride-0-alone", "NEG", [row], -row)
column = noise(1, 1, 3).expand(1, 6, 3)
case("stride-0-summed", "MATMUL", {"A": x, "B": column}, {"C": x @ column})

sparse = torch.tensor([[[2.0, 0, 3], [0, 0, -4]]])
case(
    "no-zeros",
    "REDUCTION",
    {"X": sparse},
    {"Y": torch.tensor([[[6.0], [-4]]])},
    mode="MUL_NO_ZEROS",
)

x, w = noise(1, 2, 3, 4), noise(1, 2, 2, 3)
window = {"pre_padding": [0, 0], "post_padding": [0, 0], "stride": [1, 1], "dilation": [1, 1]}
y = functional.conv2d(x, w.flip(2, 3))
case("flipped", "CONV_FPROP", {"X": x, "W": w}, {"Y": y}, math_mode="CONVOLUTION", **window)


def norm(name, tag, x, shape, axes, centred=True):
    scale, bias = noise(*shape), noise(*shape)
    mean = x.mean(axes, keepdim=True) if centred else 0
    inverse = (((x - mean) ** 2).mean(axes, keepdim=True) + 0.01).rsqrt()
    outputs = {"Y": (x - mean) * inverse * scale + bias, "INV_VARIANCE": inverse}
    if centred:
        outputs["MEAN"] = mean
    case(name, tag, {"X": x, "SCALE": scale, "BIAS": bias}, outputs, {"EPSILON": 0.01})


x = noise(2, 3, 2, 2)
norm("layer-norm-rows", "LAYER_NORM", x, [1, 3, 2, 2], [1, 2, 3])
norm("layer-norm-channels", "LAYER_NORM", x, [1, 3, 1, 1], [1])
norm("rms-norm", "RMS_NORM", noise(2, 2, 4), [1, 1, 4], [2], centred=False)
norm("ada-layer-norm", "ADA_LAYER_NORM", noise(2, 2, 4), [2, 1, 4], [2])
norm("instance-norm", "INSTANCE_NORM", x, [1, 3, 1, 1], [2, 3])

scale, bias, old_mean, old_var = (noise(1, 3, 1, 1) for _ in range(4))
new_mean, new_var = old_mean.flatten().clone(), old_var.flatten().clone()
y = functional.batch_norm(x, new_mean, new_var, scale.flatten(), bias.flatten(), True, 0.25, 0.01)
mean = x.mean([0, 2, 3], keepdim=True)
inverse = (x.var([0, 2, 3], keepdim=True, correction=0) + 0.01).rsqrt()
affine = {"SCALE": scale, "BIAS": bias}
running = {"PREV_RUNNING_MEAN": old_mean, "PREV_RUNNING_VAR": old_var}
statistics = {
    "MEAN": mean,
    "INV_VARIANCE": inverse,
    "NEXT_RUNNING_MEAN": new_mean.view(1, 3, 1, 1),
    "NEXT_RUNNING_VAR": new_var.view(1, 3, 1, 1),
}
numbers = {"EPSILON": 0.01, "MOMENTUM": 0.25}
sums = {"SUM": x.sum([0, 2, 3], keepdim=True), "SQ_SUM": (x * x).sum([0, 2, 3], keepdim=True)}
folded = {"EQ_SCALE": scale * inverse, "EQ_BIAS": bias - mean * scale * inverse}
saved = {"MEAN": mean, "INV_VARIANCE": inverse}
case("batch-norm", "BATCHNORM", {"X": x, **affine, **running}, {"Y": y, **statistics}, numbers)
case("batch-norm-inference", "BATCHNORM_INFERENCE", {"X": x, **affine, **saved}, {"Y": y})
case("batch-sums", "GENSTATS", {"X": x}, sums)
inputs = {**sums, **affine, **running, "ACCUM_COUNT": one(8)}
case("batch-finalize", "BN_FINALIZE", inputs, {**folded, **statistics}, numbers)


def attention(name, tag, q, k, v, seen=None, bias=0, stats=None, **keys):
    scores = 0.25 * q @ k.transpose(2, 3) + bias
    if seen is not None:
        scores = scores.masked_fill(~seen, -math.inf)
    outputs = {"O": scores.softmax(-1) @ v}
    if stats:
        outputs["Stats"] = scores.logsumexp(-1, keepdim=True) / stats
    case(name, tag, {"Q": q, "K": k, "V": v}, outputs, attn_scale_value=bits(0.25), **keys)


qkv = noise(1, 1, 3, 2), noise(1, 1, 5, 2), noise(1, 1, 5, 2)
i, j = torch.arange(3)[:, None], torch.arange(5)
attention("old-causal", "SDPA_FWD", *qkv, j <= i, causal_mask=True, is_inference=True)
seen = (j <= i) & (j > i - 2)
attention("old-window", "SDPA_FWD", *qkv, seen, causal_mask=True, sliding_window_length=2)
attention("old-bottom-right", "SDPA_FWD", *qkv, j <= i + 2, causal_mask_bottom_right=True)
band = {"left_bound": 2, "right_bound": 0, "diagonal_alignment": "BOTTOM_RIGHT"}
attention("flags-and-band", "SDPA_FWD", *qkv, (j <= i + 2) & (j > i), causal_mask=False, **band)
attention("stats-log2", "SDPA", *qkv, stats=math.log(2), stats_use_log2=True)
q, k, v = noise(1, 3, 3, 2), *(t.expand(1, 3, 5, 2) for t in qkv[1:])
attention("shared-heads", "SDPA", q, k, v)
slopes = torch.tensor([2**-4, 2**-8, 2**-2]).view(1, 3, 1, 1)
attention("alibi", "SDPA", q, k, v, j <= i, slopes * (j - i), alibi_mask=True, right_bound=0)
attention("right-band", "SDPA", *qkv, (j > i - 2) & (j <= i + 1), left_bound=2, right_bound=1)


def attend(q, k, v):
    return (q @ k.mT).softmax(-1) @ v


def whole(*values):
    return torch.tensor(values).view(-1, 1, 1, 1)


# The second sequence has one page and a half, in other pages for k than for v.
q, (_, k, v) = qkv[0][0, 0, :2].view(2, 1, 1, 2), (t[0, 0, :4].repeat(2, 1) for t in qkv)
k, v = (torch.cat([t[:4], -t[:4]]).view(4, 1, 2, 2) for t in (k, v))
tables = torch.tensor([[3, 0], [2, 1]]), torch.tensor([[0, 1], [3, 2]])
rows = [
    attend(q[b, 0], k[tables[0][b]].view(4, 2)[:n], v[tables[1][b]].view(4, 2)[:n])
    for b, n in enumerate((4, 3))
]
inputs = {"Q": q, "K": k, "V": v, "SEQ_LEN_Q": whole(1, 1), "SEQ_LEN_KV": whole(4, 3)}
inputs |= {"Page_table_K": tables[0].view(2, 1, 2, 1), "Page_table_V": tables[1].view(2, 1, 2, 1)}
case("paged", "SDPA", inputs, {"O": torch.stack(rows).view(2, 1, 1, 2)})

# Sequences of 1 and 2 queries, and of 2 and 3 keys, end to end in room for 2 and 4 each.
q, k, v = k[:2], k.view(2, 1, 4, 2), v.view(2, 1, 4, 2)
flat_q, flat_k, flat_v = (t.view(-1, 2) for t in (q, k, v))
rows = [attend(flat_q[:1], flat_k[:2], flat_v[:2]), attend(flat_q[1:3], flat_k[2:5], flat_v[2:5])]
inputs = {"Q": q, "K": k, "V": v, "CU_SEQ_LEN_Q": whole(0, 1, 3), "CU_SEQ_LEN_KV": whole(0, 2, 5)}
y = torch.cat([*rows, torch.zeros(1, 2)]).view(2, 1, 2, 2)
case("ragged", "SDPA", inputs, {"O": y}, ragged="QKVO")

q, k, v = (t.to(torch.float8_e4m3fn) for t in qkv)
weights = (q.double() @ k.double().mT * 0.5 * 0.25).softmax(-1)
o = weights * 8 @ v.double() * 0.0625 * 3
names = "Descale_Q", "Descale_K", "Scale_S", "Descale_S", "Descale_V", "Scale_O"
scales = dict(zip(names, map(one, (0.5, 0.25, 8, 0.0625, 3, 16)), strict=True))
outputs = {"O": (o * 16).to(torch.float8_e4m3fn), "Amax_S": one(weights.max())}
outputs["Amax_O"] = one(o.abs().max())
case("fp8", "SDPA_FP8_FWD", {"Q": q, "K": k, "V": v, **scales}, outputs)

x, angles = noise(1, 2, 2, 6), noise(3, 1, 1, 4)
turned = torch.complex(x[..., 2:4], x[..., 4:]) * torch.exp(1j * angles[:2, 0, 0, :2])
y = 0.5 * torch.cat([x[..., :2], turned.real, turned.imag], -1)
case(
    "rope", "ROPE", {"INPUT": x, "FREQS": angles}, {"OUTPUT": y}, rope_dim=4, output_scale=bits(0.5)
)

rows, w, scores = noise(1, 4, 2), noise(2, 2, 3), noise(1, 2, 2)
token, place = [0, 1, 1, 0], [1, 0, 1, 0]
y = torch.zeros(1, 2, 3, dtype=torch.float64)
for r in range(4):
    y[0, token[r]] += scores[0, token[r], place[r]] * rows[0, r] @ w[r // 2]
inputs = {
    "Token": rows,
    "Weight": w,
    "FirstTokenOffset": torch.tensor([0, 2]).view(2, 1, 1),
    "TokenIndex": torch.tensor(token).view(1, 4, 1),
    "TokenKs": torch.tensor(place).view(1, 4, 1),
    "TopKScores": scores,
}
case("combine", "MOE_GROUPED_MATMUL", inputs, {"Output": y}, mode="COMBINE", top_k=2)


def gradients(y, dy, *inputs):
    return torch.autograd.grad(y, inputs, dy)


def leaves(*shapes):
    return [noise(*shape).requires_grad_() for shape in shapes]


q, k, v, bias, sink = leaves((1, 2, 3, 2), (1, 1, 5, 2), (1, 1, 5, 4), (1, 1, 3, 5), (1, 2, 1, 1))
scores = (0.25 * q @ k.mT + bias).masked_fill(j > i + 2, -math.inf)
scores = torch.cat([scores, sink.expand(1, 2, 3, 1)], -1)
y, dy = scores.softmax(-1)[..., :5] @ v, noise(1, 2, 3, 4)
inputs = {"Q": q, "K": k, "V": v, "Bias": bias, "SINK_TOKEN": sink}
names = "dQ", "dK", "dV", "dBias", "DSINK_TOKEN"
outputs = dict(zip(names, gradients(y, dy, *inputs.values()), strict=True))
inputs |= {"O": y, "dO": dy, "Stats": scores.logsumexp(-1, keepdim=True)}
band = {"right_bound": 0, "diagonal_alignment": "BOTTOM_RIGHT"}
case("attention-backward", "SDPA_BWD", inputs, outputs, attn_scale_value=bits(0.25), **band)

for mode in ("CROSS_CORRELATION", "CONVOLUTION"):
    x, w = leaves((2, 4, 3, 4), (2, 2, 2, 3))
    y = functional.conv2d(x, w.flip(2, 3) if mode == "CONVOLUTION" else w, groups=2)
    dy = noise(*y.shape)
    outputs = {"DW": gradients(y, dy, w)[0]}
    case(f"wgrad-{mode}", "CONV_WGRAD", {"X": x, "DY": dy}, outputs, math_mode=mode, **window)


def norm_backward(tag, shape, scale_shape, axes):
    (x, scale, bias), dy = leaves(shape, scale_shape, scale_shape), noise(*shape)
    mean = 0 if tag.startswith("RMS") else x.mean(axes, keepdim=True)
    inverse = (((x - mean) ** 2).mean(axes, keepdim=True) + 0.01).rsqrt()
    found = gradients((x - mean) * inverse * scale + bias, dy, x, scale, bias)
    inputs = {"X": x, "DY": dy, "SCALE": scale, "INV_VARIANCE": inverse}
    inputs |= {} if tag.startswith("RMS") else {"MEAN": mean}
    outputs = dict(zip(("DX", "DSCALE", "DBIAS"), found, strict=True))
    if tag == "DBN_WEIGHT":
        # Each channel's dx is a plane over dy and x, which its cells determine.
        terms = torch.stack([dy, x, torch.ones_like(x)], -1).transpose(0, 1).flatten(1, -2)
        fit = torch.linalg.lstsq(terms, outputs.pop("DX").transpose(0, 1).flatten(1)).solution
        for n, port in enumerate(("EQ_SCALE_DY", "EQ_SCALE_X", "EQ_BIAS")):
            outputs[port] = fit[:, n].view(scale_shape)
    case(tag.lower(), tag, inputs, outputs)


norm_backward("LAYER_NORM_BPROP", (2, 3, 2, 2), (1, 3, 2, 2), [1, 2, 3])
norm_backward("ADA_LAYER_NORM_BPROP", (2, 2, 4), (2, 1, 4), [2])
norm_backward("RMS_NORM_BPROP", (3, 4, 1, 1), (1, 4, 1, 1), [1])
norm_backward("INSTANCE_NORM_BPROP", (2, 3, 2, 2), (1, 3, 1, 1), [2, 3])
norm_backward("DBN", (2, 3, 2, 2), (1, 3, 1, 1), [0, 2, 3])
norm_backward("DBN_WEIGHT", (2, 3, 2, 2), (1, 3, 1, 1), [0, 2, 3])

x, dy = (noise(1, 2, 6) + 0.125).requires_grad_(), noise(1, 2, 6)
for mode, y, keys in [
    ("RELU", x.clamp(-1, 2), {"relu_lower_clip": -1, "relu_upper_clip": 2}),
    ("SWISH", x * (1.5 * x).sigmoid(), {"swish_beta": 1.5}),
    ("ELU", functional.elu(x, 0.5), {"elu_alpha": 0.5}),
    ("GELU_APPROX_TANH", functional.gelu(x, approximate="tanh"), {}),
]:
    pointwise(f"{mode}-backward", f"{mode}_BWD", [dy, x], gradients(y, dy, x)[0], **keys)

(x,), dy = leaves((1, 2, 2, 4)), noise(1, 2, 2, 4)
turned = torch.complex(x[..., :2], x[..., 2:]) * torch.exp(1j * angles[:2, 0, 0, :2])
dx = gradients(torch.cat([turned.real, turned.imag], -1), dy, x)[0]
case("rope-backward", "ROPE_BWD", {"DY": dy, "FREQS": angles}, {"DX": dx})

dy = noise(1, 4, 3)
dw = torch.stack([rows[0, :1].T @ dy[0, :1], rows[0, 1:].T @ dy[0, 1:]])
inputs = {"Token": rows, "DOutput": dy, "FirstTokenOffset": torch.tensor([0, 1]).view(2, 1, 1)}
case("grouped-backward", "MOE_GROUPED_MATMUL_BWD", inputs, {"DWeight": dw})

x = noise(1, 4, 2)
blocks = x.view(1, 2, 2, 2)
scale = (blocks.abs().amax(2) / 448).log2().ceil().exp2()
spread = scale.repeat_interleave(2, 1)
narrow, scale = (x / spread).to(torch.float8_e4m3fn), scale.to(torch.float8_e8m0fnu)
outputs = {"Y": narrow, "scale": scale}
case("block-quantize", "BLOCK_SCALE_QUANTIZE", {"X": x}, outputs, block_size=2, axis=1)
inputs, outputs = {"X": narrow, "scale": scale}, {"Y": narrow.double() * spread}
case("block-dequantize", "BLOCK_SCALE_DEQUANTIZE", inputs, outputs, block_size=[2])

lines = ",\n".join(json.dumps(each, separators=(",", ":")) for each in cases)
Path(__file__).with_name("data").joinpath("rules.json").write_text(f'{{"cases": [\n{lines}\n]}}\n')
