import contextlib
import os
from random import Random

import pytest

import nilas
from random_sql.cases import MAX_ROWS
from random_sql.compare import counted
from random_sql.queries import Queries
from random_sql.tables import write_table
from workers import FORCED, Worker

SQL = "SELECT status, sum(cents) FROM orders WHERE id > ? GROUP BY 1 ORDER BY 1"


def test_queries_run_on_workers(binary, db, orders):
    def ask(sql, **options):
        with nilas.connect(threads=2, configured_catalogs=False, **options) as cluster:
            cluster.register("orders", orders)
            cluster.sql(FORCED)
            return cluster.sql(sql, [7]).fetchall()

    with Worker(binary, "--allow", orders, NILAS_WORKER_TOKEN="token") as worker:
        assert ask(SQL, workers=[worker.address], worker_token="token") == db.sql(SQL, [7]).fetchall()
        assert f"on {worker.address}" in str(
            ask(f"EXPLAIN ANALYZE {SQL}", workers=worker.address, worker_token="token")
        )
        with pytest.raises(nilas.Error, match="it needs a token"):
            ask(SQL, workers=[worker.address])


@pytest.mark.parametrize("seed", range(2 * int(os.environ.get("NILAS_TEST_EFFORT", "1"))))
def test_random_queries_give_one_machines_answers(binary, tmp_path, seed):
    rng, compared = Random(seed), 0
    paths = {name: tmp_path / f"{name}.parquet" for name in "abc"}
    queries = Queries(rng, {name: write_table(rng, path) for name, path in paths.items()})
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(Worker(binary, "--allow", tmp_path, "--threads", n)) for n in (1, 2, 2)]
        alone, cluster = (
            stack.enter_context(nilas.connect(threads=2, configured_catalogs=False, workers=addresses))
            for addresses in ([], [worker.address for worker in workers])
        )
        for name, path in paths.items():
            alone.register(name, path)
            cluster.register(name, path)
        cluster.sql(FORCED)
        cluster.sql(f"SET datafusion.execution.batch_size = {rng.choice([9, 64, 8192])}")
        for _ in range(40):
            sql = queries.query(2)[0]
            try:
                expected = alone.sql(sql).fetchall()
            except nilas.Error:
                continue
            if len(expected) < MAX_ROWS:
                cluster.sql(f"SET nilas.broadcast_bytes = {rng.choice([0, 1 << 20])}")
                assert counted(cluster.sql(sql).fetchall()) == counted(expected), sql
                compared += "ClusterExec" in str(cluster.sql(f"EXPLAIN {sql}").fetchall())
    assert compared >= 20
