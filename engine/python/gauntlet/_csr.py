"""Sparse matrices for the inputs that `sparse_inputs` names."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from gauntlet import _checks, _dtypes, _native
from gauntlet._arrays import Borrowed, borrow_numpy
from gauntlet.errors import InputError

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Csr(NamedTuple):
    """A matrix as three arrays. The offsets and columns are int32, and columns ascend in a row."""

    offsets: Any
    columns: Any
    values: Any

    @staticmethod
    def from_coordinates(
        shape: tuple[int, int], rows: ArrayLike, columns: ArrayLike, values: ArrayLike
    ) -> Csr:
        """Entries may come in any order, and repeated ones add up."""
        if not isinstance(shape, tuple | list) or len(shape) != 2:
            raise InputError(f"shape is {shape!r}, and must be (height, width)")
        height, width = (_checks.integer("shape", size) for size in shape)
        first, second, third = _indices("rows", rows), _indices("columns", columns), _of(values)
        parts = _native.csr_from_coordinates(height, width, first[0], second[0], third[0])
        return _from_parts(parts, third)

    @staticmethod
    def from_offsets(width: int, offsets: ArrayLike, columns: ArrayLike, values: ArrayLike) -> Csr:
        """Checks a matrix that is in CSR form already, such as SciPy's, and sorts its rows."""
        first, second = _indices("offsets", offsets), _indices("columns", columns)
        third = _of(values)
        width = _checks.integer("width", width)
        return _from_parts(_native.csr_from_offsets(width, first[0], second[0], third[0]), third)


def _of(values: ArrayLike) -> Borrowed:
    import numpy

    return borrow_numpy("values", numpy.asarray(values))


def _indices(name: str, given: ArrayLike) -> Borrowed:
    import numpy

    array = numpy.asarray(given)
    if array.ndim != 1 or (array.size > 0 and array.dtype.kind not in "iu"):
        raise InputError(f"{name} is {array.dtype}{list(array.shape)}, not a list of integers")
    return borrow_numpy(name, array.astype("int64"))


def _from_parts(parts: tuple[bytearray, bytearray, bytearray], values: Borrowed) -> Csr:
    import numpy

    dtypes: tuple[Any, ...] = ("int32", "int32", _dtypes.numpy_dtype(values[0][0]))
    return Csr(*map(numpy.frombuffer, parts, dtypes))
