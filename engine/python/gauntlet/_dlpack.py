"""The arrays of other libraries, such as CuPy and JAX, as arguments."""

import math
import sys
from typing import Any

import numpy

from gauntlet import _dtypes, _native
from gauntlet._arrays import Borrowed, NumpyKind, borrow_numpy, check_device
from gauntlet.errors import InputError, UnsupportedError

# DLPack's kinds of device.
_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13


class DlpackKind(NumpyKind):
    """Outputs go to the library's `from_dlpack`. Without one, those on the host stay NumPy's."""

    is_stream_ordered = False

    def __init__(self, example: Any, device: tuple[int, int]) -> None:
        self.device = device
        self.on_device = device[0] == _CUDA
        self.rank = 3 if self.on_device else 1
        library = sys.modules.get(type(example).__module__.partition(".")[0])
        if hasattr(example, "__array_namespace__"):
            library = example.__array_namespace__()
        self.from_dlpack = getattr(library, "from_dlpack", None)

    def allocate(self, context: _native.Context, dtype: int, shape: list[int]) -> tuple[Any, int]:
        if not self.on_device and self.from_dlpack is None:
            return super().allocate(context, dtype, shape)
        if dtype not in _dtypes.DLPACK_TYPES:
            raise UnsupportedError(f"an output is {_dtypes.NAMES[dtype]}, which DLPack lacks")
        if self.on_device:
            memory = context.allocate(dtype, shape)
            address = memory.address
        else:
            memory, address = super().allocate(context, dtype, shape)
        code = _dtypes.DLPACK_TYPES[dtype]
        return _native.export_dlpack(code, shape, address, self.device, memory), address

    def finish(self, output: Any) -> Any:
        if self.from_dlpack is not None:
            return self.from_dlpack(output)
        return output if self.on_device else super().finish(output)


def _is_contiguous(shape: list[int], strides: list[int]) -> bool:
    return 0 in shape or all(
        size == 1 or stride == math.prod(shape[axis + 1 :])
        for axis, (size, stride) in enumerate(zip(shape, strides, strict=True))
    )


def borrow(name: str, array: Any, device_number: int, context: _native.Context) -> Borrowed:
    try:
        device_type, number = map(int, array.__dlpack_device__())
        borrowed = _native.Borrow(array)
    except Exception as error:
        raise InputError(f"{name} could not be read through DLPack") from error
    if device_type not in (_CPU, _CUDA, _PINNED, _MANAGED):
        raise InputError(f"{name} is on a device of DLPack's kind {device_type}, not CPU or CUDA")
    on_device = device_type in (_CUDA, _MANAGED)
    if on_device:
        check_device(name, number, device_number)
    kind = DlpackKind(array, (_CUDA, number) if on_device else (_CPU, 0))
    code, shape, strides, address = borrowed.describe()
    dtype = _dtypes.NUMBERS_OF_DLPACK.get(code)
    if dtype is None:
        raise InputError(f"{name} has DLPack's element type {code}, which the engine lacks")
    width = code[1] // 8
    if _is_contiguous(shape, strides) and address % width == 0:
        return (dtype, shape, address, on_device), borrowed, kind

    # The bytes from the lowest element to the highest come to the host, and are gathered there.
    reaches = [(size - 1) * stride * width for size, stride in zip(shape, strides, strict=True)]
    below = -sum(reach for reach in reaches if reach < 0)
    span = [sum(map(abs, reaches)) + width]
    memory = context.download((_dtypes.NUMBERS["uint8"], span, address - below, on_device))
    steps = [stride * width for stride in strides]
    view = numpy.ndarray(shape, _dtypes.numpy_dtype(dtype), memory, below, steps)
    ref, owner, _ = borrow_numpy(name, view)
    return ref, owner, kind
