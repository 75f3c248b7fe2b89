"""Asks the engines, and judges their answers."""

import datetime as dt
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import Any

import nilas

from .cases import Cases, Rows

BATCH_SIZES = [9, 64, 8192, 8192]
# A query that is ordered at all is ordered by every column.
ORDERED = re.compile(r"NULLS (FIRST|LAST)( LIMIT \d+)?( OFFSET \d+)?$")


class Verdict(Enum):
    """What came of one query."""

    SAME = "same"
    SAME_EMPTY = "same and empty"
    SAME_UNOPTIMIZED = "same only without DuckDB's optimizer"
    SKIPPED = "without a reference"
    REFUSED = "refused"
    FAILED = "failed"
    DIFFERENT = "different"


AGREED = (Verdict.SAME, Verdict.SAME_EMPTY)


def verdicts(seed: int, folder: Path) -> Iterator[tuple[Verdict, str]]:
    """Each query's verdict, with a report unless all is well. The seed's tables are left in `folder`."""
    cases = Cases(seed, folder)
    with (
        nilas.connect(threads=2, configured_catalogs=False) as fast,
        nilas.connect(threads=1, configured_catalogs=False) as plain,
    ):
        for name, path in cases.paths.items():
            fast.register(name, path)
            plain.register(name, path)
        fast.sql(f"SET datafusion.execution.batch_size = {BATCH_SIZES[seed % len(BATCH_SIZES)]}")
        switches = "SELECT name FROM information_schema.df_settings WHERE name LIKE 'nilas.%' AND value = 'true'"
        for (switch,) in plain.sql(switches).fetchall():
            plain.sql(f"SET {switch} = false")
        connections = {"on": fast, "off": plain}
        for sql, rows in cases:
            verdict, report = judge(sql, rows, connections)
            if verdict is Verdict.DIFFERENT and judge(sql, cases.unoptimized(sql), connections)[0] in AGREED:
                verdict = Verdict.SAME_UNOPTIMIZED
            yield verdict, report


def judge(sql: str, rows: Rows | None, connections: dict[str, nilas.Connection]) -> tuple[Verdict, str]:
    """Holds each connection's answer against the reference's `rows`."""
    if rows is None:
        return Verdict.SKIPPED, ""
    expected = counted(rows)
    for shortcuts, connection in connections.items():
        try:
            answer = connection.sql(sql).fetchall()
        except nilas.Error as error:
            verdict = Verdict.REFUSED if isinstance(error, nilas.UnsupportedError) else Verdict.FAILED
            return verdict, f"{str(error)[:300]}\n{sql}"
        if (found := counted(answer)) != expected:
            extra, missing = list((found - expected).items())[:3], list((expected - found).items())[:3]
            return Verdict.DIFFERENT, f"with shortcuts {shortcuts}, extra {extra}, missing {missing}\n{sql}"
        if ORDERED.search(sql) and [comparable(list(row)) for row in answer] != [comparable(list(row)) for row in rows]:
            return Verdict.DIFFERENT, f"with shortcuts {shortcuts}, in another order\n{sql}"
    return (Verdict.SAME if rows else Verdict.SAME_EMPTY), ""


def counted(rows: Rows) -> Counter[tuple[Any, ...]]:
    """How often each row occurs."""
    return Counter(tuple(map(comparable, row)) for row in rows)


def comparable(value: Any) -> Any:
    """A value that can be hashed, in one form for both engines. Python compares numbers of different types exactly."""
    if isinstance(value, list):
        return tuple(map(comparable, value))
    if isinstance(value, dict):
        return tuple((name, comparable(field)) for name, field in value.items())
    if isinstance(value, uuid.UUID):
        return str(value)
    return value.astimezone(dt.UTC) if getattr(value, "tzinfo", None) else value
