"""One way to ask nilas and each peer the same SQL on the same files.

Each engine binds its tables afresh, then runs the SQL several times. Peers keep their defaults but for the thread
count, except that ClickHouse's cache of filter results is off. A peer is imported only in the process that runs it.
"""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

THREADS = 2
# Over ten times what the slowest peer needs, so that only a hang reaches it.
TIMEOUT_S = 300
CSV_FIELD = re.compile(r'(?:"((?:[^"]|"")*)"|([^,\n]*))([,\n])')

Row = tuple[str | None, ...]
# Tables by name, or one table that is named `t`.
Tables = dict[str, Path] | Path


@dataclass(frozen=True)
class Job:
    """SQL to run `repeat` times on some tables."""

    table: Tables
    sql: str
    repeat: int
    nilas_binary: str
    threads: int = THREADS
    # The widest instruction set that nilas's kernels may use, if not the machine's.
    isa: str | None = None


@dataclass(frozen=True)
class Result:
    """The last run's rows as text, and every run's time. Memory is measured for nilas alone."""

    rows: list[Row]
    seconds: list[float]
    peak_bytes: int = 0


def named(tables: Tables) -> dict[str, Path]:
    """Each table, under its name."""
    return tables if isinstance(tables, dict) else {"t": tables}


def is_iceberg(table: Path) -> bool:
    """Whether this is an Iceberg table rather than Parquet files."""
    return (table / "metadata").is_dir()


def is_vortex(table: Path) -> bool:
    """Whether this is a Vortex file."""
    return table.suffix == ".vortex"


def metadata_file(table: Path) -> str:
    """An Iceberg table's current metadata file."""
    return str(table / f"metadata/v{(table / 'metadata/version-hint.text').read_text()}.metadata.json")


def parquet_files(table: Path) -> str:
    """A Parquet file, or a glob for those of a folder."""
    return str(table / "*.parquet" if table.is_dir() else table)


def literal(path: Path | str) -> str:
    """A path as a SQL string."""
    return "'" + str(path).replace("'", "''") + "'"


def text_rows(answer: pa.Table) -> list[Row]:
    """An Arrow result as text."""
    rows = zip(*(column.to_pylist() for column in answer.columns), strict=True)
    return [tuple(None if value is None else str(value) for value in row) for row in rows]


def timed(fetch: Callable[[], pa.Table], repeat: int) -> Result:
    """Times a peer up to its Arrow result. Turning that into text is not counted."""
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        answer = fetch()
        seconds.append(time.perf_counter() - start)
    return Result(text_rows(answer), seconds)


def csv_rows(text: str) -> list[Row]:
    """Reads nilas's CSV, where `""` is a string and an empty field NULL. Python 3.11's `csv` confuses the two."""
    rows: list[Row] = []
    row: list[str | None] = []
    for field in CSV_FIELD.finditer(text):
        quoted, bare, end = field.groups()
        row.append(bare or None if quoted is None else quoted.replace('""', '"'))
        if end == "\n":
            rows.append(tuple(row))
            row.clear()
    return rows


def nilas(job: Job, switch_off: str = "") -> Result:
    """The binary, timed by its own `--timer`: from parsing to the last row of CSV written."""
    command = [sys.executable, "-S", str(Path(__file__).with_name("peak_memory.py")), str(TIMEOUT_S), job.nilas_binary]
    command += ["--threads", str(job.threads), "--format", "csv", "--timer"]
    command += [f"--table={name}={path}" for name, path in named(job.table).items()]
    script = (f"SET nilas.{switch_off} = false;\n" if switch_off else "") + f"{job.sql};\n" * job.repeat
    environment = os.environ | ({"NILAS_ISA": job.isa} if job.isa else {})
    done = subprocess.run([*command, "-c", script], env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}")
    lines = csv_rows(done.stdout)
    return Result(
        rows=lines[len(lines) - len(lines) // job.repeat + 1 :],
        seconds=[
            float(ms) / 1000 for ms in re.findall(r"^time: ([\d.]+) ms$", done.stderr, re.MULTILINE)[-job.repeat :]
        ],
        peak_bytes=int(re.findall(r"^peak: (\d+) bytes$", done.stderr, re.MULTILINE)[-1]),
    )


def nilas_no_elision(job: Job) -> Result:
    """The binary, testing each probe row's membership even where the build keys fill their range."""
    return nilas(job, "membership_elision")


def nilas_no_join_order(job: Job) -> Result:
    """The binary, joining tables in the order that the query lists them."""
    return nilas(job, "join_order")


def s3_secret() -> str:
    """The statement that points DuckDB at the plain-HTTP server that AWS's variables name."""
    names = {"KEY_ID": "AWS_ACCESS_KEY_ID", "SECRET": "AWS_SECRET_ACCESS_KEY", "REGION": "AWS_REGION"}
    keys = ", ".join(f"{key} {literal(os.environ[name])}" for key, name in names.items())
    endpoint = literal(os.environ["AWS_ENDPOINT_URL"].removeprefix("http://"))
    return f"CREATE SECRET (TYPE s3, {keys}, ENDPOINT {endpoint}, URL_STYLE 'path', USE_SSL false)"


@contextmanager
def duckdb_session(job: Job) -> Iterator[Any]:
    """A connection to DuckDB, with the job's tables bound."""
    import duckdb

    with duckdb.connect(config={"threads": job.threads}) as db:
        db.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
        if "'s3://" in job.sql:
            for extension in ("httpfs", "avro", "iceberg"):
                db.load_extension(extension)
            db.execute(s3_secret())
        for name, path in named(job.table).items():
            if is_iceberg(path):
                db.load_extension("avro")
                db.load_extension("iceberg")
                db.execute(f"CREATE VIEW {name} AS FROM iceberg_scan({literal(metadata_file(path))})")
            elif is_vortex(path):
                db.load_extension("vortex")
                db.execute(f"CREATE VIEW {name} AS FROM read_vortex({literal(path)})")
            else:
                db.execute(f"CREATE VIEW {name} AS FROM read_parquet({literal(parquet_files(path))})")
        yield db


def duckdb(job: Job) -> Result:
    """DuckDB 1, with its Iceberg and Vortex extensions."""
    with duckdb_session(job) as db:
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
    tables = named(job.table)
    os.chdir(os.path.commonpath([path.parent for path in tables.values()]))  # It reads only below its working folder.
    from chdb import session

    with session.Session() as db:
        db.query(f"SET max_threads = {job.threads}, max_execution_time = {TIMEOUT_S}")
        db.query("SET join_use_nulls = 1, use_query_condition_cache = 0")
        for name, path in tables.items():
            files = f"file({literal(parquet_files(path))}, '{'Vortex' if is_vortex(path) else 'Parquet'}')"
            source = f"icebergLocal({literal(path)})" if is_iceberg(path) else files
            db.query(f"CREATE OR REPLACE VIEW {name} AS SELECT * FROM {source}")
        return timed(lambda: db.query(job.sql, "ArrowTable"), job.repeat)


def polars(job: Job) -> Result:
    """Polars, on its streaming engine."""
    os.environ["POLARS_MAX_THREADS"] = str(job.threads)
    import polars as pl

    def scan(path: Path) -> pl.LazyFrame:
        if is_vortex(path):
            import vortex as vx

            return vx.open(str(path)).to_polars()
        return pl.scan_iceberg(metadata_file(path)) if is_iceberg(path) else pl.scan_parquet(parquet_files(path))

    frames = {name: scan(path) for name, path in named(job.table).items()}
    return timed(lambda: pl.SQLContext(frames).execute(job.sql).collect(engine="streaming").to_arrow(), job.repeat)


def datafusion(job: Job) -> Result:
    """Stock DataFusion."""
    from datafusion import SessionConfig, SessionContext

    db = SessionContext(SessionConfig().with_target_partitions(job.threads))
    for name, path in named(job.table).items():
        db.register_parquet(name, str(path))
    return timed(lambda: db.sql(job.sql).to_arrow_table(), job.repeat)


ENGINES: dict[str, Callable[[Job], Result]] = {
    run.__name__: run for run in (nilas, duckdb, duckdb2, clickhouse, polars, datafusion)
}
# nilas with one shortcut off. These run only when named, and the lead over one is what its shortcut saves.
VARIANTS: dict[str, Callable[[Job], Result]] = {run.__name__: run for run in (nilas_no_elision, nilas_no_join_order)}
ENGINES |= VARIANTS
# No Iceberg or Vortex reader is packaged for these.
PARQUET_ONLY = ("duckdb2", "datafusion")
