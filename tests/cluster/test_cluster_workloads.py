"""The benchmark suites give one machine's answers on three workers that read from S3."""

from pathlib import Path

import pytest
from cluster_support import check, storage_flags, upload

import distributed
import workloads
from workers import Coordinator

# TPC-H at scale factor 0.02.
SHRINK = 500


@pytest.fixture(scope="module")
def tpch(binary, seaweed, tmp_path_factory):
    queries = workloads.tpch(tmp_path_factory.mktemp("tpch"), SHRINK)
    files = {name: path for query in queries for name, path in query.table.items()}
    urls = {name: upload(seaweed, path, Path("cluster/tpch") / path.name) for name, path in files.items()}
    alone = Coordinator(binary).using(*storage_flags(seaweed))
    return [(alone.using(*(f"--table={name}={urls[name]}" for name in query.table)), query.sql) for query in queries]


@pytest.mark.parametrize("number", range(1, 23))
def test_tpch(tpch, workers, number):
    alone, sql = tpch[number - 1]
    expected, cluster = alone.rows(sql), alone.on(workers)
    assert any(any(row) for row in expected)
    assert cluster.rows(sql) == expected
    assert cluster.using(settings="SET nilas.broadcast_bytes = 0;").rows(sql) == expected
    # No table is left to the coordinator, but the one that query 15 joins with the result of a window.
    plan = cluster.run(f"EXPLAIN {sql}")[0].partition("physical_plan")[2]
    assert "Stage 1" in plan
    assert sum("share=" not in line for line in plan.splitlines() if "ScanExec" in line) == (number == 15), plan


@pytest.mark.parametrize("suite", [workloads.deletes, workloads.upserts])
def test_deletes_of_every_kind(binary, seaweed, workers, tmp_path, suite):
    counters = {"deletes": "position_deleted", "upserts": "equality_deleted"}
    queries = [query for query in suite(tmp_path, SHRINK) if suite is workloads.upserts or "group" in query.name]
    urls = {table: upload(seaweed, table, Path("cluster") / table.name) for table in {it.table for it in queries}}
    deleted = 0
    for query in queries:
        alone = Coordinator(binary).using("-t", f"t={urls[query.table]}", *storage_flags(seaweed))
        deleted += check(alone, workers, query.sql).total(counters[suite.__name__])
    assert deleted > 0


def test_the_benchmark_meets_its_target(binary, tmp_path, capsys):
    assert distributed.main(["--nilas", binary, "--data", str(tmp_path), "--scale", "0.005"]) == 0
    assert "| sensor and hour | 0 | " in capsys.readouterr().out
