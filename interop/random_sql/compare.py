"""Asks the engines, and judges their answers."""

import datetime as dt
import tempfile
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from random import Random
from typing import Any

import duckdb

import nilas

from .queries import Queries
from .tables import write_table

QUERIES_FOR_EACH_SEED = 50
# Longer answers say nothing more, and take long to compare.
MAX_ROWS = 20_000


class Verdict(Enum):
    """What came of one query."""

    SAME = "same"
    SAME_EMPTY = "same and empty"
    SKIPPED = "without a reference"
    REFUSED = "refused"
    FAILED = "failed"
    DIFFERENT = "different"


def verdicts(seed: int) -> Iterator[tuple[Verdict, str]]:
    """Each query's verdict, with a report unless all is well."""
    rng = Random(seed)
    with (
        tempfile.TemporaryDirectory() as folder,
        duckdb.connect(config={"threads": 1}) as reference,
        nilas.connect(threads=2, configured_catalogs=False) as fast,
        nilas.connect(threads=1, configured_catalogs=False) as plain,
    ):
        paths = {name: Path(folder, f"{name}.parquet") for name in ("a", "b", "c")}
        queries = Queries(rng, {name: write_table(rng, path) for name, path in paths.items()})
        reference.execute("SET TimeZone = 'UTC'")
        for name, path in paths.items():
            reference.read_parquet(str(path)).create(name)
            fast.register(name, path)
            plain.register(name, path)
        fast.sql(f"SET datafusion.execution.batch_size = {rng.choice([9, 64, 8192, 8192])}")
        switches = "SELECT name FROM information_schema.df_settings WHERE name LIKE 'nilas.%' AND value = 'true'"
        for (switch,) in plain.sql(switches).fetchall():
            plain.sql(f"SET {switch} = false")
        for _ in range(QUERIES_FOR_EACH_SEED):
            yield judge(queries.query(2)[0], reference, {"on": fast, "off": plain})


def judge(sql: str, reference: Any, connections: dict[str, nilas.Connection]) -> tuple[Verdict, str]:
    """Holds each connection's answer against the reference's."""
    try:
        rows = reference.execute(sql).fetchmany(MAX_ROWS)
    except duckdb.Error:
        return Verdict.SKIPPED, ""
    if len(rows) == MAX_ROWS:
        return Verdict.SKIPPED, ""
    expected = counted(rows)
    for shortcuts, connection in connections.items():
        try:
            found = counted(connection.sql(sql).fetchall())
        except nilas.Error as error:
            verdict = Verdict.REFUSED if isinstance(error, nilas.UnsupportedError) else Verdict.FAILED
            return verdict, f"{str(error)[:300]}\n{sql}"
        if found != expected:
            extra, missing = list((found - expected).items())[:3], list((expected - found).items())[:3]
            return Verdict.DIFFERENT, f"with shortcuts {shortcuts}, extra {extra}, missing {missing}\n{sql}"
    return (Verdict.SAME if rows else Verdict.SAME_EMPTY), ""


def counted(rows: list[tuple[Any, ...]]) -> Counter[tuple[Any, ...]]:
    """How often each row occurs. Python compares numbers of different types exactly, and instants across zones."""
    return Counter(
        tuple(value.astimezone(dt.UTC) if getattr(value, "tzinfo", None) else value for value in row) for row in rows
    )
