"""Gauntlet's engine: it compiles and runs ONNX models on the CPU and on NVIDIA GPUs.

    model = gauntlet.load("model.onnx", dtype="fp16")
    outputs = model(input_ids=ids, attention_mask=mask)

For a PyTorch program, use `torch.compile(module, backend="gauntlet")`, and see `gauntlet.torch`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gauntlet._command import check, inspect
from gauntlet._csr import Csr
from gauntlet._model import Model, load
from gauntlet._options import Options, axes
from gauntlet._quantizer import Quantizer
from gauntlet._recipe import Recipe
from gauntlet._records import Counters, Report, Step, TensorInfo
from gauntlet._state import State
from gauntlet._version import __version__
from gauntlet.errors import (
    Error,
    FallbackWarning,
    InputError,
    MachineError,
    NotFoundError,
    OutOfMemoryError,
    UnsupportedError,
)

if TYPE_CHECKING:
    from gauntlet import torch as torch

__all__ = [
    "Counters",
    "Csr",
    "Error",
    "FallbackWarning",
    "InputError",
    "MachineError",
    "Model",
    "NotFoundError",
    "Options",
    "OutOfMemoryError",
    "Quantizer",
    "Recipe",
    "Report",
    "State",
    "Step",
    "TensorInfo",
    "UnsupportedError",
    "__version__",
    "axes",
    "check",
    "inspect",
    "load",
]


def __getattr__(name: str) -> Any:
    # PyTorch is optional, and slow to import.
    if name == "torch":
        return import_module("gauntlet.torch")
    raise AttributeError(f"module 'gauntlet' has no attribute {name!r}")
