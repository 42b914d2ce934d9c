"""The fixture `gauntlet_options`. pytest finds it through the wheel's entry point."""

import os
from collections.abc import Iterator
from typing import Any

import pytest

from gauntlet import _engine
from gauntlet._options import axes
from gauntlet._records import Report

_WEAKEST_FIRST = ("compiled", "interpreted", "emulated", "ran")


def _options_of_cell() -> dict[str, Any]:
    cell = {axis: os.environ.get(f"GAUNTLET_{axis.upper()}") for axis in axes()}
    options: dict[str, Any] = {axis: value for axis, value in cell.items() if value}
    if os.environ.get("GAUNTLET_EMULATE") == "1":
        options["emulate"] = True
    elif os.environ.get("GAUNTLET_INTERPRET") == "1":
        options["interpret"] = True
    elif os.environ.get("GAUNTLET_EVIDENCE") == "compiled":
        options["compile_only"] = True
    return options


def _properties_of(reports: list[Report]) -> dict[str, str]:
    libraries = {
        f"{name} {version}" for each in reports for name, version in each.libraries.items()
    }
    return {
        "evidence": min((each.evidence for each in reports), key=_WEAKEST_FIRST.index),
        "device": reports[0].device,
        "driver": reports[0].driver,
        "libraries": ", ".join(sorted(libraries)),
        "kernels": ", ".join(sorted({path for each in reports for path in each.paths})),
        "fallbacks": "; ".join(sorted({note for each in reports for note in each.fallbacks})),
        "simulated": ", ".join(sorted({name for each in reports for name in each.simulated})),
    }


@pytest.fixture
def gauntlet_options(request: pytest.FixtureRequest) -> Iterator[dict[str, Any]]:
    """The options of the cell that this test runs in, or none outside `gauntlet run`.

    Give them to `gauntlet.load(path, **gauntlet_options)`, or as the `options` of `torch.compile`.
    The test's result then names the device that its models used, and their paths and fallbacks.
    """
    options = _options_of_cell()
    gpu = options.get("gpu", "").lower()
    used: dict[_engine.Engine, None] = {}
    _engine.listeners.append(used.setdefault)
    yield options
    _engine.listeners.remove(used.setdefault)
    reports = [engine.report for engine in used]
    # A test may also run a model on the CPU, to compare with.
    reports = [report for report in reports if report.gpu == gpu] or reports
    for name, value in _properties_of(reports).items() if reports else ():
        if value:
            request.node.user_properties.append((f"gauntlet.{name}", value))
