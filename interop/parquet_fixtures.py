"""Writes fixtures/parquet: small files from pyarrow and DuckDB, each beside a `.arrow` file of what pyarrow reads.

The data is seeded, so the same library versions write the same files.
"""

import argparse
import uuid
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator

SEED = 1
NULL_SHARE = 0.15
CODECS = ("none", "snappy", "gzip", "brotli", "zstd", "lz4")
WORDS = ["", "a", "twelve bytes", "thirteen byte", "żółw 🐢", 'a "quoted", long\nline']
# Several row groups of several pages, neither a multiple of 8 rows long.
SMALL_PAGES = {"row_group_size": 70, "max_rows_per_page": 27}


def with_nulls(rng: Generator, values: Any, kind: pa.DataType | None = None) -> pa.Array:
    """The values, some of them replaced by NULL."""
    return pa.array(values, kind, mask=rng.random(len(values)) < NULL_SHARE)


def integers(rng: Generator, rows: int, name: str) -> pa.Array:
    """Both ends of an integer type's range, then values from all over it."""
    limits = np.iinfo(name)
    values = rng.integers(limits.min, limits.max, size=rows - 2, dtype=np.dtype(name), endpoint=True)
    return pa.concat_arrays([pa.array([limits.min, limits.max], name), with_nulls(rng, values)])


def floats(rng: Generator, rows: int, name: str) -> pa.Array:
    """NaN, the infinities and both zeros, then ordinary values."""
    special = np.array([np.nan, np.inf, -np.inf, 0.0, -0.0], dtype=name)
    ordinary = (rng.normal(size=rows - len(special)) * 100).astype(name)
    return pa.concat_arrays([pa.array(special), with_nulls(rng, ordinary)])


def decimals(rng: Generator, rows: int, precision: int, scale: int) -> pa.Array:
    """Both ends of a decimal type's range, then values of every length."""
    ordinary = [
        rng.choice(["", "-"]) + "".join(rng.choice(list("0123456789"), size=rng.integers(precision) + 1))
        for _ in range(rows - 2)
    ]
    values = [Decimal(f"{digits}e-{scale}") for digits in ("9" * precision, "-" + "9" * precision, *ordinary)]
    kind = pa.decimal128(precision, scale) if precision <= 38 else pa.decimal256(precision, scale)
    return pa.concat_arrays([pa.array(values[:2], kind), with_nulls(rng, values[2:], kind)])


def words(rng: Generator, rows: int) -> pa.Array:
    """A few strings, on both sides of the 12 bytes that a string view holds inline."""
    return with_nulls(rng, [WORDS[index] for index in rng.integers(len(WORDS), size=rows)])


def instants(rng: Generator, rows: int, unit: str, zone: str | None = None) -> pa.Array:
    """Timestamps within about 60 years of 1970."""
    reach = 2 * 10**9 * {"ms": 10**3, "us": 10**6, "ns": 10**9}[unit]
    return with_nulls(rng, rng.integers(-reach, reach, size=rows), pa.timestamp(unit, zone))


def mixed(rng: Generator, rows: int) -> pa.Table:
    """A required column, and optional ones of the commonest types."""
    schema = pa.schema([pa.field("id", pa.int64(), nullable=False), ("n", "int32"), ("s", "string"), ("flag", "bool")])
    small, flags = rng.integers(-5, 5, size=rows, dtype=np.int32), rng.random(rows) < 0.5
    return pa.table([np.arange(rows), with_nulls(rng, small), words(rng, rows), with_nulls(rng, flags)], schema=schema)


def flat_types(rng: Generator, rows: int) -> pa.Table:
    """Every flat type but decimals."""
    columns = {
        **{name: integers(rng, rows, name) for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
        **{name: floats(rng, rows, name) for name in ("float16", "float32", "float64")},
        **{f"timestamp_{unit}": instants(rng, rows, unit) for unit in ("ms", "us", "ns")},
        "timestamp_utc": instants(rng, rows, "us", "UTC"),
        "date": with_nulls(rng, rng.integers(-30_000, 30_000, size=rows, dtype=np.int32), pa.date32()),
        "time_ms": with_nulls(rng, rng.integers(86_400 * 10**3, size=rows, dtype=np.int32), pa.time32("ms")),
        "time_us": with_nulls(rng, rng.integers(86_400 * 10**6, size=rows), pa.time64("us")),
        "string": words(rng, rows),
        "binary": with_nulls(rng, [rng.bytes(row % 15) for row in range(rows)]),
        "fixed": with_nulls(rng, [rng.bytes(3) for _ in range(rows)], pa.binary(3)),
        "all_null": pa.nulls(rows, pa.int32()),
    }
    return pa.table(columns)


def nested(rng: Generator, rows: int) -> pa.Table:
    """Lists, maps and structs in one another, with NULLs and empty values at every level."""

    def value(kind: pa.DataType) -> Any:
        if rng.random() < NULL_SHARE:
            return None
        if pa.types.is_map(kind):
            return [(f"k{key}", value(kind.item_type)) for key in range(rng.integers(3))]
        if pa.types.is_list(kind):
            return [value(kind.value_type) for _ in range(rng.integers(4))]
        if pa.types.is_struct(kind):
            return {field.name: value(field.type) for field in kind}
        return WORDS[rng.integers(len(WORDS))] if pa.types.is_string(kind) else int(rng.integers(100))

    point = pa.struct([("x", pa.int32()), ("label", pa.string())])
    kinds = {
        "lists": pa.list_(pa.list_(pa.int64())),
        "points": pa.list_(point),
        "lookup": pa.map_(pa.string(), pa.list_(pa.int32())),
        "record": pa.struct([("point", point), ("counts", pa.map_(pa.string(), pa.int64()))]),
    }
    columns = {name: pa.array([value(kind) for _ in range(rows)], kind) for name, kind in kinds.items()}
    return pa.table({"id": np.arange(rows, dtype=np.int32), **columns})


def pyarrow_files(rng: Generator) -> Iterator[tuple[str, pa.Table, dict[str, Any]]]:
    """Each file's name, rows and writer options."""
    v2 = {"data_page_version": "2.0"}
    for codec in CODECS:
        options = {"compression": codec, "max_rows_per_page": 27}
        yield f"{codec}_v1", mixed(rng, 60), options
        yield f"{codec}_v2", mixed(rng, 60), options | v2
    yield "types_dictionary", flat_types(rng, 20), {}
    yield "types_plain", flat_types(rng, 20), {"use_dictionary": False}
    yield "checksums", mixed(rng, 100), {"write_page_checksum": True, "compression": "none", **SMALL_PAGES}
    yield "page_index", mixed(rng, 150), {"write_page_index": True, **SMALL_PAGES}
    yield "bloom_filters", mixed(rng, 100), {"bloom_filter_options": {name: {"ndv": 100} for name in ("id", "s")}}
    yield "empty", mixed(rng, 0), {}
    yield "nested_v1", nested(rng, 30), {"max_rows_per_page": 11}
    yield "nested_v2", nested(rng, 30), {"max_rows_per_page": 11, **v2}
    yield "int96", pa.table({"ts": instants(rng, 40, "ns")}), {"use_deprecated_int96_timestamps": True}

    keys = with_nulls(rng, [f"key-{row * 7:05}" for row in range(150)])
    overflowing = {"dictionary_pagesize_limit": 400, "write_batch_size": 10, "max_rows_per_page": 27}
    yield "dictionary_fallback", pa.table({"s": keys}), overflowing

    for storage, as_integer in (("fixed", False), ("integer", True)):
        sizes = ((2, 1), (9, 2), (18, 6), (25, 0), (38, 10), (50, 5))
        rows = pa.table({f"d{precision}": decimals(rng, 20, precision, scale) for precision, scale in sizes})
        yield f"decimals_{storage}", rows, {"store_decimal_as_integer": as_integer}

    numbers = {name: integers(rng, 150, name) for name in ("int32", "int64")}
    encodings = dict.fromkeys(numbers, "DELTA_BINARY_PACKED")
    encodings |= {"lengths": "DELTA_LENGTH_BYTE_ARRAY", "prefixes": "DELTA_BYTE_ARRAY"}
    rows = pa.table({**numbers, "lengths": words(rng, 150), "prefixes": keys})
    yield "delta", rows, {"use_dictionary": False, "column_encoding": encodings, **v2}

    rows = flat_types(rng, 30).select(["int32", "int64", "float16", "float32", "float64", "fixed"])
    yield "byte_stream_split", rows, {"use_dictionary": False, "column_encoding": "BYTE_STREAM_SPLIT"}


def write_with_duckdb(rng: Generator, folder: Path) -> None:
    """DuckDB's two format versions. The second picks delta and byte-stream-split encodings by itself."""
    rows = mixed(rng, 50)
    extra = {
        "x": floats(rng, 50, "float64"),
        "u64": integers(rng, 50, "uint64"),
        "d9": decimals(rng, 50, 9, 2),
        "d30": decimals(rng, 50, 30, 4),
        "ts": instants(rng, 50, "us", "UTC"),
    }
    for name, column in extra.items():
        rows = rows.append_column(name, column)
    with duckdb.connect(config={"threads": 1}) as db:
        db.register("flat", rows)
        db.register("nested", nested(rng, 20))
        db.register("uuids", pa.table({"u": with_nulls(rng, [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(9)])}))
        copies = {
            "v1": "flat TO $path (PARQUET_VERSION V1, COMPRESSION snappy)",
            "v2": "flat TO $path (PARQUET_VERSION V2, COMPRESSION zstd)",
            "nested": "nested TO $path (COMPRESSION lz4_raw)",
            "uuid": "(SELECT u::UUID AS u FROM uuids) TO $path",
        }
        for name, copy in copies.items():
            db.execute(f"COPY {copy}", {"path": str(folder / f"duckdb_{name}.parquet")})


def write_byte_array_decimal(rng: Generator, path: Path) -> None:
    """Neither writer stores decimals as BYTE_ARRAY, so this writes their bytes and annotates them in the footer."""
    precision, scale = 30, 4
    values = decimals(rng, 30, precision, scale).to_pylist()
    unscaled = [None if value is None else int(f"{value:f}".replace(".", "")) for value in values]
    shortest = [None if n is None else n.to_bytes(n.bit_length() // 8 + 1, signed=True) for n in unscaled]
    pq.write_table(pa.table({"amount": shortest}), path, store_schema=False, write_statistics=False)
    data = path.read_bytes()
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    # After a SchemaElement's name (field 4) come converted_type = DECIMAL (6), scale (7) and precision (8).
    # Thrift writes each as a byte for its id's step and its type, then a zigzag integer.
    annotation = bytes([0x25, 2 * 5, 0x15, 2 * scale, 0x15, 2 * precision])
    footer = data[start:-8].replace(b"amount", b"amount" + annotation, 1)
    path.write_bytes(data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1")
    if pq.read_table(path)["amount"].to_pylist() != values:
        raise RuntimeError(f"{path} does not read back as the decimals that were written")


def main() -> None:
    """Runs the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(SEED)
    for name, rows, options in pyarrow_files(rng):
        # Without the Arrow schema, a reader has only Parquet's own types to go by.
        pq.write_table(rows, folder / f"pyarrow_{name}.parquet", store_schema=False, **options)
    write_byte_array_decimal(rng, folder / "pyarrow_decimals_byte_array.parquet")
    write_with_duckdb(rng, folder)
    for path in folder.glob("*.parquet"):
        rows = pq.ParquetFile(path).read().combine_chunks()
        with pa.ipc.new_file(path.with_suffix(".arrow"), rows.schema) as file:
            file.write_table(rows)


if __name__ == "__main__":
    main()
