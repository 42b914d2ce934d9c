"""PyTorch's own samples of each of its operators: compiled or left to it, the result is eager's."""

import random
import warnings
from typing import Any

import gauntlet.torch
import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils import _pytree

SAMPLES = {torch.float32: 8, torch.float16: 2, torch.int64: 3, torch.bool: 1}
# Their results are not a function of their arguments' values.
UNDEFINED = ("empty", "new_empty", "resize", "jiterator", "as_strided.partial_views")
BREAK_TIES_FREELY = ("topk",)


def samples_of(operator: Any) -> list[Any]:
    chosen = []
    for dtype, count in SAMPLES.items():
        has_ties = operator.name in BREAK_TIES_FREELY and dtype != torch.float32
        if operator.supports_dtype(dtype, "cpu") and not has_ties:
            samples = list(operator.sample_inputs("cpu", dtype))
            chosen += random.Random(0).sample(samples, min(count, len(samples)))
    return [(sample.input, sample.args, sample.kwargs) for sample in chosen]


def attempt(function: Any) -> Any:
    torch.manual_seed(0)
    return _pytree.tree_leaves(function())


def is_f16(value: Any) -> bool:
    return getattr(value, "dtype", None) == torch.float16


def widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if is_f16(tensor) else tensor


def compare(actual: list[Any], expected: list[Any]) -> None:
    for ours, theirs in zip(actual, expected, strict=True):
        tolerance = 1e-3
        if is_f16(theirs):
            # Sums that cancel are only as exact as their largest terms.
            sizes = theirs.to_dense().nan_to_num(0, 0, 0).abs().flatten().tolist()
            tolerance = 1e-2 * max([1, *sizes])
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=tolerance, equal_nan=True)


@pytest.mark.parametrize(
    "operator",
    [each for each in op_db if not each.full_name.startswith(UNDEFINED)],
    ids=lambda operator: operator.full_name,
)
def test_operator(operator: Any, gauntlet_options: dict[str, Any], record_property: Any) -> None:
    is_dynamic = gauntlet_options.get("shapes") == "dynamic"
    warnings.simplefilter("ignore")
    samples, function = samples_of(operator), operator.op

    def run_all() -> list[Any]:
        return [function(first, *args, **kwargs) for first, args, kwargs in samples]

    torch.compiler.reset()
    with gauntlet.torch.record() as recording:
        try:
            actual = attempt(torch.compile(run_all, backend="gauntlet", dynamic=is_dynamic))
        except Exception:
            torch.compiler.reset()
            try:
                attempt(torch.compile(run_all, backend="aot_eager", dynamic=is_dynamic))
            except Exception:
                pytest.skip("PyTorch cannot trace it")
            raise
    record_property("gauntlet.metric.fallbacks", len(recording.fallbacks))
    print("fallbacks:", [fallback[:2] for fallback in recording.fallbacks])
    try:
        compare(actual, attempt(run_all))
    except AssertionError:
        # The engine keeps f32 within an operator, where PyTorch may round or overflow.
        samples[:] = _pytree.tree_map_only(torch.Tensor, widened, samples)
        pairs = zip(actual, attempt(run_all), strict=True)
        compare(actual, [exact.half() if is_f16(ours) else exact for ours, exact in pairs])
