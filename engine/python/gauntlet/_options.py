"""From keyword arguments to the engine's options."""

import difflib
import functools
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from gauntlet import _checks, _native
from gauntlet._quantizer import Quantizer
from gauntlet._recipe import Recipe, apply_recipe
from gauntlet.errors import InputError


class Options(TypedDict, total=False):
    """The keywords of `load`, and the `options` of `torch.compile`. None means the default.

    The first ten are the axes of the matrix, whose values `axes()` lists. The rest are the fields
    of the C++ API's `Options`.
    """

    gpu: str | None
    dtype: Any
    shapes: str | None
    quant: str | Quantizer | None
    sparse: str | None
    cudagraph: str | bool | None
    fusion: str | bool | None
    autotune: str | bool | None
    layout: str | None
    fullgraph: str | bool | None

    include: Sequence[str] | None
    exclude: Sequence[str] | None
    keep_fp32: Sequence[str] | None
    error_budget: float | None
    recipe: Recipe | Mapping[str, Quantizer | str] | _checks.Path | None

    dimensions: Mapping[str, Literal["static", "dynamic"] | tuple[int, int]] | None
    recompile_limit: int | None
    fail_at_recompile_limit: bool | None
    graph_cache_size: int | None

    device: int | None
    cpu_threads: int | None
    cache_directory: _checks.Path | None
    emulate: bool | None
    compile_only: bool | None
    interpret: bool | None
    interpret_budget: float | None

    poison_buffers: bool | None
    verify_passes: bool | None
    disabled_passes: Sequence[str] | None
    dump_directory: _checks.Path | None


def axes() -> dict[str, list[str]]:
    """The values of each axis. The first is the default, but for `gpu`."""
    return _native.axes()


def _folder(name: str, value: object) -> str:
    return _checks.text(name, os.fsdecode(_checks.path(name, value)))


def _integer_from(least: int) -> Callable[[str, Any], int]:
    return functools.partial(_checks.integer, least=least, most=2**31 - 1)


def _budget(name: str, value: object) -> float:
    number = _checks.real(name, value)
    if not number >= 0:
        raise InputError(f"{name} is {number}, and must be 0 or more")
    return number


_AXES = frozenset(axes())
_FIELDS: dict[str, Callable[[str, Any], object]] = {
    **dict.fromkeys(("include", "exclude", "keep_fp32", "disabled_passes"), _checks.texts),
    "error_budget": _budget,
    "interpret_budget": _checks.real,
    **dict.fromkeys(("cache_directory", "dump_directory"), _folder),
    **dict.fromkeys(("recompile_limit", "graph_cache_size"), _integer_from(1)),
    "device": _integer_from(-1),
    "cpu_threads": _integer_from(0),
    **dict.fromkeys(("emulate", "compile_only", "interpret"), _checks.flag),
    **dict.fromkeys(("fail_at_recompile_limit", "poison_buffers", "verify_passes"), _checks.flag),
}
_PRECISIONS = {"float32": "fp32", "float16": "fp16", "bfloat16": "bf16"}


def default_cache_directory() -> str:
    """The one that the command uses."""
    for variable, below in (
        ("GAUNTLET_CACHE", ""),
        ("XDG_CACHE_HOME", "/gauntlet"),
        ("HOME", "/.cache/gauntlet"),
    ):
        if folder := os.environ.get(variable):
            return f"{folder}{below}/engine"
    return ""


def axis_text(axis: str, value: object) -> str:
    """The value as `--set` spells it."""
    if isinstance(value, str | Quantizer):
        return _checks.text(axis, str(value))
    if isinstance(value, bool) and axis in ("cudagraph", "fusion", "autotune", "fullgraph"):
        return "off" if not value else "max" if axis == "autotune" else "on"
    # torch.float16, numpy.float16 and numpy.dtype("float16").
    name = getattr(value, "__name__", str(value)).removeprefix("torch.")
    if axis == "dtype" and name in _PRECISIONS:
        return _PRECISIONS[name]
    raise _checks.wrong_type(axis, "a string", value)


def _mark(options: _native.Options, dimensions: object) -> None:
    if not isinstance(dimensions, Mapping):
        raise _checks.wrong_type("dimensions", "a dict", dimensions)
    for key, rule in dimensions.items():
        name, place = _checks.text("each key of dimensions", key), f"dimensions[{key!r}]"
        if isinstance(rule, str) and rule in ("static", "dynamic"):
            options.mark(name, rule == "dynamic", 0, 2**63 - 1)
        elif isinstance(rule, tuple | list) and len(rule) == 2:
            least, most = (_checks.integer(place, bound) for bound in rule)
            options.mark(name, True, least, most)
        else:
            raise InputError(f"{place} is {rule!r}, and must be 'static', 'dynamic' or (min, max)")


def _use_recipe(options: _native.Options, recipe: Any) -> None:
    if isinstance(recipe, Mapping):
        recipe = Recipe(recipe)
    if isinstance(recipe, Recipe):
        apply_recipe(recipe, options)
    else:
        options.apply_recipe(_checks.path("recipe", recipe))


def _use_allocator_of_torch(options: _native.Options) -> None:
    torch = sys.modules.get("torch")
    if torch is not None and torch.version.cuda is not None:
        # Freeing must run no Python code: a garbage collection there could deadlock.
        options.set_allocator(
            torch.cuda.caching_allocator_alloc, torch._C._cuda_cudaCachingAllocator_raw_delete
        )


def native_options(given: Mapping[str, Any]) -> _native.Options:
    options = _native.Options()
    options.cache_directory = default_cache_directory()
    for name, value in given.items():
        if name not in Options.__annotations__:
            close = difflib.get_close_matches(str(name), Options.__annotations__, n=1)
            hint = f"did you mean {close[0]!r}?" if close else "see help(gauntlet.Options)"
            raise TypeError(f"there is no option {name!r}; {hint}")
        if value is None:
            continue
        if name in _AXES:
            try:
                options.set(name, axis_text(name, value))
            except InputError as error:
                raise InputError(f"{name}={value!r}: {error}") from None
        elif name in _FIELDS:
            setattr(options, name, _FIELDS[name](name, value))
        elif name == "dimensions":
            _mark(options, value)
    if given.get("recipe") is not None:
        _use_recipe(options, given["recipe"])
    _use_allocator_of_torch(options)
    return options
