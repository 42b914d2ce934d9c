"""PyTorch's tensors as arguments. `DIRECT` takes the usual ones, and `borrow` takes any."""

import functools
from typing import Any

import torch

from gauntlet import _dtypes, _native
from gauntlet._arrays import Borrowed, NumpyKind, check_device
from gauntlet.errors import InputError, UnsupportedError

TORCH_DTYPES = {
    number: getattr(torch, _dtypes.NAMES[number])
    for number in _dtypes.DLPACK_TYPES
    if hasattr(torch, _dtypes.NAMES[number])
}
NUMBERS = {dtype: number for number, dtype in TORCH_DTYPES.items()}


@functools.cache
def _keywords_of_empty(dtype: int, index: int) -> dict[str, Any]:
    if dtype not in TORCH_DTYPES:
        raise UnsupportedError(f"an output is {_dtypes.NAMES[dtype]}, which PyTorch lacks")
    device = torch.device("cuda", index) if index >= 0 else torch.device("cpu")
    return {"dtype": TORCH_DTYPES[dtype], "device": device}


DIRECT = _native.TensorCalls(
    getattr(torch.Tensor, "__dlpack_c_exchange_api__", None),
    [torch.Tensor, torch.nn.Parameter],
    {_dtypes.DLPACK_TYPES[number]: number for number in TORCH_DTYPES},
    torch.Tensor.is_neg,
    torch.cuda.is_current_stream_capturing,
    torch.empty,
    _keywords_of_empty,
)


class TorchKind(NumpyKind):
    direct = DIRECT

    def __init__(self, index: int) -> None:
        self.index = index
        self.on_device = index >= 0
        self.rank = 4 if self.on_device else 2

    def stream(self) -> tuple[int, bool]:
        if not self.on_device:
            return 0, False
        stream = torch._C._cuda_getCurrentRawStream(self.index)
        # The default stream cannot be captured.
        return stream, stream != 0 and torch._C._cuda_isCurrentStreamCapturing()

    def allocate(self, context: _native.Context, dtype: int, shape: list[int]) -> tuple[Any, int]:
        tensor = torch.empty(shape, **_keywords_of_empty(dtype, self.index))
        return tensor, tensor.data_ptr()

    def finish(self, output: Any) -> Any:
        return output


kind_on = functools.cache(TorchKind)


def borrow(name: str, tensor: torch.Tensor, device_number: int, _context: object) -> Borrowed:
    if type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__:
        raise InputError(f"{name} is a {type(tensor).__name__}, which has no memory to use")
    dtype = NUMBERS.get(tensor.dtype)
    if dtype is None:
        raise InputError(f"{name} has the element type {tensor.dtype}, which the engine lacks")
    if tensor.layout is not torch.strided or tensor.is_nested:
        raise InputError(f"{name} is a sparse or nested tensor, and must be a dense one")
    index = tensor.get_device()
    if not (tensor.is_cuda or tensor.is_cpu):
        raise InputError(f"{name} is on {tensor.device}, and must be on the CPU or a CUDA device")
    if index not in (device_number, -1):
        check_device(name, index, device_number)
    if not tensor.is_contiguous() or tensor.is_neg():
        tensor = tensor.detach().resolve_neg().contiguous()
    try:
        return (dtype, tensor.shape, tensor.data_ptr(), index >= 0), tensor, kind_on(index)
    except RuntimeError as error:
        raise InputError(f"{name} has no memory to use: {error}") from None
