"""The options of one graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch

from gauntlet._options import axis_text, native_options
from gauntlet.errors import InputError
from gauntlet.torch._disk_cache import DiskCache
from gauntlet.torch._fallbacks import Fallbacks

_MODES: dict[str | None, dict[str, str]] = {
    None: {},
    "default": {},
    "reduce-overhead": {"cudagraph": "on"},
    "max-autotune": {"autotune": "max", "cudagraph": "on"},
    "max-autotune-no-cudagraphs": {"autotune": "max", "cudagraph": "off"},
}
# A plan for each set of weights whose values it uses, such as each block of a ResNet.
_RECOMPILE_LIMIT = 256


@dataclass
class Settings:
    options: dict[str, Any]
    fallbacks: Fallbacks
    cache: DiskCache


def settings_of(
    mode: str | None, options: Mapping[str, Any] | None, is_fullgraph: bool, told: set[str]
) -> Settings:
    if mode not in _MODES:
        raise InputError(f"there is no mode {mode!r}; there are {', '.join(filter(None, _MODES))}")
    given = {name: value for name, value in (options or {}).items() if value is not None}
    checked = native_options(given)
    if "dimensions" in given:
        raise InputError("dimensions is not for torch.compile; use torch._dynamo.mark_dynamic")
    is_fullgraph |= axis_text("fullgraph", given.get("fullgraph", False)).lower() == "on"
    fallbacks = Fallbacks(is_fullgraph, told)
    return Settings(_MODES[mode] | given, fallbacks, DiskCache(checked.cache_directory))


def engine_options(options: Mapping[str, Any], device: torch.device) -> dict[str, Any]:
    """For a graph whose tensors are on `device`."""
    # Dynamo has chosen which sizes are symbolic, and PyTorch runs what depends on data.
    chosen: dict[str, Any] = {"recompile_limit": _RECOMPILE_LIMIT, **options, "fullgraph": True}
    if chosen.get("shapes", "auto") == "auto":
        chosen["shapes"] = "dynamic"
    if device.type == "cpu":
        return {"gpu": "cpu", "cpu_threads": torch.get_num_threads()} | chosen
    if chosen.setdefault("device", device.index) != device.index:
        raise InputError(f"the option device is {chosen['device']}, and the tensors on {device}")
    return chosen
