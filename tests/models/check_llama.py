"""Exports Llama-8B without weights, from the meta device, and measures its import."""

import sys
import tempfile
import time
from pathlib import Path

import torch
from compare import ROOT, import_model
from families import Call, build

SIZES = dict(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
)
MOST_NODES = 150


def export(path):
    with torch.device("meta"):
        model = Call(build("LlamaForCausalLM", "Llama", **SIZES).bfloat16(), use_cache=False).eval()
        inputs = {"input_ids": torch.zeros(1, 2048, dtype=torch.int64)}
    shapes = {"input_ids": {1: torch.export.Dim.DYNAMIC}}
    torch.export.save(torch.export.export(model, (), inputs, dynamic_shapes=shapes), path)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        export(path := Path(scratch) / "llama.pt2")
        start = time.perf_counter()
        imported = import_model(ROOT / "build/app/fuseboard", path, path.parent)
        seconds = time.perf_counter() - start
    n_nodes, n_causal = imported.count_written(), imported.count_ops()["causal"]
    print(f"Llama-8B imports in {seconds:.2f} s, as {n_nodes} nodes with {n_causal} causal sdpa.")
    return 0 if n_nodes <= MOST_NODES and n_causal == SIZES["num_hidden_layers"] else 1


if __name__ == "__main__":
    sys.exit(main())
