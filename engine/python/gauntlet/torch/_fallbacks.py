"""Telling the user what runs in PyTorch."""

import re
import warnings
from collections.abc import Iterable

import torch
from torch import fx

from gauntlet.errors import FallbackWarning, UnsupportedError
from gauntlet.torch._recording import Fallback, recordings


def fallback_of(node: fx.Node, reason: str) -> Fallback:
    target = node.target
    # Tracing wraps an operator that has an effect, or that writes to its arguments.
    if isinstance(target, torch._ops.HigherOrderOperator):
        target = next((each for each in node.args if hasattr(each, "overloadpacket")), target)
    name = str(getattr(target, "overloadpacket", getattr(target, "__name__", target)))
    frames = re.findall(r'File "(.*)", line (\d+)', node.meta.get("stack_trace") or "")
    place = ":".join(frames[-1]) if frames else ""
    return Fallback(name, reason, place)


class Fallbacks:
    """Those of one graph. `told` is shared by all graphs of one `torch.compile`."""

    def __init__(self, is_error: bool, told: set[str]) -> None:
        self._is_error = is_error
        self._told = told

    def report(self, fallbacks: Iterable[Fallback], *, is_asked_for: bool = False) -> None:
        distinct: dict[str, Fallback] = {}
        for fallback in fallbacks:
            distinct.setdefault(fallback.what, fallback)
        if distinct and self._is_error and not is_asked_for:
            raise UnsupportedError(
                f"fullgraph=True, and Gauntlet cannot compile {_listed(distinct.values())}"
            )
        for recording in recordings:
            recording.fallbacks += distinct.values()
        if untold := [fallback for what, fallback in distinct.items() if what not in self._told]:
            self._told.update(distinct)
            message = f"Gauntlet leaves to PyTorch: {_listed(untold)}"
            warnings.warn(message, FallbackWarning, stacklevel=1)


def _listed(fallbacks: Iterable[Fallback]) -> str:
    return "; ".join(
        f"{what}{f' at {place}' if place else ''} ({reason})" for what, reason, place in fallbacks
    )
