"""Reference answers for ordered queries: every result that `ORDER BY` and `LIMIT` allow, and no other.

DuckDB runs the query twice, with ties broken by every column upwards and then downwards. A run of tied rows fills the
same places in both results, and ends exactly where the two have given the same rows so far. So the runs are found
without evaluating a sort key. Rows may come in any order within a run, and a run that `LIMIT` or `OFFSET` cuts may give
any of its rows. Keys tie only if they are equal in DuckDB: an engine whose rounding swaps two rows counts as wrong.
"""

import hashlib
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from decimal import Decimal, InvalidOperation
from enum import StrEnum
from itertools import islice
from pathlib import Path

import pyarrow as pa

from engines import Job, Row, Tables, duckdb_session, text_rows

# A quotient of decimals may be cut off after its sixth decimal place.
RATIO_TOLERANCE = 1e-6
# The order in which floats are added changes the last few of their 16 digits.
SUM_TOLERANCE = 1e-9
# How many times more rows to fetch, while the last run of ties is still open.
WIDENING = 16
LIMIT = re.compile(r"\bLIMIT\s+(\d+)(?:\s+OFFSET\s+(\d+))?\s*$", re.IGNORECASE)


class Kind(StrEnum):
    """How a column's values are compared."""

    TEXT = "text"
    # Exactly, but `5` is `5.00`.
    NUMBER = "number"
    FLOAT = "float"


@dataclass(frozen=True)
class Answer:
    """The runs of tied rows in their order, each with the number of its rows that a result holds."""

    kinds: list[Kind]
    runs: list[tuple[int, list[Row]]]

    def allows(self, found: list[Row], tolerance: float = RATIO_TOLERANCE) -> bool:
        """Whether this is a right result. A float may be off by `tolerance`, or in its last digits."""
        if len(found) != sum(count for count, _ in self.runs) or any(len(row) != len(self.kinds) for row in found):
            return False
        rest = iter(found)
        try:
            return all(self._among(list(islice(rest, count)), tied, tolerance) for count, tied in self.runs)
        except (InvalidOperation, ValueError):  # Text stands where a number should.
            return False

    def _among(self, found: list[Row], tied: list[Row], tolerance: float) -> bool:
        """Whether each row found has a partner of its own."""
        unused = defaultdict(list)
        for row in tied:
            unused[self._exact(row)].append(row)
        for row in found:
            candidates = unused[self._exact(row)]
            partner = next((other for other in candidates if self._close(row, other, tolerance)), None)
            if partner is None:
                return False
            candidates.remove(partner)
        return True

    def _exact(self, row: Row) -> tuple[object, ...]:
        """What must be equal: all but the digits of floats."""
        return tuple(
            value if value is None or kind == Kind.TEXT else Decimal(value) if kind == Kind.NUMBER else kind
            for value, kind in zip(row, self.kinds, strict=True)
        )

    def _close(self, row: Row, other: Row, tolerance: float) -> bool:
        return all(
            math.isclose(float(a), float(b), rel_tol=SUM_TOLERANCE, abs_tol=tolerance)
            for a, b, kind in zip(row, other, self.kinds, strict=True)
            if kind == Kind.FLOAT and a is not None and b is not None
        )


def kind_of(column: pa.DataType) -> Kind:
    """How to compare a column that has this type in DuckDB, where every quotient is a float."""
    if pa.types.is_floating(column):
        return Kind.FLOAT
    return Kind.NUMBER if pa.types.is_integer(column) or pa.types.is_decimal(column) else Kind.TEXT


def is_ordered(sql: str) -> bool:
    """Whether the outermost query has an `ORDER BY`."""
    *before, tail = re.split(r"\bORDER\s+BY\b", sql, flags=re.IGNORECASE)
    return bool(before) and tail.count("(") == tail.count(")")


def tied_runs(upwards: list[Row], downwards: list[Row]) -> Iterator[range]:
    """The places of each run that ends within these rows. Equal rows may count as runs of their own."""
    start = 0
    surplus: dict[Row, int] = {}
    for end, (up, down) in enumerate(zip(upwards, downwards, strict=True), 1):
        for row, change in ((up, 1), (down, -1)):
            if count := surplus.pop(row, 0) + change:
                surplus[row] = count
        if not surplus:
            yield range(start, end)
            start = end


def compute(tables: Tables, sql: str) -> Answer:
    """Asks DuckDB, on one thread so that it adds floats in the same order both times."""
    limit = LIMIT.search(sql)
    body = sql[: limit.start()] if limit else sql
    first = int(limit[2] or 0) if limit else 0
    with duckdb_session(Job(tables, sql, 1, nilas_binary="", threads=1)) as db:
        columns = range(1, len(db.sql(sql).columns) + 1)

        def fetch(direction: str, most: int | None) -> pa.Table:
            keys = ", ".join(f"{column} {direction}" for column in columns)
            cut = "" if most is None else f"LIMIT {most}"
            return db.sql(f"{body}\n{',' if is_ordered(body) else 'ORDER BY'} {keys} {cut}").to_arrow_table()

        last = most = first + int(limit[1]) if limit else None
        while True:
            upwards = fetch("ASC NULLS FIRST", most)
            rows = text_rows(upwards)
            runs = list(tied_runs(rows, text_rows(fetch("DESC NULLS LAST", most))))
            stop = len(rows) if last is None else min(last, len(rows))
            if (runs[-1].stop if runs else 0) >= stop:
                break
            if most is None or len(rows) < most:
                raise RuntimeError("DuckDB gave other rows the second time")
            most *= WIDENING
    shares = ((min(run.stop, stop) - max(run.start, first), run) for run in runs)
    kept = [(count, rows[run.start : run.stop]) for count, run in shares if count > 0]
    return Answer([kind_of(column) for column in upwards.schema.types], kept)


def cached(folder: Path, tables: Tables, sql: str) -> Answer:
    """The answer, computed once and then kept in `folder`, which must be removed with the tables."""
    file = folder / f"{hashlib.sha256(sql.encode()).hexdigest()[:16]}.json"
    if not file.exists():
        folder.mkdir(exist_ok=True)
        unfinished = file.with_suffix(".part")
        unfinished.write_text(json.dumps(asdict(compute(tables, sql))))
        unfinished.replace(file)
    kept = json.loads(file.read_text())
    return Answer([*map(Kind, kept["kinds"])], [(count, [*map(tuple, rows)]) for count, rows in kept["runs"]])
