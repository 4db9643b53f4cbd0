"""Whole models as transformers defines them, in bf16 with random weights."""

from typing import NamedTuple

import torch
import transformers
from torch import nn
from transformers.integrations.sdpa_attention import sdpa_attention_forward

# Under CUDA graph capture and torch.compile, the library's own "sdpa" builds a dense mask, which
# keeps PyTorch from its fastest kernels. Under another name it builds none.
transformers.AttentionInterface.register("unmasked", sdpa_attention_forward)

LLAMA_8B = dict(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
)


class Model(NamedTuple):
    module: nn.Module
    x: torch.Tensor


class FirstOutput(nn.Module):
    def __init__(self, model, **settings):
        super().__init__()
        self.model, self.settings = model, settings

    def forward(self, x):
        return self.model(x, **self.settings)[0]


def build(name, config, **sizes):
    settings = getattr(transformers, f"{config}Config")(**sizes)
    attention = (
        {"attn_implementation": "unmasked"} if hasattr(settings, "num_attention_heads") else {}
    )
    model = getattr(transformers, name)._from_config(settings, dtype=torch.bfloat16, **attention)
    return model.eval()


def images(batch):
    return torch.randn(batch, 3, 224, 224, dtype=torch.bfloat16)


def convolutional(name):
    model = build(f"{name}ForImageClassification", name, num_labels=1000)
    layout = {"memory_format": torch.channels_last}
    return Model(FirstOutput(model).to(**layout), images(32).to(**layout))


def llama_8b_prefill():
    model = FirstOutput(build("LlamaForCausalLM", "Llama", **LLAMA_8B), use_cache=False)
    return Model(model, torch.randint(128256, (1, 2048)))


def bert_base():
    return Model(FirstOutput(build("BertModel", "Bert")), torch.randint(30522, (16, 512)))


def vit_b16():
    model = build("ViTForImageClassification", "ViT", num_labels=1000)
    return Model(FirstOutput(model), images(32))


def resnet50():
    return convolutional("ResNet")


def convnext_t():
    return convolutional("ConvNext")
