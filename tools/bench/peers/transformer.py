"""Llama 1B's prompt and decoding step, and ModernBERT on long sequences, in fp16."""

from typing import Any

import language
import torch
import transformers
from torch import nn
from torch_models import Flat, Recipe

from peers.case_folder import write_call, write_weights
from peers.job import Job
from peers.timing import latency_ms, latency_of_few_ms


def time_and_write(job: Job, recipe: Recipe) -> None:
    write_weights(job.folder, recipe.model.state_dict())
    sizes = job.sizes["batch"], job.sizes["sequence"]
    ids, *masks = (tensor.to(job.device) for tensor in recipe.make_inputs(*sizes))
    # As in `gauntlet bench`, what is timed has no padding.
    timed = [ids, *map(torch.ones_like, masks)]
    call = torch.compile(Flat(recipe), **job.compile_options("reduce-overhead"))
    job.report(latency_ms=latency_ms(job, lambda: call(*timed)))
    write_call(job.folder, [ids, *masks], call(ids, *masks))


def llama_prompt(job: Job) -> None:
    time_and_write(job, language.prompt_recipe(job.build(language.llama_1b, torch.float16)))


def modernbert(job: Job) -> None:
    time_and_write(job, language.encoder_recipe(job.build(language.modernbert, torch.float16)))


def round_to_int4(model: nn.Module) -> None:
    """Each group of 128 weights then has 16 evenly spaced values, so quantizing loses little."""
    for layer in model.modules():
        if isinstance(layer, nn.Linear):
            groups = layer.weight.view(-1, 128)
            low, high = groups.float().aminmax(dim=1, keepdim=True)
            step = (high - low) / 15
            groups.copy_(((groups - low) / step).round() * step + low)


def write_step(job: Job, model: nn.Module) -> None:
    recipe = language.decoder_recipe(model)
    write_weights(job.folder, model.state_dict())
    past = len(job.gauntlet_figure("prompt"))
    # The cache is an input and an output, and that of 32 sequences would take 4 GB of files.
    batch = min(job.gauntlet_figure("batch"), 4)
    inputs = [tensor.to(job.device) for tensor in recipe.make_inputs(batch, 1, past)]
    write_call(job.folder, inputs, Flat(recipe)(*inputs))


def compiled_step_ms(job: Job, model: Any) -> float:
    """The cache has a fixed size and is written in place, so that a CUDA graph can hold it."""
    steps = 5 if job.small else 64
    prompt = torch.tensor([job.gauntlet_figure("prompt")] * job.gauntlet_figure("batch"))
    prompt = prompt.to(job.device)
    cache = transformers.StaticCache(config=model.config, max_cache_len=prompt.shape[1] + steps)
    model(prompt, past_key_values=cache, logits_to_keep=1)
    step = torch.compile(
        lambda ids, positions: model(ids, position_ids=positions, past_key_values=cache).logits,
        **job.compile_options("reduce-overhead"),
    )
    ids = prompt[:, -1:].contiguous()
    positions = torch.full_like(ids, prompt.shape[1])
    return latency_of_few_ms(job, lambda: step(ids, positions), steps)


def llama_step(job: Job) -> None:
    model = job.build(language.llama_1b, torch.float16)
    write_step(job, model)
    job.report(step_ms=compiled_step_ms(job, model))


def llama_int4_step(job: Job) -> None:
    """Only gives outputs to compare: this step is held against Gauntlet's own in fp16."""
    model = job.build(language.llama_1b, torch.float16)
    round_to_int4(model)
    write_step(job, model)
