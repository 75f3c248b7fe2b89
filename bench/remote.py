"""Races nilas against DuckDB on Iceberg tables in an S3 server, with a delay added to every request.

Each run is the first query of a new process, so nothing is cached. It is timed from the SQL text, which names the
table's metadata file, to the last row. Both engines have the same threads and their default settings, and reach the
same server through the same proxy, which counts requests and bytes. Answers are checked against DuckDB's on the local
files. The exit status is 1 if nilas fails a query or answers it wrongly.
"""

import argparse
import os
import re
import statistics
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import proxy as proxies
import seaweed
from engines import TIMEOUT_S, Job, Row, literal, metadata_file, named
from measure import isolated, same_rows
from race import positive, reference_answer
from workloads import RACES, SEED, Query

SUITES = ("deletes", "upserts", "planning")
# An engine whose first round takes longer than this gets no second.
SLOW_S = 10
UPLOAD_THREADS = 8


@dataclass(frozen=True)
class Run:
    """What one answer took."""

    seconds: float
    requests: int
    bytes_sent: int


def parse_options() -> argparse.Namespace:
    """The command line."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--nilas", default="nilas", help="the binary to race (default: the one on PATH)")
    parser.add_argument("--data", type=Path, default=cache / "nilas/bench-data", help="where data is made and kept")
    parser.add_argument("--only", default="", help="only queries whose name contains this")
    parser.add_argument("--delay", type=float, default=30, help="milliseconds added to each request")
    parser.add_argument("--rounds", type=positive, default=3, help="new processes for each engine and query")
    parser.add_argument("--patience", type=positive, default=TIMEOUT_S, help="seconds after which a run is stopped")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"{unknown[0]} is not one of {', '.join(SUITES)}")
    return options


def upload(server: seaweed.Seaweed, table: Path, key: str) -> None:
    """Copies a table's folder to `key` in the bucket."""
    client = server.client()

    def put(file: Path) -> None:
        client.put_object(Bucket=seaweed.BUCKET, Key=f"{key}/{file.relative_to(table)}", Body=file.read_bytes())

    with ThreadPoolExecutor(UPLOAD_THREADS) as pool:
        list(pool.map(put, (file for file in table.rglob("*") if file.is_file())))


def jobs(query: Query, key: str, binary: str) -> dict[str, Job]:
    """The query for each engine, with its table's address in place of the name."""
    folder, version = f"s3://{seaweed.BUCKET}/{key}", Path(metadata_file(named(query.table)["t"])).name
    # The tables record the folder that they were written in, so DuckDB must be told that they have moved.
    number = version.removeprefix("v").removesuffix(".metadata.json")
    tables = {
        "nilas": literal(f"{folder}/metadata/{version}"),
        "duckdb": f"iceberg_scan({literal(folder)}, version = {literal(number)}, allow_moved_paths = true)",
    }
    return {
        engine: Job({}, re.sub(r"\bFROM t\b", f"FROM {table}", query.sql), 1, binary)
        for engine, table in tables.items()
    }


def measure(engine: str, job: Job, expected: list[Row], proxy: proxies.Proxy, options: argparse.Namespace) -> Run | str:
    """The median run, or what went wrong."""
    runs: list[Run] = []
    while len(runs) < options.rounds and not (runs and runs[0].seconds > SLOW_S):
        proxy.clear()
        result = isolated(engine, job, options.patience)
        if isinstance(result, str):
            return f"{result} ({len(proxy.requests):,} requests)"
        if not same_rows(result.rows, expected):
            return "wrong answer"
        runs.append(Run(result.seconds[0], len(proxy.requests), proxy.bytes_sent))
    median = statistics.median_low(run.seconds for run in runs)
    return next(run for run in runs if run.seconds == median)


def cells(run: Run | str) -> str:
    """An engine's three cells of the table."""
    if isinstance(run, str):
        return f"{run} | | "
    return f"{run.seconds * 1000:,.0f} | {run.requests:,} | {run.bytes_sent / 1e6:,.1f}"


def main() -> int:
    """Runs the command line, and returns its exit status."""
    options, failed, uploaded = parse_options(), False, set()
    root = options.data.resolve() / f"seed-{SEED}"
    print("| Query | nilas ms | requests | MB | DuckDB ms | requests | MB | Lead |\n|---" + "|--:" * 7 + "|")
    with (
        tempfile.TemporaryDirectory() as folder,
        seaweed.running(Path(folder)) as server,
        proxies.running(server.port) as proxy,
    ):
        proxy.delay_s = options.delay / 1000
        os.environ |= server.environment(proxy.endpoint)
        for suite in options.suites or SUITES:
            for query in RACES[suite](root / suite, 1):
                if options.only not in query.name:
                    continue
                print(f"Running {suite}: {query.name}", file=sys.stderr)
                table = named(query.table)["t"]
                if (key := str(table.relative_to(root))) not in uploaded:
                    upload(server, table, key)
                    uploaded.add(key)
                expected = reference_answer(query)
                ours, theirs = (
                    measure(*job, expected, proxy, options) for job in jobs(query, key, options.nilas).items()
                )
                lead = (
                    f"{theirs.seconds / ours.seconds:.1f}" if isinstance(ours, Run) and isinstance(theirs, Run) else ""
                )
                print(f"| {suite}: {query.name} | {cells(ours)} | {cells(theirs)} | {lead} |", flush=True)
                failed |= isinstance(ours, str)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
