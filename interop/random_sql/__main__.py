"""Runs random queries on nilas, with its shortcuts on and off, and on DuckDB, and prints each that they disagree on.

It needs the `nilas` module. The exit status is 1 if an answer differs, or if nilas fails where it does not refuse.
Seeds are independent, so a run can be split into ranges, or resumed with the `--first` of its last line of progress.
"""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .cases import QUERIES_FOR_EACH_SEED
from .compare import Verdict, verdicts

SEEDS_BETWEEN_REPORTS = 20


def main() -> None:
    """The command line."""
    parser = argparse.ArgumentParser(prog="random_sql", description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=20, help=f"each makes tables and {QUERIES_FOR_EACH_SEED} queries")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave each seed's tables in FOLDER/SEED")
    options = parser.parse_args()
    tally: Counter[Verdict] = Counter()
    for done, seed in enumerate(range(options.first, options.first + options.seeds), start=1):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(options.keep or scratch, str(seed))
            folder.mkdir(parents=True, exist_ok=True)
            for verdict, report in verdicts(seed, folder):
                tally[verdict] += 1
                if report:
                    print(f"{verdict.value}, seed {seed}: {report}\n", flush=True)
        if done % SEEDS_BETWEEN_REPORTS == 0 and done < options.seeds:
            rest = f"--first {seed + 1} --seeds {options.seeds - done}"
            print(f"so far {summary(tally)}; to resume: {rest}", file=sys.stderr, flush=True)
    print(summary(tally))
    sys.exit(tally[Verdict.DIFFERENT] + tally[Verdict.FAILED] > 0)


def summary(tally: Counter[Verdict]) -> str:
    """The count of each verdict."""
    return ", ".join(f"{tally[verdict]} {verdict.value}" for verdict in Verdict)


main()
