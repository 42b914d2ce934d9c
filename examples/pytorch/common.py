"""What the five programs share: their flags, and the comparison with eager PyTorch."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import gauntlet.torch
import torch


@dataclass
class Setting:
    device: str = "cpu"
    is_full_size: bool = False
    options: dict[str, Any] = field(default_factory=dict)

    def build(self, architecture: Callable[[], Any], dtype: torch.dtype) -> Any:
        """With random weights, which are made on the device."""
        torch.manual_seed(0)
        torch.set_default_dtype(dtype)
        try:
            with torch.device(self.device):
                return architecture().eval()
        finally:
            torch.set_default_dtype(torch.float32)


def error_of(actual: torch.Tensor, expected: torch.Tensor) -> float:
    """The norm of the difference, over that of what is expected."""
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


def main(run: Callable[[Setting], dict[str, float]], description: str | None) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--full-size", action="store_true", help="needs a GPU")
    parser.add_argument("--set", action="append", default=[], metavar="AXIS=VALUE")
    flags = parser.parse_args()
    options = dict(text.partition("=")[::2] for text in flags.set)
    with gauntlet.torch.record() as recording:
        figures = run(Setting(flags.device, flags.full_size, options))
    counters = recording.counters
    figures |= {"compiles": counters.compiles, "captures": counters.captures}
    for name, value in (figures | {"fallbacks": len(recording.fallbacks)}).items():
        print(f"{name}: {value:.4g}")
