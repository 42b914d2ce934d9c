"""What a peer is asked to do, and its line to the process that keeps timed sections apart."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch_models import randomize


class Job:
    def __init__(self, path: Path, requests: TextIO) -> None:
        fields = json.loads(path.read_text())
        self.folder = Path(fields["folder"])
        self.device: str = fields["device"]
        self.small: bool = fields["small"]
        self.seconds: float = fields["seconds"]
        self.recipe: list[str] = fields["recipe"]
        self.sizes: dict[str, int] = fields["sizes"]
        self.threads: int = fields["threads"]
        self._gauntlet: dict[str, Any] = fields["gauntlet"]
        self._requests = requests

    def run(self, peer: Callable[["Job"], None]) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            sys.exit(f"PyTorch {torch.__version__} finds no GPU")
        torch.manual_seed(0)
        self.report(libraries=f"torch {torch.__version__}")
        with torch.no_grad():
            peer(self)
        self.report(cudagraph_skips=counters["inductor"]["cudagraph_skips"])
        self._ask("done")

    def gauntlet_figure(self, name: str) -> Any:
        """For the work that Gauntlet chose, which the peer must repeat."""
        if name not in self._gauntlet:
            sys.exit(f"Gauntlet's side gave no {name} to repeat")
        return self._gauntlet[name]

    def report(self, **figures: float | str) -> None:
        self._ask("report", figures)

    def running_clock(self) -> float:
        """Seconds, less those for which this process was stopped."""
        self.synchronize()
        return self._ask("clock")

    @contextmanager
    def alone(self) -> Iterator[None]:
        self.synchronize()
        self._ask("alone")
        yield
        self._ask("shared")

    def synchronize(self) -> None:
        if self.device == "cuda":
            torch.cuda.synchronize()

    def build(self, architecture: Callable[[], nn.Module], dtype: torch.dtype) -> Any:
        """With random weights that are made on the device."""
        torch.set_default_dtype(dtype)
        with torch.device(self.device):
            model = architecture()
        torch.set_default_dtype(torch.float32)
        randomize(model)
        return model.eval()

    def compile_options(self, mode: str = "default") -> dict[str, Any]:
        """A small run traces as a real one does, but generates no code."""
        return {"dynamic": False} | ({"backend": "aot_eager"} if self.small else {"mode": mode})

    def _ask(self, request: str, figures: dict[str, float | str] | None = None) -> float:
        print(json.dumps([request, figures or {}]), file=self._requests, flush=True)
        return float(sys.stdin.readline())
