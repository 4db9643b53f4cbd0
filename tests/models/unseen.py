"""Families that were first tried when the importers were finished, to see how far they carry."""

import torch
from families import DECODER, ENCODER, Call, Case, build, decoder, encoder, vision


def falcon():
    sizes = {
        k: v for k, v in DECODER.items() if k not in ("intermediate_size", "num_key_value_heads")
    }
    model = build("FalconForCausalLM", "Falcon", **sizes)
    return Case(Call(model, use_cache=False), decoder("Llama").inputs)


def gptj():
    return decoder("GPTJ", dynamic=False, rotary_dim=4)


def deberta():
    settings = dict(relative_attention=True, position_buckets=8, pos_att_type=["p2c", "c2p"])
    return encoder("DebertaV2", dynamic=False, **ENCODER | settings)


def segformer():
    sizes = dict(
        hidden_sizes=[8, 16, 24, 32], num_attention_heads=[1, 2, 2, 4], depths=[1, 2, 1, 1]
    )
    model = build("SegformerForSemanticSegmentation", "Segformer", decoder_hidden_size=16, **sizes)
    return vision(Call(model), 64, "pixel_values")


def dit():
    from diffusers import DiTTransformer2DModel

    class Labelled(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.net = DiTTransformer2DModel(2, 8, num_layers=2, sample_size=8)

        def forward(self, sample, timestep, label):
            return self.net(sample, timestep, label).sample

    def inputs(b, n):
        numbers = {key: torch.randint(100, (b,)) for key in ("timestep", "label")}
        return {"sample": torch.randn(b, 4, 8, 8)} | numbers

    return Case(Labelled(), inputs)


UNSEEN = {make.__name__: make for make in (falcon, gptj, deberta, segformer, dit)}
