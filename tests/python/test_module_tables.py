"""Each kind of source that `register` takes."""

import shutil
import struct

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.schema import Schema
from pyiceberg.table import StaticTable
from pyiceberg.types import LongType, NestedField, StringType

import iceberg_files
import iceberg_table
import nilas

COLUMNS = {"n": [1, 2, 3], "word": ["a", None, "more than twelve bytes"]}
ROWS = list(zip(*COLUMNS.values(), strict=True))


@pytest.mark.parametrize(
    "make",
    [
        pa.table,
        pa.record_batch,
        lambda columns: pa.table(columns).to_reader(max_chunksize=1),
        lambda columns: pa.concat_tables([pa.table(columns).slice(3), pa.table(columns)]),
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, index=[9, 5, 7]),
        lambda columns: pd.DataFrame(columns).astype({"word": "category"}),
        pl.DataFrame,
        pl.LazyFrame,
        lambda columns: pl.DataFrame(columns).cast({"word": pl.Categorical}),
    ],
)
def test_rows_in_memory_can_be_queried_again_and_joined(db, make):
    db.register("t", make(COLUMNS))
    assert db.sql("FROM t ORDER BY n").fetchall() == ROWS
    assert db.sql("SELECT word, count(*) FROM t a JOIN t b USING (word) GROUP BY 1 ORDER BY 1").fetchall() == [
        ("a", 1),
        ("more than twelve bytes", 1),
    ]


def test_polars_columns_of_nulls_and_nested_values(db):
    nulls = {"^.*$": [None, None], "empty": [[], [None]], "blank": [None, {"a": None, "b": [[]]}]}
    frame = pl.DataFrame({**nulls, "items": [["a"], []], "pair": [{"a": 1}, None]})
    frame = frame.with_columns(fixed=pl.Series([[None], [None]], dtype=pl.Array(pl.Null, 1)))
    db.register("t", frame.slice(1))
    assert db.sql("FROM t").fetchall() == frame.slice(1).rows()


def test_an_empty_table_keeps_its_columns(db):
    db.register("t", pa.table(COLUMNS).schema.empty_table())
    assert db.sql("FROM t").to_arrow().equals(pa.table(COLUMNS).slice(0, 0))


def test_a_pandas_frame_is_taken_as_it_is_with_its_named_index(db):
    frame = pd.DataFrame({"n": [1, 2]}, index=pd.Index(["a", "b"], name="key"))
    db.register("t", frame)
    frame.loc["a", "n"] = 100
    assert db.sql("SELECT key, n FROM t ORDER BY 1").fetchall() == [("a", 1), ("b", 2)]


def test_a_result_can_be_registered(db):
    db.register("paid", db.sql("SELECT * FROM orders WHERE status = 'paid'"))
    assert db.sql("SELECT count(*) FROM paid").fetchone() == (116,)


def with_bad_text():
    return pa.Array.from_buffers(pa.string(), 1, [None, pa.py_buffer(struct.pack("2i", 0, 1)), pa.py_buffer(b"\xff")])


def with_bad_offsets():
    return pa.Array.from_buffers(pa.binary(), 2, [None, pa.py_buffer(struct.pack("3i", 0, 99, 1)), pa.py_buffer(b"a")])


def with_bad_code():
    return pa.DictionaryArray.from_arrays([7], ["a"], safe=False)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("make", [with_bad_text, with_bad_offsets, with_bad_code])
def test_broken_arrays_are_refused_and_the_old_table_stays(db, make, nested):
    column = pa.StructArray.from_arrays([make()], ["inner"]) if nested else make()
    with pytest.raises(nilas.InvalidError, match="column 'bad'"):
        db.register("orders", pa.table({"bad": column}))
    assert db.sql("SELECT count(*) FROM orders").fetchone() == (322,)


def test_a_stream_that_fails_registers_nothing(db):
    def batches():
        yield pa.record_batch(COLUMNS)
        raise RuntimeError("the source ran dry")

    with pytest.raises(nilas.InvalidError, match="the source ran dry"):
        db.register("t", pa.RecordBatchReader.from_batches(pa.table(COLUMNS).schema, batches()))
    assert not db.unregister("t")


@pytest.mark.parametrize(
    ("source", "error"),
    [
        (7, TypeError),
        (COLUMNS, TypeError),
        (pa.chunked_array([[1]]), ValueError),
        (pl.DataFrame({"thing": [object()]}), TypeError),
    ],
)
def test_what_is_no_table_is_refused(db, source, error):
    with pytest.raises(error):
        db.register("t", source)


def test_a_path_is_read_as_it_stands_until_it_is_unregistered(db, tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "a.parquet")
    db.register("t", str(tmp_path))
    pq.write_table(pa.table(COLUMNS), tmp_path / "b.parquet")
    assert db.sql("SELECT count(*) FROM t").fetchone() == (6,)
    assert db.unregister("t")
    with pytest.raises(nilas.InvalidError, match="'t'"):
        db.sql("FROM t")


def test_a_notice_is_a_warning_at_the_callers_line(db, orders, tmp_path):
    table = shutil.copytree(orders, tmp_path / "orders")
    shutil.copy(table / "metadata/v6.metadata.json", table / "metadata/v7.metadata.json")
    with pytest.warns(nilas.Notice, match="hint") as caught:
        db.register("t", table)
    assert {warning.filename for warning in caught} == {__file__}


@pytest.fixture
def versions(tmp_path):
    """A table's metadata files before and after an upsert through equality deletes."""
    table = iceberg_table.Table(tmp_path, Schema(NestedField(1, "id", LongType()), NestedField(2, "v", StringType())))
    table.commit([iceberg_files.data(table, pa.table({"id": [1, 2, 3], "v": ["old"] * 3}))])
    table.publish()
    new_row = iceberg_files.data(table, pa.table({"id": [2], "v": ["new"]}))
    table.commit([new_row], [iceberg_files.equality_deletes(table, pa.table({"id": [2, 3]}))])
    table.publish()
    return [str(tmp_path / f"metadata/v{number}.metadata.json") for number in (2, 3)]


BEFORE, AFTER = [(1, "old"), (2, "old"), (3, "old")], [(1, "old"), (2, "new")]


def test_a_pyiceberg_table_with_equality_deletes(db, versions):
    db.register("t", StaticTable.from_metadata(versions[1]))
    assert db.sql("FROM t ORDER BY id").to_polars().rows() == AFTER


def test_a_pyiceberg_table_is_read_where_the_object_is(db, versions):
    table = StaticTable.from_metadata(versions[0], {"auth.manager": object()})
    db.register("t", table)
    assert db.sql("FROM t ORDER BY id").fetchall() == BEFORE
    # What a commit or a refresh does to the object.
    table.metadata_location = versions[1]
    assert db.sql("FROM t ORDER BY id").fetchall() == AFTER


def test_a_pyiceberg_table_on_s3_brings_its_keys_and_shows_its_commits(db, seaweed, tmp_path):
    storage = seaweed.properties()
    catalog = SqlCatalog("lake", uri=f"sqlite:///{tmp_path}/catalog.db", warehouse="s3://data/module", **storage)
    catalog.create_namespace("shop")
    table = catalog.create_table("shop.t", pa.table(COLUMNS).schema)
    db.register("t", table)
    assert db.sql("FROM t").fetchall() == []
    table.append(pa.table(COLUMNS))
    assert db.sql("FROM t ORDER BY n").fetchall() == ROWS

    db.register("by_url", table.metadata_location, storage=storage)
    assert db.sql("FROM by_url ORDER BY n").fetchall() == ROWS
    with nilas.connect(storage=storage, configured_catalogs=False) as other:
        assert other.sql(f"FROM '{table.metadata_location}' ORDER BY n").fetchall() == ROWS
        with pytest.raises(nilas.StorageError):
            other.register("t", table, storage={"s3.secret-access-key": "wrong"})


@pytest.mark.parametrize(
    "replace",
    [
        lambda db: db.sql("CREATE OR REPLACE TABLE t AS SELECT 7 AS n"),
        lambda db: (db.sql("DROP TABLE t"), db.sql("CREATE VIEW t AS SELECT 7 AS n")),
        lambda db: db.register("t", pa.table({"n": [7]})),
    ],
)
def test_a_replaced_pyiceberg_table_does_not_come_back(db, versions, replace):
    table = StaticTable.from_metadata(versions[0])
    db.register("t", table)
    replace(db)
    table.metadata_location = versions[1]
    assert db.sql("FROM t").fetchall() == [(7,)]
