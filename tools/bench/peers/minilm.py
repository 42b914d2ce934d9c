"""MiniLM: compiled with CUDA graphs, eager over many shapes, and in ONNX Runtime."""

from collections.abc import Callable, Sequence
from typing import Any

import full_size
import onnxruntime
import torch
from recipes import bert_recipe
from torch import Tensor
from torch_models import Flat

from peers.case_folder import write_call, write_weights
from peers.job import Job
from peers.timing import latency_ms, wall_clock_ms


class MiniLm:
    def __init__(self, job: Job, dtype: torch.dtype = torch.float16) -> None:
        self.job = job
        self.recipe = bert_recipe(job.build(full_size.minilm_l6, dtype), token_types=False)
        self.module = Flat(self.recipe)
        write_weights(job.folder, self.recipe.model.state_dict())

    def padded(self, sizes: dict[str, int]) -> list[Tensor]:
        inputs = self.recipe.make_inputs(sizes["batch"], sizes["sequence"])
        return [tensor.to(self.job.device) for tensor in inputs]

    def unpadded(self, sizes: dict[str, int]) -> list[Tensor]:
        """What is timed, as in `gauntlet bench`."""
        ids, mask = self.padded(sizes)
        return [ids, torch.ones_like(mask)]

    def write_case(self, call: Callable[..., Sequence[Tensor]], sizes: dict[str, int]) -> None:
        inputs = self.padded(sizes)
        write_call(self.job.folder, inputs, call(*inputs))


def compiled(job: Job, *, time_first_result: bool = True) -> None:
    minilm = MiniLm(job)
    inputs = minilm.unpadded(job.sizes)
    call = torch.compile(minilm.module, **job.compile_options("reduce-overhead"))
    if time_first_result:
        with job.alone():
            job.report(first_result_ms=wall_clock_ms(job, lambda: call(*inputs)))
    job.report(latency_ms=latency_ms(job, lambda: call(*inputs)))
    minilm.write_case(call, job.sizes)


def compiled_warm(job: Job) -> None:
    compiled(job, time_first_result=False)


def eager_pass(job: Job) -> None:
    minilm = MiniLm(job)
    sizes = job.gauntlet_figure("sizes")
    calls = [minilm.unpadded(one) for one in sizes]

    def one_pass() -> None:
        for inputs in calls:
            minilm.module(*inputs)
            job.synchronize()

    with job.alone():
        job.report(first_pass_ms=wall_clock_ms(job, one_pass))
    minilm.write_case(minilm.module, sizes[0])


def onnx_runtime(job: Job) -> None:
    minilm = MiniLm(job, torch.float32)
    session = onnxruntime.InferenceSession(
        job.folder / "model.onnx", providers=["CPUExecutionProvider"]
    )

    def feed(inputs: Sequence[Tensor]) -> dict[str, Any]:
        return {name: x.numpy() for name, x in zip(minilm.recipe.inputs, inputs, strict=True)}

    timed = feed(minilm.unpadded(job.sizes))
    job.report(
        latency_ms=latency_ms(job, lambda: session.run(None, timed)),
        libraries=f"onnxruntime {onnxruntime.__version__}",
    )
    minilm.write_case(
        lambda *inputs: [torch.from_numpy(y) for y in session.run(None, feed(inputs))], job.sizes
    )
