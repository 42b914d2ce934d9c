"""Greedy decoding with distilgpt2 in fp32: a static cache, and each step as one CUDA graph."""

import language
import torch
import transformers
from torch import Tensor

from peers.case_folder import write_call, write_weights
from peers.job import Job
from peers.timing import wall_clock_ms

# As in `gauntlet bench --generate`.
TIMED_PASSES = 3


def generate(job: Job) -> None:
    model = job.build(language.distilgpt2, torch.float32)
    write_weights(job.folder, model.state_dict())
    prompt: list[int] = job.gauntlet_figure("prompt")
    length = len(prompt) + job.gauntlet_figure("generated_tokens")
    cache = transformers.StaticCache(config=model.config, max_cache_len=length)
    positions = torch.arange(length, device=job.device)[None]

    def step(ids: Tensor, at: Tensor) -> tuple[Tensor, Tensor]:
        logits = model(ids, position_ids=at, past_key_values=cache, use_cache=True).logits
        return logits, logits[:, -1:].argmax(-1)

    compiled_step = torch.compile(step, **job.compile_options("reduce-overhead"))
    # A CUDA graph's outputs last only until its next replay, so they are copied here.
    token, position = (torch.zeros(1, 1, dtype=torch.int64, device=job.device) for _ in range(2))

    def one_pass() -> tuple[list[int], Tensor]:
        """Each token reaches the host before the next step, as when it is streamed."""
        cache.reset()
        logits, chosen = step(
            torch.tensor([prompt], device=job.device), positions[:, : len(prompt)]
        )
        tokens = [*prompt, int(chosen)]
        while len(tokens) < length:
            token.copy_(chosen)
            position.fill_(len(tokens) - 1)
            torch.compiler.cudagraph_mark_step_begin()
            logits, chosen = compiled_step(token, position)
            tokens.append(int(chosen))
        return tokens, logits

    one_pass()
    with job.alone():
        times = sorted(wall_clock_ms(job, one_pass) for _ in range(TIMED_PASSES))
    job.report(tokens_per_second=(length - len(prompt)) * 1e3 / times[TIMED_PASSES // 2])

    # The last step is compared, since one near tie would send two whole texts apart.
    _, logits = one_pass()
    held = [tensor for layer in cache.layers for tensor in (layer.keys, layer.values)]
    mask = torch.ones(1, length - 1, dtype=torch.int64)
    write_call(
        job.folder,
        [token, mask, position, *(tensor[:, :, : length - 2] for tensor in held)],
        [logits, *(tensor[:, :, : length - 1] for tensor in held)],
    )
