"""Queries, parameters and metadata through adbc-driver-flightsql."""

import csv
import datetime
import subprocess

import pyarrow as pa
import pytest
from adbc_driver_manager import NotSupportedError, ProgrammingError
from flight_calls import NILAS, ORDERS, ask, command, fails, fetch, field, plan, raw_client, rows, table
from pyarrow import flight

from serving import connect


def test_a_query_gives_the_rows_of_the_command_line(db):
    sql = "SELECT id, status, cents FROM orders ORDER BY id"
    printed = subprocess.check_output([NILAS, "-t", f"orders={ORDERS}", "--format", "csv", "-c", sql], text=True)
    _, *expected = csv.reader(printed.splitlines())
    assert len(expected) > 100
    assert [[str(value) for value in row] for row in rows(db, sql + ";")] == expected


def test_values_arrive_in_their_stored_types(db, kinds):
    found = table(db, "SELECT * FROM kinds ORDER BY id")
    assert found.to_pylist() == kinds.to_pylist()
    assert found.schema.types == kinds.schema.types


@pytest.mark.parametrize(
    ("expression", "sent", "value"),
    [
        ("arrow_cast('a', 'Utf8View')", pa.string(), "a"),
        ("arrow_cast('a', 'BinaryView')", pa.binary(), b"a"),
        ("arrow_cast('a', 'Dictionary(Int32, Utf8)')", pa.string(), "a"),
        ("arrow_cast(1.5, 'Float16')", pa.float32(), 1.5),
        ("arrow_cast(2, 'Decimal32(5, 1)')", pa.decimal128(5, 1), 2),
        ("[{'s': arrow_cast('a', 'Utf8View')}]", pa.list_(pa.struct({"s": pa.string()})), [{"s": "a"}]),
    ],
)
def test_types_that_drivers_lack_are_converted(db, expression, sent, value):
    found = table(db, f"SELECT {expression}")
    assert (found.schema.types, found[0].to_pylist()) == ([sent], [value])


def test_an_empty_result_has_its_columns(db):
    found = table(db, "SELECT id, id, status FROM orders WHERE id < 0")
    assert (found.schema.names, len(found)) == (["id", "id", "status"], 0)


def test_wide_rows_come_in_messages_that_any_client_takes(db):
    sql = "SELECT value, arrow_cast(repeat('x', CASE WHEN value < 40 THEN 500000 ELSE 1 END), 'Utf8View')"
    found = table(db, f"{sql} FROM range(3000)")
    assert found[0].to_pylist() == list(range(3000))
    assert [len(text) for text in found[1].to_pylist()] == [500_000] * 40 + [1] * 2960
    assert max(batch.nbytes for batch in found.to_batches()) < 4 << 20


def test_small_batches_are_joined_in_order(db):
    rows(db, "SET datafusion.execution.target_partitions = 1")
    found = table(db, "SELECT unnest(range(value, value + 1)) FROM range(400000) WHERE value % 100 = 0")
    assert found[0].to_pylist() == list(range(0, 400_000, 100))


def test_a_prepared_statement_runs_with_one_value_after_another(db):
    sql = "SELECT count(*) FROM kinds WHERE name = ? AND day = ?"
    name, day = "Zoë's text, too long to lie in a view", datetime.date(2024, 2, 29)
    with db.cursor() as cursor:
        assert cursor.adbc_prepare(sql).types == [pa.string(), pa.date32()]
        for values, count in [((name, day), 1), (("x' OR '1'='1", day), 0), ((None, day), 0), ((name, day), 1)]:
            assert cursor.execute(sql, values).fetchall() == [(count,)]


def test_a_query_runs_once_for_each_row_of_parameters(db):
    assert rows(db, "SELECT ? + 1", pa.record_batch({"n": [1, None, 5]})) == [(2,), (None,), (6,)]
    with fails("at most 10000 rows"):
        rows(db, "SELECT ?", pa.record_batch({"n": pa.nulls(10_001)}))
    with fails("has 2 parameters, but 1 were bound"):
        rows(db, "SELECT ?, ?", [1])


def test_commands_run_as_queries_and_as_updates(db):
    hour = "SELECT extract(hour FROM TIMESTAMPTZ '2026-01-01 00:00:00Z')"
    assert table(db, "SET TIME ZONE '+02:00'").num_columns == 0
    assert rows(db, hour) == [(2,)]
    with db.cursor() as cursor:
        cursor.executescript("SET TIME ZONE '+03:00'")
        cursor.executemany("CREATE VIEW once AS SELECT 1", None)
    assert rows(db, f"{hour} FROM once") == [(3,)]


def test_errors_have_their_kinds_and_leave_the_connection_usable(db):
    with pytest.raises(ProgrammingError, match="no table named 'nowhere'"):
        rows(db, "SELECT * FROM nowhere")
    with pytest.raises(NotSupportedError, match="not supported"):
        rows(db, "SELECT 1 INTERSECT ALL SELECT 1")
    with fails("division by zero"):
        rows(db, "SELECT 1 / (100000 - value) FROM range(200000)")
    with fails("Cannot cast string 'ééé"):
        rows(db, "SELECT CAST(? AS INT)", ["é" * 100_000])
    assert rows(db, "SELECT 1") == [(1,)]


def test_a_schema_is_had_without_running(db, shared):
    sql = "SELECT status, cents / (id - id) AS n FROM orders"
    with db.cursor() as cursor:
        assert cursor.adbc_execute_schema(sql).types == [pa.string(), pa.int64()]
    descriptor = flight.FlightDescriptor.for_command(command("CommandStatementQuery", field(1, sql)))
    assert raw_client(shared).get_schema(descriptor).schema.names == ["status", "n"]


def listed(db, **filters):
    return {
        (catalog["catalog_name"], schema["db_schema_name"], table["table_name"], table["table_type"]): [
            column["column_name"] for column in table["table_columns"]
        ]
        for catalog in db.adbc_get_objects(**filters).read_all().to_pylist()
        for schema in catalog["catalog_db_schemas"]
        for table in schema["db_schema_tables"]
    }


def test_tables_are_listed_with_their_columns(db, kinds):
    rows(db, "CREATE VIEW mine AS SELECT 1 AS one")
    assert listed(db) == {
        ("lake", "sales.eu", "towns", "TABLE"): ["town"],
        ("nilas", "public", "k_nds", "TABLE"): kinds.schema.names,
        ("nilas", "public", "kinds", "TABLE"): kinds.schema.names,
        ("nilas", "public", "mine", "VIEW"): ["one"],
        ("nilas", "public", 'odd "name', "TABLE"): kinds.schema.names,
        ("nilas", "public", "orders", "TABLE"): table(db, "FROM orders").schema.names,
    }
    assert db.adbc_get_table_schema("kinds").types == kinds.schema.types
    assert db.adbc_get_table_types() == ["TABLE", "VIEW"]
    assert [name for _, _, name, _ in listed(db, table_types_filter=["VIEW"])] == ["mine"]


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ({"table_name_filter": "k_nds"}, ["k_nds", "kinds"]),
        ({"table_name_filter": r"k\_nds"}, ["k_nds"]),
        ({"table_name_filter": "o%s"}, ["orders"]),
        ({"table_name_filter": "KINDS"}, []),
        ({"table_name_filter": "k.*"}, []),
        ({"db_schema_filter": "sales.%"}, ["towns"]),
        ({"catalog_filter": "lake"}, ["towns"]),
    ],
)
def test_listings_follow_their_patterns(db, filters, names):
    assert [name for _, _, name, _ in listed(db, **filters)] == names


def test_a_broken_table_does_not_hide_the_others(serve, tmp_path):
    gone = tmp_path / "gone.parquet"
    gone.write_bytes(next((ORDERS / "data").glob("*-0-00001.parquet")).read_bytes())
    with connect(serve("-t", f"gone={gone}").port) as db:
        gone.unlink()
        assert {name: bool(columns) for (_, _, name, _), columns in listed(db).items()} == {
            "gone": False,
            "orders": True,
        }
        with fails("gone.parquet"):
            db.adbc_get_table_schema("gone")


def test_the_current_catalog_and_schema_can_be_set(db):
    assert db.adbc_current_catalog == "nilas"
    db.adbc_current_catalog = "lake"
    db.adbc_current_db_schema = "sales.eu"
    assert (db.adbc_current_catalog, db.adbc_current_db_schema) == ("lake", "sales.eu")
    assert rows(db, "SELECT max(town) FROM towns") == [("Oslo",)]
    with fails("no schema named"):
        db.adbc_current_catalog = 'lake"."sales'


def test_the_server_names_itself_and_only_what_it_has(db, shared):
    assert db.adbc_get_info()["vendor_name"] == "nilas"
    client = raw_client(shared)
    info = dict(zip(*fetch(client, ask(client, "CommandGetSqlInfo")).read_all().to_pydict().values(), strict=True))
    functions = {name for item in range(509, 513) for name in info[item]}
    assert len(functions) > 30
    assert functions <= set(table(db, "SELECT routine_name FROM information_schema.routines")[0].to_pylist())
    types = fetch(client, ask(client, "CommandGetXdbcTypeInfo")).read_all()["type_name"].to_pylist()
    assert rows(db, "SELECT " + ", ".join(f"CAST(NULL AS {name})" for name in types)) == [(None,) * 15]
    assert fetch(client, ask(client, "CommandGetXdbcTypeInfo", b"\x08\x0c")).read_all()[0].to_pylist() == ["VARCHAR"]


def test_a_result_is_fetched_once_on_any_connection(shared):
    planner, reader = raw_client(shared), raw_client(shared)
    info = plan(planner, "SELECT 7")
    assert fetch(reader, info).read_all()[0].to_pylist() == [7]
    with fails("already fetched"):
        fetch(planner, info).read_all()
