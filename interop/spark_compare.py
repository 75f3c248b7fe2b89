"""Checks nilas against the answers that spark_write.py recorded, for every table under the given folders."""

import argparse
import csv
import io
import json
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

import binary
from values import check_rows

SHOWN_ROWS = 3


def check_answer(output: str, expected: list[list[str | None]]) -> None:
    """Raises MismatchError unless the CSV holds exactly these rows under its header, in any order."""
    lines = list(csv.reader(io.StringIO(output, newline="")))
    if not lines:
        raise binary.MismatchError("no header line")
    # A blank line is a row whose only column is NULL.
    found = Counter(tuple(value or None for value in line or [""]) for line in lines[1:])
    wanted = Counter(map(tuple, expected))
    if found != wanted:
        missing, extra = (list(rows)[:SHOWN_ROWS] for rows in (wanted - found, found - wanted))
        raise binary.MismatchError(f"missing: {missing}\n    extra:   {extra}")


def check_table(nilas: str, table: Path) -> Iterator[tuple[str, str | None]]:
    """Each recorded query, and the whole table where its rows were recorded, with what went wrong."""
    for answer in json.loads((table / "answers.json").read_text(encoding="utf-8")):
        try:
            check_answer(binary.query(nilas, table, answer["sql"], "csv"), answer["rows"])
            yield f"{table}: {answer['sql']}", None
        except binary.MismatchError as error:
            yield f"{table}: {answer['sql']}", str(error)
    if (table / "rows.arrow").exists():
        try:
            rows = pa.ipc.open_file(table / "rows.arrow").read_all()
            check_rows(binary.query(nilas, table, "SELECT * FROM t", "jsonl"), rows)
            yield f"{table}: all rows", None
        except binary.MismatchError as error:
            yield f"{table}: all rows", str(error)


def main() -> int:
    """Runs the command line, and returns its exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    binary.add_option(parser)
    options = parser.parse_args()
    tables = []
    for folder in options.folders:
        found = sorted(answers.parent for answers in folder.rglob("answers.json"))
        if not found:
            parser.error(f"{folder} holds no answers.json")
        tables += found
    return binary.report(outcome for table in tables for outcome in check_table(options.nilas, table))


if __name__ == "__main__":
    sys.exit(main())
