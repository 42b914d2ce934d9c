"""torch.compile must agree with eager PyTorch, call after call, in every cell of gauntlet.yaml."""

import os
from collections.abc import Callable

import pytest
import torch

DEVICE = "cpu" if os.environ.get("GAUNTLET_GPU", "cpu") == "cpu" else "cuda"
# A shape comes back after another, and often enough for a CUDA graph to be recorded and replayed.
WIDTHS = (16, 16, 16, 24, 16)

RecordProperty = Callable[[str, object], None]


def is_on(axis: str) -> bool:
    return os.environ.get(f"GAUNTLET_{axis}") == "on"


@pytest.fixture(autouse=True)
def fresh_compiler(record_property: RecordProperty) -> None:
    torch.compiler.reset()
    torch.manual_seed(0)
    record_property("gauntlet.seed", 0)
    record_property("gauntlet.libraries", f"torch {torch.__version__}")
    record_property("gauntlet.device", "cpu" if DEVICE == "cpu" else torch.cuda.get_device_name())


def compare_with_eager(
    function: Callable[[torch.Tensor, torch.Tensor], torch.Tensor],
    weights: torch.Tensor,
    record_property: RecordProperty,
) -> None:
    compiled = torch.compile(
        function,
        fullgraph=is_on("FULLGRAPH"),
        dynamic=is_on("DYNAMIC"),
        mode="reduce-overhead" if is_on("CUDAGRAPHS") else "default",
    )
    worst = 0.0
    for width in WIDTHS:
        inputs = torch.randn(64, width, device=DEVICE)
        actual = compiled(weights, inputs).clone()
        expected = function(weights, inputs)
        torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)
        worst = max(worst, (actual - expected).abs().max().item())
    record_property("gauntlet.metric.error", worst)


def test_matmul_relu(record_property: RecordProperty) -> None:
    weights = torch.randn(32, 64, device=DEVICE) * (torch.rand(32, 64, device=DEVICE) < 0.1)
    if os.environ.get("GAUNTLET_SPARSE") == "csr":
        weights = weights.to_sparse_csr()
    compare_with_eager(lambda w, x: torch.relu(w @ x) + 1, weights, record_property)


def test_scaled_softmax(record_property: RecordProperty) -> None:
    scales = torch.rand(64, 1, device=DEVICE)
    compare_with_eager(lambda w, x: torch.softmax(w * x, dim=0), scales, record_property)
