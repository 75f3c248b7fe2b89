"""Chooses an Arrow type for each parameter. A value is bound exactly, or refused.

The work goes a column at a time, as the items of a list must share one type.
"""

import datetime as dt
import uuid
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from nilas._libraries import is_a
from nilas._native import Column

MAX_DEPTH = 32
MAX_DIGITS = 38
INT64, UINT64 = range(-(2**63), 2**63), range(2**64)
EPOCH = dt.datetime(1970, 1, 1)

# In the order in which they are tried: a bool is also an int.
_KINDS: list[tuple[str, type | tuple[type, ...]]] = [
    ("bool", bool),
    ("number", (int, float, Decimal)),
    ("text", str),
    ("bytes", bytes),
    ("date", dt.date),
    ("time", dt.time),
    ("list", list),
    ("dict", Mapping),
]


@dataclass(frozen=True)
class _Nanoseconds:
    """A moment or a span, which NumPy and pandas hold more finely than Python does."""

    kind: str
    count: int


def bind(parameters: Sequence[object]) -> list[Column]:
    """An array of one value for each parameter."""
    if isinstance(parameters, str | bytes | bytearray) or not isinstance(parameters, Sequence):
        raise TypeError(f"parameters must be a list or tuple, not {type(parameters).__name__}")
    bound = []
    for number, value in enumerate(parameters, 1):
        try:
            bound.append(_column([value], 0))
        except TypeError as error:
            raise TypeError(f"parameter {number}: {error}") from None
        except (ValueError, OverflowError) as error:
            raise ValueError(f"parameter {number}: {error}") from None
    return bound


def _column(given: list[Any], depth: int) -> Column:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
    values = [_plain(value) for value in given]
    present = [value for value in values if value is not None]
    kinds = sorted({_kind(value) for value in present})
    if len(kinds) > 1:
        raise TypeError(f"the items of a list must have one type, but it mixes {' and '.join(kinds)}")

    def flat(arrow_type: str, convert: Callable[[Any], object] = lambda value: value) -> Column:
        return Column.flat(arrow_type, [None if value is None else convert(value) for value in values])

    match kinds[0] if kinds else None:
        case None:
            return flat("Null")
        case "bool":
            return flat("Boolean")
        case "number":
            return flat(*_number_type(present))
        case "text":
            return flat("Utf8")
        case "bytes":
            return flat("Binary")
        case "date":
            return flat("Date32", lambda day: (day - EPOCH.date()).days)
        case "time":
            return flat("Time64(Microsecond)", _time_of_day)
        case "list":
            items = _column([item for value in present for item in value], depth + 1)
            return Column.lists([None if value is None else len(value) for value in values], items)
        case "dict":
            names = _field_names(present)
            fields = [
                _column([None if value is None else value[name] for value in values], depth + 1) for name in names
            ]
            return Column.structs([value is not None for value in values], list(zip(names, fields, strict=True)))
        case kind:
            unit, step = ("Nanosecond", 1) if any(value.count % 1000 for value in present) else ("Microsecond", 1000)
            types = {"datetime": "Timestamp({}, None)", "aware datetime": 'Timestamp({}, Some("+00:00"))'}
            return flat(types.get(kind, "Duration({})").format(unit), lambda value: value.count // step)


def _plain(value: Any) -> Any:
    """`value` as one of the few classes that `_kind` knows."""
    if value is None or type(value) in (int, float, str):
        return value
    if is_a(value, "pandas.api.typing", "NAType") or is_a(value, "pandas.api.typing", "NaTType"):
        return None
    if is_a(value, "pyarrow", "Scalar"):
        return _plain(value.as_py())
    if is_a(value, "numpy", "datetime64") or is_a(value, "numpy", "timedelta64"):
        return _numpy_time(value)
    if is_a(value, "numpy", "generic"):
        return value.item()
    if is_a(value, "numpy", "ndarray"):
        return list(value) if value.ndim else _plain(value[()])
    if isinstance(value, dt.datetime):
        offset = value.utcoffset()
        day = dt.timedelta(days=value.toordinal() - EPOCH.toordinal()) - (offset or dt.timedelta())
        count = _span(day) + _time_of_day(value.time()) * 1000 + getattr(value, "nanosecond", 0)
        return _Nanoseconds("datetime" if offset is None else "aware datetime", count)
    if isinstance(value, dt.timedelta):
        return _Nanoseconds("timedelta", _span(value) + getattr(value, "nanoseconds", 0))
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, uuid.UUID):
        return str(value)
    return list(value) if isinstance(value, tuple | set | frozenset | range) else value


def _kind(value: object) -> str:
    if isinstance(value, _Nanoseconds):
        return value.kind
    for kind, classes in _KINDS:
        if isinstance(value, classes):
            return kind
    raise TypeError(f"a value of type {type(value).__name__} cannot be bound")


def _numpy_time(value: Any) -> Any:
    item = value.item()
    # NumPy gives a bare count for what Python's classes cannot hold.
    if not isinstance(item, int):
        return _plain(item)
    if not value.dtype.name.endswith("[ns]"):
        raise ValueError(f"this {value.dtype.name} fits no SQL type")
    return _Nanoseconds("datetime" if value.dtype.kind == "M" else "timedelta", item)


def _span(span: dt.timedelta) -> int:
    """Its nanoseconds."""
    return ((span.days * 86_400 + span.seconds) * 1_000_000 + span.microseconds) * 1000


def _time_of_day(time: dt.time) -> int:
    """Its microseconds since midnight."""
    if time.tzinfo is not None:
        raise ValueError("a time of day cannot have a time zone")
    return ((time.hour * 60 + time.minute) * 60 + time.second) * 1_000_000 + time.microsecond


def _number_type(numbers: list[Any]) -> tuple[str, Callable[[Any], object]]:
    """The narrowest type that holds all of `numbers`, and what to hand over for each."""
    if any(isinstance(number, float) for number in numbers):
        if any(not isinstance(number, float) and float(number) != number for number in numbers):
            raise ValueError("a list mixes floats with numbers that a float cannot hold")
        return "Float64", float
    if all(isinstance(number, int) for number in numbers):
        for arrow_type, span in (("Int64", INT64), ("UInt64", UINT64)):
            if int(min(numbers)) in span and int(max(numbers)) in span:
                return arrow_type, int
    decimals = [Decimal(number) for number in numbers]
    if not all(number.is_finite() for number in decimals):
        raise ValueError("a Decimal must be finite")
    scale = max(0, *(-int(number.as_tuple().exponent) for number in decimals))
    precision = max(1, scale + max(0, *(number.adjusted() + 1 if number else 0 for number in decimals)))
    if precision > MAX_DIGITS:
        raise ValueError(f"a number may have at most {MAX_DIGITS} digits")

    def digits(number: int | Decimal) -> int:
        numerator, denominator = number.as_integer_ratio()
        return int(numerator * 10**scale // denominator)

    return f"Decimal128({precision}, {scale})", digits


def _field_names(structs: list[Mapping[Any, Any]]) -> list[str]:
    names = list(structs[0])
    if not names or not all(isinstance(name, str) for name in names):
        raise TypeError("a dict is bound as a struct, so it needs at least one key, and its keys must be str")
    if any(struct.keys() != structs[0].keys() for struct in structs):
        raise TypeError("the dicts in a list must have the same keys")
    return names
