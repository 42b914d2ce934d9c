"""An ONNX model, and how a graph's arguments and results meet it."""

from dataclasses import dataclass, field
from typing import Literal

import torch


@dataclass
class Input:
    name: str
    position: int
    """Among the graph's arguments."""
    dtype: torch.dtype
    form: Literal["tensor", "size", "number"] = "tensor"
    """A size n travels as the shape of an empty tensor, [max(n, 0), max(-n, 0), 0]. So the engine
    reads no memory for it, and treats it as a symbol. Any other number travels as a tensor."""
    order: tuple[int, ...] | None = None
    """The tensor's axes as the model takes them, which is as they lie in memory."""
    weight_shape: tuple[int, ...] | None = None
    """Set if it is shared as a weight."""
    must_be_weight: bool = False


@dataclass
class Output:
    shape: list[int | None]
    """As the model gives it, with None for a symbolic size."""
    device: torch.device
    order: tuple[int, ...] | None = None
    """Turns the model's axes into the tensor's."""
    destination: int | None = None
    """The position of the argument that it overwrites."""


@dataclass
class Program:
    contents: bytes = b""
    inputs: list[Input] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    sparse_inputs: list[str] = field(default_factory=list)
    layers: dict[str, str] = field(default_factory=dict)
    """The quantizers that the PyTorch program itself chose."""
    nodes: dict[str, str] = field(default_factory=dict)
    """The names of FX nodes, by those of the model's."""
    is_symbolic: bool = False
    is_all_fp32: bool = True
