"""Kinds of model that were first tried when the Python package was finished."""

import torch
from families import ENCODER, VOCABULARY, Call, Case, build, decoder, encoder, tokens, vision
from torch import nn


def mamba():
    sizes = dict(vocab_size=VOCABULARY, hidden_size=16, state_size=4, num_hidden_layers=2)
    model = build("MambaForCausalLM", "Mamba", **sizes)
    return Case(Call(model, use_cache=False), lambda b, n: {"input_ids": tokens(b, n)})


def bloom():
    model = build("BloomForCausalLM", "Bloom", vocab_size=VOCABULARY, hidden_size=32, n_head=4)
    return Case(Call(model, use_cache=False), lambda b, n: {"input_ids": tokens(b, n)})


def phi3():
    return decoder("Phi3", mask=True, num_hidden_layers=2)


def convbert():
    return encoder(
        "ConvBert", dynamic=False, embedding_size=16, **ENCODER | {"num_hidden_layers": 2}
    )


def clip():
    towers = ENCODER | {"num_hidden_layers": 2}
    text, image = dict(vocab_size=VOCABULARY, eos_token_id=5), dict(image_size=32, patch_size=8)
    model = build("CLIPModel", "CLIP", text_config=towers | text, vision_config=towers | image)
    return Case(
        Call(model),
        lambda b, n: {"input_ids": tokens(b, n), "pixel_values": torch.randn(b, 3, 32, 32)},
    )


def from_timm(name, size=64, **settings):
    import timm

    return vision(timm.create_model(name, num_classes=10, **settings), size, dynamic=False)


def efficientnet():
    return from_timm("test_efficientnet")


def nfnet():
    return from_timm("test_nfnet")


def mixer():
    from timm.models.mlp_mixer import MlpMixer

    return vision(MlpMixer(10, img_size=32, patch_size=8, num_blocks=2, embed_dim=32), 32)


def recurrent():
    class Tagger(nn.Module):
        def __init__(self):
            super().__init__()
            self.embed = nn.Embedding(VOCABULARY, 8, padding_idx=0)
            self.cell, self.head = nn.GRUCell(8, 8), nn.Linear(8, 5)

        def forward(self, ids):
            state = None
            for x in self.embed(ids).unbind(1):
                state = self.cell(x, state)
            return self.head(state).log_softmax(-1)

    return Case(Tagger(), lambda b, n: {"ids": tokens(b, n)})


def volumes():
    layers = [
        nn.Conv3d(2, 4, 3, padding=1, padding_mode="replicate"),
        nn.InstanceNorm3d(4),
        nn.PReLU(),
    ]
    layers += [nn.MaxPool3d(2), nn.Upsample(scale_factor=2, mode="trilinear")]
    model = nn.Sequential(*layers, nn.ConvTranspose3d(4, 2, 2, 2), nn.AdaptiveAvgPool3d(3))
    return Case(model, lambda b, n: {"input": torch.randn(b, 2, 6, 6, 6)})


OTHER_KINDS = {
    make.__name__: make
    for make in (mamba, bloom, phi3, convbert, clip, efficientnet, nfnet, mixer, recurrent, volumes)
}
