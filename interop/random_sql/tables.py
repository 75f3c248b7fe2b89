"""The types that queries use, and random Parquet tables of them.

Values are few, so that keys meet. Floats are multiples of a quarter, so that a sum is the same in any order.
"""

import datetime as dt
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from random import Random
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

WORDS = [
    "",
    " ",
    "a",
    "A",
    "ab",
    "abc",
    "b%",
    "b_",
    "it's",
    "é",
    "Zürich",
    "日本",
    "a word longer than twelve",
    "a word longer",
]
START = dt.datetime(1969, 12, 25)


@dataclass(frozen=True)
class Kind:
    """A SQL type. Kinds of one family can be compared. `nth` gives its values, in order where it can."""

    sql: str
    family: str
    arrow: pa.DataType
    nth: Callable[[int], Any]

    def literal(self, n: int) -> str:
        """The nth value, as both engines read it."""
        value = self.nth(n)
        if self.family == "binary":
            return f"CAST('{value.decode()}' AS BYTEA)"
        if self.family == "text":
            return "'" + str(value).replace("'", "''") + "'"
        if self.family == "integer":
            return f"({value})"
        return f"CAST('{value}' AS {self.sql})"


BOOLEAN = Kind("BOOLEAN", "boolean", pa.bool_(), lambda n: n % 2 == 1)
BIGINT = Kind("BIGINT", "integer", pa.int64(), lambda n: n - 3)
DOUBLE = Kind("DOUBLE", "float", pa.float64(), lambda n: (n - 6) / 4)
DECIMAL = Kind("DECIMAL(9, 2)", "decimal", pa.decimal128(9, 2), lambda n: Decimal(n * 25 - 150).scaleb(-2))
TEXT = Kind("VARCHAR", "text", pa.string(), lambda n: WORDS[n % len(WORDS)] + "x" * (n // len(WORDS)))
DATE = Kind("DATE", "date", pa.date32(), lambda n: START.date() + dt.timedelta(days=n * n))
TIMESTAMP = Kind(
    "TIMESTAMP", "timestamp", pa.timestamp("us"), lambda n: START + dt.timedelta(hours=6 * n * n, microseconds=n % 3)
)
KINDS = [
    BOOLEAN,
    Kind("TINYINT", "integer", pa.int8(), lambda n: n % 120 - 3),
    Kind("SMALLINT", "integer", pa.int16(), lambda n: n * 2 - 4),
    Kind("INT", "integer", pa.int32(), lambda n: n),
    BIGINT,
    Kind("REAL", "float", pa.float32(), lambda n: (n - 2) / 2),
    DOUBLE,
    DECIMAL,
    Kind("DECIMAL(24, 4)", "decimal", pa.decimal128(24, 4), lambda n: Decimal(n * 1250 - 5000).scaleb(-4)),
    TEXT,
    Kind("BYTEA", "binary", pa.binary(), lambda n: b"q" * (n % 15) + b"r" * (n // 15)),
    DATE,
    Kind("TIME", "time", pa.time64("us"), lambda n: dt.time(n % 24, n // 24)),
    TIMESTAMP,
    Kind(
        "TIMESTAMPTZ",
        "instant",
        pa.timestamp("us", "UTC"),
        lambda n: START.replace(tzinfo=dt.UTC) + dt.timedelta(hours=7 * n),
    ),
    # Other ways to store the values of a type.
    Kind("INT", "integer", pa.uint16(), lambda n: n),
    Kind("TIMESTAMP", "timestamp", pa.timestamp("ms"), lambda n: START + dt.timedelta(hours=6 * n * n)),
    Kind("UUID", "uuid", pa.uuid(), lambda n: uuid.UUID(bytes=bytes([n * 37 % 256, n // 256] * 8))),
]
FAMILIES = sorted({kind.family for kind in KINDS})

# The SQL of some values, and their family.
Column = tuple[str, str]


def write_table(rng: Random, path: Path) -> list[Column]:
    """Writes a column of each kind, a struct, a list and a map, in a random layout. Returns what SQL can name."""
    (rows,) = rng.choices([0, 1, 5, 30, 120, 300], weights=[1, 1, 3, 20, 12, 3])
    arrays = {f"c{index}": pa.array(column(rng, kind, rows), kind.arrow) for index, kind in enumerate(KINDS)}
    columns = [(name, kind.family) for name, kind in zip(arrays, KINDS, strict=True)]
    pairs = list(zip(column(rng, BIGINT, rows), column(rng, TEXT, rows), strict=True))
    arrays["s"] = pa.array(
        [rng.choice([None, pair, pair]) for pair in pairs], pa.struct({"n": pa.int64(), "w": pa.string()})
    )
    arrays["l"] = pa.array([rng.choice([None, [], [n], [7, n]]) for n, _ in pairs], pa.list_(pa.int64()))
    arrays["m"] = pa.array(
        [rng.choice([None, [], [("k", n)], [("j", 7), ("k", n)]]) for n, _ in pairs], pa.map_(pa.string(), pa.int64())
    )
    pq.write_table(
        pa.table(arrays),
        path,
        row_group_size=rng.choice([16, 50, 1000]),
        max_rows_per_page=rng.choice([7, 1000]),
        use_dictionary=rng.random() < 0.7,
        write_page_index=rng.random() < 0.5,
        data_page_version=rng.choice(["1.0", "2.0"]),
        compression=rng.choice(["none", "snappy", "zstd"]),
    )
    return [*columns, ("s.n", "integer"), ("s.w", "text"), ("l[2]", "integer"), ("m['k']", "integer")]


def column(rng: Random, kind: Kind, rows: int) -> list[Any]:
    """Values that may be few or distinct, sorted or not, and partly or wholly NULL."""
    (distinct,) = rng.choices([1, 3, 12, 40, 0], weights=[1, 2, 10, 2, 3])
    (null_share,) = rng.choices([0, 0.1, 0.6, 1], weights=[12, 14, 3, 1])
    places = [rng.randrange(distinct) for _ in range(rows)] if distinct else rng.sample(range(rows), rows)
    if rng.random() < 0.4:
        places.sort()
    values = [None if rng.random() < null_share else kind.nth(place) for place in places]
    return [value.bytes if isinstance(value, uuid.UUID) else value for value in values]
