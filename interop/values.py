"""Compares the rows that nilas prints as JSON lines with an Arrow table.

Both sides are brought to one exact form for each type, so `1.50` equals `1.5` and `T` equals a space in a timestamp,
but no two different values of the type are ever equal: not in the last bit of a float, nor by a nanosecond.
"""

import json
import math
import re
import struct
import uuid
from collections import Counter
from collections.abc import Callable, Hashable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from binary import MismatchError

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
DAY_NANOSECONDS = 86_400 * 10**9
FLOAT_FORMATS = {16: "e", 32: "f", 64: "d"}
TIME = re.compile(r"(\d\d):(\d\d):(\d\d)(?:\.(\d{1,9}))?")
TIMESTAMP = re.compile(r"([+-]?\d{4,}-\d\d-\d\d)[T ]([\d:.]+)(?:Z|([+-])(\d\d):?(\d\d)?)?")


class Number(str):
    """A JSON number, kept as the text it was written in."""

    __slots__ = ()


def is_list(kind: pa.DataType) -> bool:
    """Whether this is a list in any of Arrow's layouts."""
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)


def float_form(value: float, kind: pa.DataType) -> Hashable:
    """The bits of the nearest float of this width. All NaNs are one value, since text has no payload."""
    return "NaN" if math.isnan(value) else struct.pack(FLOAT_FORMATS[kind.bit_width], value)


def map_form(entries: list[tuple[Hashable, Hashable]]) -> Hashable:
    """A map's entries, in no order."""
    return frozenset(Counter(entries).items())


def from_arrow(scalar: pa.Scalar) -> Hashable:
    """The exact form of an Arrow value."""
    kind = scalar.type
    if not scalar.is_valid:
        return None
    if isinstance(kind, pa.BaseExtensionType | pa.DictionaryType):
        return from_arrow(scalar.value)
    if pa.types.is_map(kind):
        return map_form([(from_arrow(entry[0]), from_arrow(entry[1])) for entry in scalar.values])
    if is_list(kind):
        return tuple(map(from_arrow, scalar.values))
    if pa.types.is_struct(kind):
        return tuple(from_arrow(scalar[index]) for index in range(kind.num_fields))
    if pa.types.is_floating(kind):
        return float_form(float(scalar.as_py()), kind)
    if pa.types.is_date32(kind):
        return int(scalar.value)
    if pa.types.is_timestamp(kind) or pa.types.is_time(kind):
        return int(scalar.value) * NANOSECONDS[kind.unit]
    plain: Hashable = scalar.as_py()
    return plain


def expect(value: Any, *kinds: type) -> Any:
    """`value`, if it is exactly one of these JSON kinds."""
    if type(value) not in kinds:
        raise ValueError(f"{value!r} is not a {' or '.join(kind.__name__ for kind in kinds)}")
    return value


def parts(pattern: re.Pattern[str], value: Any) -> tuple[str, ...]:
    """The groups of a pattern that must match all of a JSON string."""
    found = pattern.fullmatch(expect(value, str))
    if not found:
        raise ValueError(f"{value!r} is not a time")
    return found.groups("")


def days(value: Any) -> int:
    """Days since 1970, for any year."""
    return int(np.datetime64(expect(value, str).removeprefix("+"), "D").astype(np.int64))


def time_of_day(value: Any) -> int:
    """Nanoseconds since midnight."""
    hours, minutes, seconds, fraction = parts(TIME, value)
    return (int(hours) * 3600 + int(minutes) * 60 + int(seconds)) * 10**9 + int(fraction.ljust(9, "0"))


def instant(value: Any) -> int:
    """Nanoseconds since 1970 in UTC."""
    date, time, sign, hours, minutes = parts(TIMESTAMP, value)
    offset = (int(hours or 0) * 60 + int(minutes or 0)) * 60 * 10**9
    return days(date) * DAY_NANOSECONDS + time_of_day(time) + (offset if sign == "-" else -offset)


def binary(value: Any, kind: pa.DataType) -> bytes:
    """Bytes from hex or, where the type has a UUID's size, from a UUID's text."""
    if kind == pa.binary(16):
        return uuid.UUID(expect(value, str)).bytes
    return bytes.fromhex(expect(value, str))


def map_entries(value: Any, kind: pa.MapType) -> Hashable:
    """A map from a JSON object, whose keys are text whatever their type, or from a list of key-value objects."""
    if type(value) is list:
        pairs = [tuple(expect(entry, dict).values()) for entry in value]
    elif pa.types.is_integer(kind.key_type) or pa.types.is_boolean(kind.key_type) or pa.types.is_nested(kind.key_type):
        pairs = [(parse(key), item) for key, item in expect(value, dict).items()]
    else:
        pairs = list(expect(value, dict).items())
    return map_form([(from_json(key, kind.key_type), from_json(item, kind.item_type)) for key, item in pairs])


def fields(value: Any, kind: pa.StructType) -> tuple[Hashable, ...]:
    """A struct from a JSON object, in which a NULL field may be left out."""
    if unknown := expect(value, dict).keys() - set(kind.names):
        raise ValueError(f"unexpected fields {sorted(unknown)}")
    return tuple(from_json(value.get(field.name), field.type) for field in kind)


READERS: list[tuple[Callable[[Any], bool], Callable[[Any, Any], Hashable]]] = [
    (lambda kind: isinstance(kind, pa.BaseExtensionType), lambda value, kind: from_json(value, kind.storage_type)),
    (pa.types.is_dictionary, lambda value, kind: from_json(value, kind.value_type)),
    (pa.types.is_map, map_entries),
    (is_list, lambda value, kind: tuple(from_json(item, kind.value_type) for item in expect(value, list))),
    (pa.types.is_struct, fields),
    (pa.types.is_boolean, lambda value, _: expect(value, bool)),
    (pa.types.is_integer, lambda value, _: int(expect(value, Number))),
    (pa.types.is_floating, lambda value, kind: float_form(float(expect(value, Number, str)), kind)),
    (pa.types.is_decimal, lambda value, _: Decimal(expect(value, Number, str))),
    (pa.types.is_date32, lambda value, _: days(value)),
    (pa.types.is_time, lambda value, _: time_of_day(value)),
    (pa.types.is_timestamp, lambda value, _: instant(value)),
    (lambda kind: kind in (pa.string(), pa.large_string(), pa.string_view()), lambda value, _: expect(value, str)),
    (lambda kind: kind in (pa.binary(), pa.large_binary(), pa.binary_view()), binary),
    (pa.types.is_fixed_size_binary, binary),
]


def from_json(value: Any, kind: pa.DataType) -> Hashable:
    """The exact form of a parsed JSON value, read as `kind`. Raises ValueError if it is none."""
    if value is None:
        return None
    for applies, read in READERS:
        if applies(kind):
            return read(value, kind)
    raise ValueError(f"{value!r} cannot be read as {kind}")


def parse(text: str) -> Any:
    """JSON, with no number rounded."""
    return json.loads(text, parse_int=Number, parse_float=Number, parse_constant=Number)


def check_rows(jsonl: str, expected: pa.Table) -> None:
    """Raises MismatchError unless `jsonl` holds exactly the rows of `expected`, in any order."""
    row_type = pa.struct(expected.schema)
    try:
        # Not `splitlines`: it also splits at characters that JSON strings may hold unescaped.
        found = Counter(fields(parse(line), row_type) for line in jsonl.split("\n") if line)
    except (ValueError, ArithmeticError) as error:
        raise MismatchError(f"unreadable output: {error}") from error
    wanted = Counter(zip(*(map(from_arrow, column) for column in expected.columns), strict=True))
    if found != wanted:
        missing, extra = (str(next(iter(rows), "none"))[:1000] for rows in (wanted - found, found - wanted))
        raise MismatchError(f"{found.total()} rows for {wanted.total()}\n    missing: {missing}\n    extra:   {extra}")
