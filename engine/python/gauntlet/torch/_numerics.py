"""Translations for functions whose textbook formula overflows, cancels or rounds the wrong way."""

import math
from typing import Any

import torch

from gauntlet.torch._translations import (
    NoTranslationError,
    cast,
    constant,
    op,
    result_of,
    translates,
)
from gauntlet.torch._translator import Operation


class _Wide:
    """Arithmetic in the type that PyTorch computes a result in, which is at least f32."""

    def __init__(self, operation: Operation) -> None:
        self._dtype = torch.promote_types(result_of(operation).dtype, torch.float32)

    def __call__(self, value: Any) -> Any:
        is_number = isinstance(value, int | float)
        return constant(float(value), self._dtype) if is_number else cast(value, self._dtype)

    def expm1(self, x: Any) -> Any:
        # Elu is expm1 below 0. Above, e^x - 1 = -e^x (e^-x - 1).
        below = op.Elu(op.Neg(op.Abs(x)))
        above = op.Mul(op.Exp(x), op.Neg(below))
        return op.Where(op.Equal(x, self(0)), x, op.Where(op.Less(x, self(0)), below, above))

    def log1p(self, x: Any) -> Any:
        near_zero = op.Mul(self(2), op.Atanh(op.Div(x, op.Add(self(2), x))))
        return op.Where(op.Less(op.Abs(x), self(0.5)), near_zero, op.Log(op.Add(self(1), x)))

    def times(self, x: Any, logarithm: Any, y: Any) -> Any:
        """0 where x is, unless y is NaN."""
        is_zero = op.And(op.Equal(x, self(0)), op.Not(op.IsNaN(y)))
        return op.Where(is_zero, self(0), op.Mul(x, logarithm))

    def truncated_remainder(self, a: Any, b: Any) -> tuple[Any, Any]:
        """It is exact. The second result says where the floored one is b more."""
        rest, zero = op.Mod(a, b, fmod=1), self(0)
        signs_differ = op.Xor(op.Less(rest, zero), op.Less(b, zero))
        return rest, op.And(signs_differ, op.Not(op.Equal(rest, zero)))


@translates("erfc", "special_erfc", "prims::erfc")
def _erfc(_: Operation, **_rest: Any) -> Any:
    raise NoTranslationError("ONNX has only 1 - erf, which loses its small values")


@translates("expm1", "special_expm1", "prims::expm1")
def _expm1(operation: Operation, self: Any) -> Any:
    wide = _Wide(operation)
    return wide.expm1(wide(self))


@translates("log1p", "prims::log1p")
def _log1p(operation: Operation, self: Any) -> Any:
    wide = _Wide(operation)
    return wide.log1p(wide(self))


@translates("log_sigmoid", "log_sigmoid_forward")
def _log_sigmoid(operation: Operation, self: Any) -> Any:
    return [op.Neg(op.Softplus(op.Neg(_Wide(operation)(self))))]


@translates("logaddexp", "logaddexp2")
def _log_add_exp(operation: Operation, self: Any, other: Any) -> Any:
    wide = _Wide(operation)
    a, b = wide(self), wide(other)
    unit = wide(math.log(2) if operation.target is torch.ops.aten.logaddexp2.default else 1)
    # Equal infinities have no difference.
    gap = op.Where(op.Equal(a, b), wide(0), op.Abs(op.Sub(a, b)))
    return op.Add(op.Max(a, b), op.Div(op.Softplus(op.Neg(op.Mul(gap, unit))), unit))


@translates("xlogy.Tensor")
def _xlogy(operation: Operation, self: Any, other: Any) -> Any:
    wide = _Wide(operation)
    return wide.times(wide(self), op.Log(wide(other)), wide(other))


@translates("special_xlog1py")
def _xlog1py(operation: Operation, self: Any, other: Any) -> Any:
    wide = _Wide(operation)
    return wide.times(wide(self), wide.log1p(wide(other)), wide(other))


@translates("hypot", "prims::hypot")
def _hypot(operation: Operation, self: Any, other: Any) -> Any:
    wide = _Wide(operation)
    a, b, infinity = op.Abs(wide(self)), op.Abs(wide(other)), wide(math.inf)
    high = op.Max(a, b)
    ratio = op.Where(op.Equal(a, b), wide(1), op.Div(op.Min(a, b), high))
    length = op.Mul(high, op.Sqrt(op.Add(wide(1), op.Mul(ratio, ratio))))
    return op.Where(op.Or(op.Equal(a, infinity), op.Equal(b, infinity)), infinity, length)


@translates("sign", "sgn", "prims::sign")
def _sign(operation: Operation, self: Any) -> Any:
    dtype = result_of(operation).dtype
    if not dtype.is_floating_point:
        return NotImplemented
    return op.Where(op.IsNaN(self), constant(0, dtype), op.Sign(self))


@translates("signbit", "prims::signbit")
def _signbit(operation: Operation, self: Any) -> Any:
    dtype = operation.args[0].dtype
    if not dtype.is_floating_point:
        return NotImplemented
    zero = constant(0, dtype)
    # The reciprocal tells -0 from +0.
    return op.Or(op.Less(self, zero), op.Less(op.Div(constant(1, dtype), self), zero))


@translates("remainder.Tensor", "remainder.Scalar", "remainder.Scalar_Tensor", "prims::remainder")
def _remainder(operation: Operation, self: Any, other: Any) -> Any:
    dtype, wide = result_of(operation).dtype, _Wide(operation)
    if not dtype.is_floating_point:
        return NotImplemented
    a, b = (wide(cast(wide(each), dtype)) for each in (self, other))
    rest, is_short = wide.truncated_remainder(a, b)
    return op.Where(is_short, op.Add(rest, b), rest)


@translates("floor_divide", "floor_divide.Scalar", "div.Tensor_mode", "div.Scalar_mode")
def _floor_divide(operation: Operation, self: Any, other: Any, **rest: Any) -> Any:
    """1 // 0.1 is 9, since 0.1 is stored as a little more. Yet 1 / 0.1 rounds to 10."""
    is_float = result_of(operation).dtype.is_floating_point
    if not is_float or rest.get("rounding_mode", "floor") != "floor":
        return NotImplemented
    wide, given = _Wide(operation), operation.args[1]
    # A number is not rounded to 16 bits first.
    a, b = wide(self), wide(given if isinstance(given, int | float) else other)
    left, is_short = wide.truncated_remainder(a, b)
    quotient = op.Div(op.Sub(a, left), b)
    quotient = op.Where(is_short, op.Sub(quotient, wide(1)), quotient)
    # It is whole but for rounding.
    floor = op.Floor(quotient)
    whole = op.Where(op.Less(wide(0.5), op.Sub(quotient, floor)), op.Add(floor, wide(1)), floor)
    return op.Where(op.Equal(b, wide(0)), op.Div(a, b), whole)
