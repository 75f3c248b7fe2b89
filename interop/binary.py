"""Runs the nilas binary under test."""

import argparse
import subprocess
from collections.abc import Iterable
from pathlib import Path

# The slowest check takes seconds on a debug build, so this long means a hang.
TIMEOUT_S = 300


class MismatchError(Exception):
    """nilas failed, or its answer differs from the reference."""


def add_option(parser: argparse.ArgumentParser) -> None:
    """Adds `--nilas`."""
    parser.add_argument("--nilas", default="nilas", help="the binary to check (default: the one on PATH)")


def query(nilas: str, table: Path, sql: str, output_format: str) -> str:
    """What nilas prints for `sql`, with `table` bound to the name `t`."""
    command = [nilas, "--format", output_format, "-t", f"t={table}", "-c", sql]
    try:
        done = subprocess.run(command, capture_output=True, timeout=TIMEOUT_S, check=False)
    except subprocess.TimeoutExpired as error:
        raise MismatchError(f"no answer in {TIMEOUT_S} s") from error
    if done.returncode:
        raise MismatchError(f"exit status {done.returncode}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode()


def report(outcomes: Iterable[tuple[str, str | None]]) -> int:
    """Prints each (check, problem) that has a problem, then the totals. Returns the exit status."""
    passed = failed = 0
    for check, problem in outcomes:
        if problem is None:
            passed += 1
        else:
            failed += 1
            print(f"FAILED {check}\n    {problem}", flush=True)
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0 or passed == 0)
