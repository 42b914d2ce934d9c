"""diffusers' inpainting pipeline with its UNet and its ControlNet compiled, at two resolutions."""

from typing import Any

import common
import diffusers
import torch

SMALL = {
    "block_out_channels": (32, 64),
    "layers_per_block": 1,
    "down_block_types": ("CrossAttnDownBlock2D", "DownBlock2D"),
    "cross_attention_dim": 32,
}


def make_pipeline(setting: common.Setting) -> Any:
    is_full = setting.is_full_size
    dtype = torch.float16 if is_full else torch.float32
    shared = {"cross_attention_dim": 768} if is_full else SMALL
    up = {} if is_full else {"up_block_types": ("UpBlock2D", "CrossAttnUpBlock2D")}
    unet = setting.build(
        lambda: diffusers.UNet2DConditionModel(in_channels=9, **shared, **up), dtype
    )
    controlnet = setting.build(lambda: diffusers.ControlNetModel(**shared), dtype)
    # A new ControlNet ends in layers of zeros, and would add nothing to the result.
    for parameter in controlnet.parameters():
        if parameter.ndim == 4 and not parameter.any():
            torch.nn.init.kaiming_uniform_(parameter, a=2)
    vae = setting.build(
        lambda: diffusers.AutoencoderKL(
            block_out_channels=(128, 256, 512, 512) if is_full else (32,) * 4,
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
        ),
        dtype,
    )
    pipeline = diffusers.StableDiffusionControlNetInpaintPipeline(
        vae=vae,
        text_encoder=None,
        tokenizer=None,
        unet=unet,
        controlnet=controlnet,
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    pipeline.set_progress_bar_config(disable=True)
    return pipeline


def inpaint(pipeline: Any, height: int, width: int) -> torch.Tensor:
    generator = torch.Generator().manual_seed(0)
    image, edges = torch.rand(2, 1, 3, height, width, generator=generator)
    mask = torch.zeros(1, 1, height, width)
    mask[..., height // 4 :, width // 4 :] = 1
    text = torch.randn(2, 1, 77, pipeline.unet.config.cross_attention_dim, generator=generator)
    return pipeline(
        prompt_embeds=text[0],
        negative_prompt_embeds=text[1],
        image=image,
        mask_image=mask,
        control_image=edges,
        height=height,
        width=width,
        num_inference_steps=4,
        generator=generator,
        output_type="pt",
    ).images


def run(setting: common.Setting) -> dict[str, float]:
    pipeline = make_pipeline(setting)
    # The second is no multiple of the UNet's stride.
    resolutions = [(512, 512), (744, 1024)] if setting.is_full_size else [(64, 64), (72, 96)]
    expected = [inpaint(pipeline, *resolution) for resolution in resolutions]

    compiling = {"backend": "gauntlet", "fullgraph": True, "options": setting.options}
    pipeline.unet = torch.compile(pipeline.unet, **compiling)
    pipeline.controlnet = torch.compile(pipeline.controlnet, **compiling)

    actual = [inpaint(pipeline, *resolution) for resolution in resolutions]
    # Pixels lie around a half, which would hide their errors.
    pairs = zip(actual, expected, strict=True)
    return {"error": max(common.error_of(a - 0.5, b - 0.5) for a, b in pairs)}


if __name__ == "__main__":
    common.main(run, __doc__)
