"""The arrays of one call, as the engine takes them, and outputs of the same kind."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from gauntlet import _dtypes, _native
from gauntlet.errors import InputError

if TYPE_CHECKING:
    from gauntlet._native import Ref, Type


class NumpyKind:
    """NumPy arrays, and the base of the other kinds. It says how a call's outputs are made."""

    # With inputs of several kinds, the outputs are of the one that ranks highest.
    rank = 0
    on_device = False
    # Whether the caller's library orders its own work after the call's.
    is_stream_ordered = True
    # A quicker way for later calls, if their inputs are all of this library.
    direct: _native.TensorCalls | None = None

    def stream(self) -> tuple[int, bool]:
        """The stream to run on, and whether it is being captured."""
        return 0, False

    def allocate(self, context: _native.Context, dtype: int, shape: list[int]) -> tuple[Any, int]:
        """An output, and its address."""
        import numpy

        array = numpy.empty(shape, _dtypes.numpy_dtype(dtype))
        return array, _native.address_of(array)

    def finish(self, output: Any) -> Any:
        """What the caller gets, once the call has filled `output`."""
        if _dtypes.number_of_numpy(output.dtype) in _dtypes.NARROW_SIGNED:
            return output.view("int8").astype(output.dtype)
        return output


NUMPY = NumpyKind()
# What the engine reads, the object that keeps that memory alive, and the array's kind.
Borrowed = tuple["Ref", object, NumpyKind]


def borrow_numpy(name: str, array: Any) -> Borrowed:
    dtype = _dtypes.number_of_numpy(array.dtype)
    if dtype is None:
        raise InputError(f"{name} has the element type {array.dtype}, which the engine lacks")
    flags = array.flags
    if dtype in _dtypes.NARROW_SIGNED:
        array = array.astype("int8", order="C")
    elif not (flags.c_contiguous and flags.aligned and array.dtype.isnative):
        array = array.astype(array.dtype.newbyteorder("="), order="C")
    return (dtype, array.shape, _native.address_of(array), False), array, NUMPY


def check_device(name: str, number: int, of_model: int) -> None:
    if number == of_model:
        return
    if of_model < 0:
        raise InputError(f"{name} is on GPU {number}, and the model runs on no real GPU")
    raise InputError(
        f"{name} is on GPU {number}, and the model on GPU {of_model}; load it with device={number}"
    )


class Arguments:
    """The inputs of one call. It keeps their memory alive."""

    __slots__ = ("_context", "_device", "_owners", "kind", "outputs", "refs")

    def __init__(self, context: _native.Context, device_number: int) -> None:
        self._context = context
        self._device = device_number
        self._owners: list[object] = []
        self.refs: list[Ref] = []
        self.outputs: list[Any] = []
        self.kind = NUMPY

    def add(self, name: str, value: Any) -> None:
        """`name` stands for the value in messages."""
        borrow = _BORROWERS.get(type(value)) or _find_borrower(name, value)
        ref, owner, kind = borrow(name, value, self._device, self._context)
        self.refs.append(ref)
        self._owners.append(owner)
        if kind.rank > self.kind.rank:
            self.kind = kind

    def allocate(self, types: list[Type]) -> list[int]:
        addresses = []
        for dtype, shape in types:
            output, address = self.kind.allocate(self._context, dtype, shape)
            self.outputs.append(output)
            addresses.append(address)
        return addresses


_BORROWERS: dict[type, Any] = {}


def _find_borrower(name: str, value: object) -> Any:
    import numpy

    torch = sys.modules.get("torch")
    borrow: Any
    if isinstance(value, numpy.ma.MaskedArray):
        raise TypeError(f"{name} is a masked array; give its filled() or its data")
    if isinstance(value, numpy.ndarray | numpy.generic):

        def borrow(name: str, array: object, *_: object) -> Borrowed:
            return borrow_numpy(name, numpy.asarray(array))

    elif torch is not None and isinstance(value, torch.Tensor):
        from gauntlet._torch_tensors import borrow
    elif hasattr(value, "__dlpack__") and hasattr(value, "__dlpack_device__"):
        from gauntlet._dlpack import borrow
    else:
        raise TypeError(
            f"{name} must be a NumPy array or a DLPack tensor, not {type(value).__name__}"
        )
    _BORROWERS[type(value)] = borrow
    return borrow
