"""Writes fixtures/vortex: small files from vortex-data.

In `dictionary_*.vortex`, row `n` holds what `word` gives for it, which the tests work out for themselves. Each
`types*.vortex` holds the rows of `types.arrow`.
"""

import argparse
import datetime
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import vortex as vx

TYPE_ROWS = 300
# The writer starts a new dictionary after a megabyte of values, so few long ones make several.
PADDING = "." * 6000


def word(n: int, *, distinct: int, null_every: int = 0, era_rows: int = 0) -> str | None:
    """One of `distinct` words in no order. With `era_rows`, each so many rows have long words of their own."""
    if null_every and n % null_every == 0:
        return None
    text = f"w{(n * n // 7 + n * 31) % distinct * 2:04}"
    return f"{text}-{n // era_rows}{PADDING}" if era_rows else text


def dictionary(rows: int, **shape: int) -> pa.Table:
    """Numbered rows of words."""
    return pa.table({"n": range(rows), "s": pa.array([word(n, **shape) for n in range(rows)], pa.string())})


def types() -> pa.Table:
    """A column of each type, with NULLs."""
    numbers = [None if n % 11 == 3 else n * 37 % 101 for n in range(TYPE_ROWS)]
    start = datetime.datetime(2026, 3, 1)
    integers = [pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.uint8(), pa.uint16(), pa.uint32(), pa.uint64()]
    pair = pa.struct([("n", pa.int32()), ("tags", pa.list_(pa.string()))])
    makers: list[tuple[str, pa.DataType, Callable[[int], object]]] = [
        *((str(kind), kind, int) for kind in integers),
        *((f"float{kind.bit_width}", kind, lambda n: n / 4) for kind in (pa.float16(), pa.float32(), pa.float64())),
        ("nothing", pa.null(), lambda _: None),
        ("flag", pa.bool_(), lambda n: n % 3 == 0),
        ("money", pa.decimal128(9, 2), lambda n: Decimal(n - 50) / 4),
        ("wide", pa.decimal128(38, 4), lambda n: Decimal(n - 50) * 10**20),
        ("wider", pa.decimal256(60, 0), lambda n: Decimal(n * 10**50)),
        ("text", pa.string(), lambda n: f"żółw {n} " * (n % 9)),
        ("bytes", pa.binary(), lambda n: bytes([255 - n]) * (n % 20)),
        ("day", pa.date32(), lambda n: start.date() + datetime.timedelta(n)),
        ("day_ms", pa.date64(), lambda n: start.date() + datetime.timedelta(n)),
        ("time_s", pa.time32("s"), lambda n: datetime.time(n % 24, n % 60)),
        ("time_us", pa.time64("us"), lambda n: datetime.time(n % 24, microsecond=n)),
        ("local", pa.timestamp("ms"), lambda n: start + datetime.timedelta(hours=n)),
        ("zoned", pa.timestamp("ns", "Europe/Oslo"), lambda n: start + datetime.timedelta(seconds=n)),
        ("id", pa.uuid(), lambda n: bytes(range(n, n + 16))),
        ("list", pa.list_(pa.int64()), lambda n: [n, None, 7][: n % 4]),
        ("triple", pa.list_(pa.float32(), 3), lambda n: [n, 0.5, None]),
        ("struct", pair, lambda n: {"n": n or None, "tags": ["a", "b"][: n % 3]}),
        ("map", pa.map_(pa.string(), pa.int32()), lambda n: [("a", n), ("b", None)][: n % 3]),
    ]
    return pa.table(
        {name: pa.array([None if n is None else make(n) for n in numbers], kind) for name, kind, make in makers}
    )


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    usual, compact, typed = vx.io.VortexWriteOptions.default(), vx.io.VortexWriteOptions.compact(), types()
    for name, rows, options in [
        ("dictionary_4", dictionary(20_000, distinct=4), usual),
        ("dictionary_300", dictionary(20_000, distinct=300), usual),
        ("dictionary_nulls", dictionary(20_000, distinct=40, null_every=9), usual),
        ("dictionary_several", dictionary(9_000, distinct=100, null_every=500, era_rows=1_800), compact),
        ("types", typed, usual),
        ("types_compact", typed, compact),
        ("empty", typed.select(["int64", "text"]).slice(0, 0), usual),
        ("values", pa.array([3, None, 5]), usual),
    ]:
        options.write(vx.array(rows) if isinstance(rows, pa.Array) else rows, str(folder / f"{name}.vortex"))
    with pa.ipc.new_file(folder / "types.arrow", typed.schema) as file:
        file.write_table(typed)


if __name__ == "__main__":
    main()
