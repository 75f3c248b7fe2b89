"""The tables and queries of one seed, with DuckDB's answers. Nothing here needs nilas."""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import duckdb

from .queries import Queries
from .tables import write_table

QUERIES_FOR_EACH_SEED = 50
# Longer answers say nothing more, and take long to compare.
MAX_ROWS = 20_000
# An empty answer is easy to give for a wrong reason, so only this share of the queries that have one is kept.
EMPTY_KEPT = 0.25

Rows = list[tuple[Any, ...]]


class Cases:
    """Writes a seed's tables into a folder. A seed gives the same cases whichever seeds ran before it."""

    def __init__(self, seed: int, folder: Path) -> None:
        self.rng = Random(seed)
        self.paths = {name: folder / f"{name}.parquet" for name in ("a", "b", "c")}
        self.queries = Queries(self.rng, {name: write_table(self.rng, path) for name, path in self.paths.items()})

    def __iter__(self) -> Iterator[tuple[str, Rows | None]]:
        """Each query, and its answer."""
        with self.reference() as reference:
            for _ in range(QUERIES_FOR_EACH_SEED):
                while True:
                    sql = self.queries.query(2, is_whole=True)[0]
                    rows = answer(sql, reference)
                    if rows != [] or self.rng.random() < EMPTY_KEPT:
                        break
                yield sql, rows

    def reference(self) -> duckdb.DuckDBPyConnection:
        """A new DuckDB with the tables."""
        connection = duckdb.connect(config={"threads": 1})
        connection.execute("SET TimeZone = 'UTC'")
        for name, path in self.paths.items():
            connection.read_parquet(str(path)).create(name)
        return connection

    def unoptimized(self, sql: str) -> Rows | None:
        """DuckDB's answer without its optimizer, which has faults of its own."""
        with self.reference() as reference:
            reference.execute("PRAGMA disable_optimizer")
            return answer(sql, reference)


def answer(sql: str, reference: Any) -> Rows | None:
    """DuckDB's rows, unless it fails or has too many."""
    try:
        rows: Rows = reference.execute(sql).fetchmany(MAX_ROWS)
    except duckdb.Error:
        return None
    return rows if len(rows) < MAX_ROWS else None
