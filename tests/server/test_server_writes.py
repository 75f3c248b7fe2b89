"""Clients that change a catalog's tables."""

from flight_calls import fails, rows

from serving import connect


def test_an_update_call_counts_the_rows_of_all_its_runs(serve, tmp_path):
    server = serve("--warehouse", tmp_path, "--writable")
    with connect(server.port) as db, db.cursor() as cursor:
        cursor.execute("CREATE TABLE t (id INT, note STRING)")
        cursor.executemany("INSERT INTO t VALUES (?, ?)", [(1, "a"), (2, "it's"), (3, None)])
        assert cursor.rowcount == 3
        cursor.executemany("UPDATE t SET id = id + 10 WHERE id >= ?", [(3,), (2,)])
        assert cursor.rowcount == 1 + 2
        # Sent as a query, it runs once although the driver prepares it first.
        cursor.execute("UPDATE t SET id = -id WHERE note = ?", ["a"])
        assert rows(db, "FROM t ORDER BY id") == [(-1, "a"), (12, "it's"), (23, None)]
    with connect(serve("--warehouse", tmp_path).port) as db:
        with fails("read-only"):
            rows(db, "DELETE FROM t")
        assert rows(db, "SELECT count(*) FROM t") == [(3,)]
