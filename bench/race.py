"""Races nilas against its peers, checks every answer against DuckDB's, and prints the results as Markdown.

Progress goes to stderr. The exit status is 1 if nilas fails a query or answers it wrongly.
"""

import argparse
import inspect
import math
import os
import sys
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from pathlib import Path

import answers
import report
from engines import ENGINES, PARQUET_ONLY, THREADS, VARIANTS, Job, Row, is_iceberg, is_vortex, named
from measure import REPEAT, Timings, isolated, measure, same_rows
from workloads import RACES, SEED, Query, Shrink, planning_scale

SCALE = "planning-scale"
SUITES = {**RACES, SCALE: planning_scale}
LEGEND = """\
Times are milliseconds on {threads} thread(s), first / warm, as medians over {rounds} round(s). Each round runs a query
in a new process, with its files in the page cache: first is its first run there, and warm the best of the next {warm}.
A lead is the fastest correct peer's time over nilas's; the mean is geometric. Peak is resident memory.
"""


def positive(text: str) -> int:
    """An integer of at least 1."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def inverse(text: str) -> Fraction:
    """One over a number above 0."""
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be above 0")
    return 1 / Fraction(text)


def parse_options() -> argparse.Namespace:
    """The command line."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)} (default: all)")
    parser.add_argument("--nilas", default="nilas", help="the binary to race (default: the one on PATH)")
    parser.add_argument("--data", type=Path, default=cache / "nilas/bench-data", help="where data is made and kept")
    parser.add_argument("--only", default="", help="only queries whose name contains this")
    parser.add_argument(
        "--engines",
        type=lambda text: text.split(","),
        help=f"any of {','.join(ENGINES)}; a peer named here also runs the queries that it is otherwise left out of",
    )
    parser.add_argument("--rounds", type=positive, default=3, help="new processes for each engine and query")
    parser.add_argument("--threads", type=positive, default=THREADS, help=f"for every engine (default: {THREADS})")
    parser.add_argument("--isa", choices=("avx2", "portable"), help="the widest instructions that nilas's kernels use")
    size = parser.add_mutually_exclusive_group()
    size.add_argument("--shrink", type=positive, default=1, help="divide each suite's size by this, for a trial run")
    size.add_argument("--scale", type=inverse, dest="shrink", metavar="SCALE", help="multiply it by this instead")
    options = parser.parse_args()
    for names, known in ((options.suites, SUITES), (options.engines or [], ENGINES)):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"{unknown[0]} is not one of {', '.join(known)}")
    return options


def reference_answer(query: Query) -> list[Row]:
    """DuckDB's answer. Asking for it also brings the files into the page cache."""
    result = isolated("duckdb", Job(query.plain or query.table, query.sql, 1, nilas_binary=""))
    if isinstance(result, str):
        sys.exit(f"{query.name}: no reference answer: {result}")
    return result.rows


def load_into_page_cache(query: Query) -> None:
    """Reads every file of the query's tables."""
    for table in named(query.table).values():
        for path in filter(Path.is_file, [table, *table.rglob("*")]):
            with path.open("rb") as file:
                while file.read(1 << 20):
                    pass


def judge(query: Query) -> Callable[[list[Row]], bool]:
    """What tells whether a result is right. The files are left in the page cache."""
    if query.answers is None:
        return partial(same_rows, expected=reference_answer(query), ratios=query.ratios)
    answer = answers.cached(query.answers, query.table, query.sql)
    load_into_page_cache(query)
    return partial(answer.allows, tolerance=query.tolerance)


def entrants(query: Query, chosen: list[str] | None) -> list[str]:
    """The engines that run this query."""
    engines = chosen or [engine for engine in ENGINES if engine not in query.left_out and engine not in VARIANTS]
    not_parquet = any(is_iceberg(table) or is_vortex(table) for table in named(query.table).values())
    return [engine for engine in engines if not (engine in PARQUET_ONLY and not_parquet)]


def run_query(suite: str, query: Query, options: argparse.Namespace) -> Timings:
    """Times one query. That of the planning scale is for nilas alone, and matches no row."""
    print(f"Running {suite}: {query.name}", file=sys.stderr)
    job = Job(query.table, query.sql, REPEAT, options.nilas, options.threads, options.isa)
    if suite == SCALE:
        return measure(["nilas"], job, lambda rows: not rows, options.rounds)
    return measure(entrants(query, options.engines), job, judge(query), options.rounds)


def data_folder(shrink: Shrink) -> str:
    """Each size has its own, however it was asked for."""
    if shrink == 1:
        return f"seed-{SEED}"
    return f"seed-{SEED}-shrink-{shrink}" if shrink.denominator == 1 else f"seed-{SEED}-scale-{float(1 / shrink)}"


def run_suite(suite: str, options: argparse.Namespace) -> report.Suite:
    """Times a suite's chosen queries, and prints its section."""
    queries = SUITES[suite](options.data.resolve() / data_folder(options.shrink) / suite, options.shrink)
    queries = [query for query in queries if options.only in query.name]
    results = {query.name: run_query(suite, query, options) for query in queries}
    if not results:
        return results
    notes = [
        f"- {engine} is left out of `{query.name}`: {reason}."
        for query in queries
        for engine, reason in query.left_out.items()
        if engine not in results[query.name]
    ]
    paragraphs = [
        f"### {suite}",
        inspect.getdoc(SUITES[suite]),
        f"This run multiplies the data's size by {float(1 / options.shrink):g}." if options.shrink != 1 else "",
        f"nilas runs with `NILAS_ISA={options.isa}`." if options.isa else "",
        report.planning_scale(results) if suite == SCALE else report.race(results, list(ENGINES)),
        "\n".join(notes + report.failures(results)),
        report.delete_cost(results),
    ]
    print(*filter(None, paragraphs), sep="\n\n", end="\n\n", flush=True)
    return results


def main() -> int:
    """Runs the command line, and returns its exit status."""
    options = parse_options()
    print(LEGEND.format(threads=options.threads, rounds=options.rounds, warm=REPEAT - 1))
    results = [timings for suite in options.suites or SUITES for timings in run_suite(suite, options).values()]
    if not results:
        sys.exit(f"no query's name contains {options.only!r}")
    return int(any(isinstance(timings.get("nilas"), str) for timings in results))


if __name__ == "__main__":
    sys.exit(main())
