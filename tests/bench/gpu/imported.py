"""Whole models, which PyTorch exports and times, and Fuseboard imports."""

import json
import os
import subprocess
import sys
from pathlib import Path

from jobs import Job, fuseboard

MODELS = [
    "llama_8b_prefill",
    "llama_8b_decode",
    "olmoe_7b_prefill",
    "bert_base",
    "vit_b16",
    "resnet50",
    "convnext_t",
    "diffusion_unet",
]


def import_job(options, name, folder):
    path = folder / f"{name}.fuse.json"
    report = fuseboard(options.build, "import", folder / f"{name}.pt2", "-o", path)
    if not report["ok"]:
        sys.exit("\n".join(f"{name}: {each['message']}" for each in report["diagnostics"]))
    inputs = folder / f"{name}.input.safetensors"
    return Job(name, path, "", {}, {}, flags=("--inputs", inputs) if inputs.exists() else ())


def prepare(options, names, folder, lock):
    """The jobs, and the peer's answers by their names. Each model compiles in its own process."""
    script = Path(__file__).with_name("model_peer.py")
    threads = str(max(1, os.cpu_count() // len(names)))
    environment = {
        "TORCHINDUCTOR_COMPILE_THREADS": threads,
        "OMP_NUM_THREADS": threads,
    } | os.environ
    peers = [
        subprocess.Popen([sys.executable, script, name, folder, lock], env=environment)
        for name in names
    ]
    if failed := [name for name, peer in zip(names, peers, strict=True) if peer.wait()]:
        needs = "--models needs transformers, diffusers and a GPU"
        sys.exit(f"PyTorch failed on {', '.join(failed)}; {needs}")
    answers = {name: json.loads((folder / f"{name}.json").read_text()) for name in names}
    return [import_job(options, name, folder) for name in names], answers
