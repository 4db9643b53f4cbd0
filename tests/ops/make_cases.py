"""Writes cases.json: every op and mode, with the values that reference.py gives for it.

    $(bash scripts/torch-python) tests/ops/make_cases.py

A case is one node. Its inputs without a dtype take each float dtype in turn. Each dimension has
three values: a small one for the stored values, then an odd and an aligned one for the GPU.
"""

import json
import math
import random
from fractions import Fraction
from pathlib import Path

import reference
import torch

# Exact in every float dtype, so that one set of expected values serves them all.
MAGNITUDES = [m / 4 * 2.0**e for m in range(4, 8) for e in range(-2, 2)]
SPECIAL = ["nan", "inf", "-inf", 0, 1, -1.5]
CASES = []


def tensor(shape, dtype=None, **fill):
    attrs = {"shape": [int(n) if n.isdigit() else n for n in shape.split()]}
    return attrs | ({"dtype": dtype} if dtype else {}) | ({"fill": fill} if fill else {})


def uniform(shape, low, high, dtype=None):
    return tensor(shape, dtype, kind="uniform", low=low, high=high)


def listed(shape, values, dtype=None):
    return tensor(shape, dtype, kind="values", values=values)


def counting(shape, start, step, dtype="i32"):
    return tensor(shape, dtype, kind="range", start=start, step=step)


def case(name, dims, inputs, **attrs):
    inputs = {
        port: tensor(spec) if isinstance(spec, str) else spec for port, spec in inputs.items()
    }
    CASES.append({"name": name, "dims": dims, "attrs": attrs, "inputs": inputs})


def pointwise():
    d = {"M": [2, 37, 64], "N": [5, 131, 128]}
    x, row, positive = "M N", "N", uniform("M N", 0.25, 4)
    # Beside a pole of tan, the last bit of x decides the fourth digit of y.
    domains = {"log": positive, "sqrt": positive, "rsqrt": positive, "tan": uniform(x, 1.7, 4.6)}
    for op in [*reference.UNARY, "relu", "elu", "softplus"]:
        case(op, d, {"x": domains.get(op, x)})
    for op in reference.BINARY:
        case(op, d, {"a": positive if op == "pow" else x, "b": row})
    case("relu/leaky", d, {"x": x}, slope=0.25, max=1.5)
    case("elu/alpha", d, {"x": x}, alpha=0.5)
    case("softplus/beta", d, {"x": x}, beta=3)
    case("add/outer", d, {"a": "M 1 1", "b": "2 N"})
    case("add/mixed", d, {"a": x, "b": tensor("M 1", "i32")})
    case("mul/dtype", d, {"a": x, "b": x}, dtype="f8e5m2")
    case("select", d, {"cond": tensor("M 1", "bool"), "a": x, "b": row})
    case("select/real-cond", d, {"cond": x, "a": tensor(x, "i32"), "b": tensor("1", "i8")})
    case("index", d, {"x": "M 3 N"}, axis=-1)
    case("index/first", d, {"x": x}, axis=0, dtype="f32")
    for dtype in "f64 f32 f16 bf16 f8e4m3 f8e5m2 i64 i32 i8 u8 bool".split():
        case(f"cast/{dtype}", d, {"x": x}, dtype=dtype)

    wide = listed("12", [*SPECIAL, 1.0625, 1.1875, 300, -70000, 1.00390625, 2**-10], "f32")
    for dtype in "f16 bf16 f8e4m3 f8e5m2 i32 i8 u8 bool".split():
        case(f"cast/extremes-{dtype}", {}, {"x": wide}, dtype=dtype)
    for op in "relu exp log tanh sigmoid softplus not sign is_nan round".split():
        case(f"{op}/special", {}, {"x": listed("6", SPECIAL, "f32")})
    for op in "max min eq ne ge div".split():
        case(
            f"{op}/special",
            {},
            {"a": listed("6 1", SPECIAL, "f32"), "b": listed("6", SPECIAL, "f32")},
        )

    small = uniform(x, -100, 100, "i8")
    for op in "add mul max lt div mod".split():
        case(f"{op}/i32", d, {"a": uniform(x, -99, 99, "i32"), "b": uniform(row, 1, 9, "i32")})
    case("mul/wraps", d, {"a": small, "b": small}, dtype="i8")
    case("pow/i64", d, {"a": uniform(x, -9, 9, "i64"), "b": uniform(row, 0, 6, "i64")})
    case("abs/i8", d, {"x": small})
    case("sign/i8", d, {"x": small})
    case("round/ties", {}, {"x": listed("6", [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5])})
    signed = listed("4", [-7, -1, 2, 5], "i32")
    case("floor_div/i32", d, {"a": uniform("M 4", -99, 99, "i32"), "b": signed})
    case("floor_div/tenth", {}, {"a": listed("2", [1, -1], "f64"), "b": listed("1", [0.1], "f64")})
    for op in reference.BITWISE:
        case(op, d, {"a": uniform(x, -9999, 9999, "i32"), "b": uniform(row, 0, 15, "i32")})
        case(f"{op}/u8", d, {"a": uniform(x, 0, 256, "u8"), "b": uniform(row, 0, 8, "u8")})
        far = listed("5", [-1, 31, 32, 64, 99], "i32")
        case(f"{op}/far", {}, {"a": listed("2 1", [-4, 6], "i32"), "b": far})
    case("bit_xor/bool", d, {"a": tensor(x, "bool"), "b": tensor(row, "bool")})
    for source, dtype in [("f32", "u8"), ("bf16", "i32"), ("i64", "i8"), ("f16", "f8e5m2")]:
        case(f"bitcast/{source}", d, {"x": tensor("M 2*N", source)}, dtype=dtype)
    case("bitcast/to-float", d, {"x": uniform("M 2*N", 56, 68, "u8")}, dtype="bf16")

    case("grad", d, {"y": x, "x": row, "dy": x})
    case("clamp", d, {"x": x}, min=-0.5, max=1.5)
    case("clamp/crossed", d, {"x": x}, min=1, max=-1)
    case("clamp/special", {}, {"x": listed("6", SPECIAL, "f32")}, min=0.5)
    case("clamp/i8", d, {"x": small}, min=-7, max=1000)
    case("clamp/fraction", d, {"x": small}, max=2.5)
    case("dropout", d, {"x": x}, seed=7)
    case("dropout/p", d, {"x": x}, p=0.75, seed=-3)


def rows():
    d = {"B": [2, 3, 4], "M": [2, 19, 32], "N": [5, 1031, 256]}
    x, special = "B M N", listed("3 6", SPECIAL[::-1] + SPECIAL + ["inf", 1] * 3, "f32")
    for mode in "sum prod min max amax mean norm1 norm2".split():
        values = uniform(x, 0.75, 1.3) if mode == "prod" else x
        case(f"reduce/{mode}", d, {"x": values}, mode=mode, axes=[1])
        case(f"reduce/{mode}-i32", d, {"x": uniform(x, -9, 9, "i32")}, mode=mode, axes=[0])
    case("reduce/last", d, {"x": x}, mode="sum", axes=[-1], keep_dims=False)
    case("reduce/outer", d, {"x": x}, mode="norm2", axes=[0, 2], keep_dims=False)
    case("reduce/all", d, {"x": x}, mode="amax", keep_dims=False)
    for mode in ("min", "max", "amax"):
        case(f"reduce/{mode}-nan", {}, {"x": listed("3 2", SPECIAL, "f32")}, mode=mode, axes=[1])

    for mode in ("argmax", "argmin"):
        case(f"reduce/{mode}", d, {"x": x}, mode=mode, axes=[-1])
        case(f"reduce/{mode}-ties", d, {"x": uniform(x, 0, 3, "i32")}, mode=mode, axes=[0, 2])
        case(f"reduce/{mode}-all", d, {"x": x}, mode=mode, keep_dims=False)
        case(f"reduce/{mode}-nan", {}, {"x": special}, mode=mode, axes=[1])

    case("log_softmax", d, {"x": x})
    case("log_softmax/axis", d, {"x": x}, axis=0)
    case("log_softmax/large", {}, {"x": listed("4", [1e6, 1e6 - 1, "-inf", 1e6 - 3], "f32")})
    case("cross_entropy", d, {"logits": "M N", "targets": uniform("M", 0, "N", "i64")})
    some = {"logits": "4 N", "targets": listed("4", [2, -100, 0, "N-1"], "i32")}
    case("cross_entropy/ignored", d, some)
    some = {"logits": "4 N", "targets": listed("4", [2, 1, 0, 1], "i64")}
    case("cross_entropy/ignore_index", d, some, ignore_index=1)

    long = {"B": [2, 3, 2], "N": [9, 70001, 32768]}
    case("cumsum", d, {"x": x})
    case("cumsum/axis", d, {"x": x}, axis=1)
    case("cumsum/long", long, {"x": uniform("B N", -99, 99, "i32")})
    case("cumsum/long-columns", long, {"x": tensor("N B", "bool")}, axis=0)
    case("sort", d, {"x": x})
    case("sort/descending", d, {"x": x}, axis=1, descending=True)
    case("sort/long", long, {"x": uniform("B N", -999, 999, "i64")})
    case("sort/special", {}, {"x": special})
    case("sort/zeros", {}, {"x": listed("4", [0.0, -0.0, 0.0, -0.0], "f32")}, descending=True)
    case("top_k", d, {"x": x}, k=3)
    case("top_k/axis", d, {"x": uniform(x, 0, 3, "u8")}, k=2, axis=1)
    case("top_k/long", long, {"x": tensor("B N", "bf16")}, k=7)
    case("top_k/most", long, {"x": tensor("B N", "f32")}, k="N-2")
    case("top_k/special", {}, {"x": special}, k=3)

    case("softmax", d, {"x": x})
    case("softmax/axis", d, {"x": x}, axis=1)
    case("softmax/sink", d, {"x": x, "sink": tensor("M 1", "f32")})
    case("softmax/i32", d, {"x": tensor(x, "i32")})
    masked = listed("4 3", [*["-inf"] * 4, 1, 2, "nan", 0, 1, 1000, 999, -1000], "f32")
    case("softmax/masked", {}, {"x": masked})
    case("softmax/masked-sink", {}, {"x": masked, "sink": listed("1", [0.5], "f32")})

    for op in ("layer_norm", "rms_norm"):
        case(op, d, {"x": x, "scale": "N", "bias": "N"})
        case(f"{op}/axis", d, {"x": x}, axis=1, epsilon=0.5)
    case("layer_norm/bias", d, {"x": x, "bias": tensor("N", "f32")})
    case("rms_norm/scale", d, {"x": x, "scale": "N"})
    statistics = {"x": "B M 2 N", "mean": "M", "var": uniform("M", 0.5, 2)}
    case("batch_norm", d, statistics | {"scale": "M", "bias": "M"})
    case("batch_norm/bare", d, statistics | {"x": "N M"}, epsilon=0.25)
    case("group_norm", d, {"x": "B 6 M N", "scale": "6", "bias": "6"}, groups=3)
    case("group_norm/instances", d, {"x": x}, groups="M", epsilon=0.25)
    case("group_norm/flat", d, {"x": "M 2*N", "bias": "2*N"}, groups=2)
    far = tensor("B 4 N", "f32", kind="range", start=4096, step=1)
    case("group_norm/large-mean", d, {"x": far}, groups=2)


def moves():
    d = {"B": [3, 5, 4], "M": [3, 19, 32], "N": [4, 67, 64]}
    x = "B M N"
    case("slice", d, {"x": x}, slices=[[1, 3]])
    case("slice/steps", d, {"x": x}, slices=[None, [-2, None], [None, -1, 2]])
    case("reshape", d, {"x": x}, shape=[-1, 1, "B"])
    case("transpose", d, {"x": x})
    case("transpose/perm", d, {"x": x}, perm=[2, 0, 1])
    case("concat", d, {"x0": "M N", "x1": "M 1", "x2": "M B"}, axis=-1)
    case("concat/mixed", d, {"x0": "M N", "x1": tensor("2 N", "i8")}, axis=0)
    case("gather", d, {"x": "M N", "indices": uniform("B 2", 0, "M", "i64")})
    case("gather/negative", d, {"x": x, "indices": uniform("5", "-M", "M", "i32")}, axis=1)
    case("expand", d, {"x": "B 1 N"}, shape=[2, -1, "M", "N"])
    case("expand/last", d, {"x": "M 1"}, shape=["M", "N"])
    for mode in ("constant", "edge", "reflect", "wrap"):
        case(f"pad/{mode}", d, {"x": x}, pads=[[2, 1], [0, 3]], mode=mode)
        case(f"pad/{mode}-cut", d, {"x": x}, pads=[[2, -1]], mode=mode)
    case("pad/value", d, {"x": uniform(x, -9, 9, "i8")}, pads=[[1, 0], [0, 0], [-1, 1]], value=-7)
    case("pad/nothing", d, {"x": x}, pads=[[0, 0]])

    for mode in ("set", "add"):
        few = {"indices": listed("4", [2, 0, -1, 0], "i64"), "updates": "B 4 N"}
        case(f"scatter/{mode}", d, {"x": x} | few, axis=1, mode=mode)
        many = {"indices": uniform("2*N", "-M", "M", "i32"), "updates": "2*N B"}
        case(f"scatter/{mode}-many", d, {"x": "M B"} | many, mode=mode)
        each = {"indices": uniform("B-1 M 2*N", "-N", "N", "i32"), "updates": "B M 2*N+1"}
        case(f"scatter_elements/{mode}", d, {"x": x} | each, axis=-1, mode=mode)
        one = {"indices": uniform("2 N", 0, "M", "i64"), "updates": listed("1", [3], "i8")}
        case(f"scatter_elements/{mode}-one", d, {"x": tensor("M N", "i8")} | one, mode=mode)
    case("gather_elements", d, {"x": "M N", "indices": uniform("B N", 0, "M", "i64")})
    each = {"x": x, "indices": uniform("B-1 1 2*N", "-N", "N", "i32")}
    case("gather_elements/smaller", d, each, axis=2)


def quantized():
    d = {"M": [3, 37, 64], "N": [7, 131, 128]}
    x, second = {"x": tensor("M N", "bf16")}, {"global_scale": listed("1", [0.375], "f32")}
    case("quantize", d, x, dtype="f8e4m3")
    case("quantize/columns", d, x, dtype="i8", block=[0, 1], scale_dtype="f16")
    case("quantize/tiles", d, x, dtype="f8e5m2", block=[2, 4])
    case("quantize/ocp", d, x, dtype="f8e4m3", block=[4], scale_rounding="ocp")
    narrow = {"block": [4], "scale_dtype": "f8e4m3"}
    case("quantize/up", d, x | second, dtype="i8", scale_rounding="up", **narrow)
    edges = listed("12", [0, 0, 0, 0, 127, 0.5, 1.5, -2.5, 2**-9, 0, 0, -(2**-10)], "f32")
    case("quantize/edges", {}, {"x": edges}, dtype="i8", **narrow)
    exponents = {"scale_dtype": "f8e8m0"}
    case("quantize/i4", d, x, dtype="i4", block=[2, 1])
    case("quantize/mxfp8", d, x, dtype="f8e4m3", block=[4], **exponents)
    case("quantize/mxfp4", d, x, dtype="f4e2m1", block=[3], scale_rounding="ocp", **exponents)
    case("quantize/nearest", d, x, dtype="i4", block=[4], scale_rounding="nearest", **exponents)
    case("quantize/nvfp4", d, x | second, dtype="f4e2m1", **narrow)
    ties = [0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -5, 7, -9.5, 17, 3 * 2**-20, 2**-127, "inf", "nan"]
    for dtype in "f4e2m1", "f8e8m0", "i4", "u4":
        case(f"cast/ties-{dtype}", {}, {"x": listed("3 5", ties, "f32")}, dtype=dtype)
    case("cast/wraps-i4", d, {"x": uniform("M N", -40, 40, "i32")}, dtype="i4")
    case("cast/from-i4", d, {"x": uniform("M N", -8, 8, "i4")}, dtype="bf16")

    d = {"M": [2, 19, 32], "N": [2, 33, 32]}
    groups = {"scale": tensor("M N", "f16"), "zero_point": uniform("M N", 0, 16, "u4")}
    case("dequantize/u4", d, {"x": uniform("3*M N", 0, 16, "u4")} | groups, block=[3, 1])
    x = {"x": uniform("2*M 4*N-1", 0, 256, "u8")}
    case("dequantize", d, {"x": tensor("M N", "f8e4m3"), "scale": tensor("1", "f32")})
    case("dequantize/columns", d, x | {"scale": tensor("4*N-1", "bf16")}, block=[0, 1], dtype="f32")
    tiles = {"scale": tensor("M N", "f32"), "zero_point": uniform("M N", 0, 256, "u8")}
    case("dequantize/tiles", d, x | tiles | second, block=[2, 4], dtype="f16")


def products():
    d = {"M": [3, 67, 128], "K": [4, 131, 192], "N": [2, 35, 64]}
    limits = {
        "m_override": counting("2 1 1", "M", -1),
        "n_override": counting("2", "N-1", 1),
        "k_override": counting("2", "K-1", "1-K"),
    }
    case("matmul", d, {"a": "M K", "b": "K N"})
    case("matmul/broadcast", d, {"a": "2 1 M K", "b": "3 K N"})
    case("matmul/heads", d, {"a": "1 4 M K", "b": "1 2 K N"})
    case("matmul/mixed", d, {"a": "M K", "b": tensor("K N", "i8")}, dtype="f32")
    case("matmul/overrides", d, {"a": "2 M K", "b": "K N"} | limits, padding_value=7)
    for dtype in ("i8", "i64"):
        case(f"matmul/{dtype}", d, {"a": uniform("M K", -99, 99, dtype), "b": tensor("K N", dtype)})

    a, b, scale = tensor("M K", "f8e4m3"), tensor("K N", "f8e4m3"), uniform("1", 0.25, 2, "f32")
    scales = {"descale_a": scale, "descale_b": scale, "scale_c": scale}
    by_heads = {"a": tensor("2 4 M K", "f8e5m2"), "b": tensor("2 4 K N", "f8e4m3")}
    case("matmul_fp8", d, {"a": a, "b": b} | scales)
    case("matmul_fp8/saturates", d, {"a": a, "b": b, "scale_c": listed("1", [256], "f32")})
    for dtype in ("f8e5m2", "bf16", "f16", "f32"):
        rowwise = {"descale_a": tensor("M 1", "f32"), "descale_b": tensor("N", "f32")}
        case(f"matmul_fp8/{dtype}", d, {"a": a, "b": b} | rowwise, dtype=dtype)
    case("matmul_fp8/heads", d, by_heads | scales, heads=2, dtype="bf16")
    case("matmul_fp8/one-head", d, by_heads, heads=1)
    case(
        "matmul_fp8/overrides",
        d,
        {"a": tensor("2 M K", "f8e4m3"), "b": b} | limits,
        padding_value=-1,
        dtype="f32",
    )
    shortened = by_heads | {"k_override": counting("8", 0, "K/7")}
    case("matmul_fp8/heads-overrides", d, shortened, heads=2, dtype="f32")


def experts():
    d = {"T": [6, 134, 256], "K": [3, 67, 128], "N": [2, 35, 64]}
    op, uneven = "moe_grouped_matmul", listed("4", [0, 1, 1, "T/2+1"], "i32")
    base = {"token": "T K", "weight": "4 K N", "first_token_offset": uneven}
    case(op, d, base | {"token": "1 T K", "first_token_offset": counting("4 1 1", 0, "T/4")})
    case(f"{op}/uneven", d, base)
    case(f"{op}/empty-ends", d, base | {"first_token_offset": listed("4", [0, 0, 2, "T"], "i64")})
    case(f"{op}/shared", d, base | {"weight": "2 K N"})
    case(f"{op}/bias", d, base | {"weight": "2 K N", "bias": "2 N"})
    case(f"{op}/i8", d, base | {"token": tensor("T K", "i8"), "weight": tensor("4 K N", "i8")})
    case(
        f"{op}/gather", d, base | {"token_index": uniform("1 T+3 1", 0, "T", "i32")}, mode="gather"
    )
    places = {"token_index": counting("T", "T/2-1/2", "-1/2")}
    pairs = listed("12", [1, 0, 0, 1] * 3, "i64")
    case(
        f"{op}/scatter",
        d | {"T": [12] * 3},
        base | places | {"token_ks": pairs},
        mode="scatter",
        top_k=2,
    )
    places = {"token_index": counting("T", "T-1", -1), "token_ks": counting("T", 0, 0)}
    case(f"{op}/scatter-one", d, base | places, mode="scatter")
    case(f"{op}/scatter-bias", d, base | places | {"bias": "4 N"}, mode="scatter")

    d = {"T": [5, 131, 256], "E": [4, 37, 64]}
    case("moe_routing", d, {"scores": "T E"}, top_k=2)
    case("moe_routing/ties", d, {"scores": uniform("T E", 0, 3, "i32")}, top_k=3)
    case(
        "moe_routing/nan",
        {},
        {"scores": listed("3 6", SPECIAL[::-1] + SPECIAL + ["nan"] * 6, "f32")},
        top_k=4,
    )


def attention():
    d = {"S": [3, 37, 128], "T": [4, 53, 192], "D": [2, 24, 64]}
    qkv = {"q": "2 2 S D", "k": "2 2 T D", "v": "2 2 T D"}
    lengths = {"seq_len_q": counting("2", "S", -1), "seq_len_kv": counting("2", "T-3", 2)}
    angles = {"x": "2 3 S D", "cos": "S D/2", "sin": "S D/2"}
    case("rope", d | {"D": [4, 26, 64]}, angles)
    case("rope/interleaved", d | {"D": [4, 26, 64]}, angles, interleaved=True)
    deep = {"x": "1 2 1 1 1 1 S D", "cos": tensor("S 1", "f32"), "sin": tensor("1", "f32")}
    case("rope/rank-8", d, deep, interleaved=True)
    case("sdpa", d, qkv)
    case("sdpa/causal", d, qkv, causal=True, scale=0.25)
    case("sdpa/grouped", d, {"q": "1 4 S D", "k": "1 2 T D", "v": "1 1 T 2*D"})
    case("sdpa/bottom-right", d, qkv, causal=True, align="bottom_right")
    case("sdpa/window", d, qkv, causal=True, window=2)
    case("sdpa/bias", d, qkv | {"bias": "2 S T"})
    case("sdpa/sink", d, qkv | {"sink": tensor("1 2 1 1", "f32")}, causal=True)
    case("sdpa/lengths", d, qkv | lengths)
    case("sdpa/lengths-bottom-right", d, qkv | lengths, causal=True, window=2, align="bottom_right")
    case("sdpa/band", d, qkv, window=2, window_right=1)
    case("sdpa/softcap", d, qkv | {"bias": "S T"}, softcap=1.5, causal=True)
    case("sdpa/mask", d, qkv | {"mask": tensor("2 1 S T", "bool")})
    case("sdpa/dropout", d, qkv, dropout=0.25, seed=5, causal=True)
    narrow = {port: tensor(shape, "f8e4m3") for port, shape in qkv.items()}
    names = "descale_q descale_k descale_v descale_s scale_s scale_o".split()
    factors = (0.5, 0.75, 3, 1 / 64, 64, 2)
    scales = {name: listed("1", [x], "f32") for name, x in zip(names, factors, strict=True)}
    case("sdpa_fp8", d, narrow | scales, causal=True, scale=0.5)
    band = {"window": 3, "window_right": 1, "align": "bottom_right"}
    case("sdpa_fp8/lengths", d, narrow | lengths, **band, dtype="bf16")
    padded = {side: listed("1 1 3 1", [1, 2, "nan"]) for side in "kv"}
    case("sdpa/nan-padding", {}, {"q": "1 1 2 1", **padded, "seq_len_kv": listed("1", [2], "i32")})

    # The last entry of the table is past its sequence's end.
    paged = {"k": "5 2 2 D", "v": "5 2 2 D", "seq_len_kv": listed("2", [5, 3], "i32")}
    paged["page_table"] = listed("2 3", [4, 0, 2, 1, 3, -1], "i32")
    second = {"page_table_v": listed("2 3", [0, 1, 2, 3, 4, -1], "i32")}
    case("sdpa/paged", d, {"q": "2 4 1 D"} | paged | second)
    ragged = {"q": "1 4 S+3 D", "offsets_q": listed("3", [0, 2, 5], "i32")}
    case("sdpa/paged-ragged", d, ragged | paged, causal=True, align="bottom_right")
    keys = {"k": "1 2 T+3 D", "v": "1 2 T+3 D", "offsets_kv": listed("3", [0, 3, 7], "i32")}
    case("sdpa/ragged", d, ragged | keys, causal=True, align="bottom_right")


def images():
    d = {"C": [2, 5, 16], "K": [2, 7, 32], "H": [3, 13, 16], "W": [4, 19, 24]}
    x = "1 C H W"
    case("conv", d, {"x": "2 C H W", "w": "K C 3 3", "bias": "K"}, padding=1)
    case(
        "conv/strided",
        d,
        {"x": x, "w": "K C 2 2"},
        stride=[1, 2],
        dilation=[2, 1],
        pre_padding=[1, 0],
        post_padding=[0, 2],
    )
    case("conv/groups", d, {"x": "1 2*C H W", "w": "2*K C 1 3"})
    case("conv/depthwise", d, {"x": x, "w": "C 1 3 3"}, padding=1, stride=2)
    case("conv/1d", d, {"x": "2 C W", "w": "K C 3"})
    case("conv/3d", d, {"x": "1 C 2 H W", "w": "K C 2 1 3"})
    case("conv/i8", d, {"x": uniform(x, -99, 99, "i8"), "w": tensor("K C 2 2", "i8")})
    op = "conv_transpose"
    case(op, d, {"x": x, "w": "C K 3 3", "bias": "K"}, stride=2, padding=1, output_padding=1)
    case(f"{op}/groups", d, {"x": "1 2*C H W", "w": "2*C K 2 1"}, groups=2, dilation=2)
    case(f"{op}/1d", d, {"x": "2 C W", "w": "C K 2"}, stride=3, pre_padding=1, post_padding=2)
    case(f"{op}/3d", d, {"x": "1 C 2 H W", "w": "C K 1 2 1"})

    for mode in ("max", "avg_include_padding", "avg_exclude_padding"):
        name = f"resample/{mode}"
        case(name, d, {"x": "2 C H W"}, mode=mode, window=3, stride=2, padding=1)
        case(f"{name}-1d", d, {"x": "2 C W"}, mode=mode, window=2, pre_padding=3, post_padding=0)
        case(f"{name}-3d", d, {"x": "1 C 2 H W"}, mode=mode, window=[2, 1, 3], stride=1)
        case(f"{name}-i32", d, {"x": uniform(x, -9, 9, "i32")}, mode=mode, window=2)
        for padding_mode in ("zero", "edge", "neg_inf"):
            case(
                f"{name}-{padding_mode}",
                d,
                {"x": x},
                mode=mode,
                window=2,
                padding=1,
                padding_mode=padding_mode,
            )
    for dtype in ("u8", "bool"):
        case(
            f"resample/max-{dtype}",
            d,
            {"x": uniform(x, 0, 2, dtype)},
            mode="max",
            window=2,
            padding=1,
        )
    case("resample/max-large", d, {"x": x}, mode="max", window=12, padding=5, stride=7)
    case(
        "resample/max-nan",
        {},
        {"x": listed("1 1 12", SPECIAL[::-1] + SPECIAL, "f32")},
        mode="max",
        window=3,
    )
    for mode in ("nearest", "bilinear"):
        name = f"resample/{mode}"
        case(
            name, d, {"x": x}, mode=mode, window=2, stride="1/2", pre_padding="1/2", post_padding=1
        )
        case(f"{name}-1d", d, {"x": "2 C W"}, mode=mode, window="3/2", stride="2/3", padding="1/3")
        case(
            f"{name}-3d",
            d,
            {"x": "1 C 2 H W"},
            mode=mode,
            scale=[2, "1/2", "3/4"],
            align="half_pixel",
        )
        case(f"{name}-u8", d, {"x": uniform(x, 0, 256, "u8")}, mode=mode, scale=[1, 2])
        for align in ("origin", "half_pixel", "corners"):
            case(f"{name}-{align}", d, {"x": x}, mode=mode, scale=["3/2", 2], align=align)


def attention_backward():
    d = {"S": [3, 37, 128], "T": [4, 53, 192], "D": [2, 24, 64]}

    def backward(name, rows, k, v=None, more=None, **attrs):
        """Small scores and large stats keep the weights near those of a softmax."""
        v = v or k
        inputs = {"q": uniform(f"{rows} D", -0.5, 0.5), "k": k, "v": v} | (more or {})
        result = f"{rows} {v.split()[-1]}"
        saved = {"y": result, "dy": result, "stats": uniform(f"{rows} 1", 1, 3, "f32")}
        case(f"sdpa_backward{name}", d, inputs | saved, **attrs)

    usual = "2 2 S", "2 2 T D"
    lengths = {"seq_len_q": counting("2", "S", -1), "seq_len_kv": counting("2", "T-3", 2)}
    backward("", *usual)
    backward("/causal", *usual, causal=True, scale=0.25)
    backward("/grouped", "1 4 S", "1 2 T D", "1 1 T 2*D")
    backward("/shared-keys", "2 2 S", "1 2 T D")
    backward("/band", *usual, window=2, window_right=1)
    backward("/bias", *usual, more={"bias": "2 S T"})
    backward("/bias-of-keys", *usual, more={"bias": "2 1 1 T"}, softcap=1.5)
    backward("/sink", *usual, more={"sink": tensor("1 2 1 1", "f32")}, causal=True)
    backward("/lengths", *usual, more=lengths, causal=True, window=2, align="bottom_right")
    backward("/mask", *usual, more={"mask": tensor("2 1 S T", "bool"), "bias": "S T"})
    backward("/dropout", *usual, dropout=0.25, seed=5, causal=True)
    paged = {"seq_len_kv": listed("2", [5, 3], "i32")}
    paged["page_table"] = listed("2 3", [4, 0, 2, 4, 3, -1], "i32")
    paged["page_table_v"] = listed("2 3", [0, 1, 2, 3, 4, -1], "i32")
    backward("/paged", "2 4 1", "5 2 2 D", more=paged)
    ragged = {"offsets_q": listed("3", [0, 2, 5], "i32")}
    ragged["offsets_kv"] = listed("3", [0, 3, 7], "i32")
    backward("/ragged", "1 4 S+3", "1 2 T+3 D", more=ragged, causal=True, align="bottom_right")


def norms_backward():
    d = {"B": [2, 3, 4], "M": [3, 19, 32], "N": [5, 1031, 256]}
    image, both = "B M 2 N", {"x": "B M N", "dy": "B M N"}
    case("batch_norm/training", d, {"x": image, "scale": "M", "bias": "M"}, training=True)
    case("batch_norm/training-bare", d, {"x": "N M"}, training=True, epsilon=0.25)

    def saved(shape):
        return {"mean": tensor(shape, "f32"), "inv_std": uniform(shape, 0.5, 2, "f32")}

    case("layer_norm_backward", d, both | saved("B M 1") | {"scale": "N"})
    case("layer_norm_backward/axis", d, both | saved("B"), axis=1)
    case("layer_norm_backward/instances", d, both | saved("B M 1") | {"scale": "M 1"})
    spread = uniform("B M 1", 0.5, 2, "f32")
    case("rms_norm_backward", d, both | {"inv_std": spread, "scale": "N"})
    case("rms_norm_backward/axis", d, both | {"inv_std": saved("B 1 1")["inv_std"]}, axis=-2)
    vector = {"scale": tensor("M", "f32")}
    case("batch_norm_backward", d, {"x": image, "dy": image} | saved("M") | vector)
    case("batch_norm_backward/bare", d, {"x": "N M", "dy": "N M"} | saved("M"))

    settings = {"relu": {"slope": 0.25, "max": 1.625}, "elu": {"alpha": 0.5}}
    settings["softplus"] = {"beta": 3}
    case("activation_backward", d, both)
    for name in "relu gelu gelu_tanh silu sigmoid tanh elu softplus".split():
        case(f"activation_backward/{name}", d, both, function=name, **settings.get(name, {}))


def images_backward():
    d = {"C": [2, 5, 16], "K": [2, 7, 32], "H": [3, 13, 15], "W": [4, 20, 24]}
    x, op = "1 C H W", "conv_backward_weights"
    case(op, d, {"x": "2 C H W", "dy": "2 K H W"}, filter=3, padding=1)
    window = {"stride": [1, 2], "dilation": [2, 1], "pre_padding": [1, 0], "post_padding": [0, 2]}
    case(f"{op}/strided", d, {"x": x, "dy": "1 K H-1 W/2+1"}, filter=2, **window)
    case(f"{op}/groups", d, {"x": "1 2*C H W", "dy": "1 2*K H W-2"}, filter=[1, 3], groups=2)
    case(f"{op}/1d", d, {"x": "2 C W", "dy": "2 K W-2"}, filter=3)
    case(f"{op}/3d", d, {"x": "1 C 2 H W", "dy": "1 K 1 H W-2"}, filter=[2, 1, 3])

    op, halved = "resample_backward", "2 C H/2+1/2 W/2"
    for mode in ("max", "avg_include_padding", "avg_exclude_padding"):
        name = f"{op}/{mode}"
        case(name, d, {"x": "2 C H W", "dy": halved}, mode=mode, window=3, stride=2, padding=1)
        line = {"x": "2 C W", "dy": "2 C W/2+1"}
        case(f"{name}-1d", d, line, mode=mode, window=2, pre_padding=3, post_padding=0)
        block = {"x": "1 C 2 H W", "dy": "1 C 1 H W-2"}
        case(f"{name}-3d", d, block, mode=mode, window=[2, 1, 3], stride=1)
        for padding_mode in ("zero", "edge", "neg_inf"):
            padded = {"x": x, "dy": "1 C H/2+1/2 W/2+1"}
            how = {"window": 2, "padding": 1, "padding_mode": padding_mode}
            case(f"{name}-{padding_mode}", d, padded, mode=mode, **how)
    indexed = {"x": "2 C H W", "dy": halved, "index": uniform(halved, 0, 9, "i8")}
    case(f"{op}/index", d, indexed, mode="max", window=3, stride=2, padding=1)
    for mode in ("nearest", "bilinear"):
        name, far = f"{op}/{mode}", {"x": "2 C W", "dy": "2 C 2*W+9"}
        case(name, d, far, mode=mode, window=2, stride="1/2", padding=3)
        block = {"x": "1 C 1 H W", "dy": "1 C 2 2*H W/2"}
        case(f"{name}-3d", d, block, mode=mode, scale=[2, 2, "1/2"], align="half_pixel")
        for align in ("origin", "half_pixel", "corners"):
            larger = {"x": x, "dy": "1 C 2*H 3*W/2"}
            case(f"{name}-{align}", d, larger, mode=mode, scale=[2, "3/2"], align=align)


def evaluate(value, dims):
    if not isinstance(value, str):
        return value
    if value in SPECIAL:
        return float(value)
    return eval(value, {name: Fraction(sizes[0]) for name, sizes in dims.items()})


def draw(spec, dims, rng):
    """An input's values, and whether they were drawn, so that the case must store them."""
    shape = [int(evaluate(extent, dims)) for extent in spec["shape"]]
    count, dtype = math.prod(shape), spec.get("dtype", "f32")
    real = "f" in dtype
    fill = spec.get("fill", {"kind": "normal"})
    numbers = {key: evaluate(fill[key], dims) for key in fill.keys() - {"kind", "values"}}
    if fill["kind"] == "values":
        values = [float(evaluate(value, dims)) for value in fill["values"]]
    elif fill["kind"] == "range":
        values = [math.floor(numbers["start"] + i * numbers["step"]) for i in range(count)]
    elif real:
        low, high = numbers.get("low", -4), numbers.get("high", 4)
        values = rng.choices(
            [v * s for v in MAGNITUDES for s in (1, -1) if low <= v * s < high], k=count
        )
    else:
        low, high = numbers.get("low", 0), numbers.get("high", 2 if dtype == "bool" else 10)
        values = rng.choices(range(int(low), int(high)), k=count)
    made = torch.tensor(values, dtype=torch.float64).reshape(shape)
    return (made if real else made.long()), fill["kind"] in ("normal", "uniform")


def written(values):
    def number(v):
        return str(v) if not math.isfinite(v) else int(v) if v == int(v) else float(f"{v:.8g}")

    return [number(v) for v in values.double().flatten().tolist()]


def complete(entry):
    rng, dims = random.Random(entry["name"]), entry["dims"]
    drawn = {port: draw(spec, dims, rng) for port, spec in entry["inputs"].items()}
    attrs = dict(entry["attrs"])
    for name in attrs.keys() & {"k", "groups"}:
        attrs[name] = int(evaluate(attrs[name], dims))
    if "shape" in attrs:
        attrs["shape"] = [int(evaluate(extent, dims)) for extent in attrs["shape"]]
    op = entry["name"].split("/")[0]
    inputs = {port: made for port, (made, _) in drawn.items()}
    dtypes = {port: spec.get("dtype") for port, spec in entry["inputs"].items()}
    outputs = reference.compute(op, inputs, attrs, dtypes)
    return entry | {
        "values": {port: written(made) for port, (made, stored) in drawn.items() if stored},
        "expected": {
            port: {"shape": list(y.shape) or [1], "values": written(y)}
            for port, y in outputs.items()
        },
    }


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    for family in (pointwise, rows, moves, quantized, products, experts, attention, images):
        family()
    for family in (attention_backward, norms_backward, images_backward):
        family()
    lines = [json.dumps(complete(entry), separators=(",", ":")) for entry in CASES]
    Path(__file__).with_name("cases.json").write_text('{"cases":[\n' + ",\n".join(lines) + "\n]}\n")
