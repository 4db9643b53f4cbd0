"""Models with their published weights, from Hugging Face."""

import torch
from families import Call, Case, vision


def load(name, repository):
    import transformers

    return getattr(transformers, name).from_pretrained(repository, dtype=torch.float32)


def distilgpt2():
    return Case(
        Call(load("GPT2LMHeadModel", "distilbert/distilgpt2"), use_cache=False),
        lambda b, n: {"input_ids": torch.randint(50257, (b, n))},
        {"input_ids": {0: "batch", 1: "length"}},
    )


def vit_base():
    model = load("ViTForImageClassification", "google/vit-base-patch16-224")
    return vision(Call(model), 224, "pixel_values", dynamic=False)


def whisper_tiny():
    def inputs(b, n):
        tokens = torch.randint(50257, (1, n))
        return {"input_features": torch.randn(1, 80, 3000), "decoder_input_ids": tokens}

    model = load("WhisperForConditionalGeneration", "openai/whisper-tiny")
    return Case(Call(model, use_cache=False), inputs)


def resnet50():
    import timm

    return vision(timm.create_model("hf-hub:timm/resnet50.a1_in1k", pretrained=True), 224)


PUBLISHED = {make.__name__: make for make in (distilgpt2, vit_base, whisper_tiny, resnet50)}
