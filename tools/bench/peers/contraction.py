"""A sparse matrix times an outer product: the quicker of CSR and compiled dense counts."""

import torch
from onnx import numpy_helper
from torch import Tensor

from peers.case_folder import graph_in, write_call
from peers.job import Job
from peers.timing import latency_ms

COMPARED_SAMPLES = 4096


def fastest(job: Job) -> None:
    (stored,) = graph_in(job.folder).sparse_initializer
    where, values = (
        torch.tensor(numpy_helper.to_array(t)) for t in (stored.indices, stored.values)
    )
    z = torch.zeros(tuple(stored.dims)).put_(where, values).to(job.device)
    csr = z.to_sparse_csr()
    x, w = (torch.randn(job.sizes["batch"], 16, device=job.device) for _ in range(2))

    def outer(x: Tensor, w: Tensor) -> Tensor:
        return (x[:, :, None] * w[:, None, :]).flatten(1)

    dense = torch.compile(lambda x, w: outer(x, w) @ z.T, **job.compile_options())
    dense_ms = latency_ms(job, lambda: dense(x, w))
    csr_ms = latency_ms(job, lambda: (csr @ outer(x, w).T).T)
    job.report(latency_ms=min(dense_ms, csr_ms), dense_ms=dense_ms, csr_ms=csr_ms)
    first = slice(COMPARED_SAMPLES)
    write_call(job.folder, [x[first], w[first]], [dense(x, w)[first]])
