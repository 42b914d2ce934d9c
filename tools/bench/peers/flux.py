"""FLUX.1-dev's transformer, compiled per repeated block, in bf16 and with torchao's fp8."""

import math
from collections.abc import Callable

import full_size
import torch
from recipes import flux_recipe
from torch import nn
from torch_models import Flat

from peers.case_folder import write_call, write_weights
from peers.job import Job
from peers.timing import latency_ms

MEMORY_ALLOWANCE = 3 * 2**30


def packed_bytes(model: nn.Module, quantized: bool) -> int:
    """In fp8, a matrix has a byte per element and an f32 scale per row."""
    return sum(
        p.numel() + 4 * len(p) if quantized and p.ndim == 2 else p.numel() * p.element_size()
        for p in model.parameters()
    )


def measure(job: Job, quantize: Callable[[nn.Module], None] | None) -> None:
    model = job.build(
        full_size.flux_dev_shallow if job.small else full_size.flux_dev, torch.bfloat16
    )
    job.report(peak_memory_bytes=packed_bytes(model, quantize is not None) + MEMORY_ALLOWANCE)
    write_weights(job.folder, model.state_dict())
    recipe = flux_recipe(model)
    side = math.isqrt(job.sizes["image_tokens"])
    inputs = [x.to(job.device) for x in recipe.make_inputs(1, side, side, job.sizes["text_tokens"])]
    # The model multiplies these by 1000 in bf16. Where that is exact, the sinusoids of the product
    # do not depend on whether an engine rounds it.
    names = list(recipe.inputs)
    inputs[names.index("timestep")].fill_(0.5)
    inputs[names.index("guidance")].fill_(4)
    call = Flat(recipe)

    start = job.running_clock()
    if quantize:
        quantize(model)
        torch.cuda.empty_cache()
    model.compile_repeated_blocks(**job.compile_options())
    call(*inputs)
    job.report(first_result_ms=(job.running_clock() - start) * 1e3)
    job.report(latency_ms=latency_ms(job, lambda: call(*inputs)))

    # The blocks that were timed, at the depth of the graph that has their weights.
    model.transformer_blocks = model.transformer_blocks[:1]
    model.single_transformer_blocks = model.single_transformer_blocks[:1]
    write_call(job.folder, inputs, call(*inputs))


def bf16(job: Job) -> None:
    measure(job, None)


def fp8(job: Job) -> None:
    from torchao import quantization  # the bf16 row does without it

    if job.small:
        config = quantization.Float8WeightOnlyConfig()  # a CPU has no fp8 matmul
    else:
        rows = quantization.PerRow()
        config = quantization.Float8DynamicActivationFloat8WeightConfig(granularity=rows)
    measure(job, lambda model: quantization.quantize_(model, config))
