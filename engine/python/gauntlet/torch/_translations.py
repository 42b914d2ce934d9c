"""Translations that the engine makes more of than of the exporter's, and the means to write them.

Each is given the operation, and then its arguments by their names in the operator's schema. It may
return NotImplemented, to leave the case to the exporter.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from onnxscript import ir
from onnxscript import opset18 as op
from onnxscript import opset23 as newer

from gauntlet._torch_tensors import NUMBERS
from gauntlet.torch._translator import Operand, Operation

__all__ = ["newer", "op"]

OWN: dict[str, Callable[..., Any]] = {}
# The rest use only operators that mean the same in the exporter's opset.
NEED_NEWER_OPSET: set[str] = set()


class NoTranslationError(Exception):
    pass


def translates(*names: str, needs_newer_opset: bool = False) -> Callable[[Any], Any]:
    def register(function: Any) -> Any:
        qualified = [name if "::" in name else f"aten::{name}" for name in names]
        OWN.update(dict.fromkeys(qualified, function))
        NEED_NEWER_OPSET.update(qualified if needs_newer_opset else ())
        return function

    return register


def result_of(operation: Operation) -> Operand:
    return next(result for result in operation.results if result is not None)


def cast(value: ir.Value, dtype: torch.dtype) -> ir.Value:
    """With the type and the shape filled in, which the exporter's translations look at."""
    wanted = ir.DataType(NUMBERS[dtype])
    if value.dtype == wanted:
        return value
    result = op.Cast(value, to=wanted)
    result.dtype, result.shape = wanted, value.shape
    return result


def constant(number: float, dtype: torch.dtype) -> ir.Value:
    wide = ir.DataType.DOUBLE if isinstance(number, float) else ir.DataType.INT64
    value = op.Constant(value=ir.tensor(number, dtype=wide))
    value.dtype, value.shape = wide, ir.Shape([])
    return cast(value, dtype)


def is_beyond_f16(number: float) -> bool:
    return math.isfinite(number) and number != 0 and not 2**-14 <= abs(number) <= 65504


@translates("gauntlet::linear", "gauntlet::quantized_linear")
def _linear(_: Operation, input: Any, weight: Any, bias: Any, **_rest: Any) -> Any:
    product = op.MatMul(input, op.Transpose(weight, perm=[1, 0]))
    return product if bias is None else op.Add(product, bias)


@translates(
    "gauntlet::attention",
    "_scaled_dot_product_cudnn_attention",
    "_scaled_dot_product_efficient_attention",
    "_scaled_dot_product_flash_attention",
    "_scaled_dot_product_flash_attention_for_cpu",
    needs_newer_opset=True,
)
def _attention(_: Operation, query: Any, key: Any, value: Any, **rest: Any) -> Any:
    if rest.get("dropout_p"):
        raise NoTranslationError("it has dropout, which draws random numbers")
    mask = rest.get("attn_mask", rest.get("attn_bias"))
    scale = {} if rest["scale"] is None else {"scale": float(rest["scale"])}
    return newer.Attention(query, key, value, mask, is_causal=int(rest["is_causal"]), **scale)[:1]


@translates("gelu", needs_newer_opset=True)
def _gelu(_: Operation, self: Any, approximate: str) -> Any:
    return newer.Gelu(self, approximate=approximate)


@translates("_native_batch_norm_legit_no_training")
def _batch_norm(operation: Operation, input: Any, weight: Any, bias: Any, **rest: Any) -> Any:
    mean, variance = rest["running_mean"], rest["running_var"]
    dtype = operation.args[3].dtype
    if weight is None:
        weight = op.Expand(constant(1, dtype), op.Shape(mean))
    if bias is None:
        bias = op.Expand(constant(0, dtype), op.Shape(mean))
    return [op.BatchNormalization(input, weight, bias, mean, variance, epsilon=rest["eps"])]
