"""The five programs of examples/pytorch: at full size on a real GPU, and else small."""

from collections.abc import Callable, Iterator
from typing import Any

import common
import gauntlet.torch
import pytest
import torch

# Relative errors against eager PyTorch, which rounds in other places. A scheme's limit follows from
# its mantissa: 3 bits in each of two operands give about 0.04, and 1 bit about 0.14.
FP32, FP16, AUTO_BUDGET = 1e-4, 1e-2, 0.05
SCHEMES = {"fp8-tensor": 0.05, "fp8-block": 0.05, "mxfp8": 0.05, "nvfp4": 0.18}


@pytest.fixture
def setting(gauntlet_options: dict[str, Any]) -> common.Setting:
    is_on_gpu = gauntlet_options.get("gpu", "cpu") != "cpu" and "interpret" not in gauntlet_options
    return common.Setting("cuda" if is_on_gpu else "cpu", is_on_gpu, gauntlet_options)


@pytest.fixture
def recording() -> Iterator[gauntlet.torch.Recording]:
    torch.compiler.reset()
    with gauntlet.torch.record() as recording:
        yield recording
    assert recording.fallbacks == []


@pytest.fixture
def figures_of(setting: common.Setting, record_property: Any) -> Callable[[Any], dict[str, float]]:
    def run(program: Any) -> dict[str, float]:
        figures = program.run(setting)
        print(figures)
        for name, value in figures.items():
            record_property(f"gauntlet.metric.{name}", value)
        return figures

    return run


def test_flux(figures_of: Any, recording: Any, setting: common.Setting) -> None:
    import flux

    assert figures_of(flux)["error"] < AUTO_BUDGET
    assert (recording.graphs, recording.counters.compiles, recording.counters.calls) == (1, 1, 50)
    assert recording.repeated_blocks >= (50 if setting.is_full_size else 1)
    if setting.is_full_size:
        assert any(each.scheme.startswith("fp8") for each in recording.recipes[0].layers.values())


def test_sparse_product(figures_of: Any, recording: Any) -> None:
    import sparse_product

    assert figures_of(sparse_product)["error"] < 1e-6
    assert recording.graphs == len(recording.reports) == 2
    for report in recording.reports:
        assert any("3x9, 6 non-zeros" in decision for decision in report.decisions)


def test_quantizers(figures_of: Any, recording: Any) -> None:
    import quantizers

    figures = figures_of(quantizers)
    assert (figures["compiles_for_new"], figures["compiles_for_equal"]) == (4, 0)
    for scheme, limit in SCHEMES.items():
        assert limit / 4 < figures[f"error_{scheme}"] < limit


def test_controlnet_inpaint(figures_of: Any, recording: Any, setting: common.Setting) -> None:
    import controlnet_inpaint

    if setting.options.get("interpret"):
        pytest.skip("too large to interpret")
    assert figures_of(controlnet_inpaint)["error"] < (2 * FP16 if setting.is_full_size else FP32)
    assert recording.graphs == recording.counters.compiles == 4


def test_generate(figures_of: Any, recording: Any, setting: common.Setting) -> None:
    import generate

    figures = figures_of(generate)
    assert figures["error"] < (FP16 if setting.is_full_size else FP32)
    assert figures["later_compiles"] == figures["later_captures"] == 0
    if setting.options.get("gpu", "cpu") != "cpu":
        assert figures["later_replays"] > 0
