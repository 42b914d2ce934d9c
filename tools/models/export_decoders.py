#!/usr/bin/env python
"""Export tiny decoders with random weights, one for each way of passing a cache.

    python tools/models/export_decoders.py suites/generation/models [NAME ...]

Each NAME.onnx comes with NAME.tokens: a prompt, and on the next line PyTorch's greedy continuation.
"""

import argparse
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnx
import torch
import transformers
from exporting import export_dynamo, export_torchscript, save
from torch import Tensor, nn
from torch_models import Recipe, randomize

PROMPT = [5, 17, 42, 8, 33]
GENERATED = 18
SLOTS = 24  # of the caches whose length is fixed
SIZES: dict[str, Any] = {
    "vocab_size": 67,
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "max_position_embeddings": 2048,
    "tie_word_embeddings": False,
}


def cache_names(model: Any, prefix: str) -> list[str]:
    layers = range(model.config.num_hidden_layers)
    return [f"{prefix}.{i}.{kind}" for i in layers for kind in ("key", "value")]


def random_cache(model: Any, batch: int, length: int) -> list[Tensor]:
    config = model.config
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    size = getattr(config, "head_dim", config.hidden_size // config.num_attention_heads)
    return [torch.randn(batch, heads, length, size) for _ in cache_names(model, "")]


def results(output: Any) -> list[Tensor]:
    layers = output.past_key_values.layers
    return [output.logits, *(x for layer in layers for x in (layer.keys, layer.values))]


def growing(model: Any, *, positions: bool = True, trimmed: bool = False) -> Recipe:
    """`past` in and `present` out. A trimmed cache keeps only the model's sliding window."""

    def call(m: Any, ids: Tensor, mask: Tensor, *rest: Tensor) -> list[Tensor]:
        past = rest[positions:]
        cache = transformers.DynamicCache()
        for i in range(len(past) // 2):
            cache.update(past[2 * i], past[2 * i + 1], i)
        given = {"position_ids": rest[0]} if positions else {}
        logits, *present = results(
            m(ids, attention_mask=mask, past_key_values=cache, use_cache=True, **given)
        )
        if trimmed:
            present = [x[:, :, 1 - m.config.sliding_window :] for x in present]
        return [logits, *present]

    def make_inputs(batch: int, length: int, past: int) -> list[Tensor]:
        at = [torch.arange(past, past + length).repeat(batch, 1)] if positions else []
        mask = torch.ones(batch, past + length, dtype=torch.int64)
        return [torch.randint(3, 60, (batch, length)), mask, *at, *random_cache(model, batch, past)]

    inputs = {"input_ids": "batch sequence", "attention_mask": "batch total"}
    if positions:
        inputs["position_ids"] = "batch sequence"
    inputs |= dict.fromkeys(cache_names(model, "past_key_values"), "batch _ past")
    outputs = {"logits": "batch sequence"}
    outputs |= dict.fromkeys(cache_names(model, "present"), "batch _ kept")
    return Recipe(model, call, inputs, outputs, make_inputs, trace_shape=(3, 5, 7))


def static(model: Any) -> Recipe:
    """transformers' StaticCache, which is written with a scatter."""

    def call(m: Any, ids: Tensor, at: Tensor, *past: Tensor) -> list[Tensor]:
        cache = transformers.StaticCache(config=m.config, max_cache_len=SLOTS)
        layer: Any
        for layer, keys, values in zip(cache.layers, past[::2], past[1::2], strict=True):
            layer.lazy_initialization(keys, values)
            layer.keys, layer.values = keys.clone(), values.clone()
            layer.cumulative_length = at[:1].clone()
        return results(m(ids, position_ids=at[None], past_key_values=cache, use_cache=True))

    def make_inputs(length: int) -> list[Tensor]:
        ids = torch.randint(3, 60, (1, length))
        return [ids, torch.arange(length), *random_cache(model, 1, SLOTS)]

    inputs = {"input_ids": "_ sequence", "cache_position": "sequence"}
    inputs |= dict.fromkeys(cache_names(model, "cache"), "")
    outputs = {"logits": "_ sequence"} | dict.fromkeys(cache_names(model, "updated"), "")
    return Recipe(model, call, inputs, outputs, make_inputs, trace_shape=(5,))


def fixed(recipe: Recipe, batch: int) -> Recipe:
    """One token after a full cache, with no open size and no telling name."""
    return replace(
        recipe,
        inputs={f"x{i}": "" for i in range(len(recipe.inputs))},
        outputs={f"y{i}": "" for i in range(len(recipe.outputs))},
        trace_shape=(batch, 1, SLOTS - 1),
    )


def llama() -> nn.Module:
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**SIZES))


def mistral() -> nn.Module:
    return transformers.MistralForCausalLM(transformers.MistralConfig(**SIZES, sliding_window=9))


def gemma2() -> nn.Module:
    config = transformers.Gemma2Config(**SIZES, sliding_window=6, attn_implementation="eager")
    return transformers.Gemma2ForCausalLM(config)


def bloom() -> nn.Module:
    config = transformers.BloomConfig(
        vocab_size=67, hidden_size=32, n_layer=2, n_head=4, tie_word_embeddings=False
    )
    return transformers.BloomForCausalLM(config)


def dynamo(recipe: Recipe, opset: int = 18) -> onnx.ModelProto:
    return export_dynamo(recipe, opset).model_proto


DECODERS: dict[str, tuple[Callable[[], nn.Module], Callable[[Any], onnx.ModelProto]]] = {
    "llama": (llama, lambda m: dynamo(growing(m))),
    "llama_opset23": (llama, lambda m: dynamo(growing(m), 23)),
    "llama_torchscript": (llama, lambda m: export_torchscript(growing(m))),
    "llama_static": (llama, lambda m: dynamo(static(m))),
    "llama_fixed": (llama, lambda m: dynamo(fixed(growing(m), batch=3))),
    "mistral_trimmed": (mistral, lambda m: dynamo(growing(m, trimmed=True))),
    "gemma2": (gemma2, lambda m: dynamo(growing(m, positions=False))),
    "bloom": (bloom, lambda m: dynamo(growing(m, positions=False))),
}


@torch.no_grad()
def greedy_tokens(model: nn.Module, prompt: list[int], count: int) -> list[int]:
    """With no cache, so that the answer shares nothing with the export."""
    tokens = list(prompt)
    for _ in range(count):
        tokens.append(int(model(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("output", type=Path, help="the folder to write")
    parser.add_argument("only", nargs="*", help=f"among {', '.join(DECODERS)} (default: all)")
    args = parser.parse_args()
    torch.set_num_threads(1)
    for name in args.only or DECODERS:
        build, export = DECODERS[name]
        torch.manual_seed(zlib.crc32(name.encode()))
        model = build().eval()
        randomize(model)
        lines = [PROMPT, greedy_tokens(model, PROMPT, GENERATED)]
        save(export(model), args.output / f"{name}.onnx")
        text = "".join(" ".join(map(str, line)) + "\n" for line in lines)
        (args.output / f"{name}.tokens").write_text(text)
        print(name, lines[1], flush=True)


if __name__ == "__main__":
    main()
