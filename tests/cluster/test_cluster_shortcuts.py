"""Shares are even, proofs spare the network, and join filters prune on the workers."""

import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cluster_support import check

import iceberg_files
import workloads
from iceberg_table import Table
from workers import Coordinator

NO_PROOF = "SET nilas.range_aggregates = false;"


def test_small_queries_stay_on_the_coordinator(alone, workers, lake):
    cluster, sql = alone.using("--workers", workers[0].address), "SELECT sum(id) FROM f WHERE part = 1"
    size = sum(file.stat().st_size for file in (lake / "f/part=1").iterdir())
    assert "ClusterExec" not in cluster.report(sql).text
    assert "ClusterExec" not in cluster.using(settings=f"SET nilas.local_bytes = {size + 1};").report(sql).text
    assert "ClusterExec" in cluster.using(settings=f"SET nilas.local_bytes = {size};").report(sql).text
    assert "a whole number" in cluster.error("SET nilas.local_bytes = 'much'")


def test_explain_shows_the_stages_and_contacts_no_worker(alone, start, lake):
    gone = start("--allow", lake)
    gone.process.kill()
    gone.wait()
    plan, errors = alone.on([gone]).run("EXPLAIN SELECT name, sum(id) FROM f JOIN d USING (k) GROUP BY 1")
    assert all(f"Network{way}Exec" in plan for way in ("Broadcast", "Shuffle", "Coalesce"))
    assert not errors


def test_shares_are_even_and_one_file_is_divided(alone, workers, lake):
    assert check(alone, workers, "SELECT sum(id) FROM f").by_worker("scanned_rows") == [4_000] * 3
    assert check(alone, workers, "SELECT sum(k) FROM d").by_worker("scanned_rows") == [20] * 3
    for number, rows in enumerate([9_000, *[1_000] * 18]):
        (lake / "uneven").mkdir(exist_ok=True)
        pq.write_table(pa.table({"n": range(10**6, 10**6 + rows)}), lake / f"uneven/{number}.parquet")
    shares = check(alone, workers, f"SELECT sum(n) FROM '{lake}/uneven'").by_worker("scanned_rows")
    assert all(8_000 <= rows <= 10_000 for rows in shares)


def test_a_worker_reads_only_the_manifests_and_deletes_of_its_files(binary, workers, lake):
    table, rng = Table(lake / "deleted", workloads.ORDERS), np.random.default_rng(1)
    files = [iceberg_files.data(table, workloads.orders(rng, ids)) for ids in np.arange(6_000).reshape(6, -1)]
    table.commit(*([file] for file in files))
    table.commit([iceberg_files.position_deletes(table, file, np.arange(10)) for file in files])
    table.publish()
    report = Coordinator(binary).on(workers).report(f"SELECT sum(id) FROM '{table.root}'")
    assert [report.total(name) for name in ("manifests_read", "delete_files_read", "position_deleted")] == [6, 6, 60]


def test_a_broadcast_joins_filter_prunes_the_workers_scan(alone, workers):
    sql = "SELECT count(*) FROM f JOIN d ON f.id = d.k"
    report = check(alone, workers, sql)
    assert report.total("bytes_broadcast") > 0
    assert report.total("runtime_pruned") == 11
    shuffled = check(alone.using(settings="SET nilas.broadcast_bytes = 0;"), workers, sql)
    assert (shuffled.total("bytes_broadcast"), shuffled.total("runtime_pruned")) == (0, 0)


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("id", "lie apart in id"),
        ("k, id / 1000", "lie apart in"),
        ("id / 70", "each worker takes a range"),
        ("word, date_trunc('hour', at)", "each worker takes a range"),
        ("k", None),
        ("id % 7", None),
        ("x", None),
    ],
)
def test_groups_that_lie_apart_are_not_shuffled(alone, workers, keys, reason):
    sql = f"SELECT count(*), sum(n * n), sum(s % 1001) FROM (SELECT count(*) n, sum(id) s FROM f GROUP BY {keys})"
    plan = alone.on(workers).run(f"EXPLAIN {sql}")[0]
    assert (reason in plan) if reason else ("shuffle=none" not in plan)
    report = check(alone, workers, sql)
    if reason:
        assert report.total("bytes_shuffled") == 0
        assert check(alone.using(settings=NO_PROOF), workers, sql).total("bytes_shuffled") > 0


KEYS = {
    "int": lambda values: pa.array(values, pa.int32()),
    "date": lambda values: pa.array(values, pa.int32()).cast(pa.date32()),
    "decimal": lambda values: pa.array(values, pa.int32()).cast(pa.decimal128(12, 2)),
    "text": lambda values: pa.array([None if value is None else f"é{value + 500:04}" for value in values], pa.string()),
}


@pytest.mark.parametrize("kind", KEYS)
def test_random_layouts(binary, workers, lake, kind):
    """Files overlap a little, and some hold NULLs, a stray key or no statistics."""
    queries = []
    for seed in range(12):
        chance, low = random.Random(f"{kind} {seed}"), -200
        (folder := lake / f"layout-{kind}-{seed}").mkdir()
        for number in range(chance.randint(5, 12)):
            keys = sorted(chance.randint(low, low + 30) for _ in range(200))
            low = keys[-1] + chance.choice([-3, 0, 0, 1])
            keys[0] = chance.choices([keys[0], None, chance.randint(-200, 200)], [12, 1, 1])[0]
            layout = {"row_group_size": chance.choice([70, 200]), "write_statistics": chance.random() > 0.04}
            pq.write_table(pa.table({"k": KEYS[kind](keys), "n": range(200)}), folder / f"{number}.parquet", **layout)
        queries.append(f"SELECT k, count(*), sum(n) FROM '{folder}' GROUP BY k ORDER BY k;")
    alone, script = Coordinator(binary), "".join(queries)
    assert alone.on(workers).rows(script) == alone.rows(script)
    plans = alone.on(workers).run("".join(f"EXPLAIN {sql}" for sql in queries))[0]
    assert plans.count("each worker takes a range") >= 3 * len(workers)


def test_declared_ranges_are_checked_on_the_workers(alone, workers, lake):
    (folder := lake / "declared").mkdir()
    for number in range(3):
        pq.write_table(pa.table({"k": range(number * 10, number * 10 + 10)}), folder / f"{number}.parquet")
    create = f"CREATE EXTERNAL TABLE r STORED AS PARQUET LOCATION '{folder}'"
    create += " OPTIONS ('range.keys' 'k', 'range.splits' '%s');"
    sql = "SELECT k, count(*) FROM r GROUP BY k"
    check(alone.using(settings=create % "10, 20"), workers, sql)
    assert "contradicts its declared range" in alone.on(workers).error(create % "10, 25" + sql)
