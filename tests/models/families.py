"""Small models with random weights, one for each family, as their libraries define them."""

from dataclasses import dataclass

import torch
from torch import nn

FAMILIES = {}
VOCABULARY = 96
DECODER = dict(
    vocab_size=VOCABULARY,
    hidden_size=32,
    intermediate_size=48,
    num_hidden_layers=3,
    num_attention_heads=4,
    num_key_value_heads=2,
    max_position_embeddings=64,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
)
ENCODER = dict(hidden_size=32, intermediate_size=48, num_hidden_layers=3, num_attention_heads=4)


@dataclass
class Case:
    """inputs(batch, length) makes the arguments by name. dynamic names their varying axes."""

    model: nn.Module
    inputs: object
    dynamic: dict | None = None


class Call(nn.Module):
    """Gives a library's model plain tensors for results."""

    def __init__(self, model, **fixed):
        super().__init__()
        self.model, self.fixed = model, fixed

    # Export needs the arguments by name.
    def forward(
        self,
        input_ids=None,
        attention_mask=None,
        decoder_input_ids=None,
        input_features=None,
        input_values=None,
        pixel_values=None,
        sample=None,
        timestep=None,
        encoder_hidden_states=None,
    ):
        given = {name: value for name, value in locals().items() if torch.is_tensor(value)}
        return self.model(**given, **self.fixed)[0]


def family(make):
    FAMILIES[make.__name__] = make
    return make


def build(name, config, **settings):
    import transformers

    return getattr(transformers, name)(getattr(transformers, config + "Config")(**settings))


def tokens(batch, length):
    return torch.randint(3, VOCABULARY, (batch, length))


def padded(batch, length):
    mask = torch.ones(batch, length, dtype=torch.int64)
    mask[-1, -3:] = 0
    return {"input_ids": tokens(batch, length), "attention_mask": mask}


def decoder(name, dynamic=True, mask=False, **settings):
    model = build(name + "ForCausalLM", name, **DECODER | settings)
    inputs = padded if mask else lambda b, n: {"input_ids": tokens(b, n)}
    axes = {key: {0: "batch", 1: "length"} for key in inputs(1, 4)}
    return Case(Call(model, use_cache=False), inputs, axes if dynamic else None)


def encoder(name, dynamic=True, **settings):
    model = build(name + "Model", name, vocab_size=VOCABULARY, **settings)
    axes = {key: {0: "batch", 1: "length"} for key in padded(1, 4)}
    return Case(Call(model), padded, axes if dynamic else None)


def seq2seq(model):
    def inputs(b, n):
        return padded(b, n) | {"decoder_input_ids": tokens(b, n - 2)}

    return Case(Call(model, use_cache=False), inputs)


def vision(model, size, key="x", dynamic=True):
    return Case(
        model,
        lambda b, n: {key: torch.randn(b, 3, size, size)},
        {key: {0: "batch"}} if dynamic else None,
    )


@family
def llama():
    return decoder("Llama")


class Step(nn.Module):
    """A decoder that takes and gives its keys and values as tensors."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, keys, values):
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer in range(len(keys)):
            cache.update(keys[layer], values[layer], layer)
        logits = self.model(input_ids=input_ids, past_key_values=cache, use_cache=True).logits
        return logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))


@family
def llama_cache():
    def inputs(b, n):
        past = {key: torch.randn(3, b, 2, n, 8) for key in ("keys", "values")}
        return {"input_ids": tokens(b, 1)} | past

    axes = {"input_ids": {0: "batch"}} | dict.fromkeys(("keys", "values"), {1: "batch", 3: "past"})
    return Case(Step(build("LlamaForCausalLM", "Llama", **DECODER)), inputs, axes)


@family
def gpt2():
    model = build("GPT2LMHeadModel", "GPT2", vocab_size=VOCABULARY, n_embd=32, n_layer=3, n_head=4)
    axes = {key: {0: "batch", 1: "length"} for key in padded(1, 4)}
    return Case(Call(model, use_cache=False), padded, axes)


@family
def qwen3():
    return decoder("Qwen3", mask=True, head_dim=16)


@family
def gemma2():
    sizes = dict(head_dim=8, sliding_window=4, num_hidden_layers=4)
    return decoder("Gemma2", dynamic=False, attn_implementation="eager", **sizes)


@family
def mistral():
    return decoder("Mistral", sliding_window=5)


@family
def mixtral():
    return decoder("Mixtral", dynamic=False, num_local_experts=4, num_experts_per_tok=2)


@family
def qwen3_moe():
    """ONNX has no grouped product, so here each token's experts are gathered."""
    sizes = dict(num_experts=4, num_experts_per_tok=2, moe_intermediate_size=16, head_dim=8)
    return decoder("Qwen3Moe", experts_implementation="batched_mm", **sizes)


@family
def gpt_oss():
    sizes = dict(head_dim=8, sliding_window=4, num_hidden_layers=2, max_position_embeddings=131072)
    return decoder("GptOss", dynamic=False, num_local_experts=4, num_experts_per_tok=2, **sizes)


@family
def bert():
    return encoder("Bert", **ENCODER)


@family
def t5():
    sizes = dict(d_model=32, d_kv=8, d_ff=48, num_layers=3, num_heads=4)
    return seq2seq(build("T5ForConditionalGeneration", "T5", vocab_size=VOCABULARY, **sizes))


def both_stacks(**sizes):
    return {f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in sizes.items()}


@family
def bart():
    sizes = both_stacks(layers=2, attention_heads=4, ffn_dim=48) | dict(vocab_size=VOCABULARY)
    return seq2seq(build("BartForConditionalGeneration", "Bart", d_model=32, **sizes))


@family
def whisper():
    sizes = both_stacks(layers=2, attention_heads=4, ffn_dim=48) | dict(vocab_size=VOCABULARY)
    sizes |= dict(d_model=32, num_mel_bins=16, max_source_positions=20, pad_token_id=0)
    model = build("WhisperForConditionalGeneration", "Whisper", **sizes)
    return Case(
        Call(model, use_cache=False),
        lambda b, n: {"input_features": torch.randn(b, 16, 40), "decoder_input_ids": tokens(b, n)},
    )


@family
def wav2vec2():
    sizes = dict(conv_dim=(16, 16), conv_stride=(5, 2), conv_kernel=(10, 3))
    sizes |= dict(num_conv_pos_embeddings=8, num_conv_pos_embedding_groups=4)
    model = build("Wav2Vec2Model", "Wav2Vec2", **ENCODER | sizes)
    return Case(Call(model), lambda b, n: {"input_values": torch.randn(b, 200)})


@family
def vit():
    model = build("ViTForImageClassification", "ViT", image_size=32, patch_size=8, **ENCODER)
    return vision(Call(model), 32, "pixel_values")


@family
def swin():
    sizes = dict(image_size=32, patch_size=2, embed_dim=16, window_size=4)
    model = build("SwinModel", "Swin", depths=[2, 2], num_heads=[2, 4], **sizes)
    return vision(Call(model), 32, "pixel_values", dynamic=False)


@family
def resnet():
    import timm

    sizes = dict(layers=(3, 3, 1, 1), channels=(8, 16, 16, 32), num_classes=10)
    return vision(timm.create_model("resnet50", **sizes), 64)


@family
def convnext():
    import timm

    sizes = dict(depths=(2, 2, 3, 1), dims=(8, 16, 24, 32), num_classes=10)
    return vision(timm.create_model("convnext_tiny", **sizes), 64)


@family
def mobilenet():
    import torchvision

    return vision(torchvision.models.mobilenet_v3_small(width_mult=0.5, num_classes=10), 64)


@family
def unet():
    from diffusers import UNet2DConditionModel

    model = UNet2DConditionModel(
        block_out_channels=(16, 32),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        cross_attention_dim=16,
        attention_head_dim=2,
    )

    def inputs(b, n):
        return {
            "sample": torch.randn(b, 4, 8, 8),
            "timestep": torch.full((b,), 10.0),
            "encoder_hidden_states": torch.randn(b, n, 16),
        }

    return Case(Call(model), inputs)
