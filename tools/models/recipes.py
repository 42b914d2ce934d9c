"""How to call BERT, GPT-2, FLUX, ControlNet and a UNet, of any size, with plain tensors."""

from typing import Any

import diffusers
import torch
import transformers
from onnxscript.function_libs.torch_lib.ops.core import aten_repeat_interleave_self_int
from torch import Tensor, nn
from torch_models import Axes, Recipe


def bert_recipe(model: transformers.BertModel, *, token_types: bool) -> Recipe:
    names = ["input_ids", "attention_mask"] + ["token_type_ids"] * token_types
    outputs = {"last_hidden_state": "batch sequence"}
    if model.pooler is not None:
        outputs["pooler_output"] = "batch"

    def call(m: nn.Module, *inputs: Tensor) -> Any:
        return m(**dict(zip(names, inputs, strict=True)))[: len(outputs)]

    def make_inputs(batch: int, length: int) -> list[Tensor]:
        """The rows after the first (or the only row) end in padding."""
        ids = torch.randint(3, model.config.vocab_size, (batch, length))
        mask = torch.ones(batch, length, dtype=torch.int64)
        for row in range(0 if batch == 1 else 1, batch):
            mask[row, max(1, length - 2 * row - 1) :] = 0
        types = (torch.arange(length) >= length // 2) * mask
        return [ids * mask, mask, types][: len(names)]

    inputs = dict.fromkeys(names, "batch sequence")
    return Recipe(model, call, inputs, outputs, make_inputs, trace_shape=(4, 10))


def flux_recipe(model: diffusers.FluxTransformer2DModel) -> Recipe:
    config, dtype = model.config, model.dtype

    def repeat_interleave(self: Any, repeats: int, dim: int, output_size: int = 0) -> Any:
        """onnxscript's own translation, which rejects the output_size hint that FLUX passes."""
        return aten_repeat_interleave_self_int(self, repeats, dim)

    def call(m: nn.Module, *inputs: Tensor) -> Any:
        return m(*inputs, return_dict=False)

    def make_inputs(batch: int, height: int, width: int, text: int) -> list[Tensor]:
        grid = torch.cartesian_prod(torch.arange(1), torch.arange(height), torch.arange(width))
        return [
            torch.randn(batch, height * width, config.in_channels, dtype=dtype),
            torch.randn(batch, text, config.joint_attention_dim, dtype=dtype),
            torch.randn(batch, config.pooled_projection_dim, dtype=dtype),
            torch.rand(batch),
            grid.float(),
            torch.zeros(text, 3),
            1 + 3 * torch.rand(batch),
        ]

    inputs = {
        "hidden_states": "batch image_tokens",
        "encoder_hidden_states": "batch text_tokens",
        "pooled_projections": "batch",
        "timestep": "batch",
        "img_ids": "image_tokens",
        "txt_ids": "text_tokens",
        "guidance": "batch",
    }
    return Recipe(
        model,
        call,
        inputs,
        {"out_sample": "batch image_tokens"},
        make_inputs,
        trace_shape=(4, 3, 6, 10),
        translations={torch.ops.aten.repeat_interleave.self_int: repeat_interleave},
    )


LATENT_AXES: Axes = {
    "sample": "batch _ height width",
    "timestep": "batch",
    "encoder_hidden_states": "batch text_tokens",
}


def latent_inputs(model: Any, batch: int, height: int, width: int, text: int) -> list[Tensor]:
    """Random values for LATENT_AXES."""
    return [
        torch.randn(batch, model.config.in_channels, height, width, dtype=model.dtype),
        torch.randint(1000, (batch,)).float(),
        torch.randn(batch, text, model.config.cross_attention_dim, dtype=model.dtype),
    ]


def residuals(config: Any) -> dict[str, tuple[int, int]]:
    """What a ControlNet hands to its UNet: name -> (channels, times the latent was halved)."""
    widths = config.block_out_channels
    down = [(widths[0], 0)]
    for level, channels in enumerate(widths):
        down += [(channels, level)] * config.layers_per_block
        if level + 1 < len(widths):
            down.append((channels, level + 1))
    return {f"down_residual_{i}": r for i, r in enumerate(down)} | {"mid_residual": down[-1]}


def residual_axes(config: Any) -> Axes:
    return {
        name: f"batch _ height_{level} width_{level}" if level else "batch _ height width"
        for name, (_, level) in residuals(config).items()
    }


def controlnet_recipe(model: diffusers.ControlNetModel) -> Recipe:
    zoom = 2 ** (len(model.config.conditioning_embedding_out_channels) - 1)

    def call(m: nn.Module, *inputs: Tensor) -> Any:
        down, mid = m(*inputs[:-1], conditioning_scale=inputs[-1], return_dict=False)
        return [*down, mid]

    def make_inputs(batch: int, height: int, width: int, text: int) -> list[Tensor]:
        return [
            *latent_inputs(model, batch, height, width, text),
            torch.rand(batch, 3, zoom * height, zoom * width, dtype=model.dtype),
            0.5 + 0.5 * torch.rand(1, dtype=model.dtype),
        ]

    inputs = LATENT_AXES | {
        "controlnet_cond": "batch _ image_height image_width",
        "conditioning_scale": "",
    }
    outputs = residual_axes(model.config)
    return Recipe(model, call, inputs, outputs, make_inputs, trace_shape=(4, 12, 20, 6))


def unet_recipe(model: diffusers.UNet2DConditionModel, *, image_embed_dim: int = 0) -> Recipe:
    """A UNet that takes ControlNet residuals and, given `image_embed_dim`, an IP-Adapter image."""

    def call(m: nn.Module, sample: Tensor, time: Tensor, text: Tensor, *rest: Tensor) -> Any:
        added = None
        if image_embed_dim:
            added, rest = {"image_embeds": [rest[0]]}, rest[1:]
        return m(
            sample,
            time,
            text,
            added_cond_kwargs=added,
            down_block_additional_residuals=rest[:-1],
            mid_block_additional_residual=rest[-1],
            return_dict=False,
        )

    def make_inputs(batch: int, height: int, width: int, text: int) -> list[Tensor]:
        control = [
            0.5 * torch.randn(batch, c, -(-height // 2**n), -(-width // 2**n), dtype=model.dtype)
            for c, n in residuals(model.config).values()
        ]
        latent = latent_inputs(model, batch, height, width, text)
        image = [torch.randn(batch, 1, image_embed_dim)] if image_embed_dim else []
        return latent + image + control

    image_axes = {"image_embeds": "batch"} if image_embed_dim else {}
    inputs = LATENT_AXES | image_axes | residual_axes(model.config)
    outputs = {"out_sample": "batch _ height width"}
    # Traced at an odd size, so Resize takes the skip connection's size and not a factor of two.
    return Recipe(model, call, inputs, outputs, make_inputs, trace_shape=(4, 19, 27, 6))
