"""The `gauntlet` command that the wheel holds, and the functions that run it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from gauntlet import _checks
from gauntlet._options import axes, axis_text
from gauntlet.errors import Error, InputError, MachineError, NotFoundError

PROGRAM = str(Path(__file__).with_name("bin") / "gauntlet")
_ERRORS_BY_EXIT_STATUS = {2: InputError, 3: MachineError}


def main() -> NoReturn:
    """Turns this process into the command."""
    # Python ignores these two, and a program that it starts would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(PROGRAM, ["gauntlet", *sys.argv[1:]])


def _flags(keywords: Mapping[str, Any]) -> list[str]:
    flags = []
    for name, value in keywords.items():
        flag = "--" + name.replace("_", "-")
        values = list(value) if isinstance(value, list | tuple) else [value]
        if value is None:
            continue
        if name in axes():
            flags.append(f"--set={name}={','.join(axis_text(name, each) for each in values)}")
        elif isinstance(value, bool):
            flags += [flag] if value else []
        elif isinstance(value, Mapping):
            flags += [f"{flag}={key}={each}" for key, each in value.items()]
        else:
            flags += [f"{flag}={each}" for each in values]
    return flags


def _run(command: str, model: _checks.Path, keywords: Mapping[str, Any]) -> dict[str, Any]:
    path = os.fsdecode(_checks.path("model", model))
    if not os.path.exists(path):
        raise NotFoundError(f"model: there is no {path}")
    # Inside a cell, the report of the check would take the place of the calling test's.
    environment = {name: value for name, value in os.environ.items() if name != "GAUNTLET_JUNIT"}
    ended = subprocess.run(
        [PROGRAM, command, "--json", *_flags(keywords), "--", path],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        env=environment,
        check=False,
    )
    if ended.returncode in (0, 1) and ended.stdout.strip():
        return json.loads(ended.stdout.decode(errors="replace"))
    message = ended.stderr.decode(errors="replace").strip().removeprefix("gauntlet: ")
    error = _ERRORS_BY_EXIT_STATUS.get(ended.returncode, Error)
    raise error(message or f"{command} ended with status {ended.returncode}")


def inspect(model: _checks.Path, *, dim: Mapping[str, int] | None = None) -> dict[str, Any]:
    """A model's inputs, outputs, operators and size, and all that is unsupported.

    Args:
        model: An .onnx file or a case folder.
        dim: Sizes of dimensions, for the inputs on which its nodes are tried.

    Returns:
        What `gauntlet inspect --json` prints.
    """
    return _run("inspect", model, {"dim": dim})


def check(model: _checks.Path, **flags: Any) -> dict[str, Any]:
    """Judges a model across the engine's axes. A cell that fails is a result, not an exception.

        gauntlet.check("case", gpu="cpu", quant=["none", "fp8-row"], require="logits:top1>=0.99")

    Args:
        model: An .onnx file, or a case folder with data sets.
        **flags: An axis with one value or a list, or any flag of `gauntlet check`, with
            underscores for hyphens. Results are stored only if `store` is given.

    Returns:
        What `gauntlet check --json` prints.
    """
    with tempfile.TemporaryDirectory() as folder:
        return _run("check", model, {"store": f"{folder}/results.db", **flags})
