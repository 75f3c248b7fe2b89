"""Who is let in, and what a client's SQL cannot reach."""

import base64
import contextlib
import subprocess

import grpc
import pyarrow as pa
import pytest
import trustme
from flight_calls import (
    NILAS,
    ORDERS,
    TOKEN_HEADER,
    act,
    channel,
    command,
    fails,
    fetch,
    field,
    health,
    logged,
    plan,
    raw_client,
    rows,
)
from pyarrow import flight

from serving import PATIENCE_S, Relay, connect, environment

HOUR = "SELECT extract(hour FROM TIMESTAMPTZ '2026-01-01 00:00:00Z')"


@pytest.mark.parametrize("flags", [[], ["--writable"]])
def test_no_statement_opens_a_path_or_url_or_writes_a_file(serve, tmp_path, flags):
    (tmp_path / "secret.csv").write_text("a\n1\n")
    (tmp_path / "secret.json").write_text('{"a": 1}\n')
    server = serve(*flags)
    # The only address named is the server's own.
    csv, url, out = tmp_path / "secret.csv", f"http://127.0.0.1:{server.port}/t.parquet", tmp_path / "out"
    with connect(server.port) as db:
        for sql, *values in [
            (f"SELECT * FROM '{ORDERS}'",),
            (f"SELECT * FROM '{tmp_path}/*.csv'",),
            (f"SELECT * FROM '{url}'",),
            (f"SELECT * FROM 'file://{csv}'",),
            (f"DESCRIBE '{csv}'",),
            (f"SHOW COLUMNS FROM '{csv}'",),
            (f"EXPLAIN SELECT (SELECT count(*) FROM '{csv}')",),
            (f"CREATE VIEW v AS FROM '{csv}'",),
            (f"CREATE TABLE t AS FROM '{csv}'",),
            (f"CREATE EXTERNAL TABLE t STORED AS PARQUET LOCATION '{ORDERS}'",),
            (f"COPY orders TO '{out}.parquet'",),
            (f"COPY (SELECT 1) TO '{csv}'",),
            (f"COPY (SELECT 1) TO '{url}'",),
            (f"FROM read_csv('{csv}')",),
            (f"FROM orders, LATERAL (FROM READ_JSON('{tmp_path}/secret.json'))",),
            (f"FROM '{ORDERS}' VERSION AS OF 'main'",),
            (f"FROM orders TIMESTAMP AS OF (SELECT now() FROM '{csv}')",),
            (f"FROM '{ORDERS}$files'",),
            (f"FROM table_changes('{ORDERS}', NULL)",),
            (f"FROM table_changes('{ORDERS.parent}' || '/orders', NULL)",),
            (f"FROM table_changes('''{ORDERS}$files''', NULL)",),
            (f"SET datafusion.runtime.temp_directory = '{out}'",),
            ("DROP TABLE orders",),
            ("CREATE OR REPLACE VIEW orders AS SELECT 1",),
        ]:
            with fails("UNAUTHORIZED|PermissionDenied"):
                print(sql, rows(db, sql, values))
        # Their columns depend on the parameter, so they cannot even be prepared.
        for call in ("read_csv(?)", "read_json(?)", "table_changes(?, NULL)"):
            with fails("takes a (path|table's name)"):
                rows(db, f"FROM {call}", [str(csv)])
        for name in (csv, f"{ORDERS}$files"):
            with fails("no table named"):
                rows(db, f'SELECT * FROM "{name}"')
    assert csv.read_text() == "a\n1\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["secret.csv", "secret.json"]


def test_only_a_writable_server_takes_shared_tables(serve, db):
    with fails("read-only"):
        rows(db, "CREATE TABLE t AS SELECT 1")
    server = serve("--writable")
    with connect(server.port) as writer, connect(server.port) as reader:
        rows(writer, "CREATE TABLE t AS SELECT ? AS n", [5])
        assert rows(reader, "FROM t") == [(5,)]
        rows(reader, "DROP TABLE t")
        with fails("no table named 't'"):
            rows(writer, "FROM t")


@pytest.mark.parametrize(
    "login", [{}, {"username": "u", "password": "word"}, {TOKEN_HEADER: "Bearer token"}], ids=["open", "basic", "token"]
)
def test_settings_are_a_clients_own_and_outlast_its_connection(serve, login):
    server = serve(**({"NILAS_TOKEN": "token", "NILAS_PASSWORD": "word"} if login else {}))
    with (
        contextlib.closing(Relay(server.port)) as relay,
        connect(relay.port, **login) as one,
        connect(server.port, **login) as other,
    ):
        rows(one, "SET TIME ZONE '+05:00'")
        rows(one, "CREATE VIEW mine AS SELECT 1")
        assert rows(other, HOUR) == [(0,)]
        with fails("no table named 'mine'"):
            rows(other, "FROM mine")
        relay.cut()
        # This call may still meet the old connection.
        with contextlib.suppress(Exception):
            rows(one, "SELECT 1")
        assert rows(one, f"{HOUR} FROM mine") == [(5,)]


def test_callers_that_return_no_key_are_told_apart_by_connection(shared):
    one, other = raw_client(shared), raw_client(shared)
    assert plan(one, "SET TIME ZONE '+05:00'").endpoints == []
    assert [fetch(client, plan(client, HOUR)).read_all()[0].to_pylist() for client in (one, other)] == [[5], [0]]


def test_only_the_catalogs_that_were_given_are_served(serve, lake, tmp_path):
    (tmp_path / ".pyiceberg.yaml").write_text(f"catalog:\n  lake:\n    uri: {lake['uri']}\n")
    configuration = {"PYICEBERG_HOME": str(tmp_path), "PYICEBERG_CATALOG__OTHER__URI": lake["uri"]}
    sql = "SELECT count(*) FROM lake.sales.eu.towns"

    def catalogs(db):
        return db.adbc_get_objects(depth="catalogs").read_all()["catalog_name"].to_pylist()

    with connect(serve(**configuration).port) as db:
        assert catalogs(db) == ["nilas"]
        with fails("lake"):
            rows(db, sql)
    with connect(serve("--configured-catalogs", **configuration).port) as db:
        assert (catalogs(db), rows(db, sql)) == (["lake", "nilas", "other"], [(2,)])


def refusal(tmp_path, *flags, **variables):
    """What a server says as it fails to start. Its table is missing, so it never gets as far as listening."""
    command = [NILAS, "serve", "-t", f"t={tmp_path}/missing.parquet", *flags]
    done = subprocess.run(command, capture_output=True, text=True, env=environment(**variables), timeout=PATIENCE_S)
    assert done.returncode != 0
    return done.stderr


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "[::ffff:192.0.2.1]:0"])
def test_any_address_but_loopback_demands_a_secret(tmp_path, address):
    assert "needs a token or a password" in refusal(tmp_path, "--listen", address)
    assert "NILAS_TOKEN is empty" in refusal(tmp_path, "--listen", address, NILAS_TOKEN="")
    assert "missing.parquet" in refusal(tmp_path, "--listen", address, NILAS_PASSWORD="word")


def test_bad_flags_are_named(tmp_path):
    (tmp_path / "empty").write_text("\n")
    for address in ["127.0.0.2:0", "[::1]:0", "localhost:0"]:
        assert "missing.parquet" in refusal(tmp_path, "--listen", address)
    for flags, words in [
        (["--listen", "example:1"], "expected an address and a port"),
        (["--password-file", tmp_path / "empty"], "empty is empty"),
        (["--token-file", tmp_path / "absent"], "cannot read"),
        (["--tls-cert", tmp_path / "empty"], "--tls-key"),
        (["--max-queries", "0"], "--max-queries"),
        (["--query-timeout", "1e99h"], "expected a time"),
    ]:
        assert words in refusal(tmp_path, *flags)


def test_only_the_right_secret_gets_in_and_none_is_logged(serve, tmp_path):
    token, password = "t0ken-t0ken", "pass:wörd"
    (tmp_path / "token").write_text(token + "\n")
    server = serve("--token-file", tmp_path / "token", NILAS_TOKEN="overruled", NILAS_PASSWORD=password)
    wrong = [token[:5], token + token, token.upper(), "overruled", "nilas-session-" + "0" * 32]
    for login in [
        {},
        *({TOKEN_HEADER: f"Bearer {offered}"} for offered in wrong),
        *({"username": "u", "password": offered} for offered in [token, password[:-1], "x"]),
        {TOKEN_HEADER: "Basic " + base64.b64encode(b"u:").decode()},
        {"adbc.flight.sql.rpc.call_header.cookie": "arrow_flight_session_id=0"},
    ]:
        with fails("UNAUTHENTICATED"), connect(server.port, **login) as db:
            rows(db, "SELECT 1")
    assert health(server) == "serving"
    for login in [{TOKEN_HEADER: f"Bearer {token}"}, {"username": "u", "password": password}]:
        with connect(server.port, **login) as db:
            assert rows(db, "SELECT $1, 'hidden'", ["hidden"]) == [("hidden", "hidden")]
            assert rows(db, "SELECT 2, $$hidden$$") == [(2, "hidden")]
            with fails("hidden"):
                rows(db, "SELECT 3, CAST(? AS INT)", ["hidden"])
    assert logged(server, "SELECT 3")["status"] == "InvalidArgument"
    assert logged(server, "SELECT $1")["statement"] == "SELECT $1, …"
    assert server.wait_for(lambda event: event["event"] == "refused")["peer"].startswith("127.0.0.1:")
    assert [word for word in ["t0ken", "pass:", "hidden", "session-"] if word in "".join(server.lines)] == []


def test_tls(serve, tmp_path):
    authority, certificate, key = trustme.CA(), tmp_path / "certificate.pem", tmp_path / "key.pem"
    identity = authority.issue_cert("127.0.0.1")
    identity.cert_chain_pems[0].write_to_path(certificate)
    identity.private_key_pem.write_to_path(key)
    server = serve("--tls-cert", certificate, "--tls-key", key, NILAS_PASSWORD="word")

    def ask(trusted, tls=True):
        roots = {"adbc.flight.sql.client_option.tls_root_certs": trusted.cert_pem.bytes().decode()}
        with connect(server.port, tls=tls, username="u", password="word", **roots) as db:
            return rows(db, "SELECT 1")

    with fails("unknown authority"):
        ask(trustme.CA())
    with fails("Unavailable"):
        ask(authority, tls=False)
    assert ask(authority) == [(1,)]
    authority.issue_cert("127.0.0.1").private_key_pem.write_to_path(key)
    with pytest.raises(RuntimeError, match="cannot use the TLS certificate and key"):
        serve("--tls-cert", certificate, "--tls-key", key)


def test_malformed_calls_get_errors(shared):
    client = raw_client(shared)
    for request, words in [
        (b"\xff\xff", "malformed"),
        (b"", "no Flight SQL command"),
        (command("CommandStatementQuery", field(1, b"\xff")), "malformed"),
        (command("CommandStatementSubstraitPlan"), "not supported"),
        (command("CommandStatementQuery", field(1, "SELECT 1") + field(2, "id")), "a transaction is not supported"),
        (command("CommandPreparedStatementQuery", field(1, b"\1")), "no such prepared statement"),
        (command("CommandPreparedStatementQuery", field(1, bytes(8) + b"SELECT 1")), "no such prepared statement"),
    ]:
        with fails(words):
            client.get_flight_info(flight.FlightDescriptor.for_command(request))
    with fails("malformed"):
        client.do_get(flight.Ticket(b"\xff")).read_all()
    with fails("malformed"):
        act(client, "CreatePreparedStatement", command("CommandGetCatalogs"))
    assert fetch(client, plan(client, "SELECT 1")).read_all().num_rows == 1


PREPARE = command("ActionCreatePreparedStatementRequest", field(1, "SELECT ?"))


def run_prepared(answer):
    """The command that runs the statement that this answer to PREPARE names."""
    at = answer.index(b"SELECT ?")
    return command("CommandPreparedStatementQuery", field(1, answer[at - 8 : at + 8]))


def test_parameters_cannot_claim_more_than_they_hold(shared):
    client = raw_client(shared)
    descriptor = flight.FlightDescriptor.for_command(run_prepared(act(client, "CreatePreparedStatement", PREPARE)[0]))

    def bind(batch, **options):
        calling = flight.FlightCallOptions(write_options=pa.ipc.IpcWriteOptions(**options))
        writer, _ = client.do_put(descriptor, batch.schema, calling)
        writer.write_batch(batch)
        writer.close()

    bind(pa.record_batch({"n": [4]}))
    assert fetch(client, client.get_flight_info(descriptor)).read_all()[0].to_pylist() == [4]
    with fails("compression of parameters"):
        bind(pa.record_batch({"n": [4]}), compression="zstd")
    with fails("over the limit"):
        bind(pa.record_batch({"n": pa.ListArray.from_arrays([0, 2**26], pa.nulls(2**26))}))
    with fails("has 1 parameter, but got 0"):
        client.get_flight_info(descriptor)


def test_damaged_parameters_get_errors(shared):
    batch = pa.record_batch({"n": ["text"]})
    schema, values = (pa.ipc.read_message(part.serialize()) for part in (batch.schema, batch))
    with channel(shared) as plain:
        do_action = plain.unary_unary("/arrow.flight.protocol.FlightService/DoAction")
        do_put = plain.stream_unary("/arrow.flight.protocol.FlightService/DoPut")
        prepared = do_action(field(1, "CreatePreparedStatement") + field(2, PREPARE))
        first = field(1, b"\x08\x02" + field(2, run_prepared(prepared))) + field(2, schema.metadata.to_pybytes())
        header, body = field(2, values.metadata.to_pybytes()), values.body.to_pybytes()
        for upload in [
            [b""],
            [first, field(2, b"\xff" * 40)],
            [first, header + field(1000, body[:3])],
            [first, header + field(1000, b"\xff" * len(body))],
        ]:
            with pytest.raises(grpc.RpcError, match="malformed"):
                do_put(iter(upload))
        assert b"SELECT ?" in do_put(iter([first, header + field(1000, body)]))
