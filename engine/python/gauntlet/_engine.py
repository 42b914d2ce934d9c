"""A compiled model, with a context for each thread that is calling it."""

from collections.abc import Callable

from gauntlet import _native
from gauntlet._records import Counters, Report

# Each hears of every engine that is called. The pytest plug-in records their evidence so.
listeners: list[Callable[["Engine"], None]] = []


class Engine:
    def __init__(self, model: _native.Model, options: _native.Options) -> None:
        self.compiled = model.compile(options)
        self.device_number = self.report.device_number
        self._idle: list[_native.Context] = []

    @property
    def counters(self) -> Counters:
        return Counters(**self.compiled.counters())

    @property
    def report(self) -> Report:
        return Report(**self.compiled.report())

    def take_context(self) -> _native.Context:
        """The latest that was given back, which has the launches and graphs of the latest sizes."""
        for listener in listeners:
            listener(self)
        try:
            return self._idle.pop()
        except IndexError:
            return self.compiled.new_context()

    def give_back(self, context: _native.Context) -> None:
        self._idle.append(context)

    def synchronize(self) -> None:
        contexts = [self.take_context() for _ in range(len(self._idle))]
        try:
            for context in contexts:
                context.synchronize()
        finally:
            self._idle.extend(reversed(contexts))
