"""A MERGE into the `upserts` table, and then its compaction, in nilas and in Spark. Prints a Markdown table.

The table has 8M rows under 200 commits of equality deletes. The MERGE replaces 90,000 of them and adds 10,000, as
merge-on-read. Each run has a table of its own over the same files. Start-up is left out: nilas is timed by `--timer`,
in a new process for each statement, and Spark in a session that has already done both on a small table. After each
statement the table must hold the right rows.
"""

import argparse
import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.table import Table

import workloads
from engines import THREADS, literal, metadata_file
from race import positive
from spark_session import shared_catalog, start_spark

CHANGES = 100_000
NEW_SHARE = 0.1
WARM_UP_SHRINK, WARM_UP_COMMITS = 50, 30
MERGE = "MERGE INTO {} t USING {} s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
STATEMENTS = ("MERGE", "Compaction")
SPARK_SETTINGS = {
    "spark.master": f"local[{THREADS}]",
    "spark.driver.memory": "12g",
    "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
    "spark.sql.shuffle.partitions": str(2 * THREADS),
    "spark.serializer": "org.apache.spark.serializer.KryoSerializer",
    # Room for every delete file, so that each is read once.
    "spark.sql.iceberg.executor-cache.max-total-size": str(4 << 30),
    "spark.sql.iceberg.executor-cache.max-entry-size": str(1 << 30),
}


@dataclass(frozen=True)
class Data:
    """The table, a Parquet file of its rows, and one of the MERGE's source."""

    table: Path
    live: Path
    source: Path


def make_data(root: Path, shrink: int) -> Data:
    """The race's own `upserts` table, and rows for ids all over it and beyond."""
    folder = root / (f"seed-{workloads.SEED}" + f"-shrink-{shrink}" * (shrink > 1)) / "upserts"
    query = workloads.upserts(folder, shrink)[0]
    assert isinstance(query.table, Path) and query.plain
    rows, changes = pq.read_metadata(query.plain).num_rows, CHANGES // shrink

    def write(path: Path) -> None:
        rng, new = np.random.default_rng(workloads.SEED + 1), int(changes * NEW_SHARE)
        ids = np.concatenate([rng.choice(rows, changes - new, replace=False), np.arange(rows, rows + new)])
        pq.write_table(workloads.orders(rng, rng.permutation(ids)), path)

    return Data(query.table, query.plain, workloads.once(folder / "changes.parquet", write))


def register(warehouse: Path, name: str, data: Data, commit: int = -1) -> Table:
    """Makes a table of the data as it was after some commit. Its new files go to a folder of its own."""
    metadata = json.loads(Path(metadata_file(data.table)).read_text())
    head = metadata["snapshots"][commit]["snapshot-id"]
    metadata |= {"current-snapshot-id": head, "refs": {"main": {"snapshot-id": head, "type": "branch"}}}
    metadata["snapshot-log"] = [entry for entry in metadata["snapshot-log"] if entry["snapshot-id"] <= head]
    folder = warehouse / name
    metadata |= {"location": str(folder), "properties": {"write.merge.mode": "merge-on-read"}}
    path = folder / "metadata/00000-start.metadata.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(metadata))
    return SqlCatalog("nilas", uri=f"sqlite:///{warehouse}/catalog.db").register_table(name, str(path))


def with_nilas(command: list[str], statement: str, name: str, data: Data) -> float:
    """The seconds that nilas takes."""
    sql = MERGE.format(name, literal(data.source)) if statement == "MERGE" else f"OPTIMIZE {name}"
    done = subprocess.run([*command, "--timer", "-c", sql], capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return float(re.findall(r"^time: ([\d.]+) ms$", done.stderr, re.MULTILINE)[-1]) / 1000


def with_spark(spark: Any, statement: str, name: str, data: Data) -> float:
    """The seconds that Spark takes."""
    spark.read.parquet(str(data.source)).createOrReplaceTempView("changes")
    sql = MERGE.format(name, "changes")
    if statement != "MERGE":
        # Spark has a task for each file that it writes, so at the default size it would use one core.
        [(size,)] = spark.sql(f"SELECT sum(file_size_in_bytes) FROM {name}.data_files").collect()
        options = f"'rewrite-all', 'true', 'target-file-size-bytes', '{size // (2 * THREADS)}'"
        sql = f"CALL system.rewrite_data_files(table => '{name}', options => map({options}))"
    start = time.perf_counter()
    spark.sql(sql).collect()
    return time.perf_counter() - start


def check(rows: list[str], data: Data, what: str) -> None:
    """Exits unless these Parquet files hold the merged rows, as DuckDB works them out."""
    source, digest = literal(data.source), "SELECT count(*), sum(hash(id, customer, status, cents)) FROM"
    merged = f"(FROM {literal(data.live)} ANTI JOIN {source} USING (id) UNION ALL FROM {source})"
    with duckdb.connect() as db:
        db.execute("SET enable_progress_bar = false")
        if db.execute(f"{digest} read_parquet(?)", [rows]).fetchall() != db.execute(f"{digest} {merged}").fetchall():
            sys.exit(f"{what} left the wrong rows")


def run(
    engine: Callable[[str, str, Data], float], nilas: list[str], warehouse: Path, name: str, data: Data
) -> list[float]:
    """Times both statements on a new table. nilas reads the merged table, and DuckDB the compacted one's files."""
    print(f"Running {name}", file=sys.stderr)
    table = register(warehouse, name, data)
    merge = engine("MERGE", name, data)
    merged = str(warehouse / "merged.parquet")
    subprocess.run([*nilas, "--output", merged, "-c", f"FROM {name}"], check=True)
    check([merged], data, f"The MERGE of {name}")
    compaction = engine("Compaction", name, data)
    files = table.refresh().inspect.data_files()["file_path"].to_pylist()
    check([file.removeprefix("file://") for file in files], data, f"The compaction of {name}")
    print(f"  MERGE {merge:.2f} s, compaction {compaction:.2f} s", file=sys.stderr)
    return [merge, compaction]


def main() -> None:
    """Runs the command line."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nilas", default="nilas", help="the binary (default: the one on PATH)")
    parser.add_argument("--jar", type=Path, action="append", required=True, help="Iceberg's runtime, SQLite's driver")
    parser.add_argument("--data", type=Path, default=cache / "nilas/bench-data", help="where data is made and kept")
    parser.add_argument("--rounds", type=positive, default=3, help="runs of nilas, of which the median counts")
    parser.add_argument("--spark-rounds", type=positive, default=1, help="the same for Spark")
    parser.add_argument("--shrink", type=positive, default=1, help="divide the data's size by this, for a trial run")
    options = parser.parse_args()
    root = options.data.resolve()
    data, small = make_data(root, options.shrink), make_data(root, max(options.shrink, WARM_UP_SHRINK))
    with tempfile.TemporaryDirectory(dir=root) as folder:
        warehouse = Path(folder)
        nilas = [options.nilas, "--warehouse", folder, "--threads", str(THREADS)]
        subprocess.run([*nilas, "-c", "CREATE SCHEMA db"], check=True)
        ours = [run(partial(with_nilas, nilas), nilas, warehouse, f"db.nilas_{n}", data) for n in range(options.rounds)]
        with start_spark(options.jar, warehouse, shared_catalog(warehouse) | SPARK_SETTINGS) as spark:
            on_spark = partial(run, partial(with_spark, spark), nilas, warehouse)
            register(warehouse, "db.warm_up", small, WARM_UP_COMMITS)
            for statement in STATEMENTS:
                with_spark(spark, statement, "db.warm_up", small)
            theirs = [on_spark(f"db.spark_{n}", data) for n in range(options.spark_rounds)]
    print("| Statement | nilas, s | Spark, s | Lead |\n|---|--:|--:|--:|")
    for index, statement in enumerate(STATEMENTS):
        nilas_s, spark_s = (statistics.median(times[index] for times in runs) for runs in (ours, theirs))
        print(f"| {statement} | {nilas_s:.2f} | {spark_s:.2f} | {spark_s / nilas_s:.1f} |")


if __name__ == "__main__":
    main()
