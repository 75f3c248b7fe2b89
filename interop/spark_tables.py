"""The tables that Spark writes, and the queries asked of each.

Every table is named `t`. A query runs unchanged in Spark and in nilas, and yields only integers, decimals, booleans and
non-empty strings, so answers compare as text.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class AddColumn:
    """A step that adds a column whose Iceberg type has no name in Spark's SQL."""

    name: str
    iceberg_type: str


@dataclass(frozen=True)
class Table:
    """A table's history, as Spark statements, and the queries on its last snapshot."""

    name: str
    steps: list[str | AddColumn]
    queries: list[str]


def create(columns: str, version: int, partitioning: str = "", properties: dict[str, str] | None = None) -> str:
    """CREATE TABLE, with merge-on-read wherever the format version has it."""
    settings = {"format-version": str(version), "write.metadata.previous-versions-max": "1", **(properties or {})}
    if version > 1:
        settings |= {f"write.{command}.mode": "merge-on-read" for command in ("delete", "update", "merge")}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in settings.items())
    partitioned = f"PARTITIONED BY ({partitioning})" if partitioning else ""
    return f"CREATE TABLE t ({columns}) USING iceberg {partitioned} TBLPROPERTIES ({listed})"


def time_text(column: str) -> str:
    """A timestamp as both engines print it, provided that its microseconds do not end in 0."""
    return f"substr(replace(CAST({column} AS STRING), 'T', ' '), 1, 26)"


def matching(*conditions: str) -> list[str]:
    """For each condition, a query that tells which rows meet it."""
    return [f"SELECT count(*), sum(id), min(id), max(id) FROM t WHERE {condition}" for condition in conditions]


ORDER_COLUMNS = "id BIGINT NOT NULL, customer INT, status STRING, cents BIGINT"


def order_rows(start: int, stop: int, step: int = 1) -> str:
    """Orders with ids in a range; the other columns follow from the id."""
    return f"""SELECT id, CAST(pmod(hash(id), 40) + 1 AS INT) AS customer,
        array('new', 'paid', 'shipped', 'delivered', 'cancelled')[pmod(hash(id, 1), 5)] AS status,
        CAST(pmod(hash(id, 2), 49900) + 100 AS BIGINT) AS cents FROM range({start}, {stop}, {step})"""


def order_changes(rows: int) -> list[str | AddColumn]:
    """Two appends; sparse, dense and contiguous deletes (one for each kind of bitmap container); UPDATE and MERGE."""
    return [
        f"INSERT INTO t {order_rows(0, rows // 2)}",
        f"INSERT INTO t {order_rows(rows // 2, rows)}",
        f"""DELETE FROM t WHERE id % 97 = 3 OR (id >= {rows * 3 // 4} AND id % 3 = 0)
            OR id BETWEEN {rows // 5} AND {rows // 4}""",
        "UPDATE t SET status = NULL, cents = cents + 1 WHERE customer = 7",
        f"""MERGE INTO t USING ({order_rows(rows // 3, rows + rows // 5, 7)}) AS s ON t.id = s.id
            WHEN MATCHED AND s.status = 'cancelled' THEN DELETE
            WHEN MATCHED THEN UPDATE SET t.status = 'merged', t.cents = s.cents * 2
            WHEN NOT MATCHED THEN INSERT *""",
    ]


def order_queries(rows: int, version: int) -> list[str]:
    """Totals, filters that straddle the deletes, and the hidden columns."""
    low, high = rows // 5, rows // 4
    queries = [
        "SELECT count(*) FROM t",
        "SELECT count(*), count(status), sum(id), min(id), max(id), sum(cents) FROM t",
        "SELECT status, count(*), sum(cents) FROM t GROUP BY status",
        "SELECT id, customer, status, cents FROM t ORDER BY cents DESC, id LIMIT 10",
        f"SELECT id FROM t WHERE id BETWEEN {low - 2} AND {high + 2}",
        "SELECT count(*) FROM (SELECT id FROM t LIMIT 20) AS s",
        *matching(
            "id = 3",
            "status = 'merged'",
            "status = 'absent'",
            "status IS NULL",
            "status <> 'paid' AND customer IN (1, 7, 40)",
            "status LIKE '%ed' OR cents < 1000",
        ),
        "SELECT id, _pos FROM t WHERE id < 10",
        "SELECT count(DISTINCT _file), sum(_pos), sum(_pos * id) FROM t",
    ]
    if version >= 2:
        queries += [
            "SELECT _deleted, count(*), sum(id), sum(_pos) FROM t GROUP BY _deleted",
            "SELECT id, _pos, _deleted FROM t WHERE id < 10",
            *matching("_deleted AND customer = 7"),
        ]
    if version >= 3:
        queries += [
            "SELECT count(_row_id), count(DISTINCT _row_id), min(_row_id), max(_row_id), sum(_row_id * id) FROM t",
            "SELECT id, _row_id FROM t WHERE status = 'merged' OR status IS NULL ORDER BY id DESC LIMIT 20",
            *matching(f"_row_id < {rows // 2}"),
        ]
    return queries


def orders(
    name: str, version: int, rows: int, partitioning: str = "", properties: dict[str, str] | None = None
) -> Table:
    """Orders after DELETE, UPDATE and MERGE."""
    steps = [create(ORDER_COLUMNS, version, partitioning, properties), *order_changes(rows)]
    return Table(name, steps, order_queries(rows, version))


def upgraded_orders(rows: int) -> Table:
    """A v2 table turned v3, so that position delete files and deletion vectors are live together."""
    steps = [
        *orders("", 2, rows, "bucket(3, id)").steps,
        "ALTER TABLE t SET TBLPROPERTIES ('format-version' = '3')",
        "DELETE FROM t WHERE id % 5 = 0 AND id < 100",
    ]
    return Table("upgraded_to_v3", steps, order_queries(rows, 3))


def compacted_orders(rows: int) -> Table:
    """A v3 table whose files were rewritten with their row ids, then deleted from again."""
    steps = [
        *orders("", 3, rows).steps,
        "CALL system.rewrite_data_files(table => 'compacted_v3.t', options => map('rewrite-all', 'true'))",
        "DELETE FROM t WHERE id % 11 = 0",
    ]
    return Table("compacted_v3", steps, order_queries(rows, 3))


def partition_evolution(name: str, version: int, specs: list[list[str]], rows: int) -> Table:
    """`rows` events under each partition spec in turn, on both sides of 1970."""
    columns = "id BIGINT, region STRING, name STRING, amount DECIMAL(9, 2), d DATE, ts TIMESTAMP"
    steps: list[str | AddColumn] = [create(columns, version)]
    for stage, (old, new) in enumerate(zip([[], *specs], specs, strict=False)):
        steps += [f"ALTER TABLE t DROP PARTITION FIELD {field}" for field in old]
        steps += [f"ALTER TABLE t ADD PARTITION FIELD {field}" for field in new]
        steps.append(f"""INSERT INTO t SELECT id, array('east', 'a/b c', NULL)[id % 3],
            concat(array('alpha', 'été', 'beta')[id % 3], id), (id - 7) * 1.25,
            array(DATE '1969-12-31', DATE '1970-01-01', DATE '2026-03-15')[id % 3],
            array(TIMESTAMP '1969-12-31 22:30:00.000001', TIMESTAMP '2026-02-28 23:59:59.999999', NULL)[id % 3]
            FROM range({stage * rows}, {(stage + 1) * rows})""")
    steps.append(f"DELETE FROM t WHERE id % {2 * rows} = {rows + 1}")
    queries = [
        f"SELECT id, region, name, amount, CAST(d AS STRING), {time_text('ts')} FROM t",
        "SELECT region, count(*) FROM t GROUP BY region",
        *(f"SELECT id FROM t WHERE id = {stage * rows + 2}" for stage in range(len(specs))),
        *matching(
            f"id IN (1, {2 * rows}, {2 * rows + 4}, 100000)",
            f"id > {2 * rows + 1}",
            f"id <> {2 * rows}",
            "region = 'a/b c'",
            "region <> 'east'",
            "region IS NULL",
            f"name = 'alpha{3 * rows}'",
            "name LIKE 'été%'",
            "name NOT LIKE 'alp%'",
            "name > 'al'",
            "amount = -1.25",
            "amount >= 20.00",
            "d = DATE '1969-12-31'",
            "d > DATE '1969-12-31'",
            "ts = TIMESTAMP '1969-12-31 22:30:00.000001'",
            "ts < TIMESTAMP '1969-12-31 22:45:00'",
            "ts > TIMESTAMP '1969-12-31 22:15:00'",
            "ts >= TIMESTAMP '2026-02-28 23:59:59.999999'",
            "ts >= TIMESTAMP '2026-03-01 00:00:00'",
            "ts IS NULL",
        ),
    ]
    return Table(name, steps, queries)


def schema_evolution(name: str, version: int) -> Table:
    """Columns renamed, dropped, added again, moved and widened: at the top, and in structs, lists and maps."""
    columns = """id INT, name STRING, note STRING, ratio FLOAT, price DECIMAL(7, 2),
        home STRUCT<city: STRING, zip: INT, geo: STRUCT<x: INT, y: INT>>, scores ARRAY<INT>,
        items ARRAY<STRUCT<sku: STRING, n: INT>>, tags MAP<STRING, STRUCT<weight: INT, old: STRING>>"""
    changes = [
        "RENAME COLUMN name TO label",
        "DROP COLUMN note",
        "ADD COLUMN note STRING",
        "ALTER COLUMN id TYPE BIGINT",
        "ALTER COLUMN ratio TYPE DOUBLE",
        "ALTER COLUMN price TYPE DECIMAL(20, 2)",
        "ALTER COLUMN label FIRST",
        "RENAME COLUMN home.city TO town",
        "ALTER COLUMN home.zip TYPE BIGINT",
        "DROP COLUMN home.geo.x",
        "ADD COLUMN home.geo.x INT",
        "ALTER COLUMN scores.element TYPE BIGINT",
        "RENAME COLUMN items.element.n TO quantity",
        "ADD COLUMN items.element.gift BOOLEAN",
        "DROP COLUMN tags.value.old",
        "RENAME COLUMN tags.value.weight TO mass",
    ]
    steps: list[str | AddColumn] = [
        create(columns, version),
        """INSERT INTO t SELECT id, concat('n', id), 'dropped', id / 4, id * 1.5,
            IF(id % 4 = 3, NULL, struct(concat('c', id % 2), 1000 + id, IF(id % 4 = 2, NULL, struct(id, -id)))),
            IF(id % 5 = 4, NULL, array(id, id + 1)), array(struct('a', id), NULL),
            IF(id % 3 = 2, NULL, map('k', struct(id * 10, 'dropped'))) FROM range(10)""",
        "DELETE FROM t WHERE id = 1",
        *(f"ALTER TABLE t {change}" for change in changes),
        """INSERT INTO t SELECT concat('l', id), id + 4294967296, id / 8, id * 100000000000000.25,
            struct('c1', id + 4294967296, struct(id, id * 2)), array(id + 4294967296), array(struct('b', id, true)),
            map('k', struct(id), 'j', NULL), 'added' FROM range(5)""",
        "UPDATE t SET note = 'updated' WHERE id = 5",
    ]
    queries = [
        "SELECT label, id, CAST(ratio * 8 AS BIGINT), price, note FROM t",
        "SELECT id, home IS NULL, home.town, home.zip, home.geo IS NULL, home.geo.x, home.geo.y FROM t",
        "SELECT id, array_join(scores, '+'), cardinality(items), tags['k']['mass'] FROM t",
        *matching(
            "id < 2147483648",
            "id = 4294967298",
            "label = 'n2'",
            "note IS NULL",
            "note = 'dropped'",
            "ratio > 1.25",
            "price = 4.50",
            "price > 100000.00",
            "home.town = 'c1'",
            "home.geo.x IS NULL",
            "array_contains(scores, 3)",
        ),
    ]
    return Table(name, steps, queries)


def primitive_types(name: str, version: int, partitioning: str = "") -> Table:
    """Every primitive type that Spark writes to Iceberg, with NULLs and the ends of its range."""
    columns = """id INT, flag BOOLEAN, i INT, l BIGINT, f FLOAT, x DOUBLE, d9 DECIMAL(9, 2), d18 DECIMAL(18, 6),
        d38 DECIMAL(38, 10), d DATE, tz TIMESTAMP, ts TIMESTAMP_NTZ, s STRING, b BINARY"""
    steps: list[str | AddColumn] = [
        create(columns, version, partitioning),
        AddColumn("u", "uuid"),
        AddColumn("fx", "fixed[3]"),
        f"""INSERT INTO t VALUES
            (1, true, 2147483647, 9223372036854775807, 1.5F, -2.25D, 9999999.99, 999999999999.999999,
             9999999999999999999999999999.9999999999, DATE '9999-12-31', TIMESTAMP '2026-03-01 12:00:00.123456',
             TIMESTAMP_NTZ '2026-03-01 12:00:00.123456', 'a string longer than a bound, "quoted"', X'616263',
             'f79c3e09-677c-4bbd-a479-3f349cb785e7', X'FF0001'),
            (2, false, -2147483648, -9223372036854775808, float('NaN'), double('-Infinity'), -0.01, -1.000001,
             -9999999999999999999999999999.9999999999, DATE '0001-01-01', TIMESTAMP '1969-12-31 23:59:59.999999',
             TIMESTAMP_NTZ '1900-01-01 00:00:00.000001', 'żółw 🐢', X'00FF',
             '00000000-0000-0000-0000-000000000001', X'000000'),
            (3, true, 0, 0, 0F, double('NaN'), 0, 0, 0, DATE '1970-01-01', TIMESTAMP '1970-01-01 00:00:00.000001',
             TIMESTAMP_NTZ '1970-01-01 00:00:00.000001', '', X'', '7fffffff-ffff-ffff-ffff-ffffffffffff', X'7F7F7F'),
            (4{", NULL" * 15}), (5{", NULL" * 15})""",
        "DELETE FROM t WHERE id = 5",
    ]
    queries = [
        "SELECT id, flag, i, l, d9, d18, d38, nullif(s, ''), length(s), u FROM t",
        f"SELECT id, CAST(d AS STRING), {time_text('tz')}, {time_text('ts')} FROM t",
        "SELECT id, f = 1.5, x = -2.25, isnan(f) IS TRUE, isnan(x) IS TRUE, b = X'00FF', fx IS NULL FROM t",
        # As filters, these two lose their row to Spark's own pruning, so they are asked as columns.
        "SELECT id, f > 2, u = 'f79c3e09-677c-4bbd-a479-3f349cb785e7' FROM t",
        "SELECT min(i), max(i), min(l), max(l), min(d38), max(d38), max(s), count(b), count(fx) FROM t",
        *matching(
            "flag",
            "NOT flag",
            "i = -2147483648",
            "l = 9223372036854775807",
            "f < 1",
            "x < 0",
            "x <> -2.25",
            "d9 = -0.01",
            "d18 < 0",
            "d38 > 0",
            "d < DATE '1970-01-01'",
            "tz < TIMESTAMP '1970-01-01 00:00:00'",
            "ts = TIMESTAMP '2026-03-01 12:00:00.123456'",
            "s = ''",
            "s LIKE 'a string longer than a b%'",
            "b = X'616263'",
            "fx = X'FF0001'",
            "u IS NOT NULL",
        ),
    ]
    return Table(name, steps, queries)


EXAMPLE = Table(
    "orders",
    [
        create(ORDER_COLUMNS, 2),
        f"INSERT INTO t {order_rows(1, 201)}",
        f"INSERT INTO t {order_rows(201, 401)}",
        "DELETE FROM t WHERE status = 'cancelled'",
        "UPDATE t SET status = 'paid' WHERE status = 'new' AND id <= 100",
    ],
    ["SELECT status, count(*), sum(cents) FROM t GROUP BY status"],
)

# Small enough to keep in the repository.
FIXTURES = [
    orders("copy_on_write_v1", 1, 300),
    orders("position_deletes_v2", 2, 300),
    orders("deletion_vectors_v3", 3, 300),
    partition_evolution(
        "partition_evolution_v2",
        2,
        [[], ["region", "year(ts)"], ["bucket(2, id)", "month(ts)"], ["truncate(2, name)", "day(d)"], ["hour(ts)"]],
        rows=6,
    ),
    schema_evolution("schema_evolution_v2", 2),
    primitive_types("primitive_types_v3", 3),
]

# Enough rows for a file to span several row groups, many pages and several 2^16-row bitmap containers.
LARGE_ROWS = 400_000
SMALL_PAGES = {"write.parquet.row-group-size-bytes": "400000", "write.parquet.page-row-limit": "3000"}
BLOOM_FILTERS = {f"write.parquet.bloom-filter-enabled.column.{column}": "true" for column in ("id", "status")}
EACH_TRANSFORM = [
    *([f"bucket(4, {column})"] for column in ("id", "name", "amount", "d", "ts")),
    *([f"truncate({width}, {column})"] for width, column in ((5, "id"), (2, "name"), (500, "amount"))),
    *([f"{unit}({column})"] for unit in ("year", "month", "day") for column in ("d", "ts")),
    ["hour(ts)"],
    ["region"],
]

ALL = [
    *FIXTURES,
    orders("large_v2", 2, LARGE_ROWS, properties=SMALL_PAGES | BLOOM_FILTERS),
    orders("large_v3", 3, LARGE_ROWS, properties=SMALL_PAGES),
    orders("shared_delete_files_v2", 2, 3000, "status", {"write.delete.granularity": "partition"}),
    orders("partitioned_v3", 3, 3000, "status, truncate(1000, id)", {"write.metadata.compression-codec": "gzip"}),
    upgraded_orders(3000),
    compacted_orders(3000),
    partition_evolution("void_transforms_v1", 1, [["region"], ["bucket(2, id)"], ["day(ts)"], []], rows=6),
    partition_evolution("each_transform_v3", 3, EACH_TRANSFORM, rows=12),
    schema_evolution("schema_evolution_v3", 3),
    primitive_types("identity_partitions_v2", 2, "flag, i, l, f, x, d9, d18, d38, d, tz, ts, s, b"),
]
