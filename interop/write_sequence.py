"""Runs a table's random statements, and holds every answer and every state of the table to the model."""

import copy
import datetime as dt
import json
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from binary import TIMEOUT_S, MismatchError
from write_model import SERIAL, WRITTEN, Column, Model, Row, Version
from write_steps import Step, Steps

Answer = list[dict[str, Any]]
# A step of nilas's, if it was one, with the columns and rows after it.
Expectation = tuple[Step | None, dict[str, Column], Version]
SHOWN_ROWS = 3
# Stands between the answers of a script's steps, of which some print nothing.
DIVIDER = [{"divider": 1}]


@dataclass(frozen=True)
class Case:
    """How a table starts."""

    format_version: int
    partitioning: tuple[str, ...] = ()
    copy_on_write: bool = False

    def __str__(self) -> str:
        """A name for it, of letters, digits and underscores."""
        layout = "".join(filter(str.isalpha, "".join(term.partition("(")[0] for term in self.partitioning)))
        return f"v{self.format_version}_{layout or 'plain'}{'_cow' * self.copy_on_write}"


CASES = [
    Case(1, ("s",)),
    Case(2),
    Case(2, ("day(ts)", "bucket(3, id)")),
    Case(2, ("truncate(5, k)",), copy_on_write=True),
    Case(3),
    Case(3, ("s",)),
    Case(3, ("month(ts)",), copy_on_write=True),
]


def answers(output: str) -> list[Answer]:
    """The arrays that `--format json` printed."""
    decoder, found = json.JSONDecoder(parse_float=Decimal), []
    while output := output.lstrip():
        answer, end = decoder.raw_decode(output)
        found.append(answer)
        output = output[end:]
    return found


def check_rows(reader: str, found: Iterable[Sequence[Any]], rows: list[Row], keys: list[str]) -> None:
    """Raises MismatchError unless `found` is these columns of these rows, in any order."""
    read, wanted = Counter(map(tuple, found)), Counter(tuple(row.get(key) for key in keys) for row in rows)
    if read != wanted:
        missing, extra = (list(difference)[:SHOWN_ROWS] for difference in (wanted - read, read - wanted))
        raise MismatchError(f"{reader}: {read.total()} rows for {len(rows)}\n  missing: {missing}\n  extra:   {extra}")


class Run:
    """One table, and the command that reaches its catalog with nilas."""

    def __init__(self, nilas: list[str], name: str, case: Case, seed: int) -> None:
        self.model = Model(name, case.format_version, list(case.partitioning))
        self.steps = Steps(seed, self.model, case.copy_on_write)
        self.log: list[str] = []
        # Rows from before an upgrade get their ids later, and anew after a rollback.
        self.has_lineage = case.format_version == 3
        self._nilas = nilas
        self._row_ids: dict[int, int] = {}
        self._sequence_numbers: dict[int, int] = {}

    def advance(self, count: int) -> None:
        """Has one process of nilas run the next steps, and read the table after each."""
        script: list[str] = []
        expected: list[Expectation] = []
        for _ in range(count):
            step = self.steps.next()
            if step.error:
                self._run(script, expected)
                self._refuse(step)
                script, expected = [], []
            script += [*([] if step.error else [step.sql]), "SELECT 1 AS divider", *self._queries()]
            expected.append((step, copy.deepcopy(self.model.columns), self.model.history[-1]))
        self._run(script, expected)

    def check(self) -> None:
        """Has nilas read the table after a step that another engine took."""
        self._run(["SELECT 1 AS divider", *self._queries()], [(None, self.model.columns, self.model.history[-1])])

    def check_refs(self) -> None:
        """Has nilas read each tag and branch, and each snapshot that should not have expired."""
        model = self.model
        versions = {f"'{name}'": rows for name, rows in (model.tags | model.branches).items()}
        versions |= {str(version.snapshot_id): version.rows for version in model.history if version.snapshot_id}
        found = self._answers([f"SELECT id, s FROM {model.name} VERSION AS OF {version}" for version in versions])
        for (version, rows), answer in zip(versions.items(), found, strict=True):
            check_rows(f"nilas at {version}", (list(row.values()) for row in answer), rows, ["id", "s"])

    def lineage(self, rows: list[Row]) -> list[Row]:
        """The rows, with the ids and sequence numbers that nilas has read for them."""
        return [row | {"_id": self._row_ids[row[SERIAL]], "_seq": self._sequence_numbers[row[WRITTEN]]} for row in rows]

    def _queries(self) -> list[str]:
        lineage = ", _row_id, _last_updated_sequence_number" * self.has_lineage
        schema, _, table = self.model.name.rpartition(".")
        head = f"""SELECT snapshot_id FROM {schema}."{table}$refs" WHERE name = 'main'"""
        return [f"SELECT *{lineage} FROM {self.model.name}", head]

    def _call(self, script: list[str]) -> subprocess.CompletedProcess[str]:
        command, text = [*self._nilas, "--format", "json"], ";\n".join(script)
        return subprocess.run(command, input=text, capture_output=True, text=True, timeout=TIMEOUT_S, check=False)

    def _answers(self, script: list[str]) -> list[Answer]:
        done = self._call(script)
        if done.returncode:
            raise MismatchError(f"exit status {done.returncode}: {done.stderr.strip()}")
        return answers(done.stdout)

    def _refuse(self, step: Step) -> None:
        self.log.append(f"-- Refused: {step.sql}")
        done = self._call([step.sql])
        if done.returncode != 1 or str(step.error) not in done.stderr:
            raise MismatchError(f"exit status {done.returncode} without {step.error!r}: {done.stderr.strip()}")

    def _run(self, script: list[str], expected: list[Expectation]) -> None:
        self.log += [f"{step.sql};" for step, _, _ in expected if step and not step.error]
        found = iter(self._answers(script) if script else [])
        for step, columns, version in expected:
            results, after = list(iter(found.__next__, DIVIDER)), f"after {step.sql}\n" if step else ""
            if step and step.counts and results != [[step.counts]]:
                raise MismatchError(f"{after}nilas answered {results} for {step.counts}")
            rows, head = next(found), next(found)
            version.snapshot_id = head[0]["snapshot_id"] if head else None
            values = [
                [
                    dt.datetime.fromisoformat(row[c.name]) if key == "ts" and row[c.name] else row[c.name]
                    for key, c in columns.items()
                ]
                for row in rows
            ]
            check_rows(f"{after}nilas", values, version.rows, list(columns))
            if self.has_lineage:
                read = [[*line, *list(row.values())[-2:]] for line, row in zip(values, rows, strict=True)]
                self._check_lineage(after, read, version.rows, list(columns))

    def _check_lineage(self, after: str, read: list[list[Any]], rows: list[Row], keys: list[str]) -> None:
        """A row keeps one id, which no other row ever has, and bears the number of the commit that last wrote it."""
        known = {row_id: serial for serial, row_id in self._row_ids.items()}
        new: dict[tuple[Any, ...], list[Row]] = {}
        for row in rows:
            if row[SERIAL] not in self._row_ids:
                new.setdefault(tuple(row.get(key) for key in keys), []).append(row)
        by_serial = {row[SERIAL]: row for row in rows}
        for *values, row_id, number in read:
            if row_id is None or number is None:
                raise MismatchError(f"{after}{values} has no lineage")
            if row_id not in known and (candidates := new.get(tuple(values))):
                known[row_id] = candidates.pop()[SERIAL]
                self._row_ids[known[row_id]] = row_id
            if known.get(row_id) not in by_serial:
                raise MismatchError(f"{after}{values} should not have the id {row_id}")
            self._sequence_numbers.setdefault(by_serial[known[row_id]][WRITTEN], number)
        if len({row_id for *_, row_id, _ in read}) < len(read):
            raise MismatchError(f"{after}rows share an id")
        check_rows(f"{after}nilas's lineage", read, self.lineage(rows), [*keys, "_id", "_seq"])
        numbers = [number for _, number in sorted(self._sequence_numbers.items())]
        if numbers != sorted(set(numbers)):
            raise MismatchError(f"{after}sequence numbers do not rise with the steps: {self._sequence_numbers}")
