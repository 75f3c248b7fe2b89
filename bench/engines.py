"""One way to ask nilas and each peer the same SQL on the same files.

Each engine binds the table afresh, then runs the SQL several times. Peers keep their defaults but for the thread count,
except that ClickHouse's cache of filter results is off. A peer is imported only in the process that runs it.
"""

import csv
import io
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

THREADS = 2
# Over ten times what the slowest peer needs, so that only a hang reaches it.
TIMEOUT_S = 300

Row = tuple[str | None, ...]


@dataclass(frozen=True)
class Job:
    """SQL to run `repeat` times on the table `t`."""

    table: Path
    sql: str
    repeat: int
    nilas_binary: str


@dataclass(frozen=True)
class Result:
    """The last run's rows as text, and every run's time. Memory is measured for nilas alone."""

    rows: list[Row]
    seconds: list[float]
    peak_bytes: int = 0


def is_iceberg(table: Path) -> bool:
    """Whether this is an Iceberg table rather than a Parquet file."""
    return (table / "metadata").is_dir()


def metadata_file(table: Path) -> str:
    """An Iceberg table's current metadata file."""
    return str(table / f"metadata/v{(table / 'metadata/version-hint.text').read_text()}.metadata.json")


def literal(path: Path | str) -> str:
    """A path as a SQL string."""
    return "'" + str(path).replace("'", "''") + "'"


def timed(fetch: Callable[[], pa.Table], repeat: int) -> Result:
    """Times a peer up to its Arrow result. Turning that into text is not counted."""
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        answer = fetch()
        seconds.append(time.perf_counter() - start)
    rows = zip(*(column.to_pylist() for column in answer.columns), strict=True)
    return Result([tuple(None if value is None else str(value) for value in row) for row in rows], seconds)


def nilas(job: Job) -> Result:
    """The binary, timed by its own `--timer`: from parsing to the last row of CSV written."""
    command = [sys.executable, "-S", str(Path(__file__).with_name("peak_memory.py")), str(TIMEOUT_S), job.nilas_binary]
    command += ["--threads", str(THREADS), "--format", "csv", "--timer", "-t", f"t={job.table}"]
    done = subprocess.run([*command, "-c", f"{job.sql};\n" * job.repeat], capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
    lines = list(csv.reader(io.StringIO(done.stdout)))
    last_answer = lines[len(lines) - len(lines) // job.repeat + 1 :]
    return Result(
        rows=[tuple(value or None for value in line or [""]) for line in last_answer],
        seconds=[float(ms) / 1000 for ms in re.findall(r"^time: ([\d.]+) ms$", done.stderr, re.MULTILINE)],
        peak_bytes=int(re.findall(r"^peak: (\d+) bytes$", done.stderr, re.MULTILINE)[-1]),
    )


def duckdb(job: Job) -> Result:
    """DuckDB 1, with its Iceberg extension."""
    import duckdb

    with duckdb.connect(config={"threads": THREADS}) as db:
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if is_iceberg(job.table):
            db.load_extension("avro")
            db.load_extension("iceberg")
            db.execute(f"CREATE VIEW t AS FROM iceberg_scan({literal(metadata_file(job.table))})")
        else:
            db.execute(f"CREATE VIEW t AS FROM read_parquet({literal(job.table)})")
        return timed(lambda: db.sql(job.sql).to_arrow_table(), job.repeat)


def duckdb2(job: Job) -> Result:
    """DuckDB 2, which `bench/setup` installs in a folder of its own."""
    folder = Path(sys.prefix) / "duckdb2"
    if not folder.is_dir():
        raise RuntimeError("not installed: run bench/setup")
    sys.path.insert(0, str(folder))
    return duckdb(job)


def clickhouse(job: Job) -> Result:
    """ClickHouse, embedded as chDB."""
    os.chdir(job.table.parent)  # It reads only below its working folder.
    from chdb import session

    path = literal(job.table)
    source = f"icebergLocal({path})" if is_iceberg(job.table) else f"file({path}, 'Parquet')"
    with session.Session() as db:
        db.query(f"SET max_threads = {THREADS}, max_execution_time = {TIMEOUT_S}")
        db.query("SET join_use_nulls = 1, use_query_condition_cache = 0")
        db.query(f"CREATE OR REPLACE VIEW t AS SELECT * FROM {source}")
        return timed(lambda: db.query(job.sql, "ArrowTable"), job.repeat)


def polars(job: Job) -> Result:
    """Polars, on its streaming engine."""
    os.environ["POLARS_MAX_THREADS"] = str(THREADS)
    import polars as pl

    frame = pl.scan_iceberg(metadata_file(job.table)) if is_iceberg(job.table) else pl.scan_parquet(str(job.table))
    return timed(lambda: pl.SQLContext(t=frame).execute(job.sql).collect(engine="streaming").to_arrow(), job.repeat)


def datafusion(job: Job) -> Result:
    """Stock DataFusion."""
    from datafusion import SessionConfig, SessionContext

    db = SessionContext(SessionConfig().with_target_partitions(THREADS))
    db.register_parquet("t", str(job.table))
    return timed(lambda: db.sql(job.sql).to_arrow_table(), job.repeat)


ENGINES: dict[str, Callable[[Job], Result]] = {
    run.__name__: run for run in (nilas, duckdb, duckdb2, clickhouse, polars, datafusion)
}
# No Iceberg reader is packaged for these.
PARQUET_ONLY = ("duckdb2", "datafusion")
