"""The suites. Each makes its seeded data once, and lists its queries."""

import datetime
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.random import Generator
from numpy.typing import NDArray
from pyiceberg.schema import Schema
from pyiceberg.types import DateType, IntegerType, LongType, NestedField, StringType, TimestampType

import clicks_kit
import iceberg_files as files
import tpcds_kit
import tpch_iceberg_kit
import tpch_kit
from answers import RATIO_TOLERANCE
from engines import Tables
from iceberg_table import Table

# What a suite's size is divided by. Below 1, the suite grows.
Shrink = int | Fraction

SEED = 1
# Row groups, pages and dictionaries about as large as Iceberg's Java writer makes them.
JAVA_LAYOUT = {"row_group_size": 2_000_000, "max_rows_per_page": 20_000, "dictionary_pagesize_limit": 2 << 20}
STATUSES = ["new", "paid", "packed", "shipped", "delivered", "returned"]
COUNTRIES = ["AT", "CH", "DE", "FR", "GB", "IT", "JP", "US", "ZA"]
ORDERS = Schema(
    NestedField(1, "id", LongType(), required=True),
    NestedField(2, "customer", IntegerType()),
    NestedField(3, "status", StringType()),
    NestedField(4, "cents", LongType()),
)
GROUP_BY_STATUS = "SELECT status, count(*), sum(cents) FROM t GROUP BY status"
DELETE_STYLES = ("positions", "vectors")


@dataclass(frozen=True)
class Query:
    """SQL on Iceberg folders, Parquet files or folders of them."""

    name: str
    table: Tables
    sql: str
    # A Parquet file with the same rows, where the reference engine is too slow on the table itself.
    plain: Path | None = None
    # Peers that do not run this query unless asked for by name, and why.
    left_out: dict[str, str] = field(default_factory=dict)
    # The columns of the answer that hold quotients, which need not match to the last digit.
    ratios: tuple[int, ...] = ()
    # Where its reference answer is kept, if the order of its rows is checked too.
    answers: Path | None = None
    # How far a float may be from that answer's.
    tolerance: float = RATIO_TOLERANCE


def once(path: Path, write: Callable[[Path], None]) -> Path:
    """Calls `write(path)`, unless an earlier call ran to its end."""
    done = Path(f"{path}.done")
    if not done.exists():
        print(f"Writing {path}", file=sys.stderr)
        if path.is_dir():
            shutil.rmtree(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        write(path)
        done.touch()
    return path


def pick(rng: Generator, values: list[str], rows: int) -> pa.Array:
    """A column of values drawn evenly."""
    return pa.array(values).take(rng.integers(len(values), size=rows))


def orders(rng: Generator, ids: NDArray[np.int64]) -> pa.Table:
    """Random orders with these ids."""
    return pa.table(
        {
            "id": ids,
            "customer": rng.integers(100_000, size=len(ids), dtype=np.int32),
            "status": pick(rng, STATUSES, len(ids)),
            "cents": rng.integers(100, 500_000, size=len(ids)),
        }
    )


def scan_name(style: str, percent: float) -> str:
    """The name of a whole-table scan in the `deletes` suite."""
    return f"scan {style} {percent}%"


def deletes(root: Path, shrink: Shrink) -> list[Query]:
    """8M rows in 4 files, with position delete files and with deletion vectors, at five densities."""
    rows = 2_000_000 // shrink

    def write(style: str, percent: float, path: Path) -> None:
        rng, table = np.random.default_rng(SEED), Table(path, ORDERS, version=3 if style == "vectors" else 2)
        data = [files.data(table, orders(rng, ids), **JAVA_LAYOUT) for ids in np.arange(4 * rows).reshape(4, rows)]
        table.commit(data)
        deleted = [(file, np.flatnonzero(rng.random(rows) < percent / 100)) for file in data]
        if style == "vectors":
            table.commit(files.deletion_vectors(table, deleted))
        elif style == "positions":
            table.commit([files.position_deletes(table, file, positions) for file, positions in deleted])
        table.publish()

    layouts = [("none", 0), *((style, percent) for style in DELETE_STYLES for percent in (0.5, 6.1, 7, 8, 50))]
    tables = {layout: once(root / "{}-{}".format(*layout), partial(write, *layout)) for layout in layouts}
    scan = "SELECT count(*), sum(id), min(id), max(id) FROM t"
    return [
        *(Query(scan_name(*layout), table, scan) for layout, table in tables.items()),
        *(Query(f"group {style} 7%", tables[style, 7], GROUP_BY_STATUS) for style in DELETE_STYLES),
    ]


def upserts(root: Path, shrink: Shrink) -> list[Query]:
    """8M rows, then 200 streaming commits that each replace 5,000 of them through equality deletes."""
    rows = 1_000_000 // shrink

    def write(path: Path) -> None:
        rng, table = np.random.default_rng(SEED), Table(path / "table", ORDERS)
        batches = [orders(rng, ids) for ids in np.arange(8 * rows).reshape(8, rows)]
        table.commit([files.data(table, batch, **JAVA_LAYOUT) for batch in batches])
        for _ in range(200):
            batch = orders(rng, rng.choice(8 * rows, 5_000 // shrink, replace=False))
            table.commit([files.data(table, batch)], [files.equality_deletes(table, batch.select(["id"]))])
            batches.append(batch)
        table.publish()
        history = pa.concat_tables(batches)
        _, newest_from_end = np.unique(history["id"].to_numpy()[::-1], return_index=True)
        pq.write_table(history.take(len(history) - 1 - newest_from_end), path / "live.parquet")

    path = once(root / "orders", write)
    table, live = path / "table", path / "live.parquet"
    refusing = {"polars": "it refuses tables with equality deletes"}
    slow = refusing | {"duckdb": "it takes over 60 s to read the whole table"}
    return [
        Query("total", table, "SELECT count(*), sum(cents) FROM t", live, slow),
        Query("group", table, GROUP_BY_STATUS, live, slow),
        Query("lookup", table, f"SELECT id, status, cents FROM t WHERE id = {4242424 // shrink}", live, refusing),
    ]


def dictionary(root: Path, shrink: Shrink, distinct: int = 20_000) -> list[Query]:
    """100M events, filtered on dictionary-encoded strings in no order, where bounds prune nothing."""
    rows = 1_000_000 // shrink
    alphabet = np.frombuffer(b"ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789", dtype="S1")
    isins = sorted({b"".join(row).decode() for row in np.random.default_rng(SEED).choice(alphabet, (distinct, 12))})

    def events(rng: Generator, start: int) -> pa.Table:
        return pa.table(
            {
                "event": np.arange(start, start + rows),
                "isin": pick(rng, isins, rows),
                "country": pick(rng, COUNTRIES, rows),
                "quantity": rng.integers(1, 1000, size=rows, dtype=np.int32),
                "cents": rng.integers(100, 10_000_000, size=rows),
            }
        )

    def write(path: Path) -> None:
        rng = np.random.default_rng(SEED)
        first = events(rng, 0)
        with pq.ParquetWriter(path, first.schema, compression="zstd", write_page_index=True) as writer:
            writer.write_table(first)
            for start in range(rows, 100 * rows, rows):
                writer.write_table(events(rng, start))

    table = once(root / "events.parquet", write)
    one, several = isins[distinct * 3 // 5], ", ".join(f"'{isin}'" for isin in isins[:: distinct // 20])
    queries = {
        "count one value": f"SELECT count(*) FROM t WHERE isin = '{one}'",
        "count absent value": "SELECT count(*) FROM t WHERE isin = 'NOPE'",
        "one column": f"SELECT event FROM t WHERE isin = '{one}'",
        "all columns": f"SELECT * FROM t WHERE isin = '{one}'",
        "count absent country": "SELECT count(*) FROM t WHERE country = 'XX'",
        "several values": f"SELECT country, sum(quantity) FROM t WHERE isin IN ({several}) GROUP BY country",
        "pattern": "SELECT count(*) FROM t WHERE isin LIKE '%Q7%' AND country <> 'US'",
    }
    return [Query(name, table, sql) for name, sql in queries.items()]


def vortex(root: Path, shrink: Shrink) -> list[Query]:
    """The dictionary suite on a Vortex file from vortex-data, with 1,000 values: few enough to get a dictionary."""
    import vortex as vx

    queries, plain = dictionary(root, shrink, distinct=1_000), root / "events.parquet"

    def write(path: Path) -> None:
        source = pq.ParquetFile(plain)
        vx.io.write(pa.RecordBatchReader.from_batches(source.schema_arrow, source.iter_batches(1_000_000)), str(path))

    table = once(root / "events.vortex", write)
    return [Query(query.name, table, query.sql, plain) for query in queries]


def planning(root: Path, shrink: Shrink) -> list[Query]:
    """10,000 small files in 200 manifests, partitioned by day."""
    days, files_a_day, rows = 200, max(50 // shrink, 1), 100

    def write(path: Path) -> None:
        rng, schema = np.random.default_rng(SEED), Schema(*ORDERS.fields, NestedField(5, "placed", DateType()))
        table = Table(path, schema, partition_dates=("placed",))
        for day, chunks in enumerate(np.arange(days * files_a_day * rows).reshape(days, files_a_day, rows)):
            placed = pa.repeat(datetime.date(2026, 1, 1) + datetime.timedelta(day), rows)
            table.commit([files.data(table, orders(rng, ids).append_column("placed", placed)) for ids in chunks])
        table.publish()

    table = once(root / "orders", write)
    queries = {
        "count": "SELECT count(*) FROM t",
        "lookup": f"SELECT id, cents FROM t WHERE id = {424242 // shrink}",
        "one day": "SELECT count(*), sum(cents) FROM t WHERE placed = DATE '2026-03-01'",
        "everything": "SELECT status, sum(cents) FROM t GROUP BY status",
    }
    return [Query(name, table, sql) for name, sql in queries.items()]


def planning_scale(root: Path, shrink: Shrink) -> list[Query]:
    """Tables of metadata alone, 100 files to a manifest: every manifest is read, and every file pruned by its bounds.

    The smallest table shows what does not grow with the number of files.
    """
    rows, files_a_manifest = 1_000, 100

    def write(count: int, path: Path) -> None:
        table = Table(path, ORDERS)
        bounds = {"customer": (0, 99_999), "status": (min(STATUSES), max(STATUSES)), "cents": (100, 499_999)}
        data = [
            files.absent_data(table, rows, {"id": (first, first + rows - 1), **bounds})
            for first in range(0, count * rows, rows)
        ]
        table.commit(*(data[start : start + files_a_manifest] for start in range(0, count, files_a_manifest)))
        table.publish()

    counts = (1, max(10_000 // shrink, 1), max(100_000 // shrink, 1))
    sql = "SELECT id FROM t WHERE id = -1"
    return [Query(f"{count:,}", once(root / f"files-{count}", partial(write, count)), sql) for count in counts]


def joins(root: Path, shrink: Shrink) -> list[Query]:
    """A fact table of 40M rows, joined to dimensions whose selected keys are contiguous, gapped or sparse."""
    rows, days_a_file, item_count = 5_000_000 // shrink, 250, max(1_000_000 // shrink, 5)

    def write(path: Path) -> None:
        rng = np.random.default_rng(SEED)
        (path / "sales").mkdir(parents=True)
        for file in range(8):
            sales = {
                "day": np.sort(rng.integers(file * days_a_file, (file + 1) * days_a_file, size=rows, dtype=np.int32)),
                "item": rng.integers(item_count, size=rows),
                "cents": rng.integers(100, 50_000, size=rows),
            }
            pq.write_table(pa.table(sales), path / f"sales/{file}.parquet", compression="zstd", write_page_index=True)
        day, item = np.arange(8 * days_a_file, dtype=np.int32), np.arange(item_count)
        pq.write_table(pa.table({"day": day, "yr": day // 365, "weekday": day % 7}), path / "days.parquet")
        items = {"item": item, "line": item // (item_count // 5), "brand": rng.integers(1000, size=item_count)}
        pq.write_table(pa.table(items), path / "items.parquet")

    path = once(root / "star", write)
    tables = {"sales": path / "sales", "days": path / "days.parquet", "items": path / "items.parquet"}
    total = "SELECT count(*), sum(s.cents) FROM sales s"
    days, items = "JOIN days d ON s.day = d.day", "JOIN items i ON s.item = i.item"
    by_brand = "SELECT i.brand, sum(s.cents) FROM sales s"
    queries = {
        "contiguous days": f"{total} {days} WHERE d.yr = 2",
        "gapped days": f"{total} {days} WHERE d.weekday = 3",
        "contiguous items": f"{total} {items} WHERE i.line = 2",
        "sparse items": f"{total} {items} WHERE i.brand = 7",
        "star": f"{by_brand} {days} {items} WHERE d.yr = 3 AND i.line < 3 GROUP BY i.brand",
    }
    return [Query(name, tables, sql) for name, sql in queries.items()]


def rollups(root: Path, shrink: Shrink) -> list[Query]:
    """32M readings, four an hour, in order of sensor and time. The files end on whole hours, within a sensor."""
    sensors, a_sensor, an_hour = max(4_000 // shrink, 2), 8_000, 4
    a_file = (333_337 // shrink) * an_hour
    schema = Schema(
        NestedField(1, "sensor", IntegerType()),
        NestedField(2, "ts", TimestampType()),
        NestedField(3, "reading", IntegerType()),
    )

    def write(path: Path) -> None:
        rng, table, data = np.random.default_rng(SEED), Table(path, schema), []
        for first in range(0, sensors * a_sensor, a_file):
            sensor, step = np.divmod(np.arange(first, min(first + a_file, sensors * a_sensor)), a_sensor)
            seconds = step * (3600 // an_hour) + rng.integers(60, size=len(step))
            readings = {
                "sensor": sensor.astype(np.int32),
                "ts": np.datetime64("2026-01-01", "us") + seconds.astype("timedelta64[s]"),
                "reading": rng.integers(1000, size=len(step), dtype=np.int32),
            }
            data.append(files.data(table, pa.table(readings)))
        table.commit(data)
        table.publish()

    table = once(root / "readings", write)
    keys = {
        "sensor and hour": "sensor, date_trunc('hour', ts)",
        "sensor and day": "sensor, date_trunc('day', ts)",
        "hour alone": "date_trunc('hour', ts)",
    }
    sql = "SELECT count(*), max(total) FROM (SELECT sum(reading) AS total FROM t GROUP BY {}) AS totals"
    return [Query(name, table, sql.format(key)) for name, key in keys.items()]


def tpch(root: Path, shrink: Shrink) -> list[Query]:
    """The 22 queries of TPC-H on Parquet, at scale factor 10. This is no audited TPC-H result."""
    scale = float(10 / shrink)
    folder = once(root / "tables", partial(tpch_kit.generate, scale))
    return [
        Query(f"q{number}", tpch_kit.tables(folder, sql), sql, ratios=tpch_kit.RATIOS.get(number, ()))
        for number, sql in tpch_kit.queries(scale).items()
    ]


def tpch_iceberg(root: Path, shrink: Shrink) -> list[Query]:
    """TPC-H at scale factor 10 on Iceberg tables, where position deletes remove 5% of all but nation and region."""
    scale = float(10 / shrink)
    folder = once(root / "tables", partial(tpch_iceberg_kit.generate, np.random.default_rng(SEED), scale, JAVA_LAYOUT))
    return [
        Query(f"q{number}", tpch_kit.tables(folder, sql), sql, answers=folder / "answers")
        for number, sql in tpch_kit.queries(scale).items()
    ]


def tpcds(root: Path, shrink: Shrink) -> list[Query]:
    """The 99 queries of TPC-DS on Parquet, at scale factor 1. This is no audited TPC-DS result."""
    folder = once(root / "tables", partial(tpcds_kit.generate, float(1 / shrink)))
    return [
        Query(
            f"q{number}",
            tpch_kit.tables(folder, sql),
            sql,
            answers=folder / "answers",
            tolerance=tpcds_kit.TOLERANCES.get(number, RATIO_TOLERANCE),
        )
        for number, sql in tpcds_kit.queries().items()
    ]


def clicks(root: Path, shrink: Shrink) -> list[Query]:
    """10M page views in a wide, skewed table of many strings, with top-k and high-cardinality queries."""

    def write(path: Path) -> None:
        clicks_kit.generate(np.random.default_rng(SEED), max(10_000_000 // shrink, 1), path / "views")

    folder = once(root / "tables", write)
    return [Query(name, folder / "views", sql, answers=folder / "answers") for name, sql in clicks_kit.QUERIES.items()]


# Each takes its folder, and a number to divide its size by.
RACES: dict[str, Callable[[Path, Shrink], list[Query]]] = {
    suite.__name__.replace("_", "-"): suite
    for suite in (deletes, upserts, dictionary, vortex, planning, joins, rollups, tpch, tpch_iceberg, tpcds, clicks)
}
