"""What the `rollups` queries send over the network, and how their work divides, on workers of this machine.

It counts bytes and rows, not time, so any build and any machine give about the same figures. Every answer must be that
of one machine, and `sensor and hour` must shuffle at least 100 times less with the proof than without.
"""

import argparse
import os
import sys
from contextlib import ExitStack
from pathlib import Path

import workloads
from workers import Coordinator, Report, Worker

WORKERS = (1, 2, 4)
TARGET_QUERY = "sensor and hour"
TARGET_RATIO = 100
NO_PROOF = "SET nilas.range_aggregates = false;"


def measure(coordinator: Coordinator, sql: str, expected: object) -> Report:
    """The query's report, once its answer is known to be right."""
    if (found := coordinator.rows(sql)) != expected:
        raise RuntimeError(f"the workers answer {found}, and one machine {expected}: {sql}")
    return coordinator.report(sql)


def main(arguments: list[str] | None = None) -> int:
    """Prints two tables, and fails if the target is missed."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nilas", default="nilas", help="the binary (default: the one on PATH)")
    parser.add_argument("--data", type=Path, default=cache / "nilas/bench-data", help="where data is made and kept")
    parser.add_argument("--scale", type=float, default=1, help="the share of the suite's 32M rows, such as 0.01")
    options = parser.parse_args(arguments)
    if not 0.001 <= options.scale <= 1:
        parser.error("--scale is from 0.001 to 1")
    shrink = round(1 / options.scale)
    folder = options.data / f"seed-{workloads.SEED}" / ("rollups" if shrink == 1 else f"rollups-1-in-{shrink}")
    queries = workloads.rollups(folder, shrink)
    alone = Coordinator(options.nilas).using("-t", f"t={queries[0].table}")
    shuffles, shares, passed = [], [], True
    with ExitStack() as stack:
        flags = ("--allow", folder, "--threads", 2)
        workers = [stack.enter_context(Worker(options.nilas, *flags)) for _ in range(max(WORKERS))]
        for query in queries:
            expected = alone.rows(query.sql)
            reports = {count: measure(alone.on(workers[:count]), query.sql, expected) for count in WORKERS}
            unproven = measure(alone.on(workers).using(settings=NO_PROOF), query.sql, expected)
            both = (reports[len(workers)], unproven)
            on, off = (report.total("bytes_shuffled") for report in both)
            all_on, all_off = (report.total("bytes_shuffled") + report.total("bytes_gathered") for report in both)
            shuffles.append(f"| {query.name} | {on:,} | {off:,} | {all_on:,} | {all_off:,} | {all_off / all_on:,.1f} |")
            passed &= query.name != TARGET_QUERY or off >= TARGET_RATIO * max(on, 1)
            whole = reports[1].total("scanned_rows")
            for count, report in reports.items():
                rows, read = report.by_worker("scanned_rows"), report.by_worker("scanned_bytes")
                figures = f"{max(rows):,} | {min(rows):,} | {max(read):,} | {sum(rows) / whole:.3f}"
                shares.append(f"| {query.name} | {count} | {figures} | {whole / max(rows):.2f} |")
    print(f"Bytes over the network with {max(WORKERS)} workers\n")
    print("| Query | Shuffled, proof on | Shuffled, proof off | All, proof on | All, proof off | Times fewer in all |")
    print("|---|--:|--:|--:|--:|--:|", *shuffles, sep="\n")
    print("\nWork for each worker. The last column is the most that the scan could gain on separate machines\n")
    print("| Query | Workers | Most rows | Fewest rows | Most bytes read | All rows, against 1 | Projected speed-up |")
    print("|---|--:|--:|--:|--:|--:|--:|", *shares, sep="\n")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
