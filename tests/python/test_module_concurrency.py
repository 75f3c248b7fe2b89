"""Threads, Ctrl-C, fork and exit. A statement that is not stopped runs for ever, so nothing here is timed."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import nilas

# No row comes out, but the planner cannot know that.
SILENT = "SELECT value FROM range(1000000000000000) WHERE value % 7 = 9"


def test_threads_share_a_connection(db):
    def work(number):
        db.register(f"t{number}", pa.table({"n": [number] * 100}))
        return db.sql(f"SELECT sum(n) + $1 FROM t{number}", [number]).fetchone()[0]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(32))) == [101 * number for number in range(32)]


def test_threads_that_share_a_result_get_each_row_once(db):
    db.sql("SET datafusion.execution.batch_size = 50")
    result = db.sql("FROM range(2000)")
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda _: list(iter(result.fetchone, None)), range(4))
    assert sorted(row for part in parts for row in part) == [(value,) for value in range(2000)]


def test_a_waiting_thread_lets_others_run_and_close_its_result(db):
    result = db.sql(SILENT)
    batches, started = result.batches(), threading.Event()
    with ThreadPoolExecutor(1) as pool, result:
        waiting = pool.submit(lambda: (started.set(), next(batches)))
        started.wait()
        assert db.sql("SELECT count(*) FROM orders").fetchone() == (322,)
        assert not waiting.done()
    with pytest.raises(nilas.StateError, match="closed"):
        waiting.result()


def test_ctrl_c_cancels_every_kind_of_wait(run_script):
    # The signal comes from another Python thread, which runs only if the wait has released the GIL.
    lines = run_script(
        """
        import os, signal, sys, threading, time
        import nilas, polars, pyarrow

        signal.signal(signal.SIGINT, signal.default_int_handler)
        db = nilas.connect(threads=2, configured_catalogs=False)

        def through_stream(consumer):
            def read(result):
                try:
                    consumer(result)
                except Exception:
                    # Python raises a pending KeyboardInterrupt only between calls.
                    while True:
                        time.sleep(0.01)
            return read

        def create_table(_):
            db.sql("CREATE TABLE t AS " + sys.argv[1])

        waits = [nilas.Result.fetchall, nilas.Result.fetchone, nilas.Result.to_arrow, nilas.Result.to_polars, repr]
        waits += [lambda result: next(result.batches()), *map(through_stream, [pyarrow.table, polars.DataFrame])]
        # A library's first call imports others, and a signal during that would never reach the statement.
        for wait in waits:
            wait(db.sql("SELECT 1 AS n"))
        for wait in [*waits, create_table]:
            result = db.sql(sys.argv[1] if wait is not create_table else "SELECT 1 AS n")
            try:
                threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT]).start()
                wait(result)
            except KeyboardInterrupt:
                print(repr(result).splitlines()[0])

        def is_busy():
            before = time.process_time()
            time.sleep(0.5)
            return time.process_time() - before > 0.01

        while is_busy():
            pass
        print(db.unregister("t"), db.sql("SELECT 1").fetchall())
        """,
        SILENT,
    )
    assert lines == ["<nilas.Result: StateError: this statement was interrupted>"] * 8 + ["n", "False [(1,)]"]


def test_a_fork_is_refused_and_leaves_the_parent_whole(run_script):
    lines = run_script("""
        import os, sys, warnings
        import nilas

        warnings.simplefilter("ignore", DeprecationWarning)

        def in_a_fork(work):
            sys.stdout.flush()
            if os.fork() == 0:
                work()
                sys.exit()
            assert os.wait()[1] == 0

        def connect():
            return nilas.connect(configured_catalogs=False)

        def use_all():
            for use in (lambda: db.sql("SELECT 1"), result.fetchall, result.__arrow_c_stream__, connect):
                try:
                    use()
                except nilas.StateError as error:
                    print("spawn" in str(error))
            result.close()
            db.close()

        in_a_fork(lambda: print(connect().sql("SELECT 1").fetchall()))
        db = connect()
        result = db.sql("FROM range(100000)")
        in_a_fork(use_all)
        print(len(result.fetchall()))
    """)
    assert lines == ["[(1,)]", "True", "True", "True", "True", "100000"]


def test_the_interpreter_exits_while_statements_run(run_script):
    lines = run_script(
        """
        import sys, threading, time
        import nilas

        db = nilas.connect(configured_catalogs=False)
        unread = db.sql(sys.argv[1])
        threading.Thread(target=db.sql(sys.argv[1]).fetchall, daemon=True).start()
        time.sleep(0.2)
        print("leaving")
        """,
        SILENT,
    )
    assert lines == ["leaving"]


def test_spill_files_are_gone_after_an_exit_in_the_middle_of_a_result(run_script, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    lines = run_script("""
        import os, pathlib
        import nilas

        db = nilas.connect(threads=1, memory_limit="4M", configured_catalogs=False)
        result = db.sql("SELECT value FROM range(400000) ORDER BY value % 1000, value")
        print(result.fetchone(), any(path.is_file() for path in pathlib.Path(os.environ["TMPDIR"]).rglob("*")))
    """)
    assert lines == ["(0,) True"]
    assert list(tmp_path.iterdir()) == []
