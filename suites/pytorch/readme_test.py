"""The README's Python runs as it is written, at the root of a checkout."""

import re
from pathlib import Path
from typing import Any

import gauntlet.torch
import torch


def test_the_readmes_python_runs() -> None:
    names: dict[str, Any] = {}
    torch.compiler.reset()
    with gauntlet.torch.record() as recording:
        for block in re.findall(r"(?ms)^```python\n(.*?)^```", Path("README.md").read_text()):
            exec(block, names)
    assert recording.fallbacks == []
    assert names["outputs"]["last_hidden_state"].shape == (1, 4, 32)
    torch.testing.assert_close(names["y"], names["module"](names["x"]))
