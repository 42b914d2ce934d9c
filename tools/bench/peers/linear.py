"""Linear layers through PyTorch's library calls, with the weights of the generated model."""

import itertools
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from onnx import numpy_helper
from torch import Tensor

from peers.case_folder import graph_in, write_call
from peers.job import Job
from peers.timing import back_to_back_ms

Layer = Callable[[Tensor], Tensor]

GROUP = 128
# Rows are independent, and all of them would take longer to compare than to time.
COMPARED_ROWS = 256


def measure(job: Job, make_layer: Callable[[Tensor], Layer]) -> None:
    graph = graph_in(job.folder)
    arrays = [numpy_helper.to_array(tensor) for tensor in graph.initializer]
    weights = [torch.tensor(a.view(np.int16)).view(torch.bfloat16).to(job.device) for a in arrays]
    layers = [make_layer(weight) for weight in weights]
    inputs = [
        weights[0].new_empty(job.sizes["rows"], arrays[0].shape[1]).normal_() for _ in graph.input
    ]

    def call() -> list[Tensor]:
        return [layer(x) for layer, x in zip(itertools.cycle(layers), inputs)]

    job.report(back_to_back_ms=back_to_back_ms(job, call))
    write_call(job.folder, [x[:COMPARED_ROWS] for x in inputs], [y[:COMPARED_ROWS] for y in call()])


def int4_layer(weight: Tensor) -> Layer:
    """The kernel decodes (code - 8) * scale + middle, with a scale and a middle per group."""
    groups = weight.float().unflatten(1, (-1, GROUP))
    low, high = groups.aminmax(dim=2, keepdim=True)
    scale = (high - low).clamp(min=1e-6) / 15
    codes = ((groups - low) / scale).round().clamp(0, 15).flatten(1).to(torch.int32)
    scales = torch.cat([scale, low + 8 * scale], 2).transpose(0, 1).contiguous().to(weight.dtype)
    if not weight.is_cuda:
        packed = torch._convert_weight_to_int4pack_for_cpu(codes, 1)
        return lambda x: torch._weight_int4pack_mm_for_cpu(x, packed, GROUP, scales)
    pairs = (codes[:, ::2] << 4 | codes[:, 1::2]).to(torch.uint8).contiguous()
    packed = torch._convert_weight_to_int4pack(pairs, 8)
    return lambda x: torch._weight_int4pack_mm(x, packed, GROUP, scales)


def dense(job: Job) -> None:
    measure(job, lambda weight: partial(torch.nn.functional.linear, weight=weight))


def int4(job: Job) -> None:
    measure(job, int4_layer)
