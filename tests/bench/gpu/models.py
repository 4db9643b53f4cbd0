"""Whole models as transformers and diffusers define them, in bf16 with random weights."""

from typing import NamedTuple

import torch
import transformers
from torch import nn
from transformers.integrations.sdpa_attention import sdpa_attention_forward

# Under CUDA graph capture and torch.compile, the library's own "sdpa" builds a dense mask, which
# keeps PyTorch from its fastest kernels. Under another name it builds none.
transformers.AttentionInterface.register("unmasked", sdpa_attention_forward)


def cached_attention(module, query, key, value, *arguments, **settings):
    """Writes the new token into the layer's static KV cache, and attends to all of that."""
    keys = module.keys.index_copy_(2, module.position, key)
    values = module.values.index_copy_(2, module.position, value)
    return sdpa_attention_forward(module, query, keys, values, *arguments, **settings)


transformers.AttentionInterface.register("cached", cached_attention)

LLAMA_8B = dict(
    vocab_size=128256,
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    max_position_embeddings=8192,
)
OLMOE_7B = dict(
    vocab_size=50304,
    hidden_size=2048,
    intermediate_size=1024,
    num_hidden_layers=16,
    num_attention_heads=16,
    num_experts=64,
    num_experts_per_tok=8,
    experts_implementation="grouped_mm",
)


class Model(NamedTuple):
    module: nn.Module
    x: torch.Tensor


class FirstOutput(nn.Module):
    def __init__(self, model, tensors=None, **settings):
        """The model gets `tensors` and `settings` as further arguments."""
        super().__init__()
        self.model, self.settings = model, settings
        for name, tensor in (tensors or {}).items():
            self.register_buffer(name, tensor)

    def forward(self, x):
        return self.model(x, **dict(self.named_buffers(recurse=False)), **self.settings)[0]


def build(name, config, attention="unmasked", **sizes):
    settings = getattr(transformers, f"{config}Config")(**sizes)
    choice = {"attn_implementation": attention} if hasattr(settings, "num_attention_heads") else {}
    model = getattr(transformers, name)._from_config(settings, dtype=torch.bfloat16, **choice)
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


def llama_8b_decode(batch=16, length=2048):
    model = build("LlamaForCausalLM", "Llama", "cached", **LLAMA_8B)
    position = torch.full((1, 1), length - 1)
    for layer in model.model.layers:
        attention = layer.self_attn
        shape = (batch, model.config.num_key_value_heads, length, attention.head_dim)
        attention.register_buffer("position", position[0].clone())
        for name in ("keys", "values"):
            attention.register_buffer(name, torch.randn(shape, dtype=torch.bfloat16))
    step = FirstOutput(model, {"position_ids": position}, use_cache=False)
    return Model(step, torch.randint(model.config.vocab_size, (batch, 1)))


def olmoe_7b_prefill():
    model = FirstOutput(build("OlmoeForCausalLM", "Olmoe", **OLMOE_7B), use_cache=False)
    return Model(model, torch.randint(OLMOE_7B["vocab_size"], (1, 2048)))


def bert_base():
    return Model(FirstOutput(build("BertModel", "Bert")), torch.randint(30522, (16, 512)))


def vit_b16():
    model = build("ViTForImageClassification", "ViT", num_labels=1000)
    return Model(FirstOutput(model), images(32))


def resnet50():
    return convolutional("ResNet")


def convnext_t():
    return convolutional("ConvNext")


def diffusion_unet():
    """Stable Diffusion 1.5's, for one picture of 512 × 512 with and without its prompt."""
    from diffusers import UNet2DConditionModel

    model = UNet2DConditionModel(sample_size=64, cross_attention_dim=768).eval()
    conditions = {"timestep": torch.tensor([500]), "encoder_hidden_states": torch.randn(2, 77, 768)}
    form = {"dtype": torch.bfloat16, "memory_format": torch.channels_last}
    module = FirstOutput(model, conditions, return_dict=False)
    return Model(module.to(**form), torch.randn(2, 4, 64, 64).to(**form))
