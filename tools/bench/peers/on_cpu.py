"""ONNX Runtime on the very file that Gauntlet runs, with as many threads."""

import numpy as np
import onnxruntime
import torch

from peers.case_folder import write_call
from peers.job import Job
from peers.timing import latency_ms


def sample(declared: onnxruntime.NodeArg) -> np.ndarray:
    random = np.random.default_rng(0)
    if declared.type == "tensor(float)":
        return random.standard_normal(declared.shape, np.float32)
    if "mask" in declared.name:
        return np.ones(declared.shape, np.int64)
    return random.integers(3, 999, declared.shape)


def onnx_runtime(job: Job) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    session = onnxruntime.InferenceSession(
        job.folder / "model.onnx", options, providers=["CPUExecutionProvider"]
    )
    feed = {declared.name: sample(declared) for declared in session.get_inputs()}
    job.report(
        latency_ms=latency_ms(job, lambda: session.run(None, feed)),
        libraries=f"onnxruntime {onnxruntime.__version__}",
    )
    inputs = [torch.from_numpy(x) for x in feed.values()]
    write_call(job.folder, inputs, [torch.from_numpy(y) for y in session.run(None, feed)])
