"""Workers that die or stall give the right answer or a clear error, and a cancelled query frees them."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster_support import storage_flags, upload, wait_until

import proxy as proxies
from serving import PATIENCE_S, Server, connect
from workers import FORCED, Coordinator

IMPATIENT = "SET nilas.worker_timeout_ms = 3000;"
ENDLESS = "SELECT max(a.id % (b.id + c.id + 1)) FROM f a, f b, f c"
SIGNALS = pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP], ids=lambda it: it.name)


def end(worker, ending=signal.SIGKILL):
    worker.process.send_signal(ending)
    if ending != signal.SIGSTOP:
        worker.wait()


def finish(process):
    try:
        return process.communicate(timeout=PATIENCE_S)
    finally:
        process.kill()


@pytest.fixture
def stuck(binary, start, seaweed, proxy, alone, lake):
    """A coordinator with three workers, and the one of them whose reads of S3 are never answered."""
    url = upload(seaweed, lake / "f", Path("cluster/faults"))
    proxy.fault = lambda _: proxies.Fault.STALL
    workers = [start("--allow", url, *storage_flags(seaweed, endpoint)) for endpoint in (None, proxy.endpoint, None)]
    coordinator = Coordinator(binary).using("-t", f"f={url}", *storage_flags(seaweed), settings=IMPATIENT)
    return coordinator.on(workers), workers[1]


@SIGNALS
@pytest.mark.parametrize(
    "sql",
    [
        "SELECT k, count(*), sum(id) FROM f GROUP BY k ORDER BY k",
        "SELECT id FROM (SELECT id, rank() OVER (PARTITION BY k ORDER BY id) r FROM f) ORDER BY r, id LIMIT 5",
    ],
)
def test_a_query_without_rows_yet_runs_again_on_the_others(alone, stuck, proxy, ending, sql):
    cluster, victim = stuck
    query = cluster.start(sql)
    wait_until(lambda: proxy.requests)
    end(victim, ending)
    output, errors = finish(query)
    assert (query.returncode, output) == (0, alone.run(sql)[0]), errors
    assert f"worker {victim.address}" in errors


def test_the_second_attempt_reads_the_files_of_the_first(stuck, proxy, seaweed, lake):
    cluster, victim = stuck
    query = cluster.start("EXPLAIN ANALYZE SELECT sum(id) FROM f")
    wait_until(lambda: proxy.requests)
    upload(seaweed, lake / "f/part=0/0.parquet", Path("cluster/faults/part=0/late.parquet"))
    end(victim)
    output, errors = finish(query)
    seaweed.client().delete_object(Bucket="data", Key="cluster/faults/part=0/late.parquet")
    assert "attempts=2" in output, errors
    assert output.count("scanned_rows=6000 ") == 2


@SIGNALS
def test_a_loss_after_the_first_rows_is_an_error(stuck, proxy, ending):
    cluster, victim = stuck
    query = cluster.start("SELECT * FROM f")
    assert query.stdout.readline().startswith("id,")
    assert query.stdout.readline()
    wait_until(lambda: proxy.requests)
    end(victim, ending)
    _, errors = finish(query)
    assert query.returncode == 1
    assert f"the result is incomplete: worker {victim.address}" in errors


def test_a_file_is_not_left_half_written(stuck, proxy, tmp_path):
    cluster, victim = stuck
    query = cluster.start(f"COPY (SELECT id FROM f) TO '{tmp_path}/ids.parquet'")
    wait_until(lambda: proxy.requests)
    end(victim)
    _, errors = finish(query)
    if query.returncode == 0:
        assert sorted(pq.read_table(tmp_path / "ids.parquet")["id"].to_pylist()) == list(range(12_000))
    else:
        assert "the result is incomplete" in errors
        assert not list(tmp_path.iterdir())


def test_an_insert_commits_all_rows_or_none(stuck, proxy, tmp_path):
    cluster, victim = stuck
    cluster = cluster.using("--warehouse", tmp_path)
    cluster.run("CREATE TABLE t (id BIGINT)")
    query = cluster.start("INSERT INTO t SELECT id FROM f")
    wait_until(lambda: proxy.requests)
    end(victim)
    _, errors = finish(query)
    assert query.returncode == 0 or "the result is incomplete" in errors
    written = (
        Coordinator(cluster.binary).using("--warehouse", tmp_path).rows("SELECT count(DISTINCT id), count(*) FROM t")
    )
    assert written == [("12000", "12000") if query.returncode == 0 else ("0", "0")]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=lambda it: it.name)
def test_workers_that_are_already_gone(alone, start, lake, ending):
    workers, sql = [start("--allow", lake) for _ in range(2)], "SELECT sum(id) FROM f"
    cluster = alone.using(settings=IMPATIENT).on(workers)
    end(workers[0], ending)
    output, errors = cluster.run(f"{sql}; {sql}")
    assert output == alone.run(f"{sql}; {sql}")[0]
    assert errors.count("queries go on without it") == 1
    end(workers[1], ending)
    error = cluster.error(sql)
    assert "no worker can be reached" in error
    assert all(worker.address in error for worker in workers)


def test_a_worker_that_comes_back_is_used_again(binary, start, alone, lake):
    workers = [start("--allow", lake) for _ in range(2)]
    with Server(binary, *alone.on(workers).flags) as server, connect(server.port) as db, db.cursor() as cursor:

        def workers_used():
            cursor.execute("EXPLAIN ANALYZE SELECT sum(id) FROM f")
            return str(cursor.fetchall()).count("scanned_rows=")

        for setting in (FORCED, IMPATIENT):
            cursor.execute(setting)
            cursor.fetchall()
        assert workers_used() == 2
        end(workers[0], signal.SIGSTOP)
        assert workers_used() == 1
        workers[0].process.send_signal(signal.SIGCONT)
        wait_until(lambda: workers_used() == 2)


def ticks(worker):
    """The processor time that it has used."""
    return sum(map(int, Path(f"/proc/{worker.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))


def is_idle(worker):
    before = ticks(worker)
    time.sleep(0.5)
    return ticks(worker) == before


def wait_until_busy(workers):
    before = [ticks(worker) for worker in workers]
    wait_until(lambda: all(ticks(worker) > start + 50 for worker, start in zip(workers, before, strict=True)))


def test_cancelling_frees_every_worker(binary, alone, start, lake):
    workers = [start("--allow", lake) for _ in range(2)]
    with Server(binary, *alone.on(workers).flags) as server, connect(server.port) as db, db.cursor() as cursor:
        cursor.execute(FORCED)
        cursor.fetchall()
        with ThreadPoolExecutor() as pool:
            query = pool.submit(lambda: (cursor.execute(ENDLESS), cursor.fetchall()))
            wait_until_busy(workers)
            cursor.adbc_cancel()
            assert query.exception(PATIENCE_S)
        # The coordinator and its connections are still there.
        wait_until(lambda: all(map(is_idle, workers)))
    assert alone.on(workers).rows("SELECT count(id) FROM f") == [("12000",)]


def test_the_death_of_the_coordinator_frees_every_worker(alone, start, lake):
    workers = [start("--allow", lake) for _ in range(2)]
    with alone.on(workers).start(ENDLESS) as query:
        try:
            wait_until_busy(workers)
        finally:
            query.kill()
    wait_until(lambda: all(map(is_idle, workers)))
    assert alone.on(workers).rows("SELECT count(id) FROM f") == [("12000",)]


def test_workers_spill_under_their_own_memory_limit(binary, start, tmp_path):
    pq.write_table(pa.table({"n": range(300_000)}), tmp_path / "n.parquet", row_group_size=50_000)
    workers = [start("--allow", tmp_path, "--memory-limit", "8M") for _ in range(2)]
    cluster = Coordinator(binary).using("-t", f"t={tmp_path}/n.parquet").on(workers)
    sql = "SELECT count(*), sum(c) FROM (SELECT count(*) AS c, max(n), min(n) FROM t GROUP BY n * 7919 % 250007)"
    assert cluster.rows(sql) == [("250007", "300000")]
    assert cluster.report(sql).total("spills") > 0
    error = cluster.error("SELECT length(string_agg(repeat('x', 99), ',')) FROM t")
    assert "worker 127.0.0.1" in error
    assert "memory limit" in error


def test_a_damaged_file_is_reported_as_on_one_machine(binary, workers, lake):
    pq.write_table(pa.table({"n": range(9_000)}), file := lake / "damaged.parquet", row_group_size=3_000)
    file.write_bytes(file.read_bytes()[:4] + b"\xff" * 40 + file.read_bytes()[44:])
    alone, sql = Coordinator(binary), f"SELECT sum(n) FROM '{file}'"
    assert "damaged file" in alone.error(sql)
    assert alone.on(workers).error(sql) == alone.error(sql)
