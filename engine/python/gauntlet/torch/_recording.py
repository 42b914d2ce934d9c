"""What the back end has done, for those who ask."""

import contextlib
import dataclasses
from collections.abc import Iterator
from typing import NamedTuple

from gauntlet import _engine
from gauntlet._recipe import Recipe, recipe_of
from gauntlet._records import Counters, Report

_LEVELS = ("memory_bytes", "peak_memory_bytes")


class Fallback(NamedTuple):
    """Something that runs in PyTorch."""

    what: str
    """An operator, such as "aten.linalg_qr", or "gradients"."""
    reason: str
    place: str = ""
    """The file and line of its first use, if PyTorch knows them."""


class Recording:
    """What happened within `record()`.

    Attributes:
        graphs: How many graphs Dynamo gave to the back end.
        fallbacks: Each operator that a graph left to PyTorch.
        repeated_blocks: How many calls of modules needed no tracing, as they repeat an earlier one.
        translations: How many different operations went through PyTorch's ONNX exporter.
        cache_hits: How many such translations, and choices of `quant="auto"`, were found on disk.
    """

    def __init__(self) -> None:
        self.graphs = 0
        self.fallbacks: list[Fallback] = []
        self.repeated_blocks = 0
        self.translations = 0
        self.cache_hits = 0
        self._before: dict[_engine.Engine, Counters] = {}
        self._after: dict[_engine.Engine, Counters] = {}

    @property
    def counters(self) -> Counters:
        """What the engine counted meanwhile, summed over the models that were called."""
        totals = dataclasses.asdict(Counters())
        for engine, before in self._before.items():
            now = self._after.get(engine) or engine.counters
            for name in totals:
                totals[name] += getattr(now, name) - (name not in _LEVELS) * getattr(before, name)
        return Counters(**totals)

    @property
    def reports(self) -> list[Report]:
        """One for each of those models. A graph with no fallback is one model."""
        return [engine.report for engine in self._before]

    @property
    def recipes(self) -> list[Recipe]:
        """For each of them too: with `quant="auto"`, what its first call chose."""
        return [recipe_of(engine.compiled.quantization()) for engine in self._before]

    def _notice(self, engine: _engine.Engine) -> None:
        if engine not in self._before:
            self._before[engine] = engine.counters


recordings: list[Recording] = []


def count(name: str, amount: int = 1) -> None:
    for recording in recordings:
        setattr(recording, name, getattr(recording, name) + amount)


@contextlib.contextmanager
def record() -> Iterator[Recording]:
    """Records what is compiled and called in the block, on any thread.

    with gauntlet.torch.record() as recording:
        compiled(x)
    assert recording.counters.compiles == 1 and not recording.fallbacks
    """
    recording = Recording()
    recordings.append(recording)
    _engine.listeners.append(recording._notice)
    try:
        yield recording
    finally:
        _engine.listeners.remove(recording._notice)
        recordings.remove(recording)
        recording._after = {engine: engine.counters for engine in recording._before}
