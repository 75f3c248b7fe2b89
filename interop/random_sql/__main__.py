"""Runs random queries on nilas, with its shortcuts on and off, and on DuckDB, and prints each that they disagree on.

It needs the `nilas` module. The exit status is 1 if an answer differs, or if nilas fails where it does not refuse.
"""

import argparse
import sys
from collections import Counter

from .compare import QUERIES_FOR_EACH_SEED, Verdict, verdicts


def main() -> None:
    """The command line."""
    parser = argparse.ArgumentParser(prog="random_sql", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=20, help=f"each makes tables and {QUERIES_FOR_EACH_SEED} queries")
    options = parser.parse_args()
    tally: Counter[Verdict] = Counter()
    for seed in range(options.first, options.first + options.seeds):
        for verdict, report in verdicts(seed):
            tally[verdict] += 1
            if report:
                print(f"{verdict.value}, seed {seed}: {report}\n", flush=True)
    print(", ".join(f"{tally[verdict]} {verdict.value}" for verdict in Verdict))
    sys.exit(tally[Verdict.DIFFERENT] + tally[Verdict.FAILED] > 0)


main()
