"""The SQL catalog on a real PostgreSQL server."""

from urllib.parse import quote

import pytest
from catalog_support import ORDERS, PASSWORD, SELECT_ORDERS, fill
from pyiceberg.catalog.sql import SqlCatalog

ENCODED = quote(PASSWORD, safe="")


def address(postgres, login=f"ann:{ENCODED}", database="lake", host="127.0.0.1"):
    return f"postgresql+psycopg2://{login}@{host}:{postgres.port}/{database}"


@pytest.fixture(scope="module", autouse=True)
def lake(postgres, tmp_path_factory):
    postgres.execute("CREATE DATABASE lake")
    catalog = SqlCatalog("prod", uri=address(postgres), warehouse=f"file://{tmp_path_factory.mktemp('lake')}")
    fill(catalog)
    catalog.close()
    view = "INSERT INTO iceberg_tables VALUES ('prod', 'sales', 'report', '/view.json', NULL, 'VIEW')"
    postgres.execute(view, database="lake")


def test_tables_and_listings(user, postgres):
    user.configure(prod={"type": "sql", "uri": address(postgres)})
    assert user.rows(SELECT_ORDERS) == ORDERS
    assert user.rows("SHOW SCHEMAS FROM prod") == [["prod", "empty"], ["prod", "sales"]]
    assert [row[2] for row in user.rows("SHOW TABLES FROM prod.sales")] == ["customers", "orders", "unused"]
    for name in ("report", '"\' OR true --"'):
        assert "no table named" in user.error(f"SELECT * FROM prod.sales.{name}")


def test_the_first_layout_in_a_schema_of_its_own(user, postgres):
    copy = """CREATE SCHEMA old;
        CREATE TABLE old.iceberg_namespace_properties AS TABLE iceberg_namespace_properties;
        CREATE TABLE old.iceberg_tables AS SELECT * FROM iceberg_tables WHERE table_name = 'orders';
        ALTER TABLE old.iceberg_tables DROP COLUMN iceberg_type"""
    postgres.execute(copy, database="lake")
    user.configure(prod={"uri": address(postgres) + "?options=-csearch_path%3Dold"})
    assert user.rows(SELECT_ORDERS) == ORDERS
    jdbc = f"jdbc:postgresql://127.0.0.1:{postgres.port}/lake?currentSchema=old"
    flags = [f"--catalog=prod.{pair}" for pair in (f"uri={jdbc}", "jdbc.user=ann", f"jdbc.password={PASSWORD}")]
    assert [row[2] for row in user.rows("SHOW TABLES FROM prod", *flags)] == ["orders"]


def test_reading_creates_no_tables(user, postgres):
    user.configure(prod={"uri": address(postgres, database="postgres")})
    assert user.rows("SHOW SCHEMAS FROM prod") == []
    assert postgres.execute("SELECT * FROM pg_tables WHERE tablename LIKE 'iceberg%'") == []


def test_what_the_address_leaves_out_comes_from_where_libpq_looks(user, postgres):
    user.configure(prod={"uri": "postgresql:///lake"})
    server = {"PGHOST": "127.0.0.1", "PGPORT": str(postgres.port), "PGUSER": "ann"}
    assert user.rows(SELECT_ORDERS, **server, PGPASSWORD=PASSWORD) == ORDERS
    escaped = PASSWORD.replace(":", r"\:")
    (user.home / ".pgpass").write_text(f"*:*:other:ann:wrong\n*:{postgres.port}:lake:ann:{escaped}\n")
    assert user.rows(SELECT_ORDERS, **server) == ORDERS
    assert user.rows(SELECT_ORDERS, **server | {"PGHOST": str(postgres.folder)}) == ORDERS


def test_a_refusal_names_the_server_and_no_password(user, postgres):
    message = user.error(SELECT_ORDERS, PYICEBERG_CATALOG__PROD__URI=address(postgres, "ann:hunter2"))
    assert f"127.0.0.1:{postgres.port}: password authentication failed" in message
    assert "hunter2" not in message


@pytest.mark.parametrize(
    ("login", "host", "options", "problem"),
    [
        ("encrypted", "127.0.0.1", "", None),
        ("plain", "127.0.0.1", "", None),
        ("plain", "127.0.0.1", "sslmode=disable", None),
        ("encrypted", "127.0.0.1", "sslmode=disable", "no pg_hba.conf entry"),
        ("plain", "127.0.0.1", "sslmode=require", "no pg_hba.conf entry"),
        ("encrypted", "127.0.0.1", "sslmode=require&channel_binding=require", None),
        ("ann", "127.0.0.1", "sslmode=require&sslrootcert={}/other.crt", "UnknownIssuer"),
        ("ann", "127.0.0.1", "sslmode=verify-ca", "needs a file in 'sslrootcert'"),
        ("ann", "127.0.0.1", "sslmode=verify-ca&sslrootcert={}/other.crt", "UnknownIssuer"),
        ("ann", "localhost", "sslmode=verify-ca&sslrootcert={}/ca.crt", None),
        ("ann", "localhost", "sslmode=verify-full&sslrootcert={}/ca.crt", "not valid for name"),
        ("ann", "127.0.0.1", "sslmode=verify-full&sslrootcert={}/ca.crt", None),
        ("ann", "127.0.0.1", "sslmode=verify-full", "UnknownIssuer"),
        ("certified", "127.0.0.1", "sslcert={0}/client.crt&sslkey={0}/client.key", None),
        ("certified", "127.0.0.1", "sslmode=require", "certificate"),
    ],
)
def test_tls_follows_sslmode(user, postgres, certificates, login, host, options, problem):
    user.configure(prod={"uri": f"{address(postgres, f'{login}:{ENCODED}', host=host)}?{options.format(certificates)}"})
    if problem:
        assert problem in user.error("SHOW SCHEMAS FROM prod")
    else:
        assert len(user.rows("SHOW SCHEMAS FROM prod")) == 2


def test_a_lost_connection_is_made_again(user, postgres):
    """The second read of this view ends its own connection, and so does every read from the hundredth on."""
    flaky = """CREATE SCHEMA flaky; CREATE SEQUENCE reads;
        CREATE VIEW flaky.iceberg_tables AS SELECT * FROM public.iceberg_tables WHERE (
            SELECT CASE WHEN n = 2 OR n >= 100 THEN pg_terminate_backend(pg_backend_pid()) ELSE true END
            FROM nextval('reads') AS n)"""
    postgres.execute(flaky, database="lake")
    user.configure(prod={"uri": address(postgres) + "?options=-csearch_path%3Dflaky,public"})
    assert user.rows(SELECT_ORDERS) == ORDERS
    assert postgres.execute("SELECT last_value, setval('reads', 100) FROM reads", database="lake") == [(3, 100)]
    assert "lost the connection to PostgreSQL" in user.error(SELECT_ORDERS)
