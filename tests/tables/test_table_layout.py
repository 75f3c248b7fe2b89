"""The files that writes leave: their sizes, their order, their deletes, and the memory that it takes."""

import re
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.manifest import DataFileContent
from table_audit import audit, check_no_strays
from table_support import local, tuples

import peak_memory
import workloads
from binary import TIMEOUT_S
from engines import metadata_file

MIB = 1 << 20


def contents(lake):
    """How many live files there are of each content and format."""
    return lake.rows('SELECT content, file_format, count(*) FROM "t$files" GROUP BY 1, 2 ORDER BY 1')


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ("'format-version' = '1'", [(0, "PARQUET", 1)]),
        ("'write.delete.mode' = 'copy-on-write'", [(0, "PARQUET", 1)]),
        ("'format-version' = '2'", [(0, "PARQUET", 1), (1, "PARQUET", 1)]),
        ("'format-version' = '3'", [(0, "PARQUET", 1), (1, "PUFFIN", 1)]),
    ],
)
def test_deletes_take_the_tables_form_and_optimize_folds_them_in(lake, properties, expected):
    lake.output(f"""CREATE TABLE t WITH ({properties}) AS SELECT value AS id FROM range(100);
        DELETE FROM t WHERE id < 10; DELETE FROM t WHERE id % 2 = 0""")
    assert contents(lake) == expected
    lake.output("INSERT INTO t VALUES (100); OPTIMIZE t")
    assert [(file.content, file.record_count) for file in audit(lake.table())] == [(DataFileContent.DATA, 46)]


def test_files_keep_to_the_target_size_and_the_sort_order(lake):
    target = 64 << 10
    lake.output(f"""CREATE TABLE t (id BIGINT, digest STRING, kind STRING)
            WITH ('write.target-file-size-bytes' = '{target}');
        ALTER TABLE t WRITE ORDERED BY digest DESC;
        INSERT INTO t SELECT value, md5(CAST(value AS STRING)), 'same' FROM range(30000)""")
    table = lake.table()
    files = audit(table)
    assert sum(file.record_count for file in files) == 30_000
    assert target / 2 < np.median([file.file_size_in_bytes for file in files])
    assert max(file.file_size_in_bytes for file in files) < target * 1.5
    for file in files:
        parquet = pq.ParquetFile(local(file.file_path))
        digests, kind = parquet.read()["digest"].to_pylist(), parquet.metadata.row_group(0).column(2)
        assert digests == sorted(digests, reverse=True)
        assert file.sort_order_id == table.sort_order().order_id != 0
        assert kind.has_dictionary_page
        assert kind.has_column_index
    assert lake.rows("OPTIMIZE t; OPTIMIZE t") == [(0, 0, 0, 0)]


@pytest.mark.parametrize("version", [2, 3])
def test_optimize_deletes_turns_keys_into_positions_and_keeps_the_data_files(lake, duck, tmp_path, version):
    [query, *_] = workloads.upserts(tmp_path / "upserts", shrink=2_500)
    expected = sorted(tuples(pq.read_table(query.plain)))
    lake.output("CREATE SCHEMA feed")
    SqlCatalog("nilas", uri=f"sqlite:///{lake.folder}/catalog.db").register_table("feed.t", metadata_file(query.table))
    data = """SELECT file_path FROM "t$files" WHERE content = 0"""
    before, _, after, kinds, rows = lake.results(f"""USE feed; {data};
        ALTER TABLE t SET TBLPROPERTIES ('format-version' = '{version}'); OPTIMIZE t DELETES; {data};
        SELECT DISTINCT content, file_format FROM "t$files" ORDER BY 1; FROM t""")
    assert set(after) <= set(before)
    assert kinds == [(0, "PARQUET"), (1, "PUFFIN" if version == 3 else "PARQUET")]
    assert sorted(rows) == sorted(tuples(lake.table().scan().to_arrow())) == expected
    assert sorted(tuples(lake.by_duckdb(duck))) == expected


def test_a_dry_run_counts_what_expiry_then_removes(lake):
    lake.output("""CREATE TABLE t AS SELECT value AS id FROM range(10); ALTER TABLE t CREATE TAG first;
        INSERT INTO t VALUES (10), (11); DELETE FROM t WHERE id IN (0, 10); OPTIMIZE t""")
    before, call = lake.files(), "CALL expire_snapshots('t', TIMESTAMP '2200-01-01 00:00:00', dry_run => {})"
    [(snapshots, *files)] = counts = lake.rows(call.format("true"))
    assert lake.files() == before
    assert lake.rows(call.format("false")) == counts
    assert (snapshots, files[0], sum(files)) == (2, 1, len(before - lake.files()))
    assert lake.rows("SELECT count(*), sum(id) FROM t VERSION AS OF 'first'") == [(10, 45)]
    check_no_strays(lake, lake.table())


def test_memory_and_open_files_do_not_grow_with_the_partitions(lake):
    partitions, rows, width, limit = 300, 30_000, 5_000, 24 * MIB

    def peak_of_insert(count):
        insert = f"""INSERT INTO t SELECT value % {partitions}, repeat('x', {width}) || value FROM range({count})"""
        command = [sys.executable, "-S", Path(peak_memory.__file__), str(TIMEOUT_S), *lake.command]
        command += ["--memory-limit", str(limit), "-c", f"SET datafusion.execution.batch_size = 256; {insert}"]
        few_files = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))}
        done = subprocess.run(command, capture_output=True, text=True, **few_files)
        assert done.returncode == 0, done.stderr
        return int(re.search(r"peak: (\d+) bytes", done.stderr)[1])

    lake.output("CREATE TABLE t (part BIGINT, body STRING) PARTITIONED BY (part)")
    idle, busy = peak_of_insert(1), peak_of_insert(rows)
    assert busy - idle < 2 * limit < rows * width / 2
    # Rows arrive in turns, and still each partition gets one file.
    assert lake.rows('SELECT count(*), sum(record_count) FROM "t$files"') == [(partitions + 1, rows + 1)]
    assert lake.rows("SELECT count(*), count(DISTINCT body) FROM t WHERE part = 299") == [(100, 100)]
