"""Stable Diffusion 1.5's ControlNet and inpainting UNet: channels-last, with CUDA graphs."""

import full_size
import torch
from recipes import controlnet_recipe, unet_recipe
from torch_models import Flat, Recipe

from peers.case_folder import write_call, write_weights
from peers.job import Job
from peers.timing import latency_ms


def measure(job: Job, recipe: Recipe) -> None:
    write_weights(job.folder, recipe.model.state_dict())
    recipe.model.to(memory_format=torch.channels_last)
    sizes = (job.sizes[name] for name in ("batch", "height", "width", "text_tokens"))
    inputs = [tensor.to(job.device) for tensor in recipe.make_inputs(*sizes)]
    call = torch.compile(Flat(recipe), **job.compile_options("reduce-overhead"))
    start = job.running_clock()
    call(*inputs)
    job.report(first_result_ms=(job.running_clock() - start) * 1e3)
    job.report(latency_ms=latency_ms(job, lambda: call(*inputs)))
    write_call(job.folder, inputs, call(*inputs))


def controlnet(job: Job) -> None:
    measure(job, controlnet_recipe(job.build(full_size.sd15_controlnet, torch.float16)))


def unet(job: Job) -> None:
    measure(job, unet_recipe(job.build(full_size.sd15_unet_inpaint, torch.float16)))
