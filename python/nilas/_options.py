"""Checks the arguments of `connect` and `register`, and gives them the form that the engine takes."""

import os
import re
import sys
from collections.abc import Mapping
from fractions import Fraction

Properties = Mapping[str, str | int | float | bool]

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])I?)?B?", re.IGNORECASE | re.ASCII)


def count(name: str, value: object) -> int:
    """`value`, if it is a positive integer."""
    if not isinstance(value, int) or isinstance(value, bool):
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if not 0 < value <= sys.maxsize:
        raise ValueError(f"{name} must be above zero and at most {sys.maxsize}, not {value}")
    return value


def size(name: str, value: int | str) -> int:
    """Bytes, from a number or from text such as `512M`, where each unit is 1024 times the last."""
    if not isinstance(value, str):
        return count(name, value)
    match = _SIZE.fullmatch(value.strip())
    if match is None:
        raise ValueError(f"{name} must be a size such as '512M' or '2G', not {value!r}")
    power = "KMGT".index(match[2].upper()) + 1 if match[2] else 0
    return count(name, int(Fraction(match[1]) * 1024**power))


def path(value: str | os.PathLike[str]) -> str:
    """The text of a path or URL."""
    return os.fsdecode(value)


def properties(name: str, given: Properties) -> dict[str, str]:
    """Properties as text. An error names the key and never the value, which may be a secret."""
    if not isinstance(given, Mapping):
        raise TypeError(f"{name} must be a mapping of properties, not {type(given).__name__}")
    for key, value in given.items():
        if not isinstance(key, str) or not isinstance(value, str | int | float):
            raise TypeError(f"{name}: the property {key!r} must be named by a str, and be a str, number or bool")
    return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in given.items()}
