"""ONNX counts a negative index from the end. Most of PyTorch's operators refuse one.

For those it is replaced by one that is too large, which the engine refuses.
"""

from typing import Any

import torch

from gauntlet.torch._translations import cast, constant, op, translates
from gauntlet.torch._translator import Operation

aten = torch.ops.aten
# Their first arguments are a tensor, an axis and indices along it.
_ALONG_AN_AXIS = frozenset(
    (
        aten.gather,
        aten.index_add,
        aten.index_copy,
        aten.index_select,
        aten.scatter,
        aten.scatter_add,
        aten.scatter_reduce,
    )
)
# Theirs are a table and indices of its rows.
_OF_ROWS = frozenset((aten.embedding, aten._embedding_bag, aten._embedding_bag_forward_only))
_LOSSES = frozenset((aten.nll_loss_forward, aten.nll_loss2d_forward))


def forbid_wrapping(operation: Operation, args: list[Any]) -> None:
    """Replaces the indices among the arguments."""
    packet = operation.target.overloadpacket
    if packet in _ALONG_AN_AXIS:
        args[2] = _without_wrapping(args[2], args[0], args[1])
    elif packet in _OF_ROWS:
        args[1] = _without_wrapping(args[1], args[0], 0)
    elif packet in _LOSSES:
        args[1] = _without_wrapping(args[1], args[0], min(1, len(args[0].shape) - 1), args[4])


def _without_wrapping(indices: Any, data: Any, axis: int, ignored: int | None = None) -> Any:
    if len(data.shape) == 0:
        return indices
    indices, axis = cast(indices, torch.int64), axis % len(data.shape)
    beyond = op.Squeeze(op.Shape(data, start=axis, end=axis + 1))
    is_wrong = op.Less(indices, constant(0, torch.int64))
    if ignored is not None:
        skipped = constant(ignored, torch.int64)
        is_wrong = op.And(is_wrong, op.Not(op.Equal(indices, skipped)))
        beyond = op.Add(beyond, cast(op.Equal(beyond, skipped), torch.int64))
    result = op.Where(is_wrong, beyond, indices)
    result.dtype, result.shape = indices.dtype, indices.shape
    return result


@translates("embedding")
def _embedding(_: Operation, weight: Any, indices: Any, **_rest: Any) -> Any:
    return op.Gather(weight, indices, axis=0)


@translates("index_select")
def _index_select(_: Operation, self: Any, dim: int, index: Any) -> Any:
    if len(self.shape) == 0:
        return NotImplemented
    return op.Gather(self, op.Reshape(index, [-1]), axis=dim % len(self.shape))
