"""Configuration, names and listings, on a SQLite catalog that PyIceberg wrote."""

import sqlite3
from contextlib import closing

import pytest
from catalog_support import ORDERS, SELECT_ORDERS, fill, write
from pyiceberg.catalog.sql import SqlCatalog


def catalog_in(folder, name):
    return SqlCatalog(name, uri=f"sqlite:///{folder}/catalog.db", warehouse=f"file://{folder}")


@pytest.fixture(scope="module")
def prod(tmp_path_factory):
    catalog = catalog_in(tmp_path_factory.mktemp("prod"), "prod")
    fill(catalog)
    catalog.create_namespace("sales.eu")
    write(catalog, "sales.eu.Tax Rates", percent=[19])
    return catalog.properties


def test_the_file_is_enough(user, prod):
    user.configure(prod=prod)
    assert user.rows(SELECT_ORDERS) == ORDERS
    (user.home / ".pyiceberg.yaml").rename(user.folder / ".pyiceberg.yaml")
    assert user.rows(SELECT_ORDERS) == ORDERS


def test_a_variable_is_enough(user, prod):
    assert user.rows(SELECT_ORDERS, PYICEBERG_CATALOG__PROD__URI=prod["uri"]) == ORDERS


def test_a_flag_wins_over_a_variable_which_wins_over_the_file(user, prod):
    user.configure(prod={"uri": "sqlite:///of-the-file.db"})
    variables = {"PYICEBERG_CATALOG__PROD__URI": "sqlite:///of-the-variable.db"}
    assert "of-the-file.db" in user.error(SELECT_ORDERS)
    assert "of-the-variable.db" in user.error(SELECT_ORDERS, **variables)
    assert user.rows(SELECT_ORDERS, "--catalog", f"prod.uri={prod['uri']}", **variables) == ORDERS
    assert list(user.folder.iterdir()) == []


def test_a_catalog_that_nilas_lacks_harms_only_its_own_queries(user, prod):
    user.configure(prod=prod, old={"uri": "thrift://127.0.0.1:9083"})
    assert user.rows("SHOW CATALOGS") == [["nilas"], ["old"], ["prod"]]
    assert user.rows(SELECT_ORDERS) == ORDERS
    assert "catalog 'old': its type is 'hive'" in user.error("SELECT * FROM old.sales.orders")


def test_a_broken_file_harms_only_queries_that_need_it(user):
    (user.home / ".pyiceberg.yaml").write_text("catalog:\n  prod:\n    token: 'hunter2")
    assert user.rows("SELECT 1") == [["1"]]
    message = user.error(SELECT_ORDERS)
    assert ".pyiceberg.yaml': line 3" in message
    assert "hunter2" not in message


def test_listings(user, prod):
    user.configure(prod=prod)
    assert user.rows("SHOW SCHEMAS FROM prod") == [["prod", "empty"], ["prod", "sales"]]
    assert user.rows("SHOW SCHEMAS IN prod.sales") == [["prod", "sales.eu"]]
    assert user.rows("SHOW TABLES FROM prod.empty") == []
    assert user.rows("SHOW TABLES FROM prod.sales LIKE '%ers'") == [
        ["prod", "sales", "customers", "BASE TABLE"],
        ["prod", "sales", "orders", "BASE TABLE"],
    ]
    everywhere = [f"{schema}.{table}" for _, schema, table, _ in user.rows("SHOW TABLES FROM prod")]
    assert everywhere == ["sales.customers", "sales.orders", "sales.unused", "sales.eu.Tax Rates"]
    assert [row[:2] for row in user.rows("DESCRIBE prod.sales.orders")] == [["id", "Int64"], ["cents", "Int64"]]


@pytest.mark.parametrize(
    "sql",
    [
        'SELECT * FROM prod.sales.eu."Tax Rates"',
        'SELECT * FROM prod."sales.eu"."Tax Rates"',
        'SELECT * FROM PROD.Sales.EU."Tax Rates"',
        'USE prod; SELECT * FROM sales.eu."Tax Rates"',
        'USE prod.sales.eu; SELECT * FROM "Tax Rates"',
    ],
)
def test_spellings_of_a_nested_name(user, prod, sql):
    user.configure(prod=prod)
    assert user.rows(sql) == [["19"]]


def test_the_default_catalog_needs_no_name(user, prod):
    user.configure("default-catalog: prod", prod=prod)
    assert user.rows("SELECT * FROM sales.orders ORDER BY id") == ORDERS
    assert user.rows("USE sales; SELECT * FROM Orders ORDER BY id") == ORDERS
    assert user.rows("SELECT * FROM sales.orders ORDER BY id", "--catalog", "PROD.type=sql") == ORDERS


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT * FROM prod.sales.ordrs", ["ordrs", "orders"]),
        ("SELECT * FROM prod.sails.orders", ["sails", "sales"]),
        ("SELECT * FROM prd.sales.orders", ["prd", "prod"]),
        ("USE prod.nowhere", ["nowhere"]),
        ("SHOW TABLES FROM prod.nowhere", ["nowhere"]),
    ],
)
def test_an_unknown_name_is_an_error_that_says_what_there_is(user, prod, sql, words):
    user.configure(prod=prod)
    message = user.error(sql)
    assert all(word in message for word in words), message


def test_the_catalog_decides_which_version_is_current(user, tmp_path):
    table = write(with_namespace(catalog_in(tmp_path, "prod"), "a"), "a.t", id=[1])
    table.delete("id = 1")
    with closing(sqlite3.connect(tmp_path / "catalog.db")) as database, database:
        database.execute("UPDATE iceberg_tables SET metadata_location = previous_metadata_location")
    assert user.rows("SELECT * FROM prod.a.t", "--catalog", f"prod.uri=sqlite:///{tmp_path}/catalog.db") == [["1"]]


def with_namespace(catalog, namespace):
    catalog.create_namespace(namespace)
    return catalog


def test_a_warehouse_that_pyiceberg_filled(user):
    folder = user.folder / "lake"
    folder.mkdir()
    catalog = with_namespace(catalog_in(folder, "nilas"), "default")
    fill(catalog)
    write(catalog, "default.t", id=[7])
    before = (folder / "catalog.db").read_bytes()
    assert user.rows("SELECT * FROM t, nilas.default.t AS again", "--warehouse", "lake") == [["7", "7"]]
    assert user.rows("SELECT * FROM sales.orders ORDER BY id", "--warehouse", str(folder)) == ORDERS
    assert (folder / "catalog.db").read_bytes() == before


def test_a_new_warehouse_has_a_default_namespace_and_reading_does_not_make_it(user):
    assert ["nilas", "default"] in user.rows("SHOW SCHEMAS", "--warehouse", "lake")
    assert user.rows("SHOW TABLES", "--warehouse", "lake") == []
    assert list(user.folder.iterdir()) == []
