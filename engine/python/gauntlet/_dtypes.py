"""Element types. The engine knows each by ONNX's number, and Python by NumPy's name."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy

# The name, ONNX's number, and DLPack's code and bits. PyTorch and ml_dtypes use the same names.
_TABLE = (
    ("float32", 1, (2, 32)),
    ("uint8", 2, (1, 8)),
    ("int8", 3, (0, 8)),
    ("uint16", 4, (1, 16)),
    ("int16", 5, (0, 16)),
    ("int32", 6, (0, 32)),
    ("int64", 7, (0, 64)),
    ("bool", 9, (6, 8)),
    ("float16", 10, (2, 16)),
    ("float64", 11, (2, 64)),
    ("uint32", 12, (1, 32)),
    ("uint64", 13, (1, 64)),
    ("bfloat16", 16, (4, 16)),
    ("float8_e4m3fn", 17, (10, 8)),
    ("float8_e4m3fnuz", 18, (11, 8)),
    ("float8_e5m2", 19, (12, 8)),
    ("float8_e5m2fnuz", 20, (13, 8)),
    ("uint4", 21, None),
    ("int4", 22, None),
    ("float4_e2m1fn", 23, None),
    ("float8_e8m0fnu", 24, (14, 8)),
    ("uint2", 25, None),
    ("int2", 26, None),
)
NAMES = {number: name for name, number, _ in _TABLE}
NUMBERS = {name: number for name, number, _ in _TABLE}
DLPACK_TYPES = {number: code for _, number, code in _TABLE if code is not None}
NUMBERS_OF_DLPACK = {(*code, 1): number for number, code in DLPACK_TYPES.items()}
# The engine extends their sign to the whole byte, and ml_dtypes does not.
NARROW_SIGNED = frozenset({NUMBERS["int4"], NUMBERS["int2"]})


@functools.cache
def numpy_dtype(number: int) -> numpy.dtype[Any]:
    import numpy

    name = NAMES[number]
    if hasattr(numpy, name) or name == "bool":
        return numpy.dtype(name)
    import ml_dtypes

    return numpy.dtype(getattr(ml_dtypes, name))


@functools.cache
def number_of_numpy(dtype: numpy.dtype[Any]) -> int | None:
    return NUMBERS.get(dtype.name)
