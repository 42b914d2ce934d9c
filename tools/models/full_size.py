"""Architectures of suites/models/full, built on PyTorch's default device and in its dtype."""

import diffusers
import transformers


def flux_dev() -> diffusers.FluxTransformer2DModel:
    return diffusers.FluxTransformer2DModel(guidance_embeds=True)


def flux_dev_shallow() -> diffusers.FluxTransformer2DModel:
    """The first block of each kind, at full width: weights that fit a file."""
    return diffusers.FluxTransformer2DModel(guidance_embeds=True, num_layers=1, num_single_layers=1)


def sd15_controlnet() -> diffusers.ControlNetModel:
    return diffusers.ControlNetModel(cross_attention_dim=768)


def sd15_unet_inpaint() -> diffusers.UNet2DConditionModel:
    return diffusers.UNet2DConditionModel(in_channels=9, cross_attention_dim=768)


def minilm_l6() -> transformers.BertModel:
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536
    )
    return transformers.BertModel(config, add_pooling_layer=False)
