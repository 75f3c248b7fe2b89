"""The queue, timeouts, limits, cancels, the drain and the log."""

import contextlib
import time
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import pytest
from flight_calls import NILAS, act, ask, command, fails, fetch, field, health, logged, plan, raw_client, rows

import soak
from serving import ENDLESS, PATIENCE_S, SILENT, Relay, connect


def test_the_queue_is_bounded_and_metadata_does_not_wait_in_it(serve):
    server = serve("--max-queries", 1, "--max-queued", 1)
    client = raw_client(server)
    running = fetch(client, plan(client, ENDLESS))
    with ThreadPoolExecutor() as pool:
        two = [pool.submit(lambda: fetch(client, plan(client, "SELECT 1")).read_all()) for _ in range(2)]
        (refused,), (waiting,) = wait(two, PATIENCE_S, FIRST_COMPLETED)
        try:
            assert "the queue is full" in str(refused.exception())
            assert fetch(client, ask(client, "CommandGetTables")).read_all()["table_name"].to_pylist() == ["orders"]
            assert not waiting.done()
        finally:
            running.cancel()
        assert waiting.result(PATIENCE_S).num_rows == 1


def test_a_statement_ends_at_the_timeout_even_if_its_reader_stalls(serve):
    server = serve("--query-timeout", "1500ms")
    client = raw_client(server)
    readers = [fetch(client, plan(client, sql)) for sql in (SILENT, ENDLESS)]
    assert [logged(server, sql)["status"] for sql in (SILENT, ENDLESS)] == ["DeadlineExceeded"] * 2
    for reader in readers:
        with fails("timeout of 1.5s"):
            reader.read_all()


def test_a_slow_reader_holds_its_query_back(serve):
    server = serve()
    with connect(server.port) as db, db.cursor() as cursor:
        cursor.execute(ENDLESS).fetch_record_batch().read_next_batch()
        # Meanwhile, another query makes 160 MB of the same rows.
        assert rows(db, "SELECT max(value) FROM range(20000000)") == [(19_999_999,)]
    assert 0 < logged(server, ENDLESS)["rows"] < 5_000_000


@pytest.mark.parametrize("sql", [SILENT, ENDLESS])
def test_every_form_of_cancel_frees_the_turn(serve, sql):
    server = serve("--max-queries", 1)
    client = raw_client(server)
    for name, request, cancelled, too_late in [
        ("CancelFlightInfo", lambda info: field(1, info.serialize()), b"\x08\x01", b"\x08\x03"),
        (
            "CancelQuery",
            lambda info: command("ActionCancelQueryRequest", field(1, info.serialize())),
            command("ActionCancelQueryResult", b"\x08\x01"),
            command("ActionCancelQueryResult", b"\x08\x03"),
        ),
    ]:
        info = plan(client, sql)
        reader = fetch(client, info)
        assert act(client, name, request(info)) == [cancelled]
        with fails("the statement was cancelled"):
            # read_all would take the cancel for a Ctrl-C.
            list(reader)
        assert act(client, name, request(info)) == [too_late]
        assert act(client, name, request(plan(client, sql))) == [cancelled]
    with connect(server.port) as db:
        with db.cursor() as cursor:
            cursor.execute(sql).adbc_cancel()
        with db.cursor() as cursor:
            cursor.adbc_execute_partitions(sql)
        assert rows(db, "SELECT 1") == [(1,)]
    assert {event["status"] for event in server.events() if event.get("statement") == sql} == {"Cancelled"}


@pytest.mark.parametrize(("sql", "fetched"), [(SILENT, True), (ENDLESS, True), (SILENT, False)])
def test_a_vanished_client_frees_its_query(serve, sql, fetched):
    server = serve("--max-queries", 1)
    with contextlib.closing(Relay(server.port)) as relay:
        client = raw_client(relay)
        info = plan(client, sql)
        reader = fetch(client, info) if fetched else None
    assert logged(server, sql)["status"] == "Cancelled"
    with connect(server.port) as db:
        assert rows(db, "SELECT 1") == [(1,)]
    del reader


def test_one_memory_limit_covers_all_clients(serve):
    server = serve("--memory-limit", "12M", "--writable")
    create = "CREATE TABLE {} AS SELECT value FROM range(1000000)"
    with connect(server.port) as one, connect(server.port) as other:
        rows(one, create.format("a"))
        with fails("memory limit"):
            rows(other, create.format("b"))
        rows(one, "DROP TABLE a")
        rows(other, create.format("b"))


def test_messages_and_open_statements_are_limited(serve):
    with connect(serve("--max-message-size", "10K", "--max-statements", 2).port) as db:
        for sql, values in [(f"SELECT '{'x' * 11_000}'", []), ("SELECT ?", ["x" * 11_000])]:
            with fails("10240 bytes"):
                rows(db, sql, values)
        with db.cursor() as spent, db.cursor() as first, db.cursor() as second, db.cursor() as third:
            assert spent.execute("SELECT 0").fetchall() == [(0,)]
            assert [cursor.execute("SELECT ?", [1]).fetchall() for cursor in (first, second)] == [[(1,)]] * 2
            with fails("limit of 2 open statements"):
                third.execute("SELECT 3")
            # This statement gave up its place, and still runs.
            assert spent.execute("SELECT 0").fetchall() == [(0,)]
            first.close()
            assert rows(db, "SELECT 3") == [(3,)]


def test_a_client_without_a_connection_gives_way_at_the_limit(serve):
    server = serve("--max-clients", 1)
    with contextlib.closing(Relay(server.port)) as relay:
        first = raw_client(relay)
        plan(first, SILENT)
        with fails("limit of 1 clients"):
            plan(raw_client(server), "SELECT 1")
    logged(server, SILENT)
    deadline = time.monotonic() + PATIENCE_S
    while True:
        # The statement's last steps may hold its client a moment longer than its line takes.
        with contextlib.suppress(Exception if time.monotonic() < deadline else ()):
            assert plan(raw_client(server), "SELECT 1").endpoints
            break


def test_an_idle_client_is_forgotten_and_told_so(serve):
    server = serve("--idle-timeout", "1s", "--threads", 1)
    idle, busy = raw_client(server), raw_client(server)
    reader = fetch(busy, plan(busy, ENDLESS))
    plan(idle, "SET TIME ZONE '+05:00'")
    with fails("the session has ended"):
        for pause in (2.5, 10, 30):
            time.sleep(pause)
            plan(idle, "SET TIME ZONE '+05:00'")
    assert plan(busy, "SELECT 1").endpoints
    reader.cancel()


def test_sigterm_lets_running_statements_finish(serve):
    server = serve("--drain-timeout", f"{PATIENCE_S * 2}s")
    client, idle = raw_client(server), raw_client(server)
    plan(idle, "SET TIME ZONE 'UTC'")
    reader, planned = fetch(client, plan(client, "SELECT * FROM range(3000000)")), plan(client, "SELECT 5")
    assert health(server) == health(server, "arrow.flight.protocol.FlightService") == "serving"
    server.process.terminate()
    server.wait_for(lambda event: event["event"] == "draining")
    assert health(server) == "not serving"
    with fails("shutting down"):
        plan(client, "SELECT 1")
    assert fetch(client, planned).read_all()[0].to_pylist() == [5]
    assert reader.read_all().num_rows == 3_000_000
    assert (server.wait(), server.events()[-1]["event"]) == (0, "stopped")


def test_the_drain_has_an_end(serve):
    patient, impatient = serve("--drain-timeout", "1h"), serve("--drain-timeout", "100ms")
    clients = [raw_client(server) for server in (patient, impatient)]
    readers = [fetch(client, plan(client, ENDLESS if client is clients[0] else SILENT)) for client in clients]
    for server in (patient, impatient):
        server.process.terminate()
    with fails("shutting down"):
        readers[1].read_all()
    assert impatient.wait() == 0
    patient.wait_for(lambda event: event["event"] == "draining")
    patient.process.terminate()
    assert patient.wait() == 1


def test_each_statement_has_one_line_in_the_log(serve):
    server = serve()
    with connect(server.port) as db:
        db.adbc_get_table_types()
        rows(db, "SELECT id FROM orders\nLIMIT ?", [3])
        with fails("syntax error"):
            rows(db, "SELEC")
        rows(db, "SET TIME ZONE 'UTC'")
    server.process.terminate()
    assert server.wait() == 0
    assert len(server.events()) == len(server.lines)
    lines = [event for event in server.events() if event["event"] == "query"]
    assert [(line["client"], line["statement"], line["status"], line["rows"]) for line in lines] == [
        (1, "SELECT id FROM orders\nLIMIT ?", "Ok", 3),
        (1, "SELEC", "InvalidArgument", 0),
        (1, "SET TIME ZONE …", "Ok", 0),
    ]
    assert all(line["ms"] > 0 and line["time"].endswith("Z") for line in lines)


def test_a_short_soak(tmp_path):
    report = soak.soak(NILAS, seconds=9, rows=20_000, folder=tmp_path)
    assert report.faults == []
    assert set(report.moves) == {move.__name__ for move in soak.MOVES}
    assert report.is_flat(), report.thirds()
