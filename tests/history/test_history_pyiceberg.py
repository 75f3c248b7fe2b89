"""A table that PyIceberg wrote: its versions, metadata tables and changes, against PyIceberg's answers."""

import json
import subprocess
from collections import Counter
from datetime import UTC, datetime
from decimal import Decimal
from itertools import pairwise

import pyarrow as pa
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.types import LongType, StringType

SCHEMA = pa.schema([("id", pa.int32()), ("region", pa.string()), ("price", pa.decimal128(9, 2)), ("x", pa.float64())])


def orders(ids):
    rows = [{"id": n, "region": ["eu", "us", None][n % 3], "price": Decimal(n) / 4, "x": n / 8} for n in ids]
    return pa.Table.from_pylist(rows, SCHEMA)


@pytest.fixture(scope="module")
def warehouse(tmp_path_factory):
    return tmp_path_factory.mktemp("history")


@pytest.fixture(scope="module")
def catalog(warehouse):
    catalog = SqlCatalog("nilas", uri=f"sqlite:///{warehouse}/catalog.db", warehouse=f"file://{warehouse}")
    catalog.create_namespace("sales")
    return catalog


@pytest.fixture(scope="module")
def table(catalog):
    """Appends, a copy-on-write delete, an overwrite, a tag, a branch, a rollback and a change of schema."""
    table = catalog.create_table("sales.orders", SCHEMA)
    table.update_spec().add_identity("region").commit()
    table.append(orders(range(30)))
    first = table.current_snapshot().snapshot_id
    table.manage_snapshots().create_tag(first, "first", max_ref_age_ms=10**12).commit()
    table.manage_snapshots().create_branch(first, "audit", min_snapshots_to_keep=3).commit()
    table.append(orders(range(100, 105)), branch="audit")
    table.delete("id < 4")
    kept = table.current_snapshot().snapshot_id
    table.append(orders(range(200, 210)))
    table.manage_snapshots().rollback_to_snapshot(kept).commit()
    table.overwrite(orders([20, 20, 21, 50]), overwrite_filter="id >= 20")
    table.update_schema().update_column("id", LongType()).add_column("note", StringType()).commit()
    table.append(pa.Table.from_pylist([{"id": 2**40, "region": "eu", "note": "late"}], table.schema().as_arrow()))
    return table


@pytest.fixture
def ask(binary, warehouse):
    def ask(sql):
        command = [binary, "--warehouse", warehouse, "--format", "json", "-c", sql]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask


def plain(value):
    """A value of either side in one form that can be counted: that of nilas's JSON."""
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = dict(value)
    if isinstance(value, dict):
        return tuple(sorted((str(key), plain(item)) for key, item in value.items())) or None
    if isinstance(value, list):
        return tuple(map(plain, value)) or None
    if isinstance(value, datetime):
        return str(value.replace(tzinfo=UTC))
    if isinstance(value, Decimal):
        return float(value)
    return value.hex() if isinstance(value, bytes) else value


def counted(rows, columns=None):
    rows = rows if isinstance(rows, list) else rows.to_pylist()
    return Counter(plain({name: row[name] for name in columns or row}) for row in rows)


def test_each_snapshot_and_ref_reads_as_in_pyiceberg(table, ask):
    for snapshot in table.snapshots():
        expected = table.scan(snapshot_id=snapshot.snapshot_id).to_arrow()
        assert counted(ask(f"FROM nilas.sales.orders VERSION AS OF {snapshot.snapshot_id}")) == counted(expected)
    assert list(ask("FROM sales.orders VERSION AS OF 'first'")[0]) == SCHEMA.names
    audit = ask("SELECT id, note FROM sales.orders FOR VERSION AS OF 'audit' ORDER BY id")
    assert [row["id"] for row in audit] == [*range(30), *range(100, 105)]


def test_each_time_in_the_log_reads_as_in_pyiceberg(table, ask):
    for entry in table.history():
        time = datetime.fromtimestamp(entry.timestamp_ms / 1000, UTC).isoformat()
        expected = table.scan(snapshot_id=table.snapshot_as_of_timestamp(entry.timestamp_ms).snapshot_id).to_arrow()
        assert counted(ask(f"FROM sales.orders TIMESTAMP AS OF '{time}'")) == counted(expected)


@pytest.mark.parametrize("subject", ["snapshots", "history", "refs", "manifests", "files", "partitions"])
def test_metadata_tables_are_pyicebergs(table, ask, subject):
    ours, theirs = ask(f'FROM sales."orders${subject}"'), getattr(table.inspect, subject)()
    shared = [name for name in theirs.column_names if name != "key_metadata"]
    assert [name for name in ours[0] if name in shared] == shared
    assert len(theirs) > 1
    assert counted(ours, shared) == counted(theirs, shared)


def test_changes_are_the_difference_of_pyicebergs_scans(table, ask):
    def rows(snapshot):
        return counted(table.scan(snapshot_id=snapshot.snapshot_id).to_arrow(), SCHEMA.names)

    snapshots = table.snapshots()
    for start, end in [*pairwise(snapshots), (snapshots[0], snapshots[-1])]:
        changes = ask(f"FROM table_changes('nilas.sales.orders', {start.snapshot_id}, {end.snapshot_id})")
        for kind, expected in [("INSERT", rows(end) - rows(start)), ("DELETE", rows(start) - rows(end))]:
            assert counted([row for row in changes if row["_change_type"] == kind], SCHEMA.names) == expected


def test_tables_of_one_name_in_two_schemas_stay_apart(table, catalog, ask):
    catalog.create_namespace("archive")
    catalog.create_table("archive.orders", table.schema()).append(table.scan(row_filter="id < 10").to_arrow())
    for value in ["count(id)", "count(id + _pos)"]:
        sql = f"SELECT (SELECT {value} FROM sales.orders) AS a, (SELECT {value} FROM archive.orders) AS b"
        assert ask(sql) == [{"a": 21, "b": 6}]


def test_a_catalogs_own_table_wins_over_a_metadata_table(table, catalog, ask):
    catalog.create_table("sales.other", SCHEMA)
    catalog.create_table("sales.other$refs", SCHEMA).append(orders([7]))
    assert ask("SELECT id FROM sales.other$refs") == [{"id": 7}]
    assert len(ask("FROM sales.other$refs$snapshots")) == 1


def inspect(binary, warehouse, name):
    return subprocess.run(
        [binary, "inspect", "--warehouse", warehouse, name], capture_output=True, text=True, check=True
    ).stdout


def test_inspect_advises_on_small_files_partitions_and_manifests(catalog, binary, warehouse):
    table = catalog.create_table("sales.drip-feed", SCHEMA)
    assert "has no snapshot" in inspect(binary, warehouse, "sales.drip-feed")
    for n in range(32):
        table.append(orders([n]))
    screen = inspect(binary, warehouse, "sales.drip-feed")
    assert "32 data files would fit in 1 file." in screen
    assert "Planning reads up to 32 manifests for 32 data files." in screen
    assert "Partitions: none" in screen

    table = catalog.create_table("sales.splintered", SCHEMA)
    table.update_spec().add_identity("id").commit()
    table.append(orders([*range(40), *[5] * 60]))
    screen = inspect(binary, warehouse, "nilas.sales.splintered")
    assert "Partitions: 40; the largest has 61.0 times the median's rows" in screen
    assert "Partition more coarsely" in screen
    assert "would fit in" not in screen
