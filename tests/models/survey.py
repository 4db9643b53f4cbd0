"""Many more architectures, each shrunk by the same rules, with no code of its own."""

from functools import partial

import torch
from families import DECODER, VOCABULARY, Call, Case, padded, tokens, vision

# What the libraries' configurations call their sizes. Each takes those that it has.
SIZES = DECODER | {
    "num_hidden_layers": 2,
    "head_dim": 8,
    "d_model": 32,
    "d_kv": 8,
    "d_ff": 48,
    "ffn_dim": 48,
    "embedding_size": 32,
    "word_embed_proj_dim": 32,
    "sliding_window": 4,
    "moe_intermediate_size": 16,
    "shared_expert_intermediate_size": 16,
    "num_experts_per_tok": 2,
    "first_k_dense_replace": 1,
    "n_group": 2,
    "topk_group": 1,
    "state_size": 8,
}
SIZES |= dict.fromkeys(("num_experts", "num_local_experts", "n_routed_experts"), 4)
SIZES |= dict.fromkeys(("encoder_layers", "decoder_layers", "num_decoder_layers"), 2)
SIZES |= dict.fromkeys(("encoder_attention_heads", "decoder_attention_heads"), 4)
SIZES |= dict.fromkeys(("encoder_ffn_dim", "decoder_ffn_dim"), 48)
LATENT = dict(q_lora_rank=16, kv_lora_rank=16, qk_rope_head_dim=8, qk_nope_head_dim=8, v_head_dim=8)
OWN_SIZES = {
    "deepseek_v3": LATENT | {"num_key_value_heads": 4},
    "gemma3_text": {"query_pre_attn_scalar": 8},
    "codegen": {"rotary_dim": 4},
    "mamba": {"intermediate_size": 64, "time_step_rank": 4},
}

DECODERS = """phi phi3 gemma3_text olmo2 olmoe qwen2_moe deepseek_v3 granitemoe glm4 cohere stablelm
starcoder2 gpt_neox bloom opt mpt gpt_bigcode codegen smollm3 nemotron mamba lfm2""".split()
ENCODERS = "modernbert roberta albert mpnet electra roformer convbert nystromformer esm".split()
SEQ2SEQ = "bart marian pegasus".split()
IMAGES = """mobilenetv3_small_050 efficientnet_b0 regnetx_002 ghostnet_050 repvgg_a0 mobilevit_xxs
convnextv2_atto edgenext_xx_small levit_128s poolformer_s12 efficientformerv2_s0 pvt_v2_b0
maxvit_pico_rw_256 swinv2_cr_tiny_224 xcit_nano_12_p16_224 eva02_tiny_patch14_224 cait_xxs24_224
resnest14d nf_regnet_b0 dla46_c""".split()


AXES = {0: "batch", 1: "length"}
# They loop over the tokens in Python.
UNROLLED = {"mamba"}


def transformer(kind, auto):
    import transformers

    known = transformers.AutoConfig.for_model(kind)
    sizes = {
        known.attribute_map.get(name, name): size
        for name, size in SIZES.items()
        if hasattr(known, name) and not isinstance(getattr(type(known), name, None), property)
    }
    config = transformers.AutoConfig.for_model(kind, **sizes | OWN_SIZES.get(kind, {}))
    return getattr(transformers, auto).from_config(config)


def decoder(kind):
    model = Call(transformer(kind, "AutoModelForCausalLM"), use_cache=False)
    axes = {"input_ids": AXES} if kind not in UNROLLED else None
    return Case(model, lambda b, n: {"input_ids": tokens(b, n)}, axes)


def encoder(kind):
    return Case(Call(transformer(kind, "AutoModel")), padded, dict.fromkeys(padded(1, 4), AXES))


def seq2seq(kind):
    def inputs(b, n):
        return padded(b, n) | {"decoder_input_ids": torch.randint(3, VOCABULARY, (b, n - 2))}

    return Case(Call(transformer(kind, "AutoModelForSeq2SeqLM"), use_cache=False), inputs)


def classifier(name):
    import timm

    model = timm.create_model(name, num_classes=10)
    settings = model.pretrained_cfg
    return vision(model, settings["input_size"][1] if settings.get("fixed_input_size") else 64)


SURVEY = {
    name: partial(make, name)
    for make, names in (
        (decoder, DECODERS),
        (encoder, ENCODERS),
        (seq2seq, SEQ2SEQ),
        (classifier, IMAGES),
    )
    for name in names
}
