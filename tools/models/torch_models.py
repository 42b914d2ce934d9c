"""A PyTorch model as the exporters and the benchmarks' peers both call it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

Shape = tuple[int, ...]
Axes = dict[str, str]  # tensor name -> its leading axes, as in "batch _ height" (_ is fixed)


@dataclass
class Recipe:
    """A PyTorch model and how to call it with plain tensors."""

    model: nn.Module
    call: Callable[..., Any]  # (model, *inputs) -> a tensor or a sequence of tensors
    inputs: Axes
    outputs: Axes
    make_inputs: Callable[..., Sequence[Tensor]]  # (*shape) -> random inputs
    trace_shape: Shape
    translations: dict[Any, Callable[..., Any]] = field(default_factory=dict)


class Flat(nn.Module):
    """Gives a recipe's model the tensors-in, tuple-out signature that the exporters want."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.model, self.call = recipe.model, recipe.call
        self.eval()

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        result = self.call(self.model, *inputs)
        return (result,) if isinstance(result, Tensor) else tuple(result)


@torch.no_grad()
def randomize(model: nn.Module) -> None:
    """Overwrite every parameter, so that no zero-initialised layer hides a branch."""
    for module in model.modules():
        kind = type(module).__name__
        if isinstance(module, nn.modules.batchnorm._BatchNorm) and module.track_running_stats:
            module.get_buffer("running_mean").normal_(0, 0.2)
            module.get_buffer("running_var").uniform_(0.5, 1.5)
        for name, parameter in module.named_parameters(recurse=False):
            if isinstance(module, nn.Embedding):
                parameter.normal_(0, 0.5)
            elif "Norm" in kind and name == "weight":
                parameter.normal_(1, 0.1)
            elif parameter.ndim >= 2 and "weight" in name:
                # GPT-2's linear layer, Conv1D, is stored as [in, out].
                fan_in = parameter.shape[0] if kind == "Conv1D" else parameter[0].numel()
                parameter.normal_(0, fan_in**-0.5)
            else:
                parameter.normal_(0, 0.1)
