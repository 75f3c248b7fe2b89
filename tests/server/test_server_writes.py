"""Clients that change a catalog's tables."""

from flight_calls import fails, rows

from serving import connect


def test_an_update_call_counts_the_rows_of_all_its_runs(serve, tmp_path):
    server = serve("--warehouse", tmp_path, "--writable")
    with connect(server.port) as db, db.cursor() as cursor:
        cursor.execute("CREATE TABLE t (id INT NOT NULL, note STRING)")
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(1, "a"), (2, "it's"), (3, None)])
        assert cursor.rowcount == 3
        cursor.executemany("UPDATE t SET id = id + 10 WHERE id >= ?", [(3,), (2,)])
        assert cursor.rowcount == 1 + 2
        # Sent as a query, it runs once although the driver prepares it first.
        cursor.execute("UPDATE t SET id = -id WHERE note = ?", ["a"])
        with fails(r"row 2 of the parameters \(the earlier rows took effect"):
            cursor.executemany("INSERT INTO t (id) VALUES (?)", [(4,), (None,), (5,)])
        assert rows(db, "FROM t ORDER BY id") == [(-1, "a"), (4, None), (12, "it's"), (23, None)]
    with connect(serve("--warehouse", tmp_path).port) as db:
        with fails("read-only"):
            rows(db, "DELETE FROM t")
        assert rows(db, "SELECT count(*) FROM t") == [(4,)]


def test_a_write_that_is_stopped_says_that_it_may_have_committed(serve, tmp_path):
    server = serve("--warehouse", tmp_path, "--writable", "--query-timeout", "1s")
    with connect(server.port) as db, fails("may have taken effect"):
        rows(db, "CREATE TABLE t AS SELECT value FROM range(1000000000000) WHERE value % 7 = 8")
