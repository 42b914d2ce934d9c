"""Language models: how each kind is called, and those of suites/models/full."""

from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch_models import Recipe


def distilgpt2() -> transformers.GPT2LMHeadModel:
    """The output layer has weights of its own, so that each name in the graph is one tensor."""
    return transformers.GPT2LMHeadModel(
        transformers.GPT2Config(n_layer=6, tie_word_embeddings=False)
    )


def llama_1b() -> transformers.LlamaForCausalLM:
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
        max_position_embeddings=8192,
    )
    return transformers.LlamaForCausalLM(config)


def modernbert() -> transformers.ModernBertModel:
    return transformers.ModernBertModel(transformers.ModernBertConfig())


def decoder_recipe(model: Any) -> Recipe:
    """The key/value cache is an input and an output, and batches are padded on the left."""
    config = model.config
    slots = [f"{i}.{kind}" for i in range(config.num_hidden_layers) for kind in ("key", "value")]

    def call(m: nn.Module, ids: Tensor, mask: Tensor, positions: Tensor, *past: Tensor) -> Any:
        cache = transformers.DynamicCache()
        for i in range(config.num_hidden_layers):
            cache.update(past[2 * i], past[2 * i + 1], i)
        result = m(
            ids, attention_mask=mask, position_ids=positions, past_key_values=cache, use_cache=True
        )
        layers = result.past_key_values.layers
        return [result.logits] + [t for layer in layers for t in (layer.keys, layer.values)]

    def make_inputs(batch: int, length: int, past: int) -> list[Tensor]:
        mask = torch.ones(batch, past + length, dtype=torch.int64)
        for row in range(batch):
            mask[row, : min(row, past)] = 0
        positions = (mask.cumsum(1) - 1).clamp(min=0)[:, past:].contiguous()
        head_dim = config.hidden_size // config.num_attention_heads
        heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
        cache = [torch.randn(batch, heads, past, head_dim, dtype=model.dtype) for _ in slots]
        return [torch.randint(3, config.vocab_size, (batch, length)), mask, positions, *cache]

    inputs = {
        "input_ids": "batch sequence",
        "attention_mask": "batch total_sequence",
        "position_ids": "batch sequence",
    } | {f"past_key_values.{slot}": "batch _ past_sequence" for slot in slots}
    outputs = {"logits": "batch sequence"} | {
        f"present.{slot}": "batch _ total_sequence" for slot in slots
    }
    return Recipe(model, call, inputs, outputs, make_inputs, trace_shape=(4, 6, 9))


def prompt_recipe(model: Any) -> Recipe:
    """A decoder without a cache, which gives the logits of its last token."""

    def call(m: nn.Module, ids: Tensor) -> Any:
        return m(ids, use_cache=False, logits_to_keep=1).logits

    def make_inputs(batch: int, length: int) -> list[Tensor]:
        return [torch.randint(3, model.config.vocab_size, (batch, length))]

    return Recipe(
        model, call, {"input_ids": "batch sequence"}, {"logits": "batch"}, make_inputs, (2, 200)
    )


def encoder_recipe(model: Any) -> Recipe:
    """Each sequence but the first ends in padding."""

    def call(m: nn.Module, ids: Tensor, mask: Tensor) -> Any:
        return m(ids, attention_mask=mask).last_hidden_state

    def make_inputs(batch: int, length: int) -> list[Tensor]:
        mask = torch.arange(length) < length - 9 * torch.arange(batch)[:, None]
        return [torch.randint(3, model.config.vocab_size, (batch, length)), mask.long()]

    axes = "batch sequence"
    inputs = {"input_ids": axes, "attention_mask": axes}
    return Recipe(model, call, inputs, {"last_hidden_state": axes}, make_inputs, (2, 200))
