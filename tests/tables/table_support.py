"""A warehouse, as nilas, PyIceberg and DuckDB reach it."""

import os
import sqlite3
import subprocess
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from pyiceberg.table import StaticTable

from binary import TIMEOUT_S
from write_sequence import answers

EFFORT = int(os.environ.get("NILAS_TEST_EFFORT", "1"))


def local(location):
    return Path(location.removeprefix("file://"))


@dataclass(frozen=True)
class Warehouse:
    binary: str
    folder: Path

    @property
    def command(self):
        return [self.binary, "--warehouse", str(self.folder), "--threads", "2"]

    def run(self, sql, output_format="json", **options):
        command = [*self.command, "--format", output_format]
        return subprocess.run(command, input=sql, capture_output=True, text=True, timeout=TIMEOUT_S, **options)

    def output(self, sql, output_format="json"):
        done = self.run(sql, output_format)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def jsonl(self, sql):
        return self.output(sql, "jsonl")

    def results(self, sql):
        """For each statement that has a result, its rows as tuples."""
        return [[tuple(row.values()) for row in answer] for answer in answers(self.output(sql))]

    def rows(self, sql):
        """The last of those results."""
        return self.results(sql)[-1]

    def error(self, sql):
        done = self.run(sql)
        assert done.returncode == 1, done
        return done.stderr

    def metadata_location(self, name="t"):
        with closing(sqlite3.connect(self.folder / "catalog.db")) as db:
            [(location,)] = db.execute("SELECT metadata_location FROM iceberg_tables WHERE table_name = ?", [name])
        return location

    def table(self, name="t"):
        """PyIceberg's view of a table as it is now."""
        return StaticTable.from_metadata(self.metadata_location(name))

    def by_duckdb(self, duck, name="t"):
        return duck.execute("FROM iceberg_scan(?)", [self.metadata_location(name)]).to_arrow_table()

    def files(self):
        """Every file of every table."""
        return {path for path in self.folder.rglob("*") if path.is_file() and path.parent != self.folder}


def tuples(rows):
    """The rows of an Arrow table."""
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))
