"""Seeded random statements on one table. Each is applied to the model as it is made."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from random import Random

import write_model as sql
from write_model import SERIAL, WRITTEN, Column, Expression, Model, Row, Version

# For each column's key, the ways to partition by it. A table has at most one of each at a time.
TRANSFORMS = {
    "id": ["bucket(3, id)", "truncate(40, id)"],
    "s": ["s", "truncate(2, s)", "bucket(2, s)"],
    "ts": ["year(ts)", "month(ts)", "day(ts)", "hour(ts)"],
    "k": ["truncate(5, k)", "bucket(2, k)"],
    "price": ["truncate(400, price)"],
}
MOST_PARTITION_FIELDS = 2
MOST_COLUMNS = 8
FEWEST_ROWS = 8
MODES = [f"write.{command}.mode" for command in ("delete", "update", "merge")]
FAR_FUTURE = "TIMESTAMP '2200-01-01 00:00:00'"


@dataclass(frozen=True)
class Step:
    """A statement, and what nilas must answer: its counts, or words of its error."""

    sql: str
    counts: dict[str, int] | None = None
    error: str | None = None
    # How Spark spells it, where that differs.
    spark: str | None = None


class Steps:
    """Makes the statements for `model`, a table that is yet to be created."""

    def __init__(self, seed: int, model: Model, copy_on_write: bool) -> None:
        self.model, self.rng = model, Random(seed)
        self.number = 0
        self._mode = "copy-on-write" if copy_on_write else "merge-on-read"
        self._serials = count()
        # A column that was ever partitioned by keeps its name: not every reader follows such a rename.
        self._partitioned = {key for key, terms in TRANSFORMS.items() if set(terms) & set(model.partitioning)}

    def next(self) -> Step:
        """The next statement. The first creates the table."""
        self.number += 1
        step = self._create() if self.number == 1 else self._insert() if self.number == 2 else None
        choices: dict[Callable[[], Step | None], int] = {
            self._insert: 30 if len(self.model.rows) < FEWEST_ROWS else 3,
            self._insert_query: 1,
            self._delete: 5,
            self._update: 5,
            self._merge: 6,
            self._optimize: 3,
            self._alter_column: 3,
            self._alter_layout: 2,
            self._set_ref: 1,
            self._expire: 1,
            self._roll_back: 1,
            self._refused: 1,
        }
        while step is None:
            step = self.rng.choices(list(choices), list(choices.values()))[0]()
        self.model.history.append(Version(self.model.rows))
        return step

    def _create(self) -> Step:
        model = self.model
        columns = ", ".join(f"{c.name} {c.kind}{' NOT NULL' * (c.name == 'id')}" for c in model.columns.values())
        partitioned = f"PARTITIONED BY ({', '.join(model.partitioning)})" if model.partitioning else ""
        modes = "".join(f", '{name}' = '{self._mode}'" for name in MODES if model.format_version > 1)
        properties = f"TBLPROPERTIES ('format-version' = '{model.format_version}'{modes})"
        return Step(f"CREATE TABLE {model.name} ({columns}) USING iceberg {partitioned} {properties}")

    def _born(self, values: Row) -> Row:
        return values | {SERIAL: next(self._serials), WRITTEN: self.number}

    def _target(self) -> tuple[str, list[Row]]:
        """A branch's name as a target, and a list of its rows to change."""
        model = self.model
        if model.branches and self.rng.random() < 0.3:
            name = self.rng.choice(list(model.branches))
            model.branches[name] = list(model.branches[name])
            return f"{model.name}.branch_{name}", model.branches[name]
        model.rows = list(model.rows)
        return model.name, model.rows

    def _values(self, keys: list[str], ids: list[int]) -> tuple[str, list[Row]]:
        rows = [{key: sql.draw(self.rng, key) for key in keys} | {"id": number} for number in ids]
        lines = (", ".join(sql.literal(row[key], self.model.columns[key].kind) for key in keys) for row in rows)
        return "VALUES " + ", ".join(f"({line})" for line in lines), rows

    def _names(self, keys: list[str]) -> str:
        return ", ".join(self.model.columns[key].name for key in keys)

    def _insert(self) -> Step:
        keys, (target, rows) = list(self.model.columns), self._target()
        self.rng.shuffle(keys)
        values, new = self._values(keys, self.rng.sample(range(100), self.rng.randrange(8, 25)))
        overwrite = self.rng.random() < 0.1
        rows[:] = ([] if overwrite else rows) + [self._born(row) for row in new]
        statement = f"INSERT {'OVERWRITE' if overwrite else 'INTO'} {target} ({self._names(keys)}) {values}"
        return Step(statement, {"count": len(new)})

    def _insert_query(self) -> Step:
        where, keys = sql.condition(self.rng, self.model, "u"), list(self.model.columns)
        new = [self._born(row | {"id": row["id"] + 1}) for row in self.model.rows if where.of(row)]
        target, rows = self._target()
        rows += new
        query = f"SELECT id + 1, {self._names(keys[1:])} FROM {self.model.name} u WHERE {where.sql}"
        return Step(f"INSERT INTO {target} {query}", {"count": len(new)})

    def _delete(self) -> Step:
        where, (target, rows) = sql.row_filter(self.rng, self.model, "t"), self._target()
        before = len(rows)
        rows[:] = [row for row in rows if not where.of(row)]
        return Step(f"DELETE FROM {target} AS t WHERE {where.sql}", {"count": before - len(rows)})

    def _assignments(self) -> Expression:
        """A SET list, whose value is the changed row."""
        keys = self.rng.sample(list(self.model.columns)[1:], self.rng.randrange(1, 4))
        values = {key: sql.new_value(self.rng, self.model, "t", key) for key in keys}
        listed = ", ".join(f"{self.model.columns[key].name} = {value.sql}" for key, value in values.items())
        written = {WRITTEN: self.number}
        return Expression(listed, lambda row: row | {key: value.of(row) for key, value in values.items()} | written)

    def _update(self) -> Step:
        where, change = sql.row_filter(self.rng, self.model, "t"), self._assignments()
        target, rows = self._target()
        matches = sum(bool(where.of(row)) for row in rows)
        rows[:] = [change.of(row) if where.of(row) else row for row in rows]
        return Step(f"UPDATE {target} AS t SET {change.sql} WHERE {where.sql}", {"count": matches})

    def _source(self, ids: list[int]) -> tuple[str, list[Row]]:
        """A MERGE's source with these ids. The casts give a type to a column of NULLs."""
        keys = list(self.model.columns)
        values, rows = self._values(keys, ids)
        kinds = {column.name: column.kind.removesuffix("_NTZ") for column in self.model.columns.values()}
        typed = ", ".join(f"CAST({name} AS {kind}) AS {name}" for name, kind in kinds.items())
        return f"(SELECT {typed} FROM ({values}) AS v({self._names(keys)})) AS src", rows

    def _merge(self) -> Step:
        rng, model = self.rng, self.model
        source, new = self._source(rng.sample(range(100), rng.randrange(10, 30)))
        always = Expression("true", lambda _: True)
        on = rng.choice([always, always, sql.simple_condition(rng, model, "t")])
        change, leftover_change = self._assignments(), self._assignments()
        # Each clause has its words, its condition on the target's or the source's row, and its action.
        clauses = {
            "drop": ("MATCHED", sql.simple_condition(rng, model, "src"), "DELETE"),
            "change": ("MATCHED", sql.condition(rng, model, "t"), f"UPDATE SET {change.sql}"),
            "replace": ("MATCHED", always, "UPDATE SET *"),
            "add": ("NOT MATCHED", rng.choice([always, sql.condition(rng, model, "src")]), "INSERT *"),
            "drop leftover": ("NOT MATCHED BY SOURCE", sql.condition(rng, model, "t"), "DELETE"),
            "change leftover": (
                "NOT MATCHED BY SOURCE",
                sql.condition(rng, model, "t"),
                f"UPDATE SET {leftover_change.sql}",
            ),
        }
        chosen = {name: clause for name, clause in clauses.items() if rng.random() < (0.25 if " " in name else 0.6)}
        chosen = chosen or {"add": clauses["add"]}

        def acts(name: str, row: Row) -> bool:
            return name in chosen and bool(chosen[name][1].of(row))

        (target, rows), by_id, matched = self._target(), {row["id"]: row for row in new}, set()
        after: list[Row] = []
        for row in rows:
            partner = by_id.get(row["id"]) if on.of(row) else None
            if partner is None:
                if not acts("drop leftover", row):
                    after.append(leftover_change.of(row) if acts("change leftover", row) else row)
                continue
            matched.add(row["id"])
            if not acts("drop", partner):
                replaced = row | partner | {WRITTEN: self.number} if acts("replace", row) else row
                after.append(change.of(row) if acts("change", row) else replaced)
        added = [self._born(row) for row in new if row["id"] not in matched and acts("add", row)]
        updated = sum(row[WRITTEN] == self.number for row in after)
        counts = {"inserted": len(added), "updated": updated, "deleted": len(rows) - len(after)}
        rows[:] = after + added
        whens = " ".join(
            f"WHEN {words}{'' if test is always else f' AND {test.sql}'} THEN {action}"
            for words, test, action in chosen.values()
        )
        statement = f"MERGE INTO {target} AS t USING {source} ON t.id = src.id AND {on.sql} {whens}"
        return Step(statement, {"count": sum(counts.values())} | counts)

    def _refused(self) -> Step | None:
        name = self.model.name
        if not self.model.rows:
            return None
        twice = self.rng.choice(self.model.rows)["id"]
        if self.rng.random() < 0.5:
            return Step(f"UPDATE {name} SET id = nullif(id, {twice})", error="NULL")
        source, _ = self._source([twice, 100, twice])
        actions = "WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *"
        return Step(f"MERGE INTO {name} AS t USING {source} ON t.id = src.id {actions}", error="more than one source")

    def _optimize(self) -> Step:
        name, bound = self.model.name, sql.draw(self.rng, "id")
        options = "options => map('rewrite-all', 'true')"
        rewrite = f"CALL system.rewrite_data_files(table => '{name}', {options}"
        forms = [
            ("", f"{rewrite})"),
            (f"WHERE id < {bound}", f"{rewrite}, where => 'id < {bound}')"),
            ("ORDER BY s DESC, id", f"{rewrite}, strategy => 'sort', sort_order => 's DESC, id')"),
            ("DELETES", f"CALL system.rewrite_manifests('{name}')"),
        ]
        form, spark = self.rng.choice(forms)
        return Step(f"OPTIMIZE {name} {form}", spark=spark)

    def _alter_column(self) -> Step | None:
        rng, columns, alter = self.rng, self.model.columns, f"ALTER TABLE {self.model.name}"
        key = rng.choice([*self.model.integers(), "price"])
        column, taken = columns[key], {column.name for column in columns.values()}
        # A dropped column's name comes back, and must not bring its values with it.
        free = rng.choice([name for name in "abcdefg" if name not in taken][:2])
        match rng.randrange(4):
            case 0 if len(columns) < MOST_COLUMNS:
                columns[f"added {self.number}"] = Column(free, "INT")
                return Step(f"{alter} ADD COLUMN {free} INT")
            case 1 if key not in self._partitioned:
                old, column.name = column.name, free
                return Step(f"{alter} RENAME COLUMN {old} TO {free}")
            case 2 if key.startswith("added"):
                return Step(f"{alter} DROP COLUMN {columns.pop(key).name}")
            case 3 if wider := {"INT": "BIGINT", "DECIMAL(9, 2)": "DECIMAL(20, 2)"}.get(column.kind):
                column.kind = wider
                return Step(f"{alter} ALTER COLUMN {column.name} TYPE {wider}")
        return None

    def _alter_layout(self) -> Step | None:
        rng, model, alter = self.rng, self.model, f"ALTER TABLE {self.model.name}"
        key = rng.choice(list(TRANSFORMS))
        present = [term for term in TRANSFORMS[key] if term in model.partitioning]
        match rng.randrange(6):
            case 0:
                return Step(f"{alter} WRITE {rng.choice(['ORDERED BY s DESC, id', 'ORDERED BY ts', 'UNORDERED'])}")
            case 1 if model.format_version > 1:
                mode = rng.choice(["copy-on-write", "merge-on-read"])
                return Step(f"{alter} SET TBLPROPERTIES ('{rng.choice(MODES)}' = '{mode}')")
            case 2 if model.format_version < 3 and rng.random() < 0.5:
                model.format_version += 1
                return Step(f"{alter} SET TBLPROPERTIES ('format-version' = '{model.format_version}')")
            case 3 | 4 | 5 if present:
                model.partitioning.remove(present[0])
                return Step(f"{alter} DROP PARTITION FIELD {present[0]}")
            case 3 | 4 if len(model.partitioning) < MOST_PARTITION_FIELDS and model.columns[key].name == key:
                model.partitioning.append(rng.choice(TRANSFORMS[key]))
                self._partitioned.add(key)
                return Step(f"{alter} ADD PARTITION FIELD {model.partitioning[-1]}")
        return None

    def _set_ref(self) -> Step:
        kind, refs = self.rng.choice([("TAG", self.model.tags), ("BRANCH", self.model.branches)])
        name = f"{kind.lower()}{self.rng.randrange(2)}"
        if refs.pop(name, None) is not None:
            return Step(f"ALTER TABLE {self.model.name} DROP {kind} {name}")
        refs[name] = self.model.rows
        return Step(f"ALTER TABLE {self.model.name} CREATE {kind} {name}")

    def _expire(self) -> Step:
        kept = self.rng.randrange(1, 4)
        # A step makes at most one snapshot, so those of the last steps stay.
        del self.model.history[:-kept]
        arguments = f"table => '{self.model.name}', older_than => {FAR_FUTURE}, retain_last => {kept}"
        return Step(f"CALL system.expire_snapshots({arguments})")

    def _roll_back(self) -> Step | None:
        history = self.model.history
        known = [index for index, version in enumerate(history) if version.snapshot_id is not None]
        if not known:
            return None
        del history[self.rng.choice(known) + 1 :]
        self.model.rows = history[-1].rows
        return Step(f"CALL system.rollback_to_snapshot('{self.model.name}', {history[-1].snapshot_id})")
