"""Recipes and quantised checkpoints against NumPy and PyTorch: test_schemes.py BUILD_FOLDER

The checkpoints are packed here as their makers pack them, and never unpacked: the reference uses
the values from before."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import numpy as np
import torch

FUSEBOARD = Path(sys.argv[1]).resolve() / "app/fuseboard"
DEVICE = os.environ.get("FUSEBOARD_TEST_DEVICE", "cpu")
DATA = Path(__file__).resolve().parents[2] / "data"
FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6], np.float32)
STORED = {
    torch.float32: "F32",
    torch.float16: "F16",
    torch.bfloat16: "BF16",
    torch.float8_e4m3fn: "F8_E4M3",
    torch.int32: "I32",
    torch.int8: "I8",
    torch.uint8: "U8",
}


def to_fp8(x):
    return torch.tensor(np.clip(x, -448, 448)).to(torch.float8_e4m3fn).float().numpy()


def to_fp4(x):
    distance = np.abs(np.abs(x)[..., None].astype(np.float64) - FP4)
    return np.sign(x) * FP4[np.argmin(distance + 1e-12 * (np.arange(8) % 2), -1)]


def to_power(x):
    return np.exp2(np.ceil(np.log2(x.astype(np.float64)))).astype(np.float32)


def round_trip(x, block, largest, narrow, round_scale=lambda s: s, overall=1):
    """Of a matrix whose rows run along K."""
    rows, columns = (size or whole for size, whole in zip(block, x.shape, strict=True))
    y = np.zeros_like(x)
    for i in range(0, x.shape[0], rows):
        for j in range(0, x.shape[1], columns):
            part = x[i : i + rows, j : j + columns]
            if part.any():
                scale = round_scale(np.abs(part).max() / np.float32(largest) / overall)
                y[i : i + rows, j : j + columns] = (
                    narrow(part / (scale * overall)) * scale * overall
                )
    return y


def nvfp4(x, overall=None):
    overall = np.abs(x).max() / np.float32(448 * 6) if overall is None else overall
    return round_trip(x, (1, 16), 6, to_fp4, lambda s: to_fp8(np.maximum(s, 2**-9)), overall)


def both(function):
    return function, function


# What each does to the weights, and to the activations.
RECIPES = {
    "w8a16": (lambda w: round_trip(w, (1, 0), 127, np.rint), lambda x: x),
    "w4a16": (lambda w: round_trip(w, (1, 128), 7, np.rint), lambda x: x),
    "fp8": both(lambda x: round_trip(x, (0, 0), 448, to_fp8)),
    "fp8-block": (
        lambda w: round_trip(w, (128, 128), 448, to_fp8),
        lambda x: round_trip(x, (1, 128), 448, to_fp8),
    ),
    "mxfp8": both(lambda x: round_trip(x, (1, 32), 448, to_fp8, to_power)),
    "mxfp4": both(lambda x: round_trip(x, (1, 32), 6, to_fp4, to_power)),
    "nvfp4": both(nvfp4),
}


def node(id, op, attrs=None, **inputs):
    return {"id": id, "op": op, "attrs": attrs or {}, "inputs": inputs}


def pack(codes, axis, order=range(8)):
    """Eight codes along the axis in an i32. order[i] is the one in the i-th lowest nibble."""
    codes = codes.movedim(axis, -1).unflatten(-1, (-1, 8)).long()
    words = sum(codes[..., column] << 4 * i for i, column in enumerate(order))
    return words.to(torch.int32).movedim(-1, axis)


def draw_fp4(*shape):
    """Values, and their bytes."""
    codes = torch.randint(16, shape)
    values = torch.tensor(FP4)[codes % 8] * (1 - 2 * (codes // 8))
    return values, (codes[..., ::2] | codes[..., 1::2] << 4).to(torch.uint8)


def groupwise(n, k, size, shuffled):
    groups = -(-k // size)
    codes, zeros = torch.randint(16, (k, n)), torch.randint(1, 16, (groups, n))
    scales = (torch.rand(groups, n) / 100 + 0.002).half()
    index = (torch.randperm(k) if shuffled else torch.arange(k)) // size
    return ((codes - zeros[index]) * scales[index].float()).T, codes, zeros, scales, index


def gptq(n, k, size=128, shuffled=False):
    weight, codes, zeros, scales, index = groupwise(n, k, size, shuffled)
    packed = {"qweight": pack(codes, 0), "qzeros": pack(zeros - 1, 1)}
    return weight, {**packed, "scales": scales, "g_idx": index.int()}


def awq(n, k, size=128):
    weight, codes, zeros, scales, _ = groupwise(n, k, size, False)
    order = [0, 2, 4, 6, 1, 3, 5, 7]
    packed = {"qweight": pack(codes, 1, order), "qzeros": pack(zeros, 1, order)}
    return weight, {**packed, "scales": scales}


def block_fp8(n, k):
    codes = (torch.randn(n, k) * 80).clamp(-448, 448).to(torch.float8_e4m3fn)
    scales = torch.rand(-(-n // 128), -(-k // 128)) / 1000 + 1e-4
    weight = codes.float() * torch.kron(scales, torch.ones(128, 128))[:n, :k]
    return weight, {"weight": codes, "weight_scale_inv": scales}


def scaled(n, k, dtype, shape):
    codes, scales = (torch.randn(n, k) * 20).to(dtype), torch.rand(shape) / 500 + 1e-3
    return codes.float() * scales, {"weight": codes, "weight_scale": scales}


def model_optimizer(n, k):
    values, packed = draw_fp4(n, k)
    scales = (torch.rand(n, k // 16) * 400 + 20).to(torch.float8_e4m3fn)
    overall = torch.tensor(6e-5)
    weight = values * scales.float().repeat_interleave(16, 1) * overall
    return weight, {"weight": packed, "weight_scale": scales, "weight_scale_2": overall}


def mxfp4(name, experts, n, k):
    values, packed = draw_fp4(experts, n, k // 32, 32)
    powers = torch.randint(118, 124, (experts, n, k // 32))
    weight = torch.ldexp(values, powers[..., None] - 127).flatten(2)
    return weight, {f"{name}_blocks": packed, f"{name}_scales": powers.to(torch.uint8)}


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def call(self, *arguments):
        done = subprocess.run(
            [FUSEBOARD, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def write(self, nodes, **keys):
        graph = {"fuseboard": 1, "tf32": False, **keys, "nodes": nodes}
        (self.folder / "a.json").write_text(json.dumps(graph))

    def save(self, tensors, name="model.safetensors"):
        header, data = {}, b""
        for key, tensor in tensors.items():
            raw = tensor.contiguous().reshape(-1).view(torch.uint8).numpy().tobytes()
            header[key] = {
                "dtype": STORED[tensor.dtype],
                "shape": list(tensor.shape),
                "data_offsets": [len(data), len(data) + len(raw)],
            }
            data += raw
        text = json.dumps(header).encode()
        (self.folder / name).write_bytes(len(text).to_bytes(8, "little") + text + data)

    def run_graph(self, graph, *options):
        remarks = self.call("run", graph, "--device", DEVICE, "--quick", "--save=y.npz", *options)
        return dict(np.load(self.folder / "y.npz")), remarks

    def assert_close(self, found, expected, tolerance):
        expected = np.asarray(expected)
        self.assertEqual(found.shape, expected.shape)
        self.assertLess(np.linalg.norm(found - expected) / np.linalg.norm(expected), tolerance)


class Recipes(Case):
    def test_each(self):
        """No extent is a multiple of a block, and columns differ in size."""
        x = torch.randn(6, 200) * torch.rand(200) ** 2
        w = torch.randn(150, 200) * torch.rand(150, 1)
        experts = torch.randn(2, 200, 40) * torch.rand(40)
        x[2] = 0
        self.save({"x": x, "w": w, "experts": experts})
        weight = {"weight": True}
        first = {"dtype": "i32", "shape": [2], "fill": {"kind": "values", "values": [0, 4]}}
        self.write(
            [
                node("x", "input", {"shape": [6, 200]}),
                node("w", "input", {"shape": [150, 200], **weight}),
                node("experts", "input", {"shape": [2, 200, 40], **weight}),
                node("first", "input", first),
                node("wt", "transpose", x="w"),
                node("xt", "transpose", x="x"),
                node("right", "matmul", a="x", b="wt"),
                node("left", "matmul", a="w", b="xt"),
                node(
                    "grouped",
                    "moe_grouped_matmul",
                    token="x",
                    weight="experts",
                    first_token_offset="first",
                ),
            ]
        )
        for name, (weights, activations) in RECIPES.items():
            with self.subTest(name):
                self.call("quantize", "a.json", "--recipe", name, "-o", "b.json")
                found, _ = self.run_graph("b.json", "--inputs=model.safetensors")
                a, rows = activations(x.numpy()), experts.mT.numpy()
                if name in ("fp8", "nvfp4"):
                    b = weights(rows.reshape(80, 200)).reshape(2, 40, 200)
                else:
                    b = [weights(matrix) for matrix in rows]
                self.assert_close(found["right"], a @ weights(w.numpy()).T, 1e-5)
                self.assert_close(found["left"], weights(w.numpy()) @ a.T, 1e-5)
                self.assert_close(
                    found["grouped"], np.vstack([a[:4] @ b[0].T, a[4:] @ b[1].T]), 1e-5
                )

    def test_zeros_stay_zeros(self):
        zeros = {"shape": [4, 4], "dtype": "bf16", "fill": {"kind": "constant", "value": 0}}
        self.write(
            [
                node("x", "input", zeros),
                node("w", "input", {**zeros, "weight": True}),
                node("y", "matmul", a="x", b="w"),
            ]
        )
        for name in RECIPES:
            self.call("quantize", "a.json", "--recipe", name, "-o", "b.json")
            self.assertFalse(self.run_graph("b.json")[0]["y"].any(), name)


class LibraryBlocks(Case):
    """These are in bf16."""

    def run_block(self, block, dims, x, tensors):
        library = json.loads((DATA / "library.fuse.json").read_text())
        self.write(
            [
                node("x", "input", {"shape": list(x.shape), "dtype": "bf16"}),
                node("model.part", "block", {"block": block, "dims": dims}, x="x"),
                node("y", "output", x="model.part"),
            ],
            dims=library["dims"],
            blocks=library["blocks"],
        )
        self.save({"x": x, **{f"model.part.{key}": value for key, value in tensors.items()}})
        found, remarks = self.run_graph("a.json", "--inputs=model.safetensors")
        self.assertNotIn("note:", remarks)
        return found["y"]

    def test_linear(self):
        x = torch.randn(5, 320).bfloat16()
        plain, overall = x.float().numpy(), np.float32(0.002)
        modelopt = model_optimizer(136, 320)
        modelopt[1]["input_scale"] = torch.tensor(overall)
        for block, (weight, tensors), a, dims in [
            ("gptq_linear", gptq(136, 320), plain, {}),
            ("gptq_linear", gptq(136, 320, 32, shuffled=True), plain, {"G": 32}),
            ("awq_linear", awq(136, 320, 64), plain, {"G": 64}),
            ("fp8_block_linear", block_fp8(136, 320), RECIPES["fp8-block"][1](plain), {}),
            ("nvfp4_linear", modelopt, nvfp4(plain, overall), {}),
        ]:
            with self.subTest(block, **dims):
                found = self.run_block(block, {"In": 320, "Out": 136, **dims}, x, tensors)
                self.assert_close(found, a @ weight.numpy().T, 5e-3)

    def test_gpt_oss(self):
        d, f, e, k = 96, 64, 6, 2
        x, router = (torch.randn(7, d) * 3).bfloat16(), torch.randn(e, d).bfloat16() / 16
        biases = [torch.randn(shape).bfloat16() for shape in ((e,), (e, 2 * f), (e, d))]
        up, up_tensors = mxfp4("experts.gate_up_proj", e, 2 * f, d)
        down, down_tensors = mxfp4("experts.down_proj", e, d, f)
        names = ("router.bias", "experts.gate_up_proj_bias", "experts.down_proj_bias")
        tensors = {"router.weight": router, **up_tensors, **down_tensors}
        tensors.update(zip(names, biases, strict=True))

        expected = torch.zeros(7, d)
        scores, chosen = (x @ router.T + biases[0]).topk(k)
        for t, row in enumerate(x.float()):
            for share, i in zip(scores[t].float().softmax(0), chosen[t], strict=True):
                hidden = up[i] @ row + biases[1][i]
                gate, linear = hidden[::2].clamp(max=7), hidden[1::2].clamp(-7, 7)
                hidden = gate * torch.sigmoid(1.702 * gate) * (linear + 1)
                expected[t] += share * (down[i] @ hidden + biases[2][i])
        found = self.run_block("gpt_oss_moe", {"D": d, "F": f, "E": e, "k": k}, x, tensors)
        self.assert_close(found, expected, 1.5e-2)


class Loading(Case):
    """A graph with wide weights must give what it gives with the checkpoint's values in f32."""

    def test_llama(self):
        llama = json.loads((DATA / "examples/15-llama.fuse.json").read_text())
        llama["dims"].update(S=4, D=128, L=2, V=32, H=4, Hkv=2, F=192)
        (self.folder / "a.json").write_text(
            json.dumps(llama | {"tf32": False}).replace("bf16", "f32")
        )
        shapes = {"self_attn.q_proj": (128, 128), "self_attn.k_proj": (64, 128)}
        shapes |= {"mlp.up_proj": (192, 128), "mlp.down_proj": (128, 192)}
        for name, make in {
            "gptq": gptq,
            "gptq by channel": lambda n, k: gptq(n, k, k),
            "gptq with act-order": lambda n, k: gptq(n, k, 32, shuffled=True),
            "awq": lambda n, k: awq(n, k, 64),
            "block fp8": block_fp8,
            "nvfp4": model_optimizer,
            "fp8": lambda n, k: scaled(n, k, torch.float8_e4m3fn, ()),
            "i8": lambda n, k: scaled(n, k, torch.int8, (n, 1)),
        }.items():
            with self.subTest(name):
                wide, shards = {}, [{}, {}]
                for layer, shard in enumerate(shards):
                    for module, shape in shapes.items():
                        stem = f"model.layers.{layer}.{module}"
                        wide[f"{stem}.weight"], tensors = make(*shape)
                        if (layer, module) == (1, "mlp.down_proj"):
                            tensors = {"weight": wide[f"{stem}.weight"]}
                        shard.update({f"{stem}.{key}": value for key, value in tensors.items()})
                    self.save(shard, f"{layer}.safetensors")
                self.save(wide)
                expected, _ = self.run_graph("a.json", "--inputs=model.safetensors")
                found, remarks = self.run_graph(
                    "a.json", "--inputs", "0.safetensors", "1.safetensors"
                )
                self.assertNotIn("no input's id", remarks)
                self.assert_close(found["logits"], expected["logits"], 1e-5)

    def test_experts(self):
        weight, tensors = mxfp4("experts.down_proj", 3, 40, 64)
        self.save(tensors)
        self.write(
            [
                node("experts.down_proj", "input", {"shape": [3, 64, 40], "weight": True}),
                node("y", "output", x="experts.down_proj"),
            ]
        )
        found, remarks = self.run_graph("a.json", "--inputs=model.safetensors")
        self.assertEqual(remarks, "")
        np.testing.assert_array_equal(found["y"], weight.mT)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1] + sys.argv[2:])
