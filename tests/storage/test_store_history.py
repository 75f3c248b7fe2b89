"""Time travel, metadata tables, changes and `inspect` on a real S3 server."""

import subprocess

import numpy as np
import pytest
from storage_support import folder_objects, put

import iceberg_files as files
from iceberg_table import Table
from workloads import ORDERS, orders

QUERIES = [
    "SELECT count(*), sum(cents) FROM t VERSION AS OF 1002",
    "SELECT content, count(*), sum(record_count) FROM t$files GROUP BY 1 ORDER BY 1",
    "FROM t$partitions",
    "SELECT _change_type, count(*), sum(cents) FROM table_changes('t', 1001, 1003) GROUP BY 1",
    "SELECT _change_type, count(*), sum(cents) FROM table_changes('t', 1002, 1020) GROUP BY 1 ORDER BY 1",
]


def test_a_store_gives_what_a_folder_does(nilas, changed):
    script = ";".join(QUERIES)
    expected = nilas.using(f"--table=t={changed.local}").output(script)
    assert f"DELETE,{len(range(0, 40_000, 7)) + 25_000}," in expected
    assert nilas.using(f"--table=t={changed.url}").output(script) == expected
    assert nilas.rows(f"SELECT count(*) FROM '{changed.url}$snapshots'") == ["23"]


def test_inspect_takes_a_url(nilas, changed):
    storage = [f"--storage={name}={value}" for name, value in nilas.properties.items()]
    screen = subprocess.run([nilas.binary, "inspect", *storage, changed.url], capture_output=True, text=True).stdout
    assert "changed: 23 snapshots, 43 manifests" in screen


def test_the_manifests_that_a_new_delete_may_reach_are_read_at_once(nilas, seaweed, proxy, tmp_path):
    rng, table = np.random.default_rng(7), Table(tmp_path, ORDERS)
    table.commit(*([files.data(table, orders(rng, np.array([id])))] for id in range(20)))
    table.commit([files.equality_deletes(table, orders(rng, np.array([99])).select(["id"]))])
    table.publish()
    put(seaweed, folder_objects(table.root, "unreached"))
    proxy.delay_s = 0.3
    assert nilas.rows("SELECT count(*) FROM table_changes('s3://data/unreached', 1001)") == ["0"]
    assert proxy.most_at_once >= 10


@pytest.mark.parametrize("subject", ["files", "partitions"])
def test_a_metadata_table_reads_many_manifests_at_once(nilas, proxy, changed, subject):
    sql = f"SELECT sum(record_count) FROM t${subject}"
    expected = nilas.using(f"--table=t={changed.local}").rows(sql)
    proxy.delay_s = 0.5
    assert nilas.using(f"--table=t={changed.url}").rows(sql) == expected
    assert proxy.most_at_once >= 16
