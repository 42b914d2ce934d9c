"""A sparse matrix that Dynamo can trace."""

from typing import Any

import torch
from torch.utils import _pytree

from gauntlet.errors import InputError, UnsupportedError
from gauntlet.torch._operators import CSR_LINEAR

aten = torch.ops.aten
_PARTS = ("offsets", "columns", "nonzeros")
_MOST_MADE_DENSE = 1 << 24


class SparseMatrix(torch.Tensor):
    """A sparse matrix for compiled functions, since Dynamo refuses PyTorch's sparse tensors.

    Wrap the matrix once, outside the compiled function, and multiply as before:

        matrix = gauntlet.torch.SparseMatrix(csr)
        y = matrix @ x

    It stays sparse in `@`, `mm`, `mv`, `addmm`, `torch.sparse.mm` and `linear`, and through `.T`
    and `to()`. Any other operator sees it as a dense matrix, if it has at most 2**24 elements. It
    holds a copy of the matrix in CSR form. A change of `nonzeros` is seen by compiled functions.

    Args:
        matrix: Of two axes, in any layout: CSR, CSC, COO or dense.
    """

    offsets: torch.Tensor
    columns: torch.Tensor
    nonzeros: torch.Tensor
    is_transposed: bool
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, matrix: torch.Tensor) -> "SparseMatrix":
        if not isinstance(matrix, torch.Tensor):
            raise TypeError(f"matrix must be a tensor, not {type(matrix).__name__}")
        if matrix.ndim != 2 or (matrix.layout != torch.strided and matrix.dense_dim() > 0):
            raise InputError(f"matrix is {list(matrix.shape)}, and must have two sparse axes")
        if matrix.requires_grad:
            raise UnsupportedError("matrix requires a gradient, which its copy would not pass on")
        entries = matrix.to_sparse_coo().coalesce()
        rows, columns = entries.indices()
        height, width = matrix.shape
        if max(height, width, len(rows)) >= 2**31:
            raise UnsupportedError("matrix is too large for 32-bit indices")
        if ((rows < 0) | (rows >= height) | (columns < 0) | (columns >= width)).any():
            raise InputError(f"matrix has an entry outside its shape of {[height, width]}")
        starts = torch.arange(height + 1, device=rows.device)
        offsets = torch.searchsorted(rows, starts, out_int32=True)
        parts = [offsets, columns.to(torch.int32), entries.values().clone()]
        return _with_static_sizes(_wrap(parts, matrix.shape, False))

    def __tensor_flatten__(self) -> tuple[list[str], bool]:
        return list(_PARTS), self.is_transposed

    @staticmethod
    def __tensor_unflatten__(parts: Any, is_transposed: bool, shape: Any, _: Any) -> "SparseMatrix":
        return _wrap([parts[name] for name in _PARTS], shape, is_transposed)

    @classmethod
    def __torch_dispatch__(cls, target: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (result := _keeping_sparse(target, *args, **kwargs)) is not NotImplemented:
            return result
        # In inference mode, `matmul` and `linear` arrive whole.
        if (result := target.decompose(*args, **kwargs)) is not NotImplemented:
            return result
        if target._schema.is_mutable and isinstance(args[0], cls):
            raise UnsupportedError(f"{target} would change a SparseMatrix; change its nonzeros")
        args, kwargs = _pytree.tree_map_only(cls, lambda m: _dense(m, target), (args, kwargs))
        return target(*args, **kwargs)

    def __repr__(self, **_: Any) -> str:
        height, width = self.shape
        return f"SparseMatrix({height}x{width}, {len(self.nonzeros)} non-zeros, {self.dtype})"


def _wrap(parts: list[torch.Tensor], shape: Any, is_transposed: bool) -> SparseMatrix:
    strides = (1, shape[0]) if is_transposed else (shape[1], 1)
    matrix = torch.Tensor._make_wrapper_subclass(
        SparseMatrix, shape, strides, dtype=parts[2].dtype, device=parts[2].device
    )
    matrix.offsets, matrix.columns, matrix.nonzeros = parts
    matrix.is_transposed = is_transposed
    return matrix


def _parts_of(matrix: SparseMatrix) -> list[torch.Tensor]:
    return [getattr(matrix, name) for name in _PARTS]


def _with_static_sizes(matrix: SparseMatrix) -> SparseMatrix:
    if type(matrix.nonzeros) is torch.Tensor:
        for tensor in (matrix, *_parts_of(matrix)):
            torch._dynamo.mark_static(tensor)
    return matrix


def _rows_of(matrix: SparseMatrix) -> torch.Tensor:
    """The stored row of each entry, which is the number of rows that end at or before it."""
    ends = matrix.offsets[1:].long()
    counts = ends.new_zeros(matrix.columns.shape[0] + 1).index_add(0, ends, torch.ones_like(ends))
    return counts.cumsum(0)[:-1]


def _dense(matrix: SparseMatrix, target: Any) -> torch.Tensor:
    if matrix.numel() > _MOST_MADE_DENSE:
        raise UnsupportedError(f"{target} needs {matrix!r} dense, for which it is too large")
    height, width = reversed(matrix.shape) if matrix.is_transposed else matrix.shape
    places = _rows_of(matrix) * width + matrix.columns
    flat = matrix.nonzeros.new_zeros(height * width).index_add(0, places, matrix.nonzeros)
    return flat.view(height, width).t() if matrix.is_transposed else flat.view(height, width)


def _linear(x: torch.Tensor, matrix: SparseMatrix, is_transposed: bool) -> torch.Tensor:
    """x [..., K] times the transpose of the stored matrix or, if `is_transposed`, times that."""
    height, width = reversed(matrix.shape) if matrix.is_transposed else matrix.shape
    if x.shape[-1] != (height if is_transposed else width) or x.dtype != matrix.dtype:
        raise InputError(f"{matrix!r} cannot be multiplied with {x.dtype}{list(x.shape)}")
    if not is_transposed:
        return CSR_LINEAR(x, *_parts_of(matrix), width)
    terms = x.index_select(-1, _rows_of(matrix)) * matrix.nonzeros
    return x.new_zeros((*x.shape[:-1], width)).index_add(-1, matrix.columns.long(), terms)


def _product(a: torch.Tensor, b: torch.Tensor) -> Any:
    if isinstance(a, SparseMatrix) == isinstance(b, SparseMatrix):
        return NotImplemented
    if isinstance(b, SparseMatrix):
        return _linear(a, b, not b.is_transposed)
    return _linear(b.t(), a, a.is_transposed).t().contiguous()


def _keeping_sparse(target: Any, first: Any, /, *rest: Any, **keywords: Any) -> Any:
    name = target.overloadpacket.__name__
    if target in (aten.mm.default, aten.mv.default, aten._sparse_mm.default):
        return _product(first, *rest)
    if target in (aten.addmm.default, aten.addmv.default, aten._sparse_addmm.default):
        if (product := _product(*rest)) is NotImplemented:
            return product
        alpha, beta = keywords.get("alpha", 1), keywords.get("beta", 1)
        return product * alpha if beta == 0 else product * alpha + first * beta
    if not isinstance(first, SparseMatrix):
        return NotImplemented
    parts = _parts_of(first)
    if name in ("t", "transpose", "permute", "detach", "alias"):
        order = [axis % 2 for axis in _pytree.tree_leaves(rest)]
        if name == "t" or order == [1, 0] or (name, order) == ("transpose", [0, 1]):
            return _wrap(parts, first.shape[::-1], not first.is_transposed)
        return _wrap(parts, first.shape, first.is_transposed)
    if name in ("clone", "_to_copy"):
        device, dtype = keywords.get("device"), keywords.get("dtype")
        copies = [part.to(device, copy=True) for part in parts[:2]]
        copies.append(parts[2].to(device, dtype, copy=True))
        return _with_static_sizes(_wrap(copies, first.shape, first.is_transposed))
    return NotImplemented
