import pytest

import nilas
from workers import Worker

SQL = "SELECT status, sum(cents) FROM orders WHERE id > ? GROUP BY 1 ORDER BY 1"


def test_queries_run_on_workers(binary, db, orders):
    def ask(sql, **options):
        with nilas.connect(threads=2, configured_catalogs=False, **options) as cluster:
            cluster.register("orders", orders)
            cluster.sql("SET nilas.local_bytes = 0")
            return cluster.sql(sql, [7]).fetchall()

    with Worker(binary, "--allow", orders, NILAS_WORKER_TOKEN="token") as worker:
        assert ask(SQL, workers=[worker.address], worker_token="token") == db.sql(SQL, [7]).fetchall()
        assert f"on {worker.address}" in str(
            ask(f"EXPLAIN ANALYZE {SQL}", workers=worker.address, worker_token="token")
        )
        with pytest.raises(nilas.Error, match="it needs a token"):
            ask(SQL, workers=[worker.address])
