"""The extents of published models."""

from typing import NamedTuple


class Decoder(NamedTuple):
    width: int
    heads: int
    kv_heads: int
    head_size: int
    hidden: int
    vocabulary: int


DECODERS = {
    "llama3-1b": Decoder(2048, 32, 8, 64, 8192, 128256),
    "llama3-3b": Decoder(3072, 24, 8, 128, 8192, 128256),
    "llama3-8b": Decoder(4096, 32, 8, 128, 14336, 128256),
    "llama2-7b": Decoder(4096, 32, 32, 128, 11008, 32000),
    "qwen2-0.5b": Decoder(896, 14, 2, 64, 4864, 151936),
    "qwen2-7b": Decoder(3584, 28, 4, 128, 18944, 152064),
    "qwen3-4b": Decoder(2560, 32, 8, 128, 9728, 151936),
    "phi3-mini": Decoder(3072, 32, 32, 96, 8192, 32064),
}

# Experts, experts for each token, width, and an expert's hidden width.
MIXTURES = {
    "mixtral-8x7b": (8, 2, 4096, 14336),
    "qwen3-30b-a3b": (128, 8, 2048, 768),
    "olmoe": (64, 8, 2048, 1024),
    "deepseek-v2-lite": (64, 6, 2048, 1408),
    "granite3-3b-a800m": (40, 8, 1536, 512),
}

# Heads, head size and tokens.
ENCODERS = {
    "bert-base": (12, 64, 512),
    "bert-large": (16, 64, 384),
    "vit-b/16": (12, 64, 197),
    "vit-h/14": (16, 80, 257),
    "whisper-small": (12, 64, 1500),
}


def pick_decoder(g):
    model = g.pick("model", DECODERS)
    heads, kv_heads = g.heads(model.heads, model.kv_heads)
    return Decoder(*g.extents(model))._replace(heads=heads, kv_heads=kv_heads)
