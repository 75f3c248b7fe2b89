"""An Iceberg table as Python values, and SQL expressions that can be evaluated on its rows.

This is what written tables are held to. It shares no code with any engine.
"""

import datetime as dt
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import Any

# A row's values are under its columns' keys, which a rename leaves alone. Rows are never changed in place.
Row = dict[str, Any]
# Two more keys of a row: which row it is, through all its updates, and the number of the step that last wrote it.
SERIAL, WRITTEN = "#serial", "#written"

# Some need escaping in a path, and some are longer than a bound in a manifest.
TEXTS = ["", "a", "ab", "a b", "null", "x/y=z", "50%", "é€😀", "longer than sixteen letters", "longer than sixteen too"]
# On both sides of 1970, and of the ends of an hour, a day, a month and a year.
MOMENTS = [
    dt.datetime(1969, 12, 31, 23, 59, 59, 999_999),
    dt.datetime(1969, 12, 31, 23),
    dt.datetime(1970, 1, 1),
    dt.datetime(2024, 2, 29, 23, 59, 59, 999_999),
    dt.datetime(2024, 3, 1),
    dt.datetime(2024, 3, 1, 1, 30),
]
COMPARISONS = {"=": operator.eq, "<>": operator.ne, "<": operator.lt, ">=": operator.ge}
NULL_SHARE = 0.15


@dataclass(frozen=True)
class Expression:
    """SQL, and its value for a row. None is NULL."""

    sql: str
    of: Callable[[Row], Any]


@dataclass
class Column:
    """A column's present name and type."""

    name: str
    kind: str


@dataclass
class Version:
    """The rows of a branch after some step. The snapshot's id is known once the step has run."""

    rows: list[Row]
    snapshot_id: int | None = None


@dataclass
class Model:
    """One table."""

    name: str
    format_version: int
    partitioning: list[str]
    columns: dict[str, Column] = field(
        default_factory=lambda: {
            "id": Column("id", "BIGINT"),
            "k": Column("k", "INT"),
            "s": Column("s", "STRING"),
            "ts": Column("ts", "TIMESTAMP_NTZ"),
            "price": Column("price", "DECIMAL(9, 2)"),
        }
    )
    rows: list[Row] = field(default_factory=list)
    # The states of the main branch that it can be rolled back to, oldest first.
    history: list[Version] = field(default_factory=list)
    tags: dict[str, list[Row]] = field(default_factory=dict)
    branches: dict[str, list[Row]] = field(default_factory=dict)

    def integers(self) -> list[str]:
        """The keys of the integer columns that may be NULL."""
        return [key for key, column in self.columns.items() if key != "id" and column.kind.endswith("INT")]


def literal(value: Any, kind: str) -> str:
    """A value of this type, as nilas and Spark both spell it."""
    if value is None:
        return "NULL"
    if isinstance(value, dt.datetime | Decimal):
        return f"CAST('{value}' AS {'TIMESTAMP' if isinstance(value, dt.datetime) else kind})"
    return f"'{value}'" if isinstance(value, str) else str(value)


def draw(rng: Random, key: str, nulls: float = NULL_SHARE) -> Any:
    """A value for a column, from so few that they repeat."""
    if key == "id":
        return rng.randrange(100)
    if rng.random() < nulls:
        return None
    if key == "price":
        return Decimal(rng.randrange(-6, 7) * 75).scaleb(-2)
    return rng.choice(TEXTS) if key == "s" else rng.choice(MOMENTS) if key == "ts" else rng.randrange(-3, 12)


def both(a: bool | None, b: bool | None) -> bool | None:
    """SQL's AND."""
    return False if a is False or b is False else None if a is None or b is None else True


def negated(a: bool | None) -> bool | None:
    """SQL's NOT."""
    return None if a is None else not a


def among(value: Any, values: list[Any]) -> bool | None:
    """SQL's IN."""
    if value is not None and value in values:
        return True
    return None if values and (value is None or None in values) else False


def simple_condition(rng: Random, model: Model, alias: str) -> Expression:
    """A test of one column."""
    key = rng.choice(list(model.columns))
    name, kind, value = f"{alias}.{model.columns[key].name}", model.columns[key].kind, draw(rng, key, nulls=0)
    match rng.randrange(6):
        case 0 if key != "id":
            return Expression(f"{name} IS NULL", lambda row: row.get(key) is None)
        case 1:
            values = [value, draw(rng, key), draw(rng, key)]
            listed = ", ".join(literal(value, kind) for value in values)
            return Expression(f"{name} IN ({listed})", lambda row: among(row.get(key), values))
        case 2:
            divisor = rng.randrange(2, 6)
            return Expression(f"{alias}.id % {divisor} = 1", lambda row: row["id"] % divisor == 1)
    sign, compare = rng.choice(list(COMPARISONS.items()))
    sql = f"{name} {sign} {literal(value, kind)}"
    return Expression(sql, lambda row: None if row.get(key) is None else compare(row[key], value))


def condition(rng: Random, model: Model, alias: str) -> Expression:
    """Tests of columns under AND, OR and NOT."""
    a, b = simple_condition(rng, model, alias), simple_condition(rng, model, alias)
    return rng.choice(
        [
            a,
            Expression(f"{a.sql} AND {b.sql}", lambda row: both(a.of(row), b.of(row))),
            Expression(f"({a.sql} OR {b.sql})", lambda row: negated(both(negated(a.of(row)), negated(b.of(row))))),
            Expression(f"NOT ({a.sql}) AND {b.sql}", lambda row: both(negated(a.of(row)), b.of(row))),
        ]
    )


def subquery_condition(rng: Random, model: Model, alias: str) -> Expression:
    """A test against the table's own main branch, as it is before the statement."""
    inner, key = simple_condition(rng, model, "u"), rng.choice(model.integers())
    name, source = model.columns[key].name, f"FROM {model.name} u WHERE {inner.sql}"
    chosen = [row for row in model.rows if inner.of(row)]
    values, ids = [row.get(key) for row in chosen], {row["id"] for row in chosen}
    highest = max((value for value in values if value is not None), default=None)
    outer, listed = f"{alias}.{name}", f"(SELECT u.{name} {source})"
    return rng.choice(
        [
            Expression(f"{outer} IN {listed}", lambda row: among(row.get(key), values)),
            Expression(f"{outer} NOT IN {listed}", lambda row: negated(among(row.get(key), values))),
            Expression(f"EXISTS (SELECT 1 {source} AND u.id = {alias}.id + 1)", lambda row: row["id"] + 1 in ids),
            Expression(f"NOT EXISTS (SELECT 1 {source} AND u.id = {outer})", lambda row: row.get(key) not in ids),
            Expression(f"{outer} = (SELECT max(u.{name}) {source})", lambda row: among(row.get(key), [highest])),
        ]
    )


def row_filter(rng: Random, model: Model, alias: str) -> Expression:
    """The WHERE of a DELETE or an UPDATE."""
    if rng.random() < 0.05:
        return Expression(rng.choice(["false", "1 = 2", f"{alias}.id < 0"]), lambda _: False)
    if rng.random() < 0.6:
        return condition(rng, model, alias)
    a, b = subquery_condition(rng, model, alias), simple_condition(rng, model, alias)
    return rng.choice([a, Expression(f"{b.sql} AND {a.sql}", lambda row: both(a.of(row), b.of(row)))])


def new_value(rng: Random, model: Model, alias: str, key: str) -> Expression:
    """The right side of a SET: a constant, or a sum that reads another column of the old row."""
    if key in model.integers() and rng.random() < 0.6:
        other = rng.choice(model.integers())
        sql = f"CAST({alias}.{model.columns[other].name} + 1 AS INT)"
        return Expression(sql, lambda row: None if row.get(other) is None else row[other] + 1)
    value = draw(rng, key)
    return Expression(literal(value, model.columns[key].kind), lambda _: value)
