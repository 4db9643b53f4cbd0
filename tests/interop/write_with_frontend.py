"""Builds graphs with the real cudnn-frontend, as its users do.

    write_with_frontend.py FOLDER [NAME...]

Writes FOLDER/NAME.json, the graph after the frontend's inference. With CUDNN_FRONTEND_LOG_INFO set
the frontend also logs each graph before its inference. Every graph's result is called y.
"""

import sys
from pathlib import Path

import cudnn

T = cudnn.data_type


def dense(graph, name, dim, order=None, **more):
    stride, step = [0] * len(dim), 1
    for axis in reversed(order or range(len(dim))):
        stride[axis], step = step, step * dim[axis]
    return graph.tensor(name=name, dim=dim, stride=stride, **more)


def rank_2_matmul(g):
    return g.matmul(dense(g, "a", [64, 32]), dense(g, "b", [32, 128]), name="mm")


def row_major_sigmoid(g):
    return g.sigmoid(dense(g, "x", [2, 8, 16, 32]), name="act")


def attention_by_hand(g):
    q, v = dense(g, "q", [2, 4, 64, 32]), dense(g, "v", [2, 4, 64, 32])
    scores = g.matmul(q, dense(g, "k", [2, 4, 32, 64], [0, 1, 3, 2]), name="scores")

    def along_rows(x, mode):
        return g.reduction(x, mode=mode).set_dim([2, 4, 64, 1]).set_stride([256, 64, 1, 1])

    powers = g.exp(g.sub(scores, along_rows(scores, cudnn.reduction_mode.MAX)))
    weights = g.div(powers, along_rows(powers, cudnn.reduction_mode.ADD))
    return g.matmul(weights.set_data_type(T.BFLOAT16), v, name="mix")


def fp8_by_hand(g):
    a = dense(g, "a", [1, 64, 32], data_type=T.FP8_E4M3)
    b = dense(g, "b", [1, 32, 128], [0, 2, 1], data_type=T.FP8_E4M3)
    scales = [dense(g, name, [1, 1, 1], data_type=T.FLOAT) for name in ("da", "db", "scale")]
    wide = g.mul(g.mul(g.matmul(a, b, name="mm"), scales[0]), scales[1])
    amax = g.reduction(wide, mode=cudnn.reduction_mode.AMAX).set_output(True).set_name("amax")
    amax.set_dim([1, 1, 1]).set_stride([1, 1, 1]).set_data_type(T.FLOAT)
    return g.mul(wide, scales[2]).set_data_type(T.FP8_E4M3)


def grouped(g):
    offsets = dense(g, "offsets", [4, 1, 1], data_type=T.INT32)
    weights = dense(g, "w", [4, 64, 32], [0, 2, 1])
    return g.moe_grouped_matmul(dense(g, "tokens", [1, 96, 64]), weights, offsets, name="moe")


def attention(g):
    q, k, v = (
        dense(g, name, [2, heads, 64, 32]) for name, heads in zip("qkv", (4, 2, 2), strict=True)
    )
    lengths = [dense(g, name, [2, 1, 1, 1], data_type=T.INT32) for name in ("lq", "lkv")]
    y, _ = g.sdpa(
        q,
        k,
        v,
        generate_stats=False,
        attn_scale=0.25,
        use_causal_mask=True,
        use_padding_mask=True,
        seq_len_q=lengths[0],
        seq_len_kv=lengths[1],
    )
    return y.set_dim([2, 4, 64, 32]).set_stride([8192, 2048, 32, 1])


def conv_bias_relu(g):
    x, w = dense(g, "x", [2, 8, 15, 17], [0, 2, 3, 1]), dense(g, "w", [16, 4, 3, 5], [0, 2, 3, 1])
    y = g.conv_fprop(x, w, padding=[1, 2], stride=[2, 1], dilation=[1, 2])
    return g.relu(g.bias(y, dense(g, "b", [1, 16, 1, 1])), negative_slope=0.1)


def conv_gradient(g):
    dy, w = dense(g, "dy", [2, 16, 8, 8], [0, 2, 3, 1]), dense(g, "w", [16, 8, 3, 3], [0, 2, 3, 1])
    y = g.conv_dgrad(dy, w, padding=[1, 1], stride=[2, 2], dilation=[1, 1])
    return y.set_dim([2, 8, 16, 16])


def slice_and_mask(g):
    x = g.slice(dense(g, "x", [4, 16, 32]), [slice(None), slice(2, 10), slice(0, 16)])
    x.set_data_type(T.BFLOAT16)
    seen = g.cmp_ge(g.gen_index(x, axis=1), g.gen_index(x, axis=2))
    return g.binary_select(x, dense(g, "other", [1, 1, 1]), seen.set_data_type(T.BOOLEAN))


def layer_norm(g):
    scale, bias = (dense(g, name, [1, 64, 1, 1]) for name in ("scale", "bias"))
    epsilon = dense(g, "epsilon", [1, 1, 1, 1], data_type=T.FLOAT, is_pass_by_value=True)
    x = dense(g, "x", [32, 64, 1, 1])
    return g.layernorm(
        norm_forward_phase=cudnn.norm_forward_phase.INFERENCE,
        input=x,
        scale=scale,
        bias=bias,
        epsilon=epsilon,
    )[0]


def concatenation(g):
    y = g.concatenate(inputs=[dense(g, f"x{i}", [2, i + 1, 4, 4]) for i in range(11)], axis=1)
    return y.set_dim([2, 66, 4, 4]).set_stride([1056, 16, 4, 1])


def filter_gradient(g):
    x, dy = dense(g, "x", [2, 8, 16, 16], [0, 2, 3, 1]), dense(g, "dy", [2, 16, 8, 8], [0, 2, 3, 1])
    y = g.conv_wgrad(x, dy, padding=[1, 1], stride=[2, 2], dilation=[1, 1])
    return y.set_dim([16, 4, 3, 3])


def relu_and_batch_norm_backward(g):
    x, dy, active = (dense(g, name, [4, 8, 6, 6], [0, 2, 3, 1]) for name in ("x", "dy", "active"))
    scale, mean, inverse = (dense(g, name, [1, 8, 1, 1], data_type=T.FLOAT) for name in "smi")
    dx, *sums = g.batchnorm_backward(g.relu_backward(dy, active), x, scale, mean, inverse)
    for each in sums:
        each.set_output(True).set_data_type(T.FLOAT)
    return dx


def rms_norm_backward(g):
    x, dy = (dense(g, name, [32, 64, 1, 1]) for name in ("x", "dy"))
    scale, inverse = dense(g, "s", [1, 64, 1, 1]), dense(g, "i", [32, 1, 1, 1], data_type=T.FLOAT)
    dx, dscale, _ = g.rmsnorm_backward(dy, x, scale, inverse, has_dbias=False)
    dscale.set_output(True)
    return dx


BUILDERS = [
    filter_gradient,
    relu_and_batch_norm_backward,
    rms_norm_backward,
    rank_2_matmul,
    row_major_sigmoid,
    attention_by_hand,
    fp8_by_hand,
    grouped,
    attention,
    conv_bias_relu,
    conv_gradient,
    slice_and_mask,
    layer_norm,
    concatenation,
]

for build in BUILDERS:
    name = build.__name__.replace("_", "-")
    if sys.argv[2:] and name not in sys.argv[2:]:
        continue
    graph = cudnn.pygraph(
        io_data_type=T.BFLOAT16,
        intermediate_data_type=T.FLOAT,
        compute_data_type=T.FLOAT,
        sm_version=90,
    )
    build(graph).set_output(True).set_name("y")
    graph.validate()
    Path(sys.argv[1], f"{name}.json").write_text(repr(graph))
