"""Gauntlet from Python, to hold against the same work from C++ and ONNX. It needs the wheel."""

import math
import time
from collections.abc import Callable
from typing import Any

import full_size
import gauntlet.torch
import torch
import zoo
from recipes import flux_recipe
from torch_models import Flat

from peers.case_folder import write_call, write_weights
from peers.flux import MEMORY_ALLOWANCE, packed_bytes
from peers.job import Job
from peers.minilm import MiniLm
from peers.timing import CALLS_PER_BATCH, median_ms

CALL_ALLOWANCE_MS = 0.02


def compiled(module: Any, **options: str) -> Any:
    return torch.compile(module, backend="gauntlet", fullgraph=True, dynamic=False, options=options)


def report_latency(job: Job, call: Callable[[], object], *, also_in_batches: bool = False) -> None:
    """As `gauntlet bench` times it: on the wall clock, until the outputs are complete."""
    wait = torch.cuda.current_stream().synchronize if job.device == "cuda" else lambda: None

    def per_call_ms(calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            call()
        wait()
        return (time.perf_counter() - start) * 1e3 / calls

    job.report(
        latency_ms=median_ms(job, lambda: per_call_ms(1)),
        from_onnx_ms=job.gauntlet_figure("latency_ms"),
    )
    if also_in_batches:
        job.report(
            back_to_back_ms=median_ms(job, lambda: per_call_ms(CALLS_PER_BATCH)),
            back_to_back_from_onnx_ms=job.gauntlet_figure("back_to_back_ms"),
        )


def module_call(job: Job) -> None:
    minilm = MiniLm(job)
    model = gauntlet.load(job.folder / "model.onnx", gpu="cpu" if job.device == "cpu" else None)
    inputs = minilm.unpadded(job.sizes)
    report_latency(job, lambda: model(*inputs))
    job.report(allowed_ms=job.gauntlet_figure("latency_ms") + CALL_ALLOWANCE_MS)
    minilm.write_case(lambda *inputs: list(model(*inputs).values()), job.sizes)


def minilm(job: Job) -> None:
    minilm = MiniLm(job)
    call, inputs = compiled(minilm.module), minilm.unpadded(job.sizes)
    report_latency(job, lambda: call(*inputs), also_in_batches=True)
    minilm.write_case(call, job.sizes)


def architecture(job: Job) -> None:
    _, name, batch = job.recipe
    recipe = zoo.build(name, int(batch))
    call = compiled(Flat(recipe).to(job.device))
    inputs = [tensor.to(job.device) for tensor in recipe.make_inputs()]
    report_latency(job, lambda: call(*inputs), also_in_batches=True)
    write_call(job.folder, inputs, call(*inputs))


def flux(job: Job, **options: str) -> None:
    model = job.build(
        full_size.flux_dev_shallow if job.small else full_size.flux_dev, torch.bfloat16
    )
    write_weights(job.folder, model.state_dict())
    recipe = flux_recipe(model)
    side = math.isqrt(job.sizes["image_tokens"])
    inputs = [x.to(job.device) for x in recipe.make_inputs(1, side, side, job.sizes["text_tokens"])]
    # As in flux.py.
    for name, value in (("timestep", 0.5), ("guidance", 4)):
        inputs[list(recipe.inputs).index(name)].fill_(value)

    if job.device == "cuda":
        torch.cuda.reset_peak_memory_stats()
    before, start = torch.cuda.memory_allocated(), job.running_clock()
    call = compiled(Flat(recipe), **options)
    with gauntlet.torch.record() as recording:
        call(*inputs)
    job.report(first_result_ms=(job.running_clock() - start) * 1e3)
    added = torch.cuda.max_memory_allocated() - before
    job.report(
        peak_memory_bytes=added if job.device == "cuda" else recording.counters.peak_memory_bytes,
        allowed_bytes=packed_bytes(model, quantized=True) + MEMORY_ALLOWANCE,
    )
    report_latency(job, lambda: call(*inputs))

    model.transformer_blocks = model.transformer_blocks[:1]
    model.single_transformer_blocks = model.single_transformer_blocks[:1]
    write_call(job.folder, inputs, call(*inputs))


def flux_fp8(job: Job) -> None:
    flux(job, quant="fp8-row")
