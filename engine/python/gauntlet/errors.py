"""What Gauntlet raises. A model can still be used after any of these.

An argument of the wrong Python type raises a plain `TypeError`.
"""


class Error(Exception):
    """The base of Gauntlet's exceptions. Raised as such, it is a bug in the engine."""


class InputError(Error, ValueError):
    """A model, an option or an input is wrong. The message names it."""


class NotFoundError(InputError, FileNotFoundError):
    """A file is absent."""


class UnsupportedError(Error, NotImplementedError):
    """The input is valid, and the engine declines it."""


class MachineError(Error, RuntimeError):
    """The machine lacks something, such as a GPU or one of NVIDIA's libraries, or has failed."""


class OutOfMemoryError(MachineError, MemoryError):
    """The host or the GPU has no room."""


class FallbackWarning(UserWarning):
    """A part of a compiled PyTorch program runs in PyTorch."""


_BY_STATUS_CODE = {
    "DATA_LOSS": InputError,
    "FAILED_PRECONDITION": InputError,
    "INVALID_ARGUMENT": InputError,
    "NOT_FOUND": NotFoundError,
    "OUT_OF_RANGE": InputError,
    "PERMISSION_DENIED": MachineError,
    "RESOURCE_EXHAUSTED": OutOfMemoryError,
    "UNAVAILABLE": MachineError,
    "UNIMPLEMENTED": UnsupportedError,
}


def from_status(code: str, message: str) -> Error:
    """The exception for an error of the C++ API."""
    return _BY_STATUS_CODE.get(code, Error)(message)
