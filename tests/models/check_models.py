"""Runs the examples ResNet-18 and GPT-2 block on their published weights, against PyTorch.

The reference is PyTorch on the CPU in f32. Weights that are not given come from Hugging Face.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parents[2]
LIMITS = {"f32": 1e-4, "bf16": 3e-2}


def resnet18(weights, image):
    def conv_norm(x, conv, norm, stride=1):
        w = weights[f"{conv}.weight"]
        x = F.conv2d(x, w, stride=stride, padding=w.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).reshape(2, 3, 1, 1)
    x = F.max_pool2d(conv_norm((image - mean) / std, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for block in (f"layer{layer}.{i}." for layer in range(1, 5) for i in range(2)):
        stride = 2 if f"{block}downsample.0.weight" in weights else 1
        y = conv_norm(x, f"{block}conv1", f"{block}bn1", stride).relu()
        if stride > 1:
            x = conv_norm(x, f"{block}downsample.0", f"{block}downsample.1", stride)
        x = (conv_norm(y, f"{block}conv2", f"{block}bn2") + x).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def gpt2_block(weights, x):
    def layer(name):
        return weights[f"transformer.h.0.{name}.weight"], weights[f"transformer.h.0.{name}.bias"]

    def linear(x, name):
        return x @ layer(name)[0] + layer(name)[1]

    qkv = linear(F.layer_norm(x, [768], *layer("ln_1")), "attn.c_attn")
    q, k, v = (part.unflatten(-1, (12, 64)).transpose(1, 2) for part in qkv.chunk(3, -1))
    mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
    x = x + linear(mixed.transpose(1, 2).flatten(2), "attn.c_proj")
    hidden = linear(F.layer_norm(x, [768], *layer("ln_2")), "mlp.c_fc")
    return x + linear(F.gelu(hidden, approximate="tanh"), "mlp.c_proj")


def run(args, folder, example, dtype, flags, *extra_nodes):
    """The outputs and the report of an example whose bf16 is replaced by dtype."""
    text = (ROOT / "data/examples" / example).read_text().replace('"bf16"', f'"{dtype}"')
    graph = json.loads(text) | {"tf32": False}
    graph["nodes"] += extra_nodes
    path, saved = folder / example, folder / "outputs.safetensors"
    path.write_text(json.dumps(graph))
    command = [args.fuseboard, "run", path, "--device", args.device, "--json", "--quick"]
    done = subprocess.run([*command, "--save", saved, *flags], stdout=subprocess.PIPE)
    report = json.loads(done.stdout)
    if done.returncode:
        sys.exit("\n".join(entry["message"] for entry in report["diagnostics"]))
    return {name: tensor.float() for name, tensor in load_file(saved).items()}, report


def judge(model, dtype, found, expected, report, remark=""):
    error = float((found - expected).norm() / expected.norm())
    ok = error <= LIMITS[dtype]
    print(
        f"{'ok  ' if ok else 'FAIL'} {model:12} {dtype:4} on {report['device']['name']}: "
        f"error {error:.1e}, limit {LIMITS[dtype]:.0e}{remark}",
        flush=True,
    )
    return ok


def draw_picture(path):
    from PIL import Image

    fractal = Image.effect_mandelbrot((224, 224), (-2, -1.25, 0.5, 1.25), 40)
    shades = [
        make("L").resize((224, 224)) for make in (Image.linear_gradient, Image.radial_gradient)
    ]
    Image.merge("RGB", [fractal, *shades]).save(path)
    return path


def check_resnet(args, folder, path, dtype):
    picture = args.picture or draw_picture(folder / "picture.png")
    pixels = {"id": "pixels", "op": "output", "inputs": {"x": "image"}}
    flags = ["--inputs", path, "--input", f"image={picture}"]
    outputs, report = run(args, folder, "14-resnet-18.fuse.json", dtype, flags, pixels)
    found, expected = outputs["logits"], resnet18(load_file(path), outputs["pixels"])
    remark = f"; class {found.argmax()}, PyTorch's {expected.argmax()}"
    if report["device"]["kind"] == "cuda":
        cudnn = [set(group["nodes"]) for group in report["groups"] if group["by"] == "cudnn"]
        norms = [name[: -len("/norm:y")] for name in report["tensors"] if name.endswith("/norm:y")]
        convolutions = [
            norm.replace("bn", "conv").replace("sample.1", "sample.0") for norm in norms
        ]
        pairs = [{conv, f"{norm}/norm"} for conv, norm in zip(convolutions, norms, strict=True)]
        fused = sum(any(pair <= group for group in cudnn) for pair in pairs)
        remark += f"; cuDNN ran {fused} of {len(pairs)} convolutions with their norm"
    return judge("ResNet-18", dtype, found, expected, report, remark)


def check_gpt2(args, folder, path, dtype):
    weights = load_file(path)
    tokens = torch.arange(256, 512, 4)
    hidden = (weights["transformer.wte.weight"][tokens] + weights["transformer.wpe.weight"][:64])[
        None
    ]
    save_file({"hidden": hidden}, folder / "hidden.safetensors")
    flags = ["--inputs", path, "--input", f"hidden={folder}/hidden.safetensors"]
    outputs, report = run(args, folder, "13-gpt2-block.fuse.json", dtype, flags)
    return judge("GPT-2 block", dtype, outputs["y"], gpt2_block(weights, hidden), report)


def fetch(repository):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, "model.safetensors")


def main():
    models = {
        "resnet": (check_resnet, "timm/resnet18.a1_in1k"),
        "gpt2": (check_gpt2, "distilbert/distilgpt2"),
    }
    parser = argparse.ArgumentParser(prog="./dev models", description=__doc__)
    parser.add_argument("--device", default="auto", help="as for fuseboard run")
    parser.add_argument("--only", choices=models, help="check just this model")
    parser.add_argument("--picture", help="a PNG or JPEG of 224 by 224; else one is drawn")
    parser.add_argument("--fuseboard", default=ROOT / "build/app/fuseboard", help="the program")
    for name, (_, repository) in models.items():
        parser.add_argument(f"--{name}", metavar="FILE", help=f"model.safetensors of {repository}")
    args = parser.parse_args()

    verdicts = []
    with tempfile.TemporaryDirectory() as folder:
        for name, (check, repository) in models.items():
            if args.only in (None, name):
                path = getattr(args, name) or fetch(repository)
                verdicts += [check(args, Path(folder), path, dtype) for dtype in LIMITS]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
