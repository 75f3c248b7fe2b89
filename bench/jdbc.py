"""What the `dictionary` queries cost through the JDBC driver, against the same binary's command line.

The two take turns. In a round, each runs a query three times and the best of the last two counts; the table gives the
median of the rounds. The command line is timed by `--timer`, so without its start. The Java program and the server
keep running, after a few untimed runs of every query. Both must give the same rows.

A long query's time moves by more than the allowance between runs. So the table also gives the time that the same runs
spent outside the statement, whose own time the server logs.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

import engines
import workloads
from engines import Result
from measure import REPEAT, same_rows
from serving import Server, java

ALLOWANCE_MS = 20


def through_jdbc(timer: subprocess.Popen[str], sql: str, repeat: int) -> Result:
    """Has the Java program run `sql`."""
    assert timer.stdin and timer.stdout
    seconds, rows = [], list[engines.Row]()
    for _ in range(repeat):
        print(sql, file=timer.stdin, flush=True)
        nanoseconds, count = map(int, timer.stdout.readline().split())
        rows = [tuple(timer.stdout.readline().rstrip("\n").split("\t")) for _ in range(count)]
        seconds.append(nanoseconds / 1e9)
    return Result(rows, seconds)


def logged_ms(server: Server, marker: int, timer: subprocess.Popen[str], count: int) -> list[float]:
    """The server's times for the last `count` statements. A statement of its own shows that their lines are in."""
    through_jdbc(timer, f"SELECT {marker}", 1)
    server.wait_for(lambda event: event.get("statement") == f"SELECT {marker}")
    return [event["ms"] for event in server.events() if event["event"] == "query"][-count - 1 : -1]


def main() -> int:
    """Prints a table, and fails if an answer differs or a query is over the allowance."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nilas", default="nilas", help="the binary (default: the one on PATH)")
    parser.add_argument("--data", type=Path, default=cache / "nilas/bench-data", help="where data is made and kept")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--warm-up", type=int, default=5, help="untimed runs of each query through JDBC")
    options = parser.parse_args()
    queries = workloads.dictionary(options.data / f"seed-{workloads.SEED}" / "dictionary", 1)
    passed = True
    with (
        Server(options.nilas, "-t", f"t={queries[0].table}", "--threads", engines.THREADS) as server,
        subprocess.Popen(
            java(Path(__file__).with_name("JdbcTimer.java"), server.port),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as timer,
    ):
        firsts = [through_jdbc(timer, query.sql, max(options.warm_up, 1)).seconds[0] for query in queries]
        print("| Query | Rows | Command line, ms | JDBC, ms | More, ms | Outside, ms | JDBC's first run, ms |")
        print("|---|--:|--:|--:|--:|--:|--:|")
        for number, (query, first) in enumerate(zip(queries, firsts, strict=True)):
            job = engines.Job(query.table, query.sql, REPEAT, options.nilas)
            rounds = [(engines.nilas(job), through_jdbc(timer, query.sql, REPEAT)) for _ in range(options.rounds)]
            if not all(same_rows(jdbc.rows, direct.rows) for direct, jdbc in rounds):
                sys.exit(f"{query.name}: the answers differ")
            sides = zip(*rounds, strict=True)
            direct_ms, jdbc_ms = (1000 * statistics.median(min(run.seconds[1:]) for run in side) for side in sides)
            passed &= jdbc_ms - direct_ms <= ALLOWANCE_MS
            whole_ms = [1000 * seconds for _, jdbc in rounds for seconds in jdbc.seconds]
            pairs = zip(whole_ms, logged_ms(server, number, timer, len(whole_ms)), strict=True)
            outside_ms = statistics.median(whole - inside for whole, inside in pairs)
            times = " | ".join(
                f"{ms:.1f}" for ms in (direct_ms, jdbc_ms, jdbc_ms - direct_ms, outside_ms, 1000 * first)
            )
            print(f"| {query.name} | {len(rounds[0][0].rows):,} | {times} |", flush=True)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
