"""Models of transformers, with one small layer and random weights."""

from collections.abc import Callable
from typing import Any

import torch
from transformers import AutoConfig, AutoModel, AutoModelForCausalLM

from sweep.runtimes.pytorch import DEVICE, Maker, Table, across, indices, trained

Case = Callable[[Maker], object]
WORDS = 128
SMALL = {
    "vocab_size": WORDS,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}


def causal(kind: str, **options: object) -> Any:
    return AutoModelForCausalLM.from_config(AutoConfig.for_model(kind, **SMALL | options))


def decoder(kind: str, **options: object) -> Case:
    def case(t: Maker) -> object:
        tokens = indices(WORDS, 2, 12)
        return trained(causal(kind, **options), t, lambda model: model(tokens, labels=tokens).loss)

    return case


def encoder(kind: str, inputs: Callable[[Maker], dict[str, object]], **options: object) -> Case:
    def case(t: Maker) -> object:
        model = AutoModel.from_config(AutoConfig.for_model(kind, **SMALL | options))
        return trained(model, t, lambda model: model(**inputs(t)).last_hidden_state)

    return case


def padded(_: Maker) -> dict[str, object]:
    present = torch.arange(12) < torch.tensor([[12], [7]])
    return {"input_ids": indices(WORDS, 2, 12), "attention_mask": present.long().to(DEVICE)}


def generate(t: Maker) -> object:
    model = causal("llama", num_key_value_heads=1).to(t.dtype).to(DEVICE).eval()
    return model.generate(indices(WORDS, 2, 6), max_new_tokens=2, do_sample=True, top_p=0.9)


MAIN: Table = {
    "llama": decoder("llama", num_key_value_heads=1),
    "bert": encoder("bert", padded),
}

OTHERS: Table = {
    "gpt2": decoder("gpt2"),
    "generate": generate,
    "mixtral": decoder("mixtral", num_key_value_heads=2, num_local_experts=3),
    "t5": encoder(
        "t5",
        lambda t: padded(t) | {"decoder_input_ids": indices(WORDS, 2, 5)},
        d_kv=32,
        d_ff=96,
        num_decoder_layers=1,
    ),
    "gemma2": decoder("gemma2", num_key_value_heads=1, head_dim=32),
    "vit": encoder("vit", lambda t: {"pixel_values": t(2, 3, 16, 16)}, image_size=16, patch_size=4),
}

CASES = across(("bf16 f32", MAIN), ("f32", OTHERS))
