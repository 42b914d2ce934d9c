"""diffusers' FLUX transformer in bf16, as one graph, with a scheme chosen for each layer."""

import time

import common
import diffusers
import torch

STEPS = 50
SMALL = {
    "num_layers": 2,
    "num_single_layers": 2,
    "num_attention_heads": 2,
    "attention_head_dim": 32,
    "axes_dims_rope": (8, 12, 12),
    "joint_attention_dim": 32,
    "pooled_projection_dim": 32,
}


@torch.no_grad()
def run(setting: common.Setting) -> dict[str, float]:
    config = {} if setting.is_full_size else SMALL
    side, text_tokens = (64, 512) if setting.is_full_size else (4, 8)
    model = setting.build(
        lambda: diffusers.FluxTransformer2DModel(guidance_embeds=True, **config), torch.bfloat16
    )
    like = {"device": setting.device, "dtype": torch.bfloat16}
    grid = torch.cartesian_prod(torch.arange(1), torch.arange(side), torch.arange(side))
    latents = torch.randn(1, side * side, 64, **like)
    conditions = {
        "encoder_hidden_states": torch.randn(
            1, text_tokens, model.config.joint_attention_dim, **like
        ),
        "pooled_projections": torch.randn(1, model.config.pooled_projection_dim, **like),
        "guidance": torch.full([1], 4.0, **like),
        "img_ids": grid.to(**like),
        "txt_ids": torch.zeros(text_tokens, 3, **like),
        "joint_attention_kwargs": None,
        "return_dict": False,
    }

    compiled = torch.compile(
        model, backend="gauntlet", fullgraph=True, options=setting.options | {"quant": "auto"}
    )

    errors, seconds = [], []
    for step in range(STEPS):
        timestep = torch.full([1], 1 - step / STEPS, **like)
        start = time.perf_counter()
        (velocity,) = compiled(hidden_states=latents, timestep=timestep, **conditions)
        velocity.sum().item()
        seconds.append(time.perf_counter() - start)
        if step % 7 == 0:
            (expected,) = model(hidden_states=latents, timestep=timestep, **conditions)
            errors.append(common.error_of(velocity, expected))
        latents = latents - velocity / STEPS
    return {
        "error": max(errors),
        "first_result_ms": seconds[0] * 1e3,
        "latency_ms": sorted(seconds)[STEPS // 2] * 1e3,
    }


if __name__ == "__main__":
    common.main(run, __doc__)
