"""Narrow dtypes and schemes, against ml_dtypes and NumPy: test_low_precision.py FUSEBOARD"""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper

FUSEBOARD = sys.argv[1]
DTYPES = {
    "f4e2m1": ml_dtypes.float4_e2m1fn,
    "f8e8m0": ml_dtypes.float8_e8m0fnu,
    "f8e4m3": ml_dtypes.float8_e4m3fn,
    "i4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "f32": np.float32,
}
# The elements' dtype and largest value, the block of a weight [K, N], and the scales' dtype.
SCHEMES = {
    "w4a16": ("i4", 7, (128, 1), "f32"),
    "fp8-block": ("f8e4m3", 448, (128, 128), "f32"),
    "mxfp8": ("f8e4m3", 448, (32, 1), "f8e8m0"),
    "mxfp4": ("f4e2m1", 6, (32, 1), "f8e8m0"),
    "nvfp4": ("f4e2m1", 6, (16, 1), "f8e4m3"),
}


def node(name, op, inputs, **attrs):
    return {"id": name, "op": op, "inputs": inputs, "attrs": attrs}


def pack(codes):
    codes = codes.astype(np.uint8) & 15
    return codes[..., 0::2] | codes[..., 1::2] << 4


def through(x, dtype):
    return x.astype(DTYPES[dtype]).astype(np.float32)


def quantize(w, scheme, rounding, second):
    dtype, largest, (rows, columns), scale_dtype = SCHEMES[scheme]
    padded = np.pad(w, [(0, -len(w) % rows), (0, -w.shape[1] % columns)])
    amax = np.abs(padded).reshape(-1, rows, padded.shape[1] // columns, columns).max((1, 3))
    wanted = amax / np.float32(largest) / second
    if rounding == "ocp":
        scale = np.exp2(np.floor(np.log2(amax)) - np.floor(np.log2(largest)))
    elif rounding == "up":
        scale = np.exp2(np.ceil(np.log2(wanted.astype(np.float64))))
    else:
        scale = through(wanted, scale_dtype)
    scale = scale.astype(np.float32)
    spread = scale.repeat(rows, 0).repeat(columns, 1)[: len(w), : w.shape[1]]
    y = w / (spread * second)
    y = y.round().clip(-8, 7) if dtype == "i4" else through(y.clip(-largest, largest), dtype)
    return y, scale, y * spread * second


class LowPrecision(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(0)

    def normal(self, *shape):
        return self.random.standard_normal(shape, np.float32)

    def call(self, *words):
        done = subprocess.run([FUSEBOARD, *words], cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)

    def run_file(self, inputs):
        np.savez(self.folder / "inputs.npz", **inputs)
        self.call("run", "graph.json", "--device", "cpu", "--inputs", "inputs.npz", "--save", "out")
        return {path.stem: np.load(path) for path in (self.folder / "out").iterdir()}

    def run_graph(self, inputs, nodes, **outputs):
        nodes += [
            node(name, "input", {}, shape=x.shape, dtype=str(x.dtype)) for name, x in inputs.items()
        ]
        nodes += [node(name, "output", {"x": source}) for name, source in outputs.items()]
        (self.folder / "graph.json").write_text(json.dumps({"fuseboard": 1, "nodes": nodes}))
        return self.run_file(inputs)

    def test_every_code_and_tie(self):
        for dtype in "f4e2m1", "f8e8m0", "i4", "u4":
            codes = np.arange(256 if dtype == "f8e8m0" else 16, dtype=np.uint8)
            store = (lambda codes: codes) if dtype == "f8e8m0" else pack
            values = codes.view(DTYPES[dtype]).astype(np.float32)
            x = np.unique(values[np.isfinite(values)])
            ties = x[:-1] / 2 + x[1:] / 2
            x = np.concatenate([x, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])
            if dtype == "f4e2m1":
                x = np.append(x, np.float32([-0.0, 7, -1e30, np.inf, -np.inf, np.nan]))
            x = np.tile(x.astype(np.float32), 2)
            nodes = [
                node("decoded", "bitcast", {"x": "codes"}, dtype=dtype),
                node("rounded", "cast", {"x": "x"}, dtype=dtype),
                node("encoded", "bitcast", {"x": "rounded"}, dtype="u8"),
            ]
            found = self.run_graph({"codes": store(codes), "x": x}, nodes, y="decoded", z="encoded")
            with self.subTest(dtype):
                self.assertEqual(found["y"].dtype, {"i4": "i1", "u4": "u1"}.get(dtype, "f4"))
                np.testing.assert_array_equal(found["y"], values)
                np.testing.assert_array_equal(
                    found["z"], store(x.astype(DTYPES[dtype]).view(np.uint8))
                )

    def test_schemes(self):
        x, w = self.normal(5, 301), self.normal(301, 131) * np.exp(self.normal(131))
        roundings = [(scheme, "nearest") for scheme in SCHEMES]
        roundings += [(scheme, how) for scheme in ("mxfp8", "mxfp4") for how in ("up", "ocp")]
        for scheme, rounding in roundings:
            dtype, _, block, scale_dtype = SCHEMES[scheme]
            second = np.float32([np.abs(w).max() / (448 * 6) if scheme == "nvfp4" else 1])
            how = {"dtype": dtype, "block": block, "scale_dtype": scale_dtype}
            how |= {} if rounding == "up" else {"scale_rounding": rounding}
            scales = {"scale": "q:scale", "global_scale": "second"}
            nodes = [
                node("q", "quantize", {"x": "w", "global_scale": "second"}, **how),
                node("wide", "dequantize", {"x": "q"} | scales, block=block, dtype="f32"),
                node("product", "matmul", {"a": "x", "b": "wide"}),
            ]
            inputs = {"x": x, "w": w, "second": second}
            found = self.run_graph(inputs, nodes, codes="q", scales="q:scale", y="product")
            codes, scale, wide = quantize(w, scheme, rounding, second)
            with self.subTest(scheme=scheme, rounding=rounding):
                np.testing.assert_array_equal(found["scales"], scale)
                np.testing.assert_array_equal(found["codes"], codes)
                np.testing.assert_allclose(found["y"], x @ wide, rtol=1e-4, atol=1e-3)

    def run_onnx(self, nodes, x, **weights):
        graph = helper.make_graph(
            nodes,
            "graph",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
            [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
            [numpy_helper.from_array(values, name) for name, values in weights.items()],
        )
        onnx.save(helper.make_model(graph), self.folder / "model.onnx")
        self.call("import", "model.onnx", "-o", "graph.json")
        self.assertIn('"dequantize"', (self.folder / "graph.json").read_text())
        return self.run_file({"x": x})["y"]

    def test_onnx_blocks_with_odd_rows(self):
        x = self.normal(3, 70)
        for dtype, scale_dtype in ("i4", "f32"), ("u4", "f32"), ("f4e2m1", "f8e8m0"):
            w = self.random.integers(16, size=(70, 9), dtype=np.uint8).view(DTYPES[dtype])
            scale = np.exp(self.normal(3, 9)).astype(DTYPES[scale_dtype])
            how = {"axis": 0, "block_size": 32, "output_dtype": onnx.TensorProto.FLOAT}
            nodes = [
                helper.make_node("DequantizeLinear", ["w", "scale"], ["wide"], **how),
                helper.make_node("MatMul", ["x", "wide"], ["y"]),
            ]
            expected = x @ (w.astype(np.float32) * scale.astype(np.float32).repeat(32, 0)[:70])
            with self.subTest(dtype):
                found = self.run_onnx(nodes, x, w=w, scale=scale)
                np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)

    def test_onnx_matmul_nbits(self):
        x, scale, bias = self.normal(2, 3, 70), self.normal(9, 3), self.normal(9)
        for bits, has_zero in (4, False), (4, True), (8, True):
            w, zero = self.random.integers(1 << bits, size=(2, 9, 96), dtype=np.uint8)
            store = pack if bits == 4 else np.asarray
            weights = {"w": store(w).reshape(9, 3, -1), "scale": scale.ravel(), "bias": bias}
            weights |= {"zero": store(zero[:, : 4 if bits == 4 else 3]).ravel()} if has_zero else {}
            inputs = ["x", "w", "scale", "zero" if has_zero else "", "", "bias"]
            how = {"K": 70, "N": 9, "bits": bits, "block_size": 32, "domain": "com.microsoft"}
            centred = w.astype(np.float32) - (zero[:, :3].repeat(32, 1) if has_zero else 8)
            expected = x @ (centred * scale.repeat(32, 1))[:, :70].T + bias
            with self.subTest(bits=bits, has_zero=has_zero):
                nodes = [helper.make_node("MatMulNBits", inputs, ["y"], **how)]
                np.testing.assert_allclose(self.run_onnx(nodes, x, **weights), expected, atol=1e-2)


if __name__ == "__main__":
    FUSEBOARD = str(Path(FUSEBOARD).resolve())
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
