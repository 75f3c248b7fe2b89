"""Runs `nilas worker` on loopback ports, and queries through such workers."""

import csv
import io
import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Self

from engines import Row
from serving import PATIENCE_S, Server, environment

FORCED = "SET nilas.local_bytes = 0;"


class Worker(Server):
    """A running worker and its log. Leaving the `with` block kills it."""

    SUBCOMMAND = "worker"

    @property
    def address(self) -> str:
        """As `--workers` takes it."""
        return f"127.0.0.1:{self.port}"


@dataclass(frozen=True)
class Report:
    """What `EXPLAIN ANALYZE` says of a query that ran on workers."""

    text: str

    def total(self, counter: str) -> int:
        """The sum of a counter over all tasks."""
        found = re.findall(rf"\b{counter}=(\d+)\b", self.text)
        if not found:
            raise LookupError(f"no {counter} in:\n{self.text}")
        return sum(map(int, found))

    def by_worker(self, counter: str) -> list[int]:
        """A figure of each worker's own line."""
        return [int(value) for value in re.findall(rf"\| worker .*\b{counter}=(\d+)", self.text)]


@dataclass(frozen=True)
class Coordinator:
    """The command line with some flags, and statements to run before each query."""

    binary: str
    flags: tuple[str, ...] = ()
    settings: str = ""
    variables: dict[str, str] = field(default_factory=dict)

    def using(self, *flags: object, settings: str = "", **variables: str) -> Self:
        """The same with more."""
        more = tuple(map(str, flags))
        return replace(
            self, flags=self.flags + more, settings=self.settings + settings, variables=self.variables | variables
        )

    def on(self, workers: Iterable[Worker]) -> Self:
        """The same, sending every query to `workers`, however small."""
        return self.using("--workers", ",".join(worker.address for worker in workers), settings=FORCED)

    def start(self, sql: str) -> subprocess.Popen[str]:
        """The process that runs `sql` and prints CSV."""
        command = [self.binary, "--format=csv", "--threads=2", *self.flags, "-c", self.settings + sql]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment(**self.variables))

    def run(self, sql: str, status: int = 0) -> tuple[str, str]:
        """Standard output and standard error, if the exit status is this."""
        with self.start(sql) as process:
            try:
                output, errors = process.communicate(timeout=PATIENCE_S)
            finally:
                process.kill()
        if process.returncode != status:
            raise RuntimeError(f"exit status {process.returncode} for {sql}:\n{errors}")
        return output, errors

    def rows(self, sql: str) -> list[Row]:
        """The answer, with None for NULL."""
        _, *rows = csv.reader(io.StringIO(self.run(sql)[0]))
        return [tuple(value or None for value in row or [""]) for row in rows]

    def error(self, sql: str) -> str:
        """What a query that must fail says."""
        return self.run(sql, status=1)[1]

    def report(self, sql: str) -> Report:
        """Runs `sql` under `EXPLAIN ANALYZE`."""
        return Report(self.run(f"EXPLAIN ANALYZE {sql}")[0])
