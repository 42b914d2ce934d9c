"""Where the exporter has no translation, or one that is wrong for some arguments.

suites/pytorch/operators_test.py finds such cases. An operation that is declined here is decomposed
if it can be, and else left to PyTorch.
"""

import math
from typing import Any

import torch

from gauntlet._torch_tensors import NUMBERS
from gauntlet.torch._translations import (
    NoTranslationError,
    cast,
    constant,
    newer,
    op,
    result_of,
    translates,
)
from gauntlet.torch._translator import Operation

_DIFFERS = "its ONNX form differs from PyTorch's"


@translates(
    "_native_batch_norm_legit",
    "_native_batch_norm_legit.no_stats",
    "_native_batch_norm_legit_functional",
    "_upsample_bicubic2d_aa",
    "_upsample_bilinear2d_aa",
    "linalg_vector_norm",
    "logcumsumexp",
    "native_batch_norm",
    "special_erfcx",
    "special_log_ndtr",
)
def _never(_: Operation, **_rest: Any) -> Any:
    raise NoTranslationError(_DIFFERS)


@translates("avg_pool2d", "avg_pool3d", "scatter_reduce.two")
def _without_mean(_: Operation, **arguments: Any) -> Any:
    if arguments.get("divisor_override") is not None or arguments.get("reduce") == "mean":
        raise NoTranslationError(_DIFFERS)
    return NotImplemented


@translates("copy")
def _copy(_: Operation, self: Any, src: Any, **_rest: Any) -> Any:
    return op.Expand(src, op.Shape(self))


@translates("prims::view_of")
def _same(_: Operation, a: Any) -> Any:
    return a


@translates("squeeze.dims")
def _squeeze(operation: Operation, self: Any, dim: list[int]) -> Any:
    shape = operation.args[0].shape
    axes = [axis for axis in dim if shape and shape[axis] == 1]
    return op.Squeeze(self, axes) if axes else self


@translates("constant_pad_nd")
def _pad(operation: Operation, self: Any, pad: list[Any], value: Any) -> Any:
    """With amounts that may be symbolic. PyTorch lists pairs of them from the last axis."""
    if not pad:
        return self
    dtype = result_of(operation).dtype
    amounts = [constant(each, torch.int64) if isinstance(each, int) else each for each in pad]
    joined = op.Concat(*(op.Reshape(each, [1]) for each in amounts[::2] + amounts[1::2]), axis=0)
    filler = constant(value, dtype) if isinstance(value, int | float) else cast(value, dtype)
    return op.Pad(self, joined, filler, [-1 - axis for axis in range(len(pad) // 2)])


@translates("isnan")
def _is_nan(operation: Operation, self: Any) -> Any:
    if operation.args[0].dtype.is_floating_point:
        return NotImplemented
    return op.Not(op.Equal(self, self))


@translates("atan2")
def _atan2(operation: Operation, self: Any, other: Any) -> Any:
    y, x, dtype = self, other, result_of(operation).dtype
    zero, one = constant(0, dtype), constant(1, dtype)

    def is_negative(value: Any) -> Any:
        # The reciprocal tells -0 from +0.
        return op.Or(op.Less(value, zero), op.Less(op.Div(one, value), zero))

    high, low = op.Max(op.Abs(y), op.Abs(x)), op.Min(op.Abs(y), op.Abs(x))
    ratio = op.Where(op.Equal(high, low), op.Sign(high), op.Div(low, high))
    angle = op.Atan(ratio)
    angle = op.Where(
        op.Less(op.Abs(x), op.Abs(y)), op.Sub(constant(math.pi / 2, dtype), angle), angle
    )
    angle = op.Where(is_negative(x), op.Sub(constant(math.pi, dtype), angle), angle)
    return op.Where(is_negative(y), op.Neg(angle), angle)


@translates("amax", "amin")
def _extreme(operation: Operation, self: Any, dim: list[int], keepdim: bool) -> Any:
    if len(self.shape) == 0:
        return self
    reduce = op.ReduceMax if operation.target is torch.ops.aten.amax.default else op.ReduceMin
    return reduce(self, list(dim or range(len(self.shape))), keepdims=int(keepdim))


@translates("var.correction", "var_mean.correction", "std.correction", "std_mean.correction")
def _variance(operation: Operation, self: Any, dim: Any, correction: Any, keepdim: bool) -> Any:
    dtype = torch.promote_types(result_of(operation).dtype, torch.float32)
    axes = list(dim or range(len(self.shape))) if len(self.shape) > 0 else []
    x, zero = cast(self, dtype), constant(0, dtype)

    def total(values: Any, keep: bool) -> Any:
        return op.ReduceSum(values, axes, keepdims=int(keep)) if axes else values

    count = constant(1, torch.int64)
    for axis in axes:
        count = op.Mul(count, op.Gather(op.Shape(x), axis))
    count = cast(count, dtype)
    centred = op.Sub(x, op.Div(total(x, True), count))
    freedom = op.Max(op.Sub(count, constant(1 if correction is None else correction, dtype)), zero)
    spread = op.Div(total(op.Mul(centred, centred), keepdim), freedom)
    name = operation.target.name()
    return [op.Sqrt(spread) if "std" in name else spread, op.Div(total(x, keepdim), count)]


@translates("index_put")
def _index_put(operation: Operation, self: Any, indices: Any, values: Any, accumulate: bool) -> Any:
    """`x[mask] = number` needs no size that depends on data."""
    is_mask = len(indices) == 1 and getattr(operation.args[1][0], "dtype", None) == torch.bool
    if not is_mask or len(values.shape) > 0:
        return NotImplemented
    later_axes = list(range(len(indices[0].shape), len(self.shape)))
    mask = op.Unsqueeze(indices[0], later_axes) if later_axes else indices[0]
    return op.Where(mask, op.Add(self, values) if accumulate else values, self)


@translates("sort.stable")
def _sort(_: Operation, self: Any, dim: int, descending: bool, **_rest: Any) -> Any:
    count = op.Gather(op.Shape(self), [dim])
    return op.TopK(self, count, axis=dim, largest=int(descending))


@translates("masked_scatter")
def _masked_scatter(_: Operation, self: Any, mask: Any, source: Any) -> Any:
    mask = op.Expand(mask, op.Shape(self))
    taken = op.Cast(op.Reshape(mask, [-1]), to=NUMBERS[torch.int64])
    # An element that is not replaced looks at the first of the source, or at the zero after it.
    places = op.Mul(op.CumSum(taken, constant(0, torch.int64), exclusive=1), taken)
    values = op.Pad(op.Reshape(source, [-1]), [0, 1])
    return op.Where(mask, op.Reshape(op.Gather(values, places), op.Shape(self)), self)


@translates("_to_copy", "prims::convert_element_type", needs_newer_opset=True)
def _convert(operation: Operation, **arguments: Any) -> Any:
    value, dtype = next(iter(arguments.values())), result_of(operation).dtype
    if dtype.itemsize > 1 or not dtype.is_floating_point:
        # The cast to the result's type follows every translation.
        return value
    if not dtype.is_signed:
        raise NoTranslationError(_DIFFERS)
    # What becomes of a value that is too large depends on the type and on PyTorch's release.
    saturates = torch.tensor(1e9, device="cpu").to(dtype).float().isfinite()
    return newer.Cast(value, to=NUMBERS[dtype], saturate=int(saturates))


@translates("as_strided")
def _as_strided(operation: Operation, self: Any, **_rest: Any) -> Any:
    source: Any = operation.args[0]
    result: Any = result_of(operation)
    layouts = [
        [(size, stride) for size, stride in zip(each.shape, each.strides, strict=True) if size != 1]
        for each in (source, result)
    ]
    if source.shape == result.shape and layouts[0] == layouts[1] and source.offset == result.offset:
        return self
    numbers = [*source.shape, *source.strides, source.offset]
    numbers += [*result.shape, *result.strides, result.offset]
    if not all(isinstance(number, int) for number in numbers):
        raise NoTranslationError("its sizes or strides are symbolic")
    # The source's elements in the order of its memory, and then the position of each result's.
    order = sorted(range(len(source.shape)), key=lambda axis: -source.strides[axis])
    in_memory = torch.empty_strided(source.shape, source.strides, device="meta").permute(order)
    first = result.offset - source.offset
    last = first + sum((size - 1) * stride for size, stride in layouts[1])
    if not in_memory.is_contiguous() or first < 0 or last >= in_memory.numel():
        raise NoTranslationError("it reads memory that is not its operand's")
    positions = constant(first, torch.int64)
    for size, stride in zip(result.shape, result.strides, strict=True):
        steps = op.Mul(op.Range(*(constant(n, torch.int64) for n in (0, size, 1))), stride)
        positions = op.Add(op.Unsqueeze(positions, [-1]), steps)
    flat = op.Reshape(op.Transpose(self, perm=order) if order else self, [-1])
    return op.Gather(flat, positions)
