"""Every type, at its extremes, through each statement that writes it and each transform that partitions by it."""

import datetime as dt
import math
import uuid
from decimal import Decimal

import pyarrow as pa
import pytest
from table_audit import audit

from values import check_rows

UUID = uuid.UUID("f0010203-0405-0607-0809-0a0b0c0d0e0f")
FIRST, LAST = dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31, 23, 59, 59, 999_999)
MOMENTS = [FIRST, dt.datetime(1969, 12, 31, 23, 59, 59, 999_999), LAST]
NANOS = {"'1677-09-22 00:00:00.000000001'": -9223286400 * 10**9 + 1, "'1969-12-31 23:59:59.999999999'": -1}
TIMES = ["identity", "year", "month", "day", "hour", "bucket"]
BYTES = {"X''": b"", "X'00'": b"\0", f"X'{'ff' * 20}'": b"\xff" * 20}


def quoted(*values):
    return {f"'{value}'": value for value in values}


# For each type: Arrow's, some values by their SQL, and the transforms that take it.
PRIMITIVES = {
    "BOOLEAN": (pa.bool_(), {"true": True, "false": False}, ["identity"]),
    "INT": (pa.int32(), quoted(-(2**31) + 8, -1, 2**31 - 1), ["identity", "bucket", "truncate"]),
    "BIGINT": (pa.int64(), quoted(-(2**63) + 8, -1, 2**63 - 1), ["identity", "bucket", "truncate"]),
    "FLOAT": (pa.float32(), quoted(-math.inf, -0.0, 0.5, math.nan), []),
    "DOUBLE": (pa.float64(), quoted(5e-324, 0.0, math.inf, math.nan), []),
    "DECIMAL(9, 2)": (
        pa.decimal128(9, 2),
        quoted(*map(Decimal, ["-1.28", "1.28", "9999999.99"])),
        ["identity", "bucket", "truncate"],
    ),
    "DECIMAL(18, 0)": (pa.decimal128(18, 0), quoted(Decimal(1 - 10**18), Decimal(0)), ["identity", "bucket"]),
    "DECIMAL(38, 10)": (
        pa.decimal128(38, 10),
        quoted(Decimal(f"-{'9' * 28}.{'9' * 10}"), Decimal("1.0000000001")),
        ["identity", "bucket"],
    ),
    "DATE": (pa.date32(), quoted(*(moment.date() for moment in MOMENTS)), [t for t in TIMES if t != "hour"]),
    "TIME": (pa.time64("us"), quoted(FIRST.time(), LAST.time()), ["identity", "bucket"]),
    "TIMESTAMP": (pa.timestamp("us"), quoted(*MOMENTS), TIMES),
    "TIMESTAMPTZ": (pa.timestamp("us", "UTC"), quoted(*(moment.replace(tzinfo=dt.UTC) for moment in MOMENTS)), TIMES),
    "STRING": (pa.string(), quoted("", "../é 😀%2F", "\U0010ffff" * 17, "z" * 300), ["identity", "bucket", "truncate"]),
    "UUID": (pa.binary(16), {f"'{u}'": u.bytes for u in (UUID, uuid.UUID(int=1))}, ["identity", "bucket"]),
    "BINARY": (pa.binary(), BYTES, ["identity", "bucket", "truncate"]),
    "FIXED(3)": (pa.binary(3), {"X'000102'": b"\0\1\2", "X'ffffff'": b"\xff" * 3}, ["identity", "bucket"]),
}
# PyIceberg cannot read a manifest whose partition values are nanoseconds, nor DuckDB a table with the second type.
NANOSECONDS = {
    "TIMESTAMP(9)": (pa.timestamp("ns"), NANOS, TIMES[1:]),
    "TIMESTAMPTZ(9)": (pa.timestamp("ns", "UTC"), NANOS, TIMES[1:]),
}
NESTED = {
    "ARRAY<INT>": (pa.list_(pa.int32()), {"[1, NULL]": [1, None], "[]": []}, []),
    "MAP<STRING, DOUBLE>": (
        pa.map_(pa.string(), pa.float64()),
        {"MAP {'a': 0.5, 'b': NULL}": {"a": 0.5, "b": None}},
        [],
    ),
    "STRUCT<u: UUID, l: ARRAY<STRUCT<s: STRING>>>": (
        pa.struct({"u": pa.binary(16), "l": pa.list_(pa.struct({"s": pa.string()}))}),
        {
            f"{{'u': '{UUID}', 'l': [{{'s': 'x'}}, NULL]}}": {"u": UUID.bytes, "l": [{"s": "x"}, None]},
            # PyIceberg reads a NULL list of structs as an empty one.
            "{'u': NULL, 'l': []}": {"u": None, "l": []},
        },
        [],
    ),
}
ROWS = 5


def fill(lake, types, version, clauses=""):
    """Creates `t` with a column of each type, and returns its rows. Each column ends in NULLs."""
    names = [f"c{index}" for index in range(len(types))]
    columns = [[*values.items(), *[("NULL", None)] * ROWS][:ROWS] for _, values, _ in types.values()]
    declared = ", ".join(f"{name} {kind}" for name, kind in zip(names, types, strict=True))
    lines = ", ".join(f"({row}, {', '.join(column[row][0] for column in columns)})" for row in range(ROWS))
    create = f"CREATE TABLE t (id INT, {declared}) {clauses} WITH ('format-version' = '{version}')"
    lake.output(f"{create}; INSERT INTO t VALUES {lines}")
    kinds = [kind for kind, _, _ in types.values()]
    arrays = [pa.array([value for _, value in column], kind) for column, kind in zip(columns, kinds, strict=True)]
    return pa.table([pa.array(range(ROWS), pa.int32()), *arrays], ["id", *names])


def check_readers(lake, duck, expected):
    printed = lake.jsonl("FROM t")
    check_rows(printed, expected)
    check_rows(printed, lake.table().scan().to_arrow())
    check_rows(printed, lake.by_duckdb(duck))
    audit(lake.table())


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_type_outlasts_update_merge_and_optimize(lake, duck, version):
    expected = fill(lake, PRIMITIVES | NESTED, version)
    check_readers(lake, duck, expected)
    lake.output("""UPDATE t SET id = id WHERE id % 2 = 0;
        MERGE INTO t USING (SELECT * FROM t WHERE id < 3) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *""")
    check_readers(lake, duck, expected)
    for optimize in ("OPTIMIZE t", "OPTIMIZE t ORDER BY id DESC"):
        lake.output(optimize)
        check_readers(lake, duck, expected)


def test_create_table_as_keeps_every_type(lake):
    expected = fill(lake, PRIMITIVES | NANOSECONDS | NESTED, 3)
    check_rows(lake.jsonl("CREATE TABLE copy WITH ('format-version' = '3') AS FROM t; FROM copy"), expected)
    original, copy = ([str(field) for field in lake.table(name).schema().fields] for name in ("t", "copy"))
    # But for a UUID within another type.
    assert copy == [*original[:-1], original[-1].replace("uuid", "string")]


def test_nanoseconds_need_version_3(lake):
    assert "version" in lake.error("CREATE TABLE t (at TIMESTAMP(9))")
    expected, printed = fill(lake, NANOSECONDS, 3), lake.jsonl("FROM t")
    check_rows(printed, expected)
    check_rows(printed, lake.table().scan().to_arrow())
    audit(lake.table())


@pytest.mark.parametrize("transform", [*TIMES, "truncate"])
def test_partition_values_are_those_of_pyicebergs_transforms(lake, transform):
    types = {name: kind for name, kind in (PRIMITIVES | NANOSECONDS).items() if transform in kind[2]}
    term = {"identity": "{}", "bucket": "bucket(97, {})", "truncate": "truncate(3, {})"}.get(
        transform, transform + "({})"
    )
    terms = ", ".join(term.format(f"c{index}") for index in range(len(types)))
    expected = fill(lake, types, 3, f"PARTITIONED BY ({terms})")
    check_rows(lake.jsonl("UPDATE t SET id = id WHERE id < 3; FROM t").partition("\n")[2], expected)
    assert len(audit(lake.table())) > 1
