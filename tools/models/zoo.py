"""Well-known architectures at full size, for finding those on which Gauntlet is slow."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import timm
import torch
import transformers
from torch import Tensor, nn
from torch_models import Recipe, randomize


def recipe_of(model: nn.Module, call: Callable[..., Any], inputs: Sequence[Tensor]) -> Recipe:
    names = {f"input_{i}": "" for i in range(len(inputs))}
    return Recipe(model, call, names, {"output": ""}, lambda: inputs, ())


def hidden_states(model: nn.Module, *inputs: Tensor) -> Recipe:
    return recipe_of(model, lambda m, *x: m(*x).last_hidden_state, inputs)


def vision(architecture: str, batch: int) -> Recipe:
    model: Any = timm.create_model(architecture)
    images = torch.randn(batch, *model.pretrained_cfg["input_size"]).half()
    return recipe_of(model, lambda m, x: m(x), [images])


def bert(batch: int) -> Recipe:
    model = transformers.BertModel(transformers.BertConfig(), add_pooling_layer=False)
    recipe = hidden_states(
        model, torch.randint(3, 999, (batch, 384)), torch.ones(batch, 384).long()
    )
    recipe.inputs = {"input_ids": "", "attention_mask": ""}
    return recipe


def whisper_encoder(batch: int) -> Recipe:
    config = transformers.WhisperConfig(
        d_model=768,
        encoder_layers=12,
        encoder_attention_heads=12,
        encoder_ffn_dim=3072,
        decoder_layers=1,
        decoder_attention_heads=12,
    )
    encoder = transformers.WhisperModel(config).encoder
    return hidden_states(encoder, torch.randn(batch, 80, 3000).half())


def wav2vec2(batch: int) -> Recipe:
    model = transformers.Wav2Vec2Model(transformers.Wav2Vec2Config())
    return hidden_states(model, torch.randn(batch, 160_000).half())


def build(architecture: str, batch: int) -> Recipe:
    """In fp16, and with the same weights and inputs in every process. Any other name is timm's."""
    torch.manual_seed(0)
    own = {"bert": bert, "whisper_encoder": whisper_encoder, "wav2vec2": wav2vec2}
    recipe = own.get(architecture, partial(vision, architecture))(batch)
    randomize(recipe.model)
    recipe.model.half().eval()
    return recipe
