"""Checks that nilas reads each Parquet file in a folder as pyarrow does."""

import argparse
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

import binary
from values import check_rows


def check(nilas: str, path: Path) -> str | None:
    """What is wrong with nilas's reading of one file, if anything."""
    try:
        # In nanoseconds, its default, pyarrow wraps INT96 values beyond the year 2262.
        expected = pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    except (pa.ArrowException, OSError) as error:
        return f"no reference, since pyarrow cannot read it: {error}"
    try:
        check_rows(binary.query(nilas, path, "SELECT * FROM t", "jsonl"), expected)
    except binary.MismatchError as error:
        return str(error)
    return None


def main() -> int:
    """Runs the command line, and returns its exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    binary.add_option(parser)
    options = parser.parse_args()
    return binary.report((path.name, check(options.nilas, path)) for path in sorted(options.folder.glob("*.parquet")))


if __name__ == "__main__":
    sys.exit(main())
