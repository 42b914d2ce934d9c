"""Checks of arguments, with messages that name them."""

import numbers
import operator
import os
from collections.abc import Iterable
from typing import Any

from gauntlet.errors import InputError

Path = str | os.PathLike[str]


def wrong_type(name: str, wanted: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {wanted}, not {type(value).__name__}")


def integer(name: str, value: Any, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise wrong_type(name, "an integer", value) from None
    if not least <= number <= most:
        raise InputError(f"{name} is {number}, and must be from {least} to {most}")
    return number


def real(name: str, value: object) -> float:
    if not isinstance(value, numbers.Real):
        raise wrong_type(name, "a number", value)
    return float(value)


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise wrong_type(name, "True or False", value)
    return value


def text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise wrong_type(name, "a string", value)
    return value.encode(errors="backslashreplace").decode()


def texts(name: str, value: object) -> list[str]:
    """One string stands for a list of it."""
    if isinstance(value, str):
        return [text(name, value)]
    if not isinstance(value, Iterable):
        raise wrong_type(name, "a list of strings", value)
    return [text(f"each of {name}", item) for item in value]


def path(name: str, value: object) -> bytes:
    if not isinstance(value, str | os.PathLike):
        raise wrong_type(name, "a path", value)
    encoded = os.fsencode(value)
    if b"\0" in encoded:
        raise InputError(f"{name} has a null character: {value!r}")
    return encoded
