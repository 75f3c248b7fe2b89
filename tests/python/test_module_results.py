"""Each way of reading a result."""

import datetime as dt
import json
from decimal import Decimal
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nilas

ENDLESS = "SELECT value FROM range(1000000000000000)"

READERS = {
    "fetchall": lambda result: result.fetchall(),
    "fetchone": lambda result: list(iter(result.fetchone, None)),
    "to_arrow": lambda result: [tuple(row.values()) for row in result.to_arrow().to_pylist()],
    "to_polars": lambda result: result.to_polars().rows(),
    "to_pandas": lambda result: list(result.to_pandas().itertuples(index=False, name=None)),
    "batches": lambda result: [tuple(row.values()) for batch in result.batches() for row in batch.to_pylist()],
    "pyarrow": lambda result: [tuple(row.values()) for row in pa.table(result).to_pylist()],
    "polars": lambda result: pl.DataFrame(result).rows(),
    "duckdb": lambda result: duckdb.connect().from_arrow(result).fetchall(),
}
OWN_READERS = ["fetchall", "fetchone", "to_arrow", "to_polars", "to_pandas", "batches"]


@pytest.mark.parametrize("reader", READERS)
def test_each_reader_gives_sparks_answer(db, orders, reader):
    [answer] = json.loads((orders / "answers.json").read_text())
    db.register("t", orders)
    rows = READERS[reader](db.sql(answer["sql"]))
    assert sorted([str(value) for value in row] for row in rows) == sorted(answer["rows"])


@pytest.mark.parametrize("count", [0, 1, 20_000])
@pytest.mark.parametrize("reader", READERS)
def test_showing_a_result_uses_up_no_row(db, reader, count):
    db.sql("SET datafusion.execution.batch_size = 1000")
    result = db.sql(f"SELECT value FROM range({count}) ORDER BY 1")
    assert (repr(result), result._repr_html_()) == (repr(result), result._repr_html_())
    assert READERS[reader](result) == [(value,) for value in range(count)]


@pytest.mark.parametrize("reader", OWN_READERS)
def test_an_error_in_the_rows_keeps_its_type(db, reader):
    with pytest.raises(nilas.InvalidError, match="division by zero"):
        READERS[reader](db.sql("SELECT 1 / (value - 9000) FROM range(10000)"))


def test_an_error_with_a_nul_reaches_the_consumer_of_the_stream(db):
    with pytest.raises(pa.ArrowException, match=r"x\\0"):
        pa.table(db.sql("SELECT CAST('x' || chr(value) AS INT) FROM range(1)"))


@pytest.mark.parametrize("reader", [*OWN_READERS, "pyarrow"])
def test_a_second_read_fails_instead_of_giving_no_rows(db, reader):
    result = db.sql("SELECT 1")
    assert result.fetchall() == [(1,)]
    with pytest.raises(nilas.StateError, match="already been read"):
        READERS[reader](result)


def test_only_the_stream_that_is_pulled_takes_the_rows(db):
    result = db.sql("SELECT 1 AS one")
    first, second = (pa.RecordBatchReader.from_stream(result) for _ in range(2))
    assert first.schema == pa.schema(result)
    assert second.read_all().to_pylist() == [{"one": 1}]
    with pytest.raises(pa.ArrowException, match="already been read"):
        first.read_all()


def test_fetchone_leaves_the_other_rows(db):
    result = db.sql("SELECT value FROM range(3) ORDER BY 1")
    assert result.fetchone() == (0,)
    assert result.to_arrow()["value"].to_pylist() == [1, 2]


def test_an_endless_result_can_be_shown_and_streamed(db):
    with db.sql(ENDLESS) as result:
        assert repr(result).endswith("(first 20 rows; there are more)")
        batches = result.batches()
        assert next(batches)["value"][0].as_py() == 0
    with pytest.raises(nilas.StateError, match="closed"):
        next(batches)


def test_buffers_pass_in_and_out_without_a_copy(db):
    table = pa.table({"n": range(1000)})
    db.register("t", table)
    for back in (db.sql("FROM t").to_arrow(), pa.table(db.sql("FROM t")), db.sql("FROM t").to_polars().to_arrow()):
        assert back["n"].chunk(0).buffers()[1].address == table["n"].chunk(0).buffers()[1].address


def test_repeated_names_are_kept_apart_in_frames(db):
    query = """SELECT a.id, b.id, 3 AS "id:1" FROM (SELECT 1 AS id) a, (SELECT 'b' AS id) b"""
    assert db.sql(query).columns == db.sql(query).to_arrow().column_names == ["id", "id", "id:1"]
    expected = [{"id": 1, "id:2": "b", "id:1": 3}]
    assert db.sql(query).to_polars().to_dicts() == db.sql(query).to_pandas().to_dict("records") == expected


def test_pandas_keeps_every_digit_beside_a_null(db):
    frame = db.sql("FROM (VALUES (9007199254740993, true), (NULL, NULL)) t(n, b)").to_pandas()
    assert frame.to_dict("list") == {"n": [9007199254740993, None], "b": [True, None]}
    assert list(frame.dtypes) == [pd.Int64Dtype(), pd.BooleanDtype()]


def test_pandas_drops_the_nanoseconds_of_a_time_of_day(db):
    assert db.sql("SELECT TIME '01:02:03.000004005' AS t").to_pandas()["t"][0] == dt.time(1, 2, 3, 4)


@pytest.mark.parametrize("zone", ["+05:30", "-03:00", "Asia/Kolkata"])
def test_polars_gets_the_same_instant_in_any_zone(db, zone):
    db.sql(f"SET TIME ZONE '{zone}'")
    frame = db.sql("SELECT t, [{'at': t}] FROM (SELECT TIMESTAMPTZ '2026-01-01 00:00:00Z' AS t)").to_polars()
    instant = dt.datetime(2026, 1, 1, tzinfo=dt.UTC)
    assert frame.rows() == [(instant, [{"at": instant}])]
    assert frame["t"][0].hour == {"+05:30": 0, "-03:00": 21, "Asia/Kolkata": 5}[zone]


@pytest.mark.parametrize("value", ["INTERVAL '1 day'", "1::DECIMAL(50, 2)", "[1::DECIMAL(50, 2)]"])
def test_a_type_that_polars_lacks_names_its_column(db, value):
    with pytest.raises(nilas.UnsupportedError, match="column 'odd'"):
        db.sql(f"SELECT {value} AS odd").to_polars()


def test_frames_take_every_iceberg_type(db, orders):
    db.register("t", orders.parents[1] / "fixtures/spark/primitive_types_v3")
    count = len(db.sql("FROM t").to_arrow())
    assert count > 0
    assert len(db.sql("FROM t").to_polars()) == len(db.sql("FROM t").to_pandas()) == count


MOMENT = dt.datetime(1969, 12, 31, 23, 59, 58)
AUTUMN = dt.datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))
INDIA = MOMENT.replace(tzinfo=dt.timezone(dt.timedelta(hours=5, minutes=30)))
VALUES = [
    (pa.null(), None),
    (pa.bool_(), True),
    *((kind, -128) for kind in (pa.int8(), pa.int16(), pa.int32(), pa.int64())),
    *((kind, 255) for kind in (pa.uint8(), pa.uint16(), pa.uint32())),
    (pa.uint64(), 2**64 - 1),
    *((kind, 1.5) for kind in (pa.float16(), pa.float32(), pa.float64())),
    *((kind(9, 2), Decimal("-0.50")) for kind in (pa.decimal32, pa.decimal64, pa.decimal128)),
    (pa.decimal256(70, 30), Decimal("9" * 40 + "." + "9" * 30)),
    *((kind, "é\0 more than twelve bytes") for kind in (pa.string(), pa.large_string(), pa.string_view())),
    *((kind, b"\xff\0") for kind in (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(2))),
    *((kind, dt.date(1, 1, 1)) for kind in (pa.date32(), pa.date64())),
    *((kind, MOMENT.time()) for kind in (pa.time32("s"), pa.time32("ms"), pa.time64("us"), pa.time64("ns"))),
    *((pa.timestamp(unit), MOMENT) for unit in ("s", "ms", "us", "ns")),
    (pa.timestamp("us"), dt.datetime.max),
    *((pa.duration(unit), dt.timedelta(days=-2, seconds=1)) for unit in ("s", "ms", "us", "ns")),
    *((kind(pa.int8()), [1, None]) for kind in (pa.list_, pa.large_list, pa.list_view, pa.large_list_view)),
    (pa.list_(pa.int8(), 2), [1, None]),
    (pa.struct({"a": pa.list_(pa.string()), "b": pa.int8()}), {"a": ["x"], "b": None}),
    (pa.map_(pa.string(), pa.int8()), {"k": 1, "l": None}),
    (pa.map_(pa.list_(pa.int8()), pa.int8()), [([1], 2)]),
    (pa.dictionary(pa.int8(), pa.string()), "coded"),
    (pa.run_end_encoded(pa.int32(), pa.string()), "run"),
]


@pytest.mark.parametrize(("kind", "value"), VALUES, ids=[str(kind) for kind, _ in VALUES])
def test_values_come_back_as_python_objects(db, kind, value):
    db.register("t", pa.table({"v": pa.array([value, None, value], kind)}).slice(1))
    assert repr(db.sql("FROM t").fetchall()) == repr([(None,), (value,)])
    result = db.sql("FROM t")
    assert repr(result).endswith("(2 rows)")
    assert [result.fetchone(), result.fetchone()] == [(None,), (value,)]


@pytest.mark.parametrize(("zone", "moment"), [("Europe/Oslo", AUTUMN), ("+05:30", INDIA)])
def test_a_timestamp_comes_in_the_sessions_zone(db, zone, moment):
    db.sql(f"SET TIME ZONE '{zone}'")
    [(found,)] = db.sql(f"SELECT TIMESTAMPTZ '{moment.isoformat()}'").fetchall()
    assert (found.isoformat(), found.tzinfo) == (moment.isoformat(), moment.tzinfo)


def test_nanoseconds_are_dropped_and_intervals_are_timedeltas(db):
    row = db.sql("SELECT '1969-12-31 23:59:58.000000999'::TIMESTAMP(9), INTERVAL '1 day 2 hours'").fetchone()
    assert row == (MOMENT, dt.timedelta(hours=26))


@pytest.mark.parametrize("value", ["INTERVAL '1 month'", "CAST(3000000 AS DATE)", "CAST(2000000000 AS DATE)"])
def test_a_value_beyond_python_names_its_column(db, value):
    with pytest.raises(nilas.UnsupportedError, match="column 'far'"):
        db.sql(f"SELECT {value} AS far").fetchall()


def test_text_display(db):
    result = db.sql("FROM (VALUES (1, '日本'), (NULL, 'a' || chr(27) || chr(10))) t(n, word)")
    assert repr(result).splitlines() == ["   n | word", "-----+--------", "   1 | 日本", r"NULL | a\x1b\n", "(2 rows)"]
    assert repr(db.sql("CREATE VIEW v AS SELECT 1")) == "<nilas.Result: done>"
    assert repr(db.sql("SELECT 1 / value FROM range(1)")) == "<nilas.Result: InvalidError: division by zero>"
    assert max(map(len, repr(db.sql("SELECT repeat('x', 1000) AS x")).splitlines())) == 60
    assert repr(db.sql("EXPLAIN SELECT sum(cents) FROM orders")).count("\n") > 2


@pytest.mark.parametrize(
    "statement",
    [
        """SELECT '<script>' AS "<script>" """,
        "SELECT CAST('<script>' || value AS INT) FROM range(1)",
        "EXPLAIN SELECT '<script>'",
    ],
)
def test_html_is_escaped(db, statement):
    html = db.sql(statement)._repr_html_()
    assert "<script>" not in html
    assert "&lt;script&gt;" in html
