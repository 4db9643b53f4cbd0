"""Exports a model of models.py and times it in PyTorch: model_peer.py NAME FOLDER LOCK_FILE.

It writes NAME.pt2, its input NAME.input.safetensors, and the times as NAME.json.
"""

import json
import sys
from pathlib import Path

import models
import peer
import torch
from forms import both
from safetensors.torch import save_file

# A larger model is exported without its weights, and its results are not compared.
MOST_SAVED_BYTES = 1 << 30


def export(make, folder, name):
    """Returns the model, if the file has its weights."""
    with torch.device("meta"):
        model = make()
    has_weights = sum(w.nbytes for w in model.module.parameters()) <= MOST_SAVED_BYTES
    if has_weights:
        torch.manual_seed(0)
        model = make()
        save_file({"x": model.x.contiguous()}, folder / f"{name}.input.safetensors")
    torch.export.save(torch.export.export(model.module, (model.x,)), folder / f"{name}.pt2")
    return model if has_weights else None


def main():
    name, folder, card = sys.argv[1], Path(sys.argv[2]), peer.Card(sys.argv[3])
    make = getattr(models, name)
    saved = export(make, folder, name)
    peer.set_up(card)
    with card.shared(), torch.device("cuda"):
        model = saved or make()
        module, x = model.module.cuda(), model.x.cuda()
    has_convolution = any(isinstance(part, torch.nn.Conv2d) for part in module.modules())
    answer = peer.time_forms(card, both(lambda: {"output": module(x)}), has_convolution)
    if not saved:
        answer.pop("outputs", None)
    (folder / f"{name}.json").write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
