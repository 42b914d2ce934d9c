"""What a model says about itself."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class TensorInfo(NamedTuple):
    """An input or an output. A size is a number, a name, or None if the model says nothing."""

    name: str
    dtype: str | None
    shape: tuple[int | str | None, ...] | None


class Step(NamedTuple):
    """One step of a profiled call. `bytes` is the least that it must move."""

    origin: str
    path: str
    seconds: float
    flops: float
    bytes: float


@dataclass(frozen=True)
class Counters:
    """Totals over all calls of a model, at one moment."""

    calls: int = 0
    compiles: int = 0
    """Plans built."""
    plan_evictions: int = 0
    graph_breaks: int = 0
    kernel_compiles: int = 0
    kernel_cache_hits: int = 0
    """Kernels found on disk."""
    captures: int = 0
    graph_updates: int = 0
    """Captures that updated a CUDA graph in place."""
    replays: int = 0
    graph_evictions: int = 0
    memory_bytes: int = 0
    """Weights, arenas and workspaces held now, without the weights that PyTorch owns."""
    peak_memory_bytes: int = 0
    compile_seconds: float = 0


@dataclass(frozen=True)
class Report:
    """Where a model runs, and what the compiler made of it."""

    gpu: str
    evidence: Literal["ran", "emulated", "interpreted", "compiled"]
    device: str
    device_number: int
    """Among the visible GPUs; -1 if no real one runs the model."""
    driver: str
    libraries: dict[str, str]
    paths: tuple[str, ...]
    """The kinds of step in the plans, such as "cublaslt:f16"."""
    launched: tuple[str, ...]
    fallbacks: tuple[str, ...]
    """What took a slower way than was asked for, and why."""
    simulated: tuple[str, ...]
    """Number formats that the device does not have."""
    decisions: tuple[str, ...]
    """What each `auto` chose, and why."""
    recompiles: tuple[str, ...]
    graph_breaks: tuple[str, ...]
