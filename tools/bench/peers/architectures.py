"""The architectures of tools/models/zoo.py, compiled with CUDA graphs and with channels last."""

from typing import Any

import torch
import zoo
from torch_models import Flat

from peers.case_folder import write_call
from peers.job import Job
from peers.timing import latency_ms


def compiled(job: Job) -> None:
    _, architecture, batch = job.recipe
    recipe = zoo.build(architecture, int(batch))
    module: Any = Flat(recipe).to(job.device)
    inputs = [tensor.to(job.device) for tensor in recipe.make_inputs()]
    if layout := {4: torch.channels_last, 5: torch.channels_last_3d}.get(inputs[0].ndim):
        module.to(memory_format=layout)
        inputs[0] = inputs[0].contiguous(memory_format=layout)
    call = torch.compile(module, **job.compile_options("reduce-overhead"))
    job.report(latency_ms=latency_ms(job, lambda: call(*inputs)))
    write_call(job.folder, inputs, call(*inputs))
